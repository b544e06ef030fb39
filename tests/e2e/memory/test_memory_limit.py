"""The memory limit, the bounds that follow from it, and who is refused at them."""

import json
import resource

import pytest
from support.client import CHAT, chat_body
from support.process import is_sanitized, run_warmroute
from support.tokenizer_files import tiny_files, write_files
from support.tokenizing import kv_flags, needs_local_tokenizers, outcomes, sources
from support.wait import wait_for, wait_until_equal

MIB = 1 << 20


def by_part(router, name):
    samples = router.metrics().select(f"warmroute_memory_{name}_bytes")
    return {sample.labels["part"]: sample.value / MIB for sample in samples}


def test_the_bounds_are_shares_of_the_limit_unless_they_are_given(start_router, backend):
    router = start_router("--memory-limit=1000MiB", backends=[backend])
    assert by_part(router, "allowed") == {
        "bodies": 250,
        "tokenizers": 400,
        "tokenizing": 150,
        "turn_cache": 100,
        "kv_index": 150,
    }
    assert router.metrics().value("warmroute_memory_limit_bytes") == 1000 * MIB
    flags = ["--tokenizer-cache-bytes=300MiB", "--max-body-size=300MiB"]
    allowed = by_part(start_router("--memory-limit=1000MiB", *flags, backends=[backend]), "allowed")
    assert (allowed["turn_cache"], round(allowed["bodies"])) == (300, 400)
    router = start_router("--memory-limit=1G", "--max-body-size=1G", backends=[backend])
    assert router.metrics().value("warmroute_memory_limit_bytes") == 1e9
    assert "allows more than the memory limit" in router.logs


def test_a_limit_that_nothing_could_stay_within_is_refused(backend):
    result = run_warmroute(f"--static-backends={backend.url}", "--memory-limit=1000")
    assert result.returncode != 0
    assert "--memory-limit must be at least 64MiB" in result.stderr


