"""The errors that the router writes itself, in the shape and with the headers that clients read."""

import json

import pytest
from support import wire
from support.client import CHAT, chat_body
from support.wait import wait_for

ANTHROPIC = {"anthropic-version": "2023-06-01"}
OPENAI = {"X-Stainless-Lang": "python"}
KEY = {"X-Api-Key": "sk-a"}
MESSAGES = "/v1/messages"


@pytest.fixture
def guarded(start_router, start_backend, backend, tmp_path):
    """A router with many ways to refuse."""

    def judge(request):
        refuses = "forbidden" in request.json()["request"]["body"]
        request.reply({"response": {"status": 401, "body": {"detail": "No"}}} if refuses else {})

    keys = tmp_path / "keys.yaml"
    keys.write_text("keys: [{name: a, key: sk-a}]")
    return start_router(
        *("--client-keys-file", keys, "--feature-gates", "PIIDetection=true"),
        *("--callbacks", start_backend(judge).url, "--max-body-size", "4096"),
        *("--enable-batch-api", "--file-storage-path", tmp_path / "files"),
        backends=[backend],
    )


REFUSALS = [
    # method, path, body, headers, status, Anthropic's type, a part of the message
    ("POST", MESSAGES, chat_body(), {}, 401, "authentication_error", "valid key"),
    ("GET", "/engines", None, KEY, 403, "permission_error", "admin key"),
    ("POST", MESSAGES, chat_body(model="absent"), KEY, 404, "not_found_error", "'absent'"),
    ("POST", MESSAGES, "{", KEY, 400, "invalid_request_error", "valid JSON"),
    ("POST", MESSAGES, chat_body("x" * 5000), KEY, 413, "request_too_large", "--max-body-size"),
    ("POST", MESSAGES, chat_body("jo@example.com"), KEY, 400, "invalid_request_error", "PII"),
    ("POST", MESSAGES, chat_body("forbidden"), KEY, 401, "authentication_error", "No"),
    ("GET", "/v1/files/file-1", None, KEY, 404, "not_found_error", "file-1"),
    ("GET", "/v1/unknown", None, KEY, 404, "not_found_error", "Not Found"),
    ("PUT", MESSAGES, None, KEY, 405, "invalid_request_error", "Not Allowed"),
]


def test_every_refusal_takes_the_shape_of_its_client(guarded):
    for method, path, body, headers, status, kind, words in REFUSALS:
        plain, anthropic, openai = (
            guarded.request(method, path, body, headers | client)
            for client in ({}, ANTHROPIC | OPENAI, OPENAI)
        )
        for reply in (plain, anthropic, openai):
            assert reply.status == status, reply
            assert reply.headers["X-Request-Id"] and reply.headers["Date"].endswith(" GMT")
            assert reply.headers["Content-Type"] == "application/json"
            assert reply.headers.all("WWW-Authenticate") == (["Bearer"] if status == 401 else [])
            assert plain.json().keys() <= reply.json().keys()
        assert (anthropic.json()["type"], anthropic.json()["error"]["type"]) == ("error", kind)
        assert anthropic.json()["request_id"] == anthropic.headers["request-id"]
        assert anthropic.headers["request-id"] == anthropic.headers["X-Request-Id"]
        assert words in anthropic.json()["error"]["message"]
        assert words in openai.json()["error"]["message"]
        assert openai.json()["error"]["code"] == status and openai.json()["error"]["type"]
        if isinstance(plain.json().get("error"), dict):
            assert plain.json()["error"].items() <= openai.json()["error"].items()
            assert plain.json()["error"].keys() <= anthropic.json()["error"].keys()


def test_a_callbacks_plain_refusal_takes_anthropics_shape(start_router, start_backend, backend):
    hook = start_backend(lambda request: request.reply({"response": {"status": 403, "body": "No"}}))
    router = start_router("--callbacks", hook.url, backends=[backend])
    assert router.post(MESSAGES, chat_body()).text == "No"
    reply = router.post(MESSAGES, chat_body(), ANTHROPIC)
    assert reply.json()["error"] == {"type": "permission_error", "message": "No"}
    assert reply.headers["Content-Type"] == "application/json"


