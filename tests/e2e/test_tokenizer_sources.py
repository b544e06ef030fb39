"""Where a model's tokenizer comes from: a flag, a folder, the cache, the Hub or the engine."""

import hashlib

import pytest
from support.backend import model_card
from support.process import run_warmroute
from support.tokenizer_files import tiny_files, tokenize, write_files
from support.tokenizing import kv_flags, needs_local_tokenizers, outcomes, serve_tokenize, sources
from support.wait import wait_until_equal

pytestmark = needs_local_tokenizers

COMMIT = "c0ffee" + "0" * 34
FILES = tiny_files({"a": 1})


@pytest.fixture
def hub(start_backend):
    """A Hub with the model org/m. It keeps tokenizer.json on another server, `hub.storage`."""

    def answer(request):
        request.wait(hub.gate)
        repository, _, rest = request.path.partition("/resolve/")
        name = rest.partition("/")[2]
        if repository != "/org/m" or name not in FILES:
            return request.reply({"error": "Entry not found"}, 404)
        etag = hashlib.sha1(FILES[name].encode()).hexdigest()
        names = {"X-Repo-Commit": COMMIT, "X-Linked-Etag": f'"{etag}"'}
        if name == "tokenizer.json":
            return request.reply(b"", 302, names | {"Location": f"{hub.storage.url}/x?signature=s"})
        if not request.query:
            return request.reply(b"", 307, names | {"Location": f"{request.path}?cached=1"})
        request.reply(FILES[name])

    hub = start_backend(answer)
    hub.storage = start_backend(lambda request: request.reply(FILES["tokenizer.json"]))
    return hub


@pytest.fixture
def online(hub, tmp_path):
    home = tmp_path / "home"
    return {"HF_HUB_OFFLINE": 0, "HF_ENDPOINT": hub.url, "HF_HOME": home, "HF_TOKEN": "hf_secret"}


def wait_for_sources(router, **wanted):
    wait_until_equal(lambda: sources(router), wanted)


def test_the_flag_comes_before_the_cards_root(start_router, backend, tmp_path):
    backend.cards = [model_card("m", root=str(write_files(tmp_path / "root", FILES)))]
    given = write_files(tmp_path / "given", FILES) / "tokenizer.json"
    router = start_router(*kv_flags(), f"--tokenizer=m={given}", backends=[backend])
    router.wait_for_log(f"Loaded the tokenizer of m from {given}")


def test_a_wrong_flag_is_reported_and_the_root_is_used(start_router, backend, tmp_path):
    backend.cards = [model_card("m", root=str(write_files(tmp_path, FILES)))]
    router = start_router(*kv_flags(), "--tokenizer=m=/no/such/folder", backends=[backend])
    wait_for_sources(router, m="folder")
    router.wait_for_log("Passed over .*/no/such/folder/tokenizer.json")


def test_an_adapter_and_an_alias_share_the_bases_tokenizer(start_router, backend, tmp_path):
    root = str(write_files(tmp_path, FILES))
    backend.cards = [model_card("m", root=root), model_card("lora", root="/lora", parent="m")]
    fleet = [f"--static-backends={backend.url},{backend.url}", "--static-models=m,lora"]
    router = start_router(*kv_flags(), *fleet, "--static-aliases=short:m")
    wait_for_sources(router, m="folder", lora="folder")
    assert [router.chat("a", model).status for model in ("lora", "short")] == [200, 200]
    assert outcomes(router, "lora") == outcomes(router, "m") == {"local": 1}
    router.wait_for_log(f"Loaded the tokenizer of .* from {root}")
    assert router.logs.count("Loaded the tokenizer") == 1


def test_a_download_fills_the_standard_cache(start_router, start_backend, hub, online):
    backend = start_backend(model="org/m")
    router = start_router(*kv_flags(), backends=[backend], env=online)
    wait_for_sources(router, **{"org/m": "hub"})

    folder = online["HF_HOME"] / "hub" / "models--org--m"
    assert (folder / "refs" / "main").read_text() == COMMIT
    for name, text in FILES.items():
        file = folder / "snapshots" / COMMIT / name
        assert file.read_text() == text
        assert file.resolve() == folder / "blobs" / hashlib.sha1(text.encode()).hexdigest()

    asked = len(hub.requests)
    wait_for_sources(
        start_router(*kv_flags(), backends=[backend], env=online), **{"org/m": "cache"}
    )
    assert len(hub.requests) == asked


