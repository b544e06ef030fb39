"""The proxy routes: what reaches the engine, and what comes back."""

import gzip
import uuid

import pytest
from support.client import CHAT, chat_body, multipart
from support.process import policy_names, run_warmroute

JSON_PATHS = [
    *("/v1/chat/completions", "/v1/completions", "/v1/embeddings", "/v1/responses"),
    *("/v1/messages", "/v1/messages/count_tokens", "/tokenize", "/detokenize"),
    *("/v1/rerank", "/rerank", "/v1/score", "/score", "/pooling", "/classify"),
    *("/v1/audio/speech", "/v1/images/generations"),
    *("/v2/rerank", "/v2/embed", "/cohere/v2/chat", "/v1/chat/completions/batch"),
    *("/inference/v1/generate", "/generative_scoring", "/v1/systemone", "/invocations"),
    *("/v1/chat/completions/render", "/v1/completions/render", "/v1/responses/render"),
    *("/v1/messages/render", "/cohere/v2/chat/render"),
    *("/v1/chat/completions/derender", "/v1/completions/derender"),
]
FORM_PATHS = ["/v1/audio/transcriptions", "/v1/audio/translations", "/v1/images/edits"]
ODD_BODY = '{ "z":1.0e0,\n"model" : "m", "text":"é\\u00e9", "z":[ ] }\n'.encode()
ALL_BYTES = bytes(range(256))


def echo(request):
    request.reply(request.body, 201, {"Content-Type": "application/octet-stream"})


def test_every_json_route_passes_bodies_byte_for_byte(router, backend):
    backend.handler = echo
    for path in JSON_PATHS:
        reply = router.post(path, ODD_BODY)
        assert (reply.status, reply.body) == (201, ODD_BODY), path
        assert reply.headers["content-type"] == "application/octet-stream"
    assert [(each.method, each.target) for each in backend.requests] == [
        ("POST", path) for path in JSON_PATHS
    ]


def test_every_form_route_passes_bodies_byte_for_byte(router, backend):
    backend.handler = echo
    body, headers = multipart([("file", ALL_BYTES), ("model", "m")])
    for path in FORM_PATHS:
        assert router.post(path, body, headers).body == body, path
        assert backend.requests[-1].target == path
        assert backend.requests[-1].headers["content-type"] == headers["Content-Type"]


@pytest.mark.parametrize("policy", policy_names())
def test_every_policy_places_every_route(start_router, start_backend, policy):
    router = start_router(
        *(f"--routing-logic={policy}", "--session-key=x-user", "--lmcache-controller-port=0"),
        *("--static-model-labels=prefill,decode", "--extra-routes=/v1/videos"),
        *("--prefill-model-labels=prefill", "--decode-model-labels=decode"),
        backends=[start_backend(), start_backend()],
    )
    prompts = {"messages": [[{"content": "a"}]], "token_ids": [1, 2], "texts": ["a"], "state": {}}
    for path in [*JSON_PATHS, "/v1/videos"]:
        for body in (prompts, {"token_ids": "no ids"}):
            assert router.post(path, body | {"model": "m"}).status == 200, path


def test_usage_is_read_from_coheres_replies(router, backend):
    billed = {"billed_units": {"input_tokens": 7.0, "output_tokens": 2.0}}
    backend.handler = lambda request: request.reply({"message": {}, "usage": billed})
    router.post("/cohere/v2/chat", chat_body())
    backend.handler = lambda request: request.reply({"meta": {"billed_units": {"input_tokens": 5}}})
    router.post("/v2/embed", {"model": "m", "texts": ["a"]})
    metrics = router.metrics()
    assert [metrics.total(f"vllm:{each}_tokens_total") for each in ("input", "output")] == [12, 2]


def test_a_prefill_of_token_ids_generates_one_token(start_router, start_backend):
    prefill, decode = start_backend(), start_backend()
    router = start_router(
        *("--routing-logic=disaggregated_prefill", "--static-model-labels=prefill,decode"),
        *("--prefill-model-labels=prefill", "--decode-model-labels=decode"),
        backends=[prefill, decode],
    )
    body = {"model": "m", "token_ids": [1, 2], "sampling_params": {"max_tokens": 50}}
    assert router.post("/inference/v1/generate", body).status == 200
    assert prefill.requests[0].json()["sampling_params"] == {"max_tokens": 1}
    assert decode.requests[0].json() == body


def test_an_invocation_cannot_name_a_second_model_in_a_header(router, backend):
    reply = router.post("/invocations", chat_body(), {"X-Amzn-SageMaker-Adapter-Identifier": "b"})
    assert (reply.status, backend.requests) == (400, [])


