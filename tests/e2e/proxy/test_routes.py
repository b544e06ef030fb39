"""The proxy routes: what reaches the engine, and what comes back."""

import gzip
import uuid

from support.client import CHAT, chat_body, multipart

JSON_PATHS = [
    *("/v1/chat/completions", "/v1/completions", "/v1/embeddings", "/v1/responses"),
    *("/v1/messages", "/v1/messages/count_tokens", "/tokenize", "/detokenize"),
    *("/v1/rerank", "/rerank", "/v1/score", "/score", "/pooling", "/classify"),
    *("/v1/audio/speech", "/v1/images/generations"),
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