def test_a_mirror_may_name_its_files_only_in_reply_to_head(start_router, backend, hub, online):
    def answer(request):
        name = request.path.rpartition("/")[2]
        if request.method == "HEAD":
            return request.reply(b"", headers={"X-Repo-Commit": COMMIT, "Content-Length": "9"})
        request.reply(FILES.get(name, b""), 200 if name in FILES else 404)

    hub.handler = answer
    wait_for_sources(start_router(*kv_flags(), backends=[backend], env=online), m="hub")
    snapshot = online["HF_HOME"] / "hub" / "models--m" / "snapshots" / COMMIT
    assert {file.name: file.read_text() for file in snapshot.iterdir()} == FILES


def test_the_hubs_token_goes_nowhere_else(start_router, start_backend, hub, online):
    backend = start_backend(model="org/m")
    router = start_router(*kv_flags(), "--log-level=debug", backends=[backend], env=online)
    wait_for_sources(router, **{"org/m": "hub"})
    assert {request.headers.get("Authorization") for request in hub.requests} == {
        "Bearer hf_secret"
    }
    assert [request.headers.get("Authorization") for request in hub.storage.requests] == [None]
    assert "hf_secret" not in router.logs


def test_a_cache_that_cannot_be_written_does_no_harm(start_router, start_backend, online):
    online["HF_HOME"].write_text("a file is in the way")
    router = start_router(*kv_flags(), backends=[start_backend(model="org/m")], env=online)
    wait_for_sources(router, **{"org/m": "hub"})
    router.wait_for_log("Cannot keep a tokenizer")


def test_the_engine_tokenizes_while_the_hub_is_slow(start_router, start_backend, hub, online):
    hub.gate.shut()
    backend = start_backend(model="org/m")
    serve_tokenize(backend, {"a": 1})
    router = start_router(*kv_flags(), backends=[backend], env=online)
    assert [router.chat("a", "org/m").status for _ in range(5)] == [200] * 5
    assert outcomes(router, "org/m") == {"engine": 5}
    assert len(hub.wait_for_requests()) == 1

    hub.gate.open()
    wait_for_sources(router, **{"org/m": "hub"})
    router.chat("a", "org/m")
    assert outcomes(router, "org/m") == {"engine": 5, "local": 1}


def test_offline_means_no_request_to_the_hub(start_router, start_backend, hub, online):
    offline = online | {"HF_HUB_OFFLINE": 1}
    router = start_router(*kv_flags(), backends=[start_backend(model="org/m")], env=offline)
    wait_for_sources(router, **{"org/m": "engine"})
    assert hub.requests == []


def test_a_name_that_a_client_made_up_is_never_loaded(start_router, backend, hub, online):
    router = start_router(*kv_flags(), backends=[backend], env=online)
    wait_for_sources(router, m="engine")
    assert router.chat("a", "org/m").status in (400, 404)
    assert {request.path for request in hub.requests} == {"/m/resolve/main/tokenizer.json"}
    assert sources(router) == {"m": "engine"}


def test_a_policy_that_needs_no_tokens_loads_none(start_router, backend, hub, online):
    router = start_router("--routing-logic=roundrobin", backends=[backend], env=online)
    assert router.chat().status == 200
    assert (sources(router), hub.requests) == ({}, [])


def test_a_failed_load_is_tried_again(start_router, backend, tmp_path):
    router = start_router(*kv_flags(), f"--tokenizer=m={tmp_path}", backends=[backend])
    wait_for_sources(router, m="engine")
    write_files(tmp_path, FILES)
    wait_for_sources(router, m="folder")


def test_models_past_the_limit_use_their_engines(start_router, start_backend, tmp_path):
    backends = [start_backend(model=name) for name in "xyz"]
    flags = [f"--tokenizer={name}={write_files(tmp_path / name, FILES)}" for name in "xyz"]
    router = start_router(*kv_flags(), *flags, "--max-tokenizers=2", backends=backends)
    wait_until_equal(lambda: sorted(sources(router).values()), ["engine", "folder", "folder"])
    router.wait_for_log("--max-tokenizers allows only 2")


@pytest.mark.parametrize("value", ["m", "=x", "m="])
def test_a_malformed_flag_is_refused(value):
    done = run_warmroute(f"--tokenizer={value}")
    assert done.returncode == 2
    assert "MODEL=PATH_OR_HUB_ID" in done.stderr


def test_the_tokenize_command_answers_each_line(tmp_path):
    bodies = [{"messages": [{"role": "user", "content": "a b"}]}, {"prompt": "a"}]
    assert tokenize(write_files(tmp_path, FILES), bodies) == [
        {"count": 2, "tokens": [1, 0]},
        {"error": "the request has no prompt for this --api"},
    ]


def test_the_tokenize_command_says_why_it_has_no_tokenizer():
    done = run_warmroute("tokenize", "org/m")
    assert done.returncode == 1
    assert "HF_HUB_OFFLINE" in done.stderr
