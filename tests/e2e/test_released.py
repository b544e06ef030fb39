"""What was written for a release still works. Each folder of tests/released holds files that the
release's own binary wrote or accepted, and the names that it answered to."""

import json
import re
import shutil

import pytest
from support.batches import BatchClient
from support.process import ROOT, run_warmroute
from support.semantic import is_hit
from support.tenants import bearer

pytestmark = pytest.mark.parametrize(
    "release", sorted((ROOT / "tests/released").iterdir()), ids=lambda path: path.name
)


def rows(path):
    return [line.split() for line in path.read_text().splitlines()]


@pytest.fixture
def upgraded(release, tmp_path, start_router, start_engine, start_backend):
    folder = shutil.copytree(release, tmp_path / "release")
    embedder = start_backend(lambda r: r.reply({"data": [{"embedding": [1, 0]}]}), model="e")
    return start_router(
        *("--dynamic-config-yaml", folder / "router.yaml"),
        *("--client-keys-file", folder / "keys.yaml"),
        *("--file-storage-path", folder / "files", "--semantic-cache-dir", folder / "cache"),
        *("--record-trace", tmp_path / "trace.jsonl"),
        backends=[start_engine(), embedder],
    )


def test_its_config_file_keys_and_stores_load(upgraded, release):
    assert upgraded.chat(model="e", headers=bearer("team")).status == 403
    assert is_hit(upgraded.chat("A stored question", "fast", bearer("team")))
    client = BatchClient(upgraded, "sk-team")
    [batch] = client.batches.list()
    outputs, errors = client.results(batch.id)
    assert (outputs, errors) == (json.loads((release / "results.json").read_text()), {})
    assert client.results(client.start(client.files.content(batch.input_file_id).content))[0]


def test_its_trace_replays(release):
    done = run_warmroute("replay", release / "trace.jsonl", "--routing-logic", "auto", "--json")
    [result] = json.loads(done.stdout)
    assert result["rejected"] == 0 and result["ttft_mean_s"] > 0


def test_its_routes_answer_as_they_did(upgraded, release):
    for method, path, status in rows(release / "routes.txt"):
        reply = upgraded.request(method, path, None if method == "GET" else {}, bearer("admin"))
        assert reply.status == int(status), (method, path)


def test_its_metrics_keep_their_types_and_labels(upgraded, release):
    upgraded.chat("Mail jo@example.com", headers=bearer("team"))
    assert upgraded.chat("New", headers=bearer("team"), stream=True).status == 200
    metrics = upgraded.metrics()
    for name, kind, *labels in rows(release / "metrics.txt"):
        assert metrics.types.get(name) == kind, name
        for sample in metrics.select(name) + metrics.select(f"{name}_count"):
            assert not labels or sample.labels.keys() == set(labels), name


def test_the_shortest_form_of_each_flag_still_selects_it(release):
    released = {flag: shortest for shortest, flag in rows(release / "flags.txt")}
    present = set(re.findall(r"^  (--[\w-]+)", run_warmroute("--help").stdout, re.MULTILINE))
    for flag, shortest in released.items():
        # Without its value a flag is refused by its whole name, and so is a switch with one.
        if flag != "--version":
            errors = run_warmroute(shortest).stderr
            if f"{flag} needs a value" not in errors:
                assert f"{flag} is a switch" in run_warmroute(f"{shortest}=x").stderr, errors
        hiding = {new for new in present - released.keys() if flag.startswith(new)} - {"--v"}
        assert not [new for new in hiding if new.startswith(shortest)]
    assert run_warmroute(released["--version"]).stdout.startswith("warmroute ")
