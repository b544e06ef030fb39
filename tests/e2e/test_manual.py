"""The manual's examples run, its links lead somewhere, and it names what exists."""

import contextlib
import itertools
import os
import re
import signal
import subprocess

import pytest
from support.envoy import envoy_folder
from support.guides import GUIDES, README, blocks, commands_of, files_of
from support.process import BINARY, ROOT, Process
from support.wait import PATIENCE_S

PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
# The interop tests run helm's and vllm's. `make prove-install` runs the service's command.
RUN_ELSEWHERE = ("make", "helm", "vllm", "sudo")
# Each guide has a loopback address of its own, and waits for its servers as a reader would.
PRELUDE = """
set -eo pipefail
trap 'status=$?; jobs -p | xargs -r kill -INT; echo "The guide ended with $status"' EXIT
warmroute() {
  case $1 in
    -*) exec "$BINARY" --host "$ADDRESS" --drain-delay 0 "$@" ;;
    sim-engine) exec "$BINARY" "$@" --host "$ADDRESS" ;;
    demo) "$BINARY" "$@" --port 0 ;;
    *) "$BINARY" "$@" ;;
  esac
}
curl() { command curl -sS --fail --retry 20 --retry-delay 1 --retry-connrefused "$@"; }
"""


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_a_guide_can_be_followed(guide, tmp_path, start_engine):
    address = f"127.{1 + os.getpid() % 250}.{100 + GUIDES.index(guide)}.1"
    commands = "\n".join(each for each in blocks(guide, "sh") if not each.startswith(RUN_ELSEWHERE))
    files = files_of(guide) | {
        "deploy/envoy/envoy.yaml": (ROOT / "deploy/envoy/envoy.yaml").read_text()
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.replace("127.0.0.1", address))
    if "sim-engine" not in commands:
        engines = start_engine("--host", address, "--port", 8100, "--engines", 2, model="chat")
        engines.wait_for_log(":8101")
    env = {"BINARY": BINARY, "ADDRESS": address, "XDG_STATE_HOME": tmp_path}
    env["PATH"] = f"{envoy_folder()}/envoy/_bin:{os.environ['PATH']}"
    script = f"cd {tmp_path}\n{PRELUDE}{commands.replace('127.0.0.1', address)}"
    shell = Process(["setsid", "bash", "-c", script], env)
    try:
        assert shell.wait_for_log(r"The guide ended with (\d+)", 4 * PATIENCE_S)[1] == "0", (
            shell.logs
        )
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.popen.wait()


def test_each_make_command_has_a_target():
    for _, block in commands_of("make"):
        for target in re.findall(r"^make (\S+)", block, re.MULTILINE):
            subprocess.run(["make", "-n", target], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_the_metrics_page_names_every_metric():
    def spellings(name):
        parts = re.split(r"\{(\w+(?:,\w+)+)\}", name)
        choices = (part.split(",") for part in parts)
        return {"".join(chosen) for chosen in itertools.product(*choices)} | {name.split("{")[0]}

    listed = set().union(
        *map(spellings, re.findall(r"`(\S+?)`", (ROOT / "docs/metrics.md").read_text()))
    )
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.cpp"))
    written = set(re.findall(r'(?:gauge|counter|histogram)\(\s*"warmroute_(\w+)"', source))
    assert len(written) > 50 and written - listed == set()
