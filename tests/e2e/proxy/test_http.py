"""HTTP itself, towards clients and towards engines."""

import json
import os

import pytest
from support import wire
from support.certificates import Authority
from support.client import CHAT, chat_body

BODY = json.dumps(chat_body()).encode()
POST = f"POST {CHAT} HTTP/1.1\r\nHost: x\r\n".encode()
CHUNKED = {"Transfer-Encoding": "chunked"}


def old_request(body, fields=""):
    content = json.dumps(body)
    return (
        f"POST {CHAT} HTTP/1.0\r\n{fields}Content-Length: {len(content)}\r\n\r\n{content}".encode()
    )


@pytest.mark.parametrize("stream", [False, True])
def test_an_http_1_0_client_gets_no_chunks_and_a_close(router, stream):
    connection = router.connect()
    connection.send_raw(old_request(chat_body(stream=stream)))
    reply = connection.read_reply()
    assert "transfer-encoding" not in reply.headers
    assert reply.body == router.chat(stream=stream).body
    assert connection.is_closed_by_peer()


def test_an_http_1_0_client_may_ask_for_keep_alive(router):
    connection = router.connect()
    for _ in range(2):
        connection.send_raw(old_request(chat_body(), "Connection: Keep-Alive\r\n"))
        reply = connection.read_reply()
        assert reply.headers["connection"].lower() == "keep-alive"
        assert reply.json()["id"]


def test_connections_are_kept_on_both_sides_until_the_client_says_close(router, backend):
    connection = router.connect()
    for number in range(10):
        assert connection.request("POST", CHAT, chat_body(stream=number % 2 == 0)).status == 200
    assert len({request.connection for request in backend.requests}) < 5
    assert connection.request("POST", CHAT, BODY, {"Connection": "close"}).status == 200
    assert connection.is_closed_by_peer()


def test_pipelined_requests_are_answered_in_order(router, backend):
    backend.handler = lambda request: request.reply(request.json()["n"])
    connection = router.connect()
    requests = [
        connection.encode("POST", CHAT, chat_body(n=1)),
        connection.encode("POST", "/unknown", BODY),
        connection.encode("POST", CHAT, wire.chunk(b'{"model":"m","n":2}') + b"0\r\n\r\n", CHUNKED),
        connection.encode("POST", CHAT, chat_body("x" * 300_000, n=3)),
        connection.encode("GET", "/health"),
    ]
    connection.send_raw(b"".join(requests))
    assert [connection.read_reply().text for _ in requests] == [
        *("1", '{"detail":"Not Found"}', "2", "3", '{"status":"healthy"}')
    ]


def test_a_chunked_request_may_arrive_a_byte_at_a_time(router, backend):
    framed = b"5;note=1\r\n" + BODY[:5] + b"\r\n" + wire.chunk(BODY[5:]) + b"0\r\nX-Sum: 1\r\n\r\n"
    connection = router.connect()
    for byte in connection.encode("POST", CHAT, framed, CHUNKED):
        connection.send_raw(bytes([byte]))
    assert connection.read_reply().status == 200
    [request] = backend.requests
    assert (request.body, request.headers["content-length"]) == (BODY, str(len(BODY)))
    assert "transfer-encoding" not in request.headers and "x-sum" not in request.headers


def test_ambiguous_framing_is_refused_and_ends_the_connection(router, backend):
    chunks = b"\r\n" + wire.chunk(BODY) + wire.LAST_CHUNK
    length = b"Content-Length: %d\r\n" % len(BODY)
    for request in [
        POST + length + b"Transfer-Encoding: chunked\r\n" + chunks,
        POST + b"Transfer-Encoding: chunked\r\n" + length + chunks,
        POST + length + b"Content-Length: 1\r\n\r\n" + BODY,
        POST + length.replace(b": ", b": +") + b"\r\n" + BODY,
        POST + length.replace(b":", b" :") + b"\r\n" + BODY,
        POST + b"Content-Length: -1\r\n\r\n",
        POST + b"Transfer-Encoding: gzip\r\n" + chunks,
        POST + b"Transfer-Encoding: gzip, chunked\r\n" + chunks,
        POST + b"Transfer-Encoding: chunked, gzip\r\n" + chunks,
        POST + b"Transfer-Encoding:\r\n chunked\r\n" + chunks,
        POST.replace(b"1.1", b"1.0") + b"Transfer-Encoding: chunked\r\n" + chunks,
        POST + b"Transfer-Encoding: chunked\r\n\r\n0x5\r\nhello\r\n0\r\n\r\n",
        POST + b"Transfer-Encoding: chunked\r\n\r\n" + b"f" * 20 + b"\r\n",
        POST + b"X-A: 1\nX-B: 2\r\n" + length + b"\r\n" + BODY,
        POST + b"X-A: 1\rX-B: 2\r\n" + length + b"\r\n" + BODY,
        POST + b"X-A: \0\r\n" + length + b"\r\n" + BODY,
        b"\x16\x03\x01\x02\x00",
    ]:
        connection = router.connect()
        connection.send_raw(request)
        reply = connection.read_reply()
        assert (reply.status, "message" in reply.json()["error"]) == (400, True), request
        assert connection.is_closed_by_peer()
    assert not backend.requests


