"""Each model's own ids, their check against the engine, and what happens when there are none."""

import pytest
from support.client import CHAT, chat_body
from support.tokenizer_files import tiny_files, write_files
from support.tokenizing import kv_flags, needs_local_tokenizers, outcomes, serve_tokenize, sources
from support.wait import wait_for, wait_until_equal

RENDER = f"{CHAT}/render"
both_policies = pytest.mark.parametrize("policy", ["kvaware", "loadaware"])


@pytest.fixture
def tokenizer_flag(tmp_path):
    def flag(model, vocabulary, **options):
        folder = write_files(tmp_path / model, tiny_files(vocabulary, **options))
        return f"--tokenizer={model}={folder}"

    return flag


def checks(router, result, model="m"):
    return router.metrics().value("warmroute_tokenizer_checks_total", model=model, result=result)


def asked(backend, path):
    return [request for request in backend.probes if request.path == path]


@needs_local_tokenizers
@both_policies
def test_one_text_gets_each_models_own_ids(start_router, start_backend, tokenizer_flag, policy):
    """A prompt given as ids finds the engine that was sent the text only if the ids are equal."""
    backends = [start_backend(model=model) for model in "AAAABBBB"]
    flags = [tokenizer_flag("A", {"x": 1}), tokenizer_flag("B", {"x": 2})]
    router = start_router(*kv_flags(policy), *flags, backends=backends)

    def engine_for(model, prompt):
        reply = router.post("/v1/completions", {"model": model, "prompt": prompt})
        return reply.headers.get("X-Backend")

    holders = {model: engine_for(model, "x " * 4096) for model in "AB"}
    assert {engine_for("A", [1] * 4096) for _ in range(4)} == {holders["A"]}
    assert {engine_for("B", [2] * 4096) for _ in range(4)} == {holders["B"]}
    assert engine_for("B", [1] * 4096) != holders["B"]


@needs_local_tokenizers
@both_policies
def test_a_repeated_chat_returns_to_its_engine(start_router, start_backend, tokenizer_flag, policy):
    backends = [start_backend(model=model) for model in "AAABBB"]
    for backend in backends:
        serve_tokenize(backend, {"x": 1} if backend.model == "A" else {"x": 2}, closing=[7])
    template = "{{ messages[0].content }} %s"
    flags = [
        tokenizer_flag("A", {"x": 1, "end": 7}, template=template % "end"),
        tokenizer_flag("B", {"x": 2, "stop": 7}, template=template % "stop"),
    ]
    router = start_router(*kv_flags(policy), *flags, backends=backends)
    for model in "AB":
        engines = {router.chat("x " * 4096, model).headers.get("X-Backend") for _ in range(3)}
        assert len(engines) == 1
        wait_until_equal(lambda model=model: checks(router, "match", model), 3)
    assert sources(router) == {"A": "folder", "B": "folder"}


@needs_local_tokenizers
def test_every_api_gets_tokens(start_router, backend, tokenizer_flag):
    serve_tokenize(backend, {"x": 1})
    router = start_router(*kv_flags(), tokenizer_flag("m", {"x": 1}), backends=[backend])
    bodies = {
        CHAT: chat_body("x x"),
        "/v1/completions": {"prompt": ["x x", "y"]},
        "/v1/responses": {"input": "x x"},
        "/v1/messages": chat_body("x x", max_tokens=1),
        "/v1/embeddings": {"input": "x x"},
    }
    for path, body in bodies.items():
        assert router.post(path, body | {"model": "m"}).status == 200
    assert outcomes(router) == {"local": len(bodies)}
    wait_until_equal(lambda: checks(router, "match"), len(bodies))


@needs_local_tokenizers
def test_only_the_first_requests_and_a_sample_are_checked(start_router, backend, tokenizer_flag):
    serve_tokenize(backend, {"x": 1})
    flags = [tokenizer_flag("m", {"x": 1}), "--tokenizer-check-every=10"]
    router = start_router(*kv_flags(), *flags, backends=[backend])
    for number in range(21):
        router.chat("x " * number)
        if number == 7:
            wait_until_equal(lambda: checks(router, "match"), 8)
    wait_until_equal(lambda: checks(router, "match"), 10)
    texts = [request.json()["messages"][0]["content"] for request in asked(backend, "/tokenize")]
    assert sorted(text.count("x") for text in texts) == [*range(8), 10, 20]


@needs_local_tokenizers
def test_checks_that_told_nothing_are_made_up_for(start_router, backend, tokenizer_flag):
    backend.routes["/tokenize"] = lambda request: request.reply({"error": "not now"}, 400)
    router = start_router(*kv_flags(), tokenizer_flag("m", {"x": 2}), backends=[backend])
    for _ in range(10):
        router.chat("x")
    wait_until_equal(lambda: checks(router, "inconclusive"), 9)
    serve_tokenize(backend, {"x": 1})
    for _ in range(7):
        router.chat("x")
    wait_until_equal(lambda: sources(router), {"m": "engine"})


@needs_local_tokenizers
def test_a_check_does_not_hold_up_its_request(start_router, backend, tokenizer_flag):
    backend.routes["/tokenize"] = lambda request: request.stall()
    router = start_router(*kv_flags(), tokenizer_flag("m", {}), backends=[backend])
    assert router.chat().status == 200
    assert not wait_for(lambda: asked(backend, "/tokenize"))[0].hung_up


