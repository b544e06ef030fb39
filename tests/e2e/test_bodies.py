"""What reaches an engine is what the client sent."""

import gzip
import json
import zlib

import pytest
from support.client import CHAT, chat_body, multipart

NOT_JSON = "Invalid request: request body must be valid JSON."
NOT_AN_OBJECT = "Invalid request: request body must be a JSON object."
NO_MODEL = "Invalid request: missing 'model' in request body."
AUDIO = bytes(range(256)) * 40


def test_fields_that_the_router_does_not_know_arrive_unchanged(router, backend):
    body = b"""{ "return_token_ids":true, "reasoning_effort":"none", "model":"m", "seed":1.50e1,
        "messages":[{"role":"critic","content":"caf\\u00e9"}], "temperature": NaN,
        "tools":[{"type":"function","function":{"name":"now"}}] }\n"""
    assert router.post(CHAT, body).status == 200
    assert backend.requests[0].body == body


def test_an_alias_changes_the_model_and_nothing_else(start_router, backend):
    router = start_router("--static-aliases=fast:m", backends=[backend])
    body = """{"chat_template_kwargs":{"model":"fast"}, "model" : "%s", "response_format":
        {"json_schema":{"schema":{"properties":{"why":{},"answer":{}}}}},"messages":[]}"""
    assert router.post(CHAT, body % "fast").status == 200
    (request,) = backend.requests
    assert request.body == (body % "m").encode()
    assert request.headers["Content-Length"] == str(len(request.body))


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (b"{", NOT_JSON),
        (b'{"model":"m",,,}', NOT_JSON),
        (b'{"model":"m","prompt":"\xff"}', NOT_JSON),
        (b"[]", NOT_AN_OBJECT),
        (b'"x"', NOT_AN_OBJECT),
        (b"", NO_MODEL),
        (b'{"model":"m","model":7}', NO_MODEL),
    ],
)
def test_a_bad_body_gets_400_and_reaches_no_engine(router, backend, body, error):
    reply = router.post(CHAT, body, {"X-Request-Id": "r1"})
    assert (reply.status, reply.json()) == (400, {"error": error})
    assert reply.headers["X-Request-Id"] == "r1"
    assert not backend.requests


def raw_zstd(data):
    """One frame with one block that is stored as it is."""
    block_header = (len(data) << 3 | 1).to_bytes(3, "little")
    return b"\x28\xb5\x2f\xfd\x20" + bytes([len(data)]) + block_header + data


@pytest.mark.parametrize(
    ("encoding", "encode"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", raw_zstd)],
)
def test_a_compressed_body_is_forwarded_decoded(router, backend, encoding, encode):
    body = json.dumps(chat_body()).encode()
    assert router.post(CHAT, encode(body), {"Content-Encoding": encoding}).status == 200
    assert backend.requests[0].body == body
    assert "Content-Encoding" not in backend.requests[0].headers


def test_a_body_that_cannot_be_decoded_is_refused_by_name(start_router, backend):
    router = start_router("--max-body-size=100000", backends=[backend])
    large = gzip.compress(json.dumps(chat_body("a" * 100000)).encode())
    for encoding, body, status, word in [
        ("br", b"x", 415, "'br'"),
        ("gzip", large[:30], 400, "gzip"),
        ("gzip", large, 413, "100000"),
    ]:
        reply = router.post(CHAT, body, {"Content-Encoding": encoding})
        assert reply.status == status
        assert word in reply.json()["error"]["message"]
    assert not backend.requests


@pytest.mark.parametrize("path", ["/v1/audio/transcriptions", "/v1/audio/translations"])
def test_subtitles_come_back_as_text(start_router, start_backend, path):
    subtitles = "1\n00:00:00,000 --> 00:00:01,000\n{Grüß dich\n".encode()
    headers = {"Content-Type": "text/plain; charset=utf-8"}
    router = start_router(backends=[start_backend(lambda r: r.reply(subtitles, 200, headers))])
    reply = router.post(
        path, *multipart([("file", AUDIO), ("model", "m"), ("response_format", "srt")])
    )
    assert (reply.status, reply.body) == (200, subtitles)
    assert reply.headers["Content-Length"] == str(len(subtitles))
    assert reply.headers["Content-Type"] == headers["Content-Type"]


def test_an_alias_applies_to_a_form(start_router, backend):
    router = start_router("--static-aliases=fast:m", backends=[backend])
    reply = router.post("/v1/images/edits", *multipart([("model", "fast"), ("image", AUDIO)]))
    assert reply.status == 200
    assert backend.requests[0].body == multipart([("model", "m"), ("image", AUDIO)])[0]


def test_a_form_without_a_model_gets_400(router, backend):
    reply = router.post("/v1/audio/transcriptions", *multipart([("file", AUDIO)]))
    assert reply.status == 400
    assert reply.json() == {"error": "Invalid request: missing 'model' in form data."}
    assert not backend.requests


def test_voices_are_routed_by_the_model_in_the_query(start_router, start_backend):
    backends = [start_backend(model=name) for name in ("m", "tts")]
    reply = start_router(backends=backends).get("/v1/audio/voices?model=tts")
    assert reply.headers["X-Backend"] == backends[1].url
    assert backends[1].requests[0].method == "GET"
