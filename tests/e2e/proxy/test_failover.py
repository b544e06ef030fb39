"""Engines that refuse, reset or drop connections."""

import pytest
from support.client import CHAT, chat_body, multipart

NEVER_EJECT = ("--eject-after-failures", "0")


def attempts(count):
    return ("--max-instance-failover-reroute-attempts", count, "--routing-logic", "roundrobin")


def assert_bad_gateway(reply):
    assert reply.status in (502, 503), reply
    assert reply.json()["error"]["message"]
    assert "x-request-id" in reply.headers


@pytest.mark.parametrize("allowed", [0, 1])
def test_a_refused_request_moves_on_whatever_the_failover_count(
    start_router, start_backend, allowed
):
    backends = [start_backend() for _ in range(3)]
    router = start_router(*attempts(allowed), *NEVER_EJECT, backends=backends)
    backends[0].refuse()
    backends[1].refuse()
    replies = [router.chat() for _ in range(20)]
    assert {reply.headers["x-warmroute-engine"] for reply in replies} == {router.engine_ids()[2]}
    assert len(backends[2].requests) == 20

    backends[2].refuse()
    with router.connect() as connection:
        assert_bad_gateway(connection.request("POST", CHAT, chat_body()))
        assert connection.request("GET", "/health").status == 200


@pytest.mark.parametrize("allowed", [0, 1, 5])
def test_a_request_that_was_sent_is_tried_on_only_as_many_engines_as_allowed(
    start_router, start_backend, allowed
):
    backends = [start_backend(lambda request: request.reset()) for _ in range(3)]
    assert_bad_gateway(start_router(*attempts(allowed), backends=backends).chat())
    tried = [backend for backend in backends if backend.requests]
    assert len(tried) == min(allowed + 1, 3)
    assert all(len(backend.requests) == 1 for backend in tried)


def test_failover_sends_the_same_request_again(start_router, start_backend):
    broken, working = start_backend(lambda request: request.reset()), start_backend()
    router = start_router(*attempts(1), *NEVER_EJECT, backends=[broken, working])
    form = multipart([("model", "m"), ("file", bytes(range(256)) * 1000)])
    for _ in range(3):
        assert router.post("/v1/audio/transcriptions", *form).status == 200
    assert {request.body for request in broken.requests + working.requests} == {form[0]}
    failed, served = ({r.headers["x-request-id"] for r in b.requests} for b in (broken, working))
    assert failed and failed <= served


def test_a_pinned_request_stays_with_its_engine(start_router, start_backend):
    dead, working = start_backend(), start_backend()
    router = start_router(*attempts(1), backends=[dead, working])
    dead.refuse()
    assert_bad_gateway(router.post(f"{CHAT}?id={router.engine_ids()[0]}", chat_body()))
    assert not working.requests


@pytest.mark.parametrize("ending", ["close", "reset"])
def test_a_connection_dropped_as_it_is_reused_costs_the_client_nothing(
    start_router, backend, ending
):
    used = set()

    def answer_once(request):
        if request.connection in used:
            getattr(request, ending)()
        used.add(request.connection)
        backend.answer(request)

    backend.handler = answer_once
    router = start_router("--threads", "1", backends=[backend])
    assert [router.chat().status for _ in range(10)] == [200] * 10
    assert len(backend.requests) > 10
    assert router.metrics().total("vllm:request_errors_total") == 0


def test_bad_requests_and_busy_replies_eject_nobody(start_router, start_backend):
    def obey(request):
        request.reply({}, request.json()["status"])

    backends = [start_backend(obey), start_backend(obey)]
    router = start_router(*attempts(0), backends=backends)
    for status in [400] * 50 + [429, 503] * 25 + [200, 200]:
        assert router.chat(status=status).status == status
    assert router.metrics().value("warmroute_ejections_total") == 0
    assert len(router.engine_ids()) == 2


def test_the_only_engine_serves_the_moment_it_is_back(router, backend):
    backend.refuse()
    for _ in range(10):
        assert_bad_gateway(router.chat())
    backend.listen()
    assert router.chat().status == 200


def test_after_an_outage_whichever_engine_returns_first_serves_at_once(start_router, start_backend):
    backends = [start_backend(), start_backend()]
    router = start_router(backends=backends)
    for returning in backends:
        for backend in backends:
            backend.refuse()
        for _ in range(10):
            assert_bad_gateway(router.chat())
        returning.listen()
        assert router.chat().status == 200


def test_a_reply_that_is_not_http_is_a_bad_gateway(router, backend):
    for junk in [
        b"SSH-2.0-OpenSSH\r\n\r\n",
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: other\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxx",
        b"HTTP/1.1 200 OK\r\nX: " + b"x" * 100_000 + b"\r\n\r\n",
    ]:
        backend.handler = lambda request, junk=junk: request.send_raw(junk)
        assert_bad_gateway(router.chat())