@needs_local_tokenizers
def test_a_mismatch_hands_that_model_to_its_engine(start_router, start_backend, tokenizer_flag):
    backends = [start_backend(model=model) for model in ("m", "sound")]
    for backend in backends:
        serve_tokenize(backend, {"private": 1})
    flags = [tokenizer_flag("m", {"private": 2}), tokenizer_flag("sound", {"private": 1})]
    router = start_router(*kv_flags(), *flags, backends=backends)
    router.chat("private", "sound")
    router.chat("private")
    wait_until_equal(lambda: checks(router, "mismatch"), 1)
    router.wait_for_log("request to m differ from the engine's")
    router.chat("private")
    assert outcomes(router) == {"local": 1, "engine": 1}
    assert sources(router) == {"m": "engine", "sound": "folder"}
    assert "private" not in router.logs


@needs_local_tokenizers
def test_the_tokenizer_is_used_again_once_it_agrees(start_router, backend, tokenizer_flag):
    serve_tokenize(backend, {"x": 1})
    router = start_router(*kv_flags(), tokenizer_flag("m", {"x": 1, "odd": 2}), backends=[backend])
    router.chat("odd")
    wait_until_equal(lambda: sources(router), {"m": "engine"})
    for count in range(1, 33):
        router.chat("x")
        wait_until_equal(lambda: checks(router, "match"), count)
    router.wait_for_log("agree with the engine's again")
    router.chat("x")
    assert outcomes(router) == {"local": 2, "engine": 32}


@needs_local_tokenizers
def test_the_engine_takes_a_chat_that_the_template_fails_on(start_router, backend, tokenizer_flag):
    serve_tokenize(backend, {})
    flag = tokenizer_flag("m", {}, template="{{ messages | no_such_filter }}")
    router = start_router(*kv_flags(), flag, backends=[backend])
    router.chat()
    assert outcomes(router) == {"engine": 1}


def test_the_render_route_is_asked_first_and_with_the_key(start_router, backend):
    backend.routes[RENDER] = lambda request: request.reply({"token_ids": [1, 2]})
    router = start_router(*kv_flags(), backends=[backend], env={"VLLM_API_KEY": "key"})
    router.chat(headers={"Authorization": "Bearer key"}, reasoning_effort="low")
    (request,) = asked(backend, RENDER)
    assert request.json() == chat_body(reasoning_effort="low")
    assert request.headers.get("Authorization") == "Bearer key"
    assert (outcomes(router), asked(backend, "/tokenize")) == ({"engine": 1}, [])


@both_policies
def test_the_engines_ids_are_enough_to_route_by(start_router, start_backend, policy):
    backends = [start_backend() for _ in range(3)]
    for backend in backends:
        serve_tokenize(backend, {"x": 1})
    router = start_router(*kv_flags(policy), backends=backends)
    assert len({router.chat("x " * 4096).headers.get("X-Backend") for _ in range(3)}) == 1
    assert outcomes(router) == {"engine": 3}
    assert sum(len(asked(backend, RENDER)) for backend in backends) == 1


@pytest.mark.parametrize("fault", ["stalls", "fails", "babbles"])
def test_requests_are_spread_when_nothing_tokenizes(start_router, start_backend, fault):
    handlers = {
        "stalls": lambda request: request.stall(),
        "fails": lambda request: request.reply({"error": "broken"}, 500),
        "babbles": lambda request: request.reply("<html>"),
    }
    backends = [start_backend() for _ in range(2)]
    for backend in backends:
        backend.routes["/tokenize"] = handlers[fault]
    router = start_router(*kv_flags(), "--tokenize-timeout=0.3", backends=backends)
    assert [router.chat().status for _ in range(20)] == [200] * 20

    assert all(backend.requests for backend in backends)
    assert sum(len(asked(backend, "/tokenize")) for backend in backends) < 10
    assert sum(outcomes(router).values()) == 20
    assert outcomes(router).keys() <= {"timed_out", "failed"}
    assert router.metrics().value("warmroute_tokenizer_load_failures_total", model="m") < 10
    router.wait_for_log("The engines of m do not tokenize")
    assert router.logs.count("No tokenizer for m") == 1


def test_health_answers_while_a_request_waits_for_tokens(start_router, backend):
    backend.routes["/tokenize"] = lambda request: request.stall()
    router = start_router(*kv_flags(), "--threads=1", backends=[backend])
    waiting = router.send(CHAT, chat_body())
    (request,) = wait_for(lambda: asked(backend, "/tokenize"))
    assert router.get("/health").status == 200
    assert backend.requests == []

    waiting.close()
    wait_for(lambda: request.hung_up, "the question to end with its request")


def test_a_request_that_the_engine_refuses_does_not_stop_the_asking(start_router, backend):
    backend.routes["/tokenize"] = lambda request: request.reply({"error": "too long"}, 400)
    router = start_router(*kv_flags(), backends=[backend])
    for _ in range(6):
        router.chat()
    assert len(asked(backend, "/tokenize")) == 6


@both_policies
def test_a_model_with_no_engine_gives_503(start_router, backend, policy):
    router = start_router(*kv_flags(policy), "--expected-models=gone", backends=[backend])
    assert router.chat(model="gone").status == 503
