"""POST /explain."""

import json

import pytest
from support.client import CHAT, chat_body, multipart
from support.kv import token_ids
from support.process import policy_names
from support.tokenizer_files import tiny_files, write_files
from support.tokenizing import kv_flags, needs_local_tokenizers, serve_tokenize
from support.wait import wait_for, wait_until_equal


def explain(router, body, headers=(), query=""):
    reply = router.post("/explain" + query, body, headers)
    assert reply.status == 200, reply
    return reply.json()


def load(router):
    return sum(engine["load"] for engine in router.get("/console/state").json()["engines"])


@pytest.mark.parametrize("policy", policy_names())
def test_it_names_the_engines_that_then_get_the_request(start_console, start_backend, policy):
    backends = [start_backend() for _ in range(4)]
    router = start_console(
        *kv_flags(policy),
        "--tokenizer=m=engine",
        "--lmcache-controller-port=0",
        "--static-model-labels=p,p,d,d",
        "--prefill-model-labels=p",
        "--decode-model-labels=d",
        backends=backends,
    )
    for turn in range(6):
        body = {"model": "m", "prompt": token_ids(1000 * (turn % 3), 600)}
        headers = {"x-user": "ann"} if turn == 4 else {}
        first, second = (explain(router, body, headers) for _ in range(2))
        assert not any(backend.requests for backend in backends)
        assert (first["outcome"], first["policy"], first["candidate_count"]) == ("sent", policy, 4)
        assert first["engine"] == second["engine"]

        assert router.post("/v1/completions", body, headers).headers["X-Backend"] == first["engine"]
        reached = {backend.url for backend in backends if backend.requests}
        assert reached == {first["engine"], first["prefill_engine"]} - {None}
        for backend in backends:
            backend.requests.clear()
        wait_until_equal(lambda: load(router), 0)
    assert router.get("/console/state").json()["decisions"]["last"] == 6


def test_it_shows_what_each_engine_holds_and_remembers_nothing(start_console, start_backend):
    backends = [start_backend() for _ in range(2)]
    router = start_console(*kv_flags("loadaware"), "--lmcache-controller-port=0", backends=backends)
    body = {"model": "m", "prompt": token_ids(1000, 1604)}
    for _ in range(2):
        assert [each["cached"] for each in explain(router, body)["candidates"]] == [0, 0]

    holder = router.post("/v1/completions", body).headers["X-Backend"]
    wait_until_equal(lambda: load(router), 0)
    decision = explain(router, body)
    assert decision["prompt"] == {"size": 1604, "unit": "tokens"}
    assert decision["engine"] == decision["candidates"][0]["engine"] == holder
    assert [(each["chosen"], each["cached"], each["score"]) for each in decision["candidates"]] == [
        ("answer", 1600, pytest.approx(1600 / 1604)),
        (None, 0, 0),
    ]


@needs_local_tokenizers
def test_with_a_local_tokenizer_no_engine_sees_the_prompt(start_console, backend, tmp_path):
    serve_tokenize(backend, {"x": 1})
    folder = write_files(tmp_path, tiny_files({"x": 1}))
    flags = [*kv_flags(), f"--tokenizer=m={folder}", "--lmcache-controller-port=0"]
    router = start_console(*flags, backends=[backend])
    assert explain(router, {"model": "m", "prompt": "x secret"})["prompt"]["size"] == 2
    # Checks of the router's ids reach the engine in order.
    router.post("/v1/completions", {"model": "m", "prompt": "x x x"})
    asked = wait_for(lambda: [each for each in backend.probes if each.path == "/tokenize"])
    assert [each.json()["prompt"] for each in asked] == ["x x x"]


def test_a_request_that_would_wait_is_not_queued(start_console, start_engine):
    engine = start_engine("--kv-tokens", 4000, "--speedup", 0.2)
    router = start_console("--tokenizer=m=engine", "--tokenize-timeout=60", backends=[engine])
    wait_for(lambda: router.get("/console/state").json()["engines"][0]["report"], "a scrape")
    long_answer = {"model": "m", "prompt": "x" * 8200, "max_tokens": 1900, "stream": True}
    router.send("/v1/completions", long_answer).read_reply().read_until(b"data:")
    assert explain(router, {"model": "m", "prompt": "y" * 8200})["outcome"] == "held"
    assert router.get("/console/state").json()["models"][0]["held"] == 0


def test_the_route_is_guessed_unless_it_is_given(start_console, backend):
    router = start_console("--static-aliases=nick:m", backends=[backend])
    for route, *request in [
        (CHAT, chat_body(model="nick")),
        ("/v1/messages", chat_body(system="Be brief.")),
        ("/v1/completions", {"model": "m", "prompt": "Once"}),
        ("/v1/embeddings", {"model": "m", "input": ["one"]}),
        ("/v1/responses", {"model": "m", "input": [{"role": "user", "content": "Hi"}]}),
        ("/v1/rerank", {"model": "m", "query": "a", "documents": ["b"]}),
        ("/v1/audio/transcriptions", *multipart([("model", "m"), ("file", b"RIFF")])),
        ("/v1/responses", {"model": "m", "input": "Hi"}, (), "?route=/v1/responses"),
    ]:
        decision = explain(router, *request)
        assert (decision["route"], decision["model"]) == (route, "m")


def test_a_bad_request_gets_the_error_that_sending_it_would(start_console, backend):
    router = start_console(backends=[backend])
    for body in (b"{", b"", {"messages": []}, chat_body(model="absent")):
        explained, sent = router.post("/explain", body), router.post(CHAT, body)
        assert (explained.status, explained.body) == (sent.status, sent.body)
        assert explained.status in (400, 404)
    refusal = router.post("/explain?route=/nowhere", chat_body())
    assert refusal.status == 400
    assert CHAT in refusal.json()["error"]["message"]


def test_it_names_the_target_that_a_route_picks(start_console, start_backend, tmp_path):
    routes = {
        "prod": {"targets": [{"model": "v1", "weight": 1}, {"model": "v2", "weight": 1}]},
        "next": {"targets": ["v3"], "fallbacks": ["v2"]},
    }
    (tmp_path / "config.json").write_text(json.dumps({"routes": routes}))
    backends = [start_backend(model=name) for name in ("v1", "v2")]
    flags = ["--dynamic-config-json", tmp_path / "config.json", "--session-key=x-user"]
    router = start_console(*flags, backends=backends)
    picked = set()
    for user in range(16):
        headers = {"x-user": str(user)}
        target = explain(router, chat_body(model="prod"), headers)["target"]
        assert router.chat(model="prod", headers=headers).headers["X-Warmroute-Target"] == target
        picked.add(target)
    assert picked == {"v1", "v2"}
    rows = router.get("/console/state").json()["routes"]
    assert [(row["name"], row["target"]) for row in rows] == [("prod", "v1"), ("prod", "v2")]

    decision = explain(router, chat_body(model="next"))
    assert (decision["target"], decision["engine"]) == ("v2", backends[1].url)
    assert "fallback" in decision["remark"]
