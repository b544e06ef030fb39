"""The files of `cmake --install`."""

import re
import shlex
import subprocess

import pytest
from support.installed import install
from support.process import Process, run_warmroute


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("a prefix"))


def test_the_python_routers_name_runs_the_demo(prefix, own):
    demo = own(Process(["env", "-C", "/", prefix / "bin/vllm-router", "demo", "--duration", "0.5"]))
    assert demo.wait_for_exit() == 0
    assert "twin, by roundrobin" in demo.stdout


def test_the_unit_names_the_installed_program_and_outlasts_its_drain(prefix):
    unit = (prefix / "lib/systemd/system/warmroute.service").read_text()
    settings = dict(re.findall(r"^(\w+)=(.*)", unit, re.MULTILINE))
    assert shlex.split(settings["ExecStart"])[0] == str(prefix / "bin/warmroute")
    options = run_warmroute("--help-markdown").stdout
    drain = re.findall(r"`--drain-(?:delay|timeout) SECONDS` \(default: (\d+)", options)
    assert len(drain) == 2
    assert int(settings["TimeoutStopSec"]) > sum(map(int, drain))


def test_the_sample_config_file_serves(prefix, start_router, backend):
    sample = prefix / "share/warmroute/warmroute.yaml"
    sample.write_text(sample.read_text().replace("http://127.0.0.1:8000", backend.url))
    router = start_router("--dynamic-config-yaml", sample)
    router.wait_for_models("m")
    assert router.chat().status == 200


@pytest.mark.parametrize(
    ("words", "expected"),
    [("de", "demo"), ("--log-format = j", "json"), ("demo --dur", "--duration")],
)
def test_bash_completes(prefix, words, expected):
    script = f"""
        source share/bash-completion/completions/vllm-router
        COMP_WORDS=(bin/vllm-router {words}) COMP_CWORD={len(words.split())}
        _warmroute bin/vllm-router
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], cwd=prefix, text=True) == expected + "\n"