@pytest.mark.parametrize("is_tenant", [False, True])
def test_whoever_holds_most_is_refused_and_the_others_are_served(
    start_router, start_backend, is_tenant
):
    def stall_if_long(request):
        request.stall() if len(request.body) > 1000 else request.reply({})

    backends = [start_backend(stall_if_long, model=name) for name in ("busy", "idle")]
    limits = ["--max-buffered-size=4MiB", "--max-body-size=1MiB", "--tenant-header=x-team"]
    router = start_router("--routing-logic=roundrobin", *limits, backends=backends)
    heavy = chat_body("x" * (MIB // 2 - 1000), "busy")
    for count in range(1, 6):
        router.send(CHAT, heavy, {"x-team": "a"})
        backends[0].wait_for_requests(count)
    refused = router.post(CHAT, heavy, {"x-team": "a"})
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert "--max-buffered-size" in refused.json()["error"]["message"]
    model, team = ("busy", "b") if is_tenant else ("idle", "a")
    assert router.post(CHAT, chat_body("Hi", model), {"x-team": team}).status == 200
    router.hang_up()
    wait_until_equal(lambda: router.chat("Hi", "busy", {"x-team": "a"}).status, 200)


@pytest.mark.parametrize("count", [300, 2500])
def test_every_connection_past_the_limit_is_told_so(start_router, backend, count):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    router = start_router("--max-connections=1", backends=[backend])
    assert router.connect().request("GET", "/version").status == 200
    crowd = [router.connect() for _ in range(count)]
    assert router.get("/health").status == 200
    assert {connection.read_reply().status for connection in crowd} == {503}


@needs_local_tokenizers
def test_a_prompt_that_needs_too_much_is_served_without_tokens(start_router, backend, tmp_path):
    folder = write_files(tmp_path, tiny_files({"a": 1}))
    flags = [f"--tokenizer=m={folder}", "--tokenize-max-memory=16MiB", "--tokenizer-check-every=0"]
    router = start_router(*kv_flags("auto"), *flags, backends=[backend])
    assert router.chat("a " * 200_000).status == 200
    assert outcomes(router) == {"local": 1}
    assert router.chat("ACGT" * 100_000).status == 200
    assert outcomes(router) == {"local": 1, "no_memory": 1}
    assert by_part(router, "used")["tokenizing"] == 0
    assert not [probe for probe in backend.probes if probe.method == "POST"]


@needs_local_tokenizers
def test_checks_that_hang_leave_the_memory_to_requests(start_router, backend, tmp_path):
    backend.routes["/tokenize"] = lambda request: request.stall()
    flags = [
        f"--tokenizer=m={write_files(tmp_path, tiny_files({}))}",
        "--tokenize-max-memory=16MiB",
    ]
    router = start_router(*kv_flags("auto"), *flags, backends=[backend])
    for number in range(10):
        assert router.chat(f"{number} " * 200_000).status == 200
    assert outcomes(router) == {"local": 10}


def start_with_folders(start_router, start_backend, tmp_path, files_by_model, *flags):
    backends = [start_backend(model=model) for model in files_by_model]
    for model, files in files_by_model.items():
        flags += (f"--tokenizer={model}={write_files(tmp_path / model, files)}",)
    router = start_router(*kv_flags("auto"), *flags, backends=backends)
    wait_for(
        lambda: len(found := sources(router)) == len(backends) and "loading" not in found.values()
    )
    return router, backends


@needs_local_tokenizers
def test_equal_vocabularies_are_held_once_and_all_within_their_bound(
    start_router, start_backend, tmp_path
):
    """The bound has room for one. Each model still has its own template."""
    files = {name: tiny_files({"a": 1}, template=f"{name} {{{{ messages }}}}") for name in "ABC"}
    bound = "--tokenizers-max-memory=6MiB"
    router, _ = start_with_folders(start_router, start_backend, tmp_path, files, bound)
    assert set(sources(router).values()) == {"folder"}

    files = {name: tiny_files({name: 1}) for name in "DE"}
    router, _ = start_with_folders(start_router, start_backend, tmp_path, files, bound)
    assert sorted(sources(router).values()) == ["engine", "folder"]
    router.wait_for_log("--tokenizers-max-memory")


@needs_local_tokenizers
def test_a_model_that_caches_no_prefixes_is_not_tokenized(start_router, start_backend, tmp_path):
    files = tiny_files({}) | {"config.json": json.dumps({"model_type": "xlm-roberta"})}
    router, (backend,) = start_with_folders(start_router, start_backend, tmp_path, {"m": files})
    assert sources(router) == {"m": "none"}
    assert router.post("/v1/embeddings", {"model": "m", "input": "a b"}).status == 200
    assert by_part(router, "used")["tokenizers"] == 0
    assert not [probe for probe in backend.probes if probe.method == "POST"]


@pytest.mark.skipif(is_sanitized(), reason="it reads the resident memory")
def test_near_the_limit_large_bodies_are_refused_until_memory_is_free(start_router, start_backend):
    """The bound on bodies is given, and is too large for the limit."""
    busy, idle = start_backend(lambda request: request.stall()), start_backend(model="idle")
    flags = ["--memory-limit=128MiB", "--max-buffered-size=1GiB", "--routing-logic=roundrobin"]
    router = start_router(*flags, backends=[busy, idle])
    for _ in range(16):
        if router.metrics().value("process_resident_memory_bytes") < 0.9 * 128 * MIB:
            held = len(busy.requests)
            sent = router.send(CHAT, chat_body("x" * 8 * MIB))
            wait_for(lambda s=sent, held=held: len(busy.requests) > held or s.has_reply())
    wait_until_equal(lambda: router.metrics().value("warmroute_memory_pressure"), 3)
    router.wait_for_log(r"of its 128 MiB \(--memory-limit\)")
    assert router.chat("x" * 2 * MIB, "idle").status == 503
    assert router.chat().status == 429
    assert router.chat("Hi", "idle").status == 200
    router.hang_up()
    wait_until_equal(lambda: router.metrics().value("warmroute_memory_pressure"), 0)
    assert router.chat("x" * 2 * MIB, "idle").status == 200