def test_a_large_body_is_invited_and_arrives_whole(router, backend):
    body = json.dumps(chat_body(image=os.urandom(10 << 20).hex())).encode()
    connection = router.connect()
    request = connection.encode("POST", CHAT, body, {"Expect": "100-continue"})
    connection.send_raw(request.removesuffix(body))
    assert connection.read_reply().status == 100
    connection.send_raw(body)
    assert connection.read_reply().status == 200
    assert backend.requests[0].body == body
    assert "expect" not in backend.requests[0].headers


def test_size_limits_are_settable_and_name_their_flag(start_router, backend):
    router = start_router(
        "--max-body-size", "1000", "--max-header-size", "2KiB", backends=[backend]
    )
    large = BODY.ljust(1_000_000)
    for reply in [
        router.post(CHAT, BODY.ljust(1001)),
        router.post(CHAT, large),
        router.post(CHAT, wire.chunk(large) + wire.LAST_CHUNK, CHUNKED),
        router.post(CHAT, None, {"Expect": "100-continue", "Content-Length": "1001"}),
    ]:
        assert (reply.status, "--max-body-size" in reply.text) == (413, True)
    reply = router.chat(headers={"X-Long": "x" * 3000})
    assert (reply.status, "--max-header-size" in reply.text) == (431, True)
    assert not backend.requests
    assert router.post(CHAT, BODY.ljust(1000)).status == 200


def test_every_framing_of_a_reply_is_relayed(router, backend):
    connection = router.connect()
    for raw, status, body in [
        (b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nuntil close", 200, b"until close"),
        (b"HTTP/1.1 204 No Content\r\n\r\n", 204, b""),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", 200, b""),
        (b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 \r\nContent-Length: 1\r\n\r\nx", 200, b"x"),
        (
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nA: 1\r\n\r\n",
            200,
            b"x",
        ),
    ]:
        backend.handler = lambda request, raw=raw: (request.send_raw(raw), request.close())
        reply = connection.request("POST", CHAT, BODY)
        assert (reply.status, reply.body) == (status, body), raw


def test_bytes_after_a_reply_never_reach_the_next_client(start_router, backend):
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"
    backend.handler = lambda request: request.send_raw(reply + b"yours" + reply + b"stray")
    router = start_router("--threads", "1", backends=[backend])
    assert [router.chat().text for _ in range(3)] == ["yours"] * 3


def test_ipv6_on_both_sides(start_router, start_backend, ipv6_loopback):
    backend = start_backend(host=ipv6_loopback)
    router = start_router("--host", ipv6_loopback, backends=[backend])
    assert router.url == f"http://[::1]:{router.port}"
    assert router.chat().status == 200
    assert backend.requests[0].headers["host"] == f"[::1]:{backend.port}"


def test_an_engine_may_be_named(start_router, backend):
    assert start_router(backends=[f"http://localhost:{backend.port}"]).chat().status == 200
    assert backend.requests[0].headers["host"] == f"localhost:{backend.port}"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("trust_by_flag", [True, False])
def test_an_https_engine_is_verified(start_router, start_backend, authority, host, trust_by_flag):
    backend = start_backend(tls=authority.server_context())
    flags = ["--engine-ca-file", authority.certificate] if trust_by_flag else []
    env = {} if trust_by_flag else {"SSL_CERT_FILE": authority.certificate}
    router = start_router(*flags, backends=[f"https://{host}:{backend.port}"], env=env)
    assert list(router.open_stream().events())[-1] == "[DONE]"
    backend.handler = lambda request: request.reply(request.body)
    large = BODY.ljust(3_000_000)
    assert router.post(CHAT, large).body == large


@pytest.mark.parametrize("fault", ["unknown authority", "another name"])
def test_an_https_engine_that_fails_verification_is_sent_nothing(
    start_router, start_backend, authority, tmp_path, fault
):
    if fault == "another name":
        backend = start_backend(tls=authority.server_context("DNS:engine.invalid"))
    else:
        backend = start_backend(tls=Authority(tmp_path).server_context())
    router = start_router("--engine-ca-file", authority.certificate, backends=[backend])
    reply = router.chat()
    assert reply.status in (502, 503)
    router.wait_for_log("certificate")
    assert not backend.requests and not backend.probes