def test_a_surplus_connection_is_refused_in_anthropics_shape(start_router, backend):
    router = start_router("--max-connections", "1", backends=[backend])
    router.connect().request("GET", "/health")
    reply = router.post(MESSAGES, chat_body(), ANTHROPIC | {"X-Request-Id": "r1"})
    assert (reply.status, reply.json()["error"]["type"]) == (503, "overloaded_error")
    assert (reply.headers["request-id"], reply.headers["Retry-After"]) == ("r1", "1")


def test_an_engines_error_stays_as_it_is(router, backend):
    backend.handler = lambda request: request.reply({"error": "no"}, 400)
    reply = router.post(MESSAGES, chat_body(), ANTHROPIC)
    assert (reply.json(), reply.headers["request-id"]) == (
        {"error": "no"},
        reply.headers["X-Request-Id"],
    )


def test_head_gives_the_headers_of_get_and_no_body(guarded):
    # The listing changes when the engine's card arrives.
    wait_for(lambda: guarded.get("/v1/models", KEY).json()["data"][0]["root"], "the card")
    with guarded.connect() as connection:
        for path in ["/health", "/v1/models", "/v1/models/m", "/v1/files", "/v1/files/x", "/no"]:
            headers = KEY | ANTHROPIC | {"X-Request-Id": "r1"}
            head, get = (connection.request(each, path, None, headers) for each in ("HEAD", "GET"))
            assert (head.status, int(head.headers["Content-Length"])) == (get.status, len(get.body))


def test_an_unknown_encoding_is_told_the_known_ones(router):
    reply = router.chat(headers={"Content-Encoding": "br"})
    assert (reply.status, reply.headers["Accept-Encoding"]) == (415, "gzip, deflate, zstd")


def test_clients_are_told_not_to_repeat_what_may_have_acted(start_router, backend):
    backend.handler = lambda request: request.reset()
    router = start_router(backends=[backend])
    acting = {"model": "m", "input": "Hi", "background": True}
    reply = router.post("/v1/responses", acting)
    assert (reply.status, reply.headers["X-Should-Retry"]) == (502, "false")
    assert "X-Should-Retry" not in router.post(CHAT, chat_body()).headers
    unreachable = start_router(backends=[f"http://127.0.0.1:{wire.free_port()}"])
    assert "X-Should-Retry" not in unreachable.post("/v1/responses", acting).headers


def last_events(router, backend, path, events):
    def answer(request):
        request.start_stream()
        for event in events:
            request.send_event(event)
        request.close()

    backend.handler = answer
    reply = router.send(path, chat_body(stream=True)).read_reply()
    received = []
    with pytest.raises(ConnectionError):
        for event in reply.events():
            received.append(json.loads(event))
    assert received[: len(events)] == events
    return received[len(events) :]


def test_a_responses_stream_that_breaks_ends_as_a_failed_response(router, backend):
    created = {"type": "response.created", "sequence_number": 0, "response": {"id": "resp_7"}}
    delta = {"type": "response.output_text.delta", "sequence_number": 1, "delta": "Hi"}
    error, failed = last_events(router, backend, "/v1/responses", [created, delta])
    assert (error["type"], error["sequence_number"]) == ("error", 2)
    assert (failed["type"], failed["sequence_number"]) == ("response.failed", 3)
    assert (failed["response"]["id"], failed["response"]["status"]) == ("resp_7", "failed")
    assert failed["response"]["error"] == {"code": "server_error", "message": error["message"]}


def test_a_cohere_stream_that_breaks_ends_with_its_error(router, backend):
    [end] = last_events(router, backend, "/cohere/v2/chat", [{"type": "content-delta"}])
    assert (end["type"], end["delta"]["finish_reason"]) == ("message-end", "ERROR")
    assert "incomplete" in end["delta"]["error"]
