"""Stopping without losing a request."""

import contextlib
import signal

import pytest
from support.client import CHAT, chat_body
from support.wait import wait_for, wait_until_equal


def refuses_connections(router):
    try:
        router.connect().close()
    except ConnectionRefusedError:
        return True
    except ConnectionResetError:
        pass
    return False


def test_health_fails_first_while_requests_are_still_taken(start_router, backend):
    router = start_router("--drain-delay", "600", backends=[backend])
    router.signal(signal.SIGTERM)
    wait_until_equal(lambda: router.get("/health").status, 503)
    reply = router.chat()
    assert (reply.status, reply.headers["connection"]) == (200, "close")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_open_requests_finish_while_new_ones_are_refused(router, backend, number):
    idle = router.connect()
    idle.request("GET", "/health")
    backend.gate.shut()
    streams = [router.open_stream() for _ in range(10)]
    unanswered = router.send(CHAT, chat_body())
    backend.wait_for_requests(11)

    router.signal(number)
    wait_for(lambda: refuses_connections(router))
    assert idle.is_closed_by_peer()
    backend.gate.open()
    assert all(stream.body.endswith(b"[DONE]\n\n") for stream in streams)
    assert unanswered.read_reply().json()["choices"]
    assert router.wait_for_exit() == 0


def test_the_deadline_cuts_what_is_still_open(start_router, backend):
    router = start_router("--drain-timeout", "0.2", backends=[backend])
    backend.gate.shut()
    stream = router.open_stream()
    unanswered = router.send(CHAT, chat_body())
    backend.wait_for_requests(2)
    router.signal(signal.SIGTERM)
    assert router.wait_for_exit() == 0
    with pytest.raises(ConnectionError):
        _ = stream.body
    with contextlib.suppress(ConnectionError):
        assert unanswered.read_reply().status == 503


def test_a_connection_that_was_promised_keep_alive_keeps_it_during_the_delay(start_router, backend):
    router = start_router("--drain-delay", "600", backends=[backend])
    backend.gate.shut()
    stream = router.open_stream()
    router.signal(signal.SIGTERM)
    wait_until_equal(lambda: router.get("/health").status, 503)
    backend.gate.open()
    assert stream.body.endswith(b"[DONE]\n\n")
    assert stream.connection.request("POST", CHAT, chat_body()).status == 200