def test_extra_routes_take_json_and_forms_through_the_filters(start_router, backend):
    router = start_router(
        *("--extra-routes", "/v1/videos,/plugin/run", "--feature-gates", "PIIDetection=true"),
        backends=[backend],
    )
    backend.handler = echo
    form, headers = multipart([("file", ALL_BYTES), ("model", "m")])
    assert router.post("/v1/videos", form, headers).body == form
    assert router.post("/plugin/run", ODD_BODY).body == ODD_BODY
    assert router.post("/plugin/run", {"model": "absent"}).status == 404
    assert router.post("/plugin/run", chat_body("jo@example.com")).status == 400
    assert [each.path for each in backend.requests] == ["/v1/videos", "/plugin/run"]
    assert router.metrics().value("vllm_pii_requests_total", endpoint="other") == 4


@pytest.mark.parametrize("path", ["videos", "/v1/*", "/a?b", "/sleep", CHAT, "/v1/models/x"])
def test_an_extra_route_must_be_a_free_path(backend, path):
    run = run_warmroute(
        *("--host", "127.0.0.1", "--port", "0", "--static-backends", backend.url),
        *("--extra-routes", path),
    )
    assert run.returncode != 0 and "--extra-routes" in run.stderr and path in run.stderr


def test_a_models_card_is_the_one_that_its_key_is_listed(start_router, start_backend, tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text("keys: [{name: a, key: sk-a, models: [org/name]}]")
    backends = [start_backend(model=name) for name in ("org/name", "hidden")]
    router = start_router("--client-keys-file", keys, backends=backends)
    key = {"Authorization": "Bearer sk-a"}
    [card] = router.get("/v1/models", key).json()["data"]
    for name in ("org/name", "org%2Fname"):
        found = router.get(f"/v1/models/{name}", key).json()
        assert (found["id"], found["created"]) == (card["id"], card["created"])
    for name in ("hidden", "org"):
        reply = router.get(f"/v1/models/{name}", key)
        assert (reply.status, f"'{name}'" in reply.json()["error"]["message"]) == (404, True)
    assert router.get("/v1/models/org/name").status == 401


def test_voices_takes_its_model_from_the_query_or_the_body(router, backend):
    assert router.get("/v1/audio/voices?model=m").status == 200
    assert router.request("GET", "/v1/audio/voices", {"model": "m"}).status == 200
    assert [(each.method, each.path) for each in backend.requests] == [
        ("GET", "/v1/audio/voices")
    ] * 2
    assert router.get("/v1/audio/voices?model=other").status == 404


def test_a_request_goes_only_to_engines_of_its_model(start_router, start_backend):
    backends = [start_backend(model=name) for name in ["a", "b/é:1"]]
    router = start_router(backends=backends)
    for backend, engine in zip(backends, router.engine_ids(), strict=True):
        for reply in [router.chat(model=backend.model), router.open_stream(model=backend.model)]:
            assert reply.headers["x-backend"] == backend.url
            assert reply.headers["x-warmroute-engine"] == engine


def test_an_engine_url_may_have_a_path(start_router, backend):
    router = start_router(backends=[backend.url + "/engine/1/"])
    assert router.post(CHAT + "?unknown=1", chat_body()).status == 200
    assert [each.target for each in backend.requests if each.method == "POST"] == [
        "/engine/1" + CHAT
    ]


def test_an_alias_changes_the_model_and_nothing_else(start_router, backend):
    router = start_router("--static-aliases", "quick:m,lost:nowhere", backends=[backend])
    assert router.post(CHAT, ODD_BODY.replace(b'"m"', b'"quick"')).json()["model"] == "m"
    assert backend.requests[0].body == ODD_BODY
    router.post(FORM_PATHS[0], *multipart([("model", "quick"), ("file", ALL_BYTES)]))
    assert backend.requests[1].body == multipart([("model", "m"), ("file", ALL_BYTES)])[0]
    assert "'nowhere'" in router.chat(model="lost").json()["error"]
    assert router.metrics().value("vllm:num_incoming_requests_total", model="m") == 2
    assert router.models() == ["m"]


def test_an_id_in_the_query_pins_the_engine(start_router, start_backend):
    backends = [start_backend(), start_backend(), start_backend(model="other")]
    router = start_router("--routing-logic", "roundrobin", backends=backends)
    _, pinned, of_other_model = router.engine_ids()
    form = multipart([("model", "m"), ("file", b"x")])
    for _ in range(3):
        router.post(f"{CHAT}?id={pinned}", chat_body())
        router.post(f"{FORM_PATHS[0]}?id={pinned}", *form)
    assert [len(each.requests) for each in backends] == [0, 6, 0]
    assert not any(each.query for each in backends[1].requests)

    assert router.post(f"{CHAT}?id=", chat_body()).status == 200
    assert router.post(f"{CHAT}?id={of_other_model}", chat_body()).status == 503
    assert router.post(f"{CHAT}?id=unknown", chat_body()).status == 503
    assert router.post(f"{CHAT}?id={pinned}", chat_body(model="unknown")).status == 404


def test_end_to_end_request_fields_pass_and_hop_fields_do_not(router, backend):
    passing = [("Authorization", "Bearer k"), ("X-Twice", "1"), ("X-Twice", "2"), ("X-L", "\xe9")]
    hop = [("Connection", "keep-alive, X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5")]
    hop += [("Proxy-Connection", "close"), ("TE", "trailers"), ("Trailer", "X"), ("Upgrade", "h2c")]
    assert router.chat(headers=passing + hop).status == 200
    seen = backend.requests[0].headers
    assert seen["host"] == f"127.0.0.1:{backend.port}"
    own = {"host", "content-length", "content-type", "x-request-id"}
    assert sorted(field for field in seen.pairs if field[0].lower() not in own) == sorted(passing)
    assert seen.all("x-twice") == ["1", "2"]


def test_the_engine_key_is_never_lent_to_a_client(start_router, backend):
    start_router(backends=[backend], env={"VLLM_API_KEY": "engine-key"}).chat()
    assert "authorization" not in backend.requests[0].headers


def test_reply_fields_pass_once_each(router, backend):
    fields = [
        ("Date", "Thu, 01 Jan 2026 00:00:00 GMT"),
        ("Server", "uvicorn"),
        ("Retry-After", "3"),
    ]
    fields += [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Keep-Alive", "timeout=5")]
    fields += [("X-Request-Id", "echoed"), ("X-Warmroute-Engine", "from-another-router")]
    backend.handler = lambda request: request.reply({}, headers=fields)
    headers = router.chat(headers={"X-Request-Id": "mine"}).headers
    assert headers["date"].endswith("GMT")
    assert (headers["retry-after"], headers.all("set-cookie")) == ("3", ["a=1", "b=2"])
    assert headers["x-request-id"] == "mine"
    assert headers["x-warmroute-engine"] == router.engine_ids()[0]
    assert "keep-alive" not in headers and "uvicorn" not in headers.all("server")


def test_a_reply_with_no_content_type_is_an_event_stream(router, backend):
    backend.handler = lambda each: each.send_raw(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx")
    assert router.chat().headers["content-type"] == "text/event-stream"


def test_a_compressed_reply_keeps_its_encoding(router, backend):
    packed = gzip.compress(b'{"usage":{"prompt_tokens":1}}')
    backend.handler = lambda request: request.reply(packed, headers={"Content-Encoding": "gzip"})
    reply = router.chat(headers={"Accept-Encoding": "gzip"})
    assert (reply.headers["content-encoding"], reply.body) == ("gzip", packed)


def test_a_request_id_is_the_clients_or_a_new_uuid(router, backend):
    sent = [{"X-Request-Id": "mine"}, {"X-Request-Id": "mine"}, {"X-Request-Id": ""}, {}, {}]
    ids = [router.chat(headers=headers).headers["x-request-id"] for headers in sent]
    assert ids == [request.headers["x-request-id"] for request in backend.requests]
    assert ids[:2] == ["mine", "mine"]
    assert [uuid.UUID(made).version for made in set(ids[2:])] == [4, 4, 4]


def test_bad_requests_get_the_python_routers_errors(router, backend):
    not_json = "Invalid request: request body must be valid JSON."
    not_object = "Invalid request: request body must be a JSON object."
    no_model = "Invalid request: missing 'model' in request body."
    unknown = "Model 'a\"\n' not found. Available models can be listed at /v1/models."
    cases = [(body, 400, not_json) for body in ["{", '{"model":"m"} x', b'{"model":"\xff"}']]
    cases += [(body, 400, not_object) for body in ["[]", '"x"', "null", "1"]]
    cases += [(body, 400, no_model) for body in ["", {}, {"model": None}, {"model": 1}]]
    for body, status, error in [*cases, ({"model": 'a"\n'}, 404, unknown)]:
        reply = router.post(CHAT, body, {"X-Request-Id": "mine"})
        assert (reply.status, reply.json()) == (status, {"error": error}), body
        assert reply.headers["x-request-id"] == "mine"
        assert reply.headers["content-type"] == "application/json"
    assert not backend.requests


def test_bad_forms_get_the_python_routers_errors(router, backend):
    body, headers = multipart([("model", "m"), ("file", b"x")])
    cases = [
        (multipart([("file", b"x")]), 400, "Invalid request: missing 'model' in form data."),
        (multipart([("model", "m")]), 400, "Invalid request: missing 'file' in form data."),
        ((body[:-12], headers), 400, "Invalid multipart/form-data request"),
        (multipart([("model", "x"), ("file", b"x")]), 404, "No backend for model x"),
    ]
    for form, status, error in cases:
        reply = router.post(FORM_PATHS[0], *form)
        assert (reply.status, reply.json()) == (status, {"error": error})
        assert "x-request-id" in reply.headers
    assert not backend.requests
