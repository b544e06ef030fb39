"""Streams, hang-ups and silence."""

import contextlib
import json
import signal
import time

import pytest
from support import wire
from support.client import CHAT, chat_body
from support.scripted_server import Gate
from support.wait import wait_for, wait_until_equal

LOAD_GAUGES = ["num_requests_running", "num_prefill_requests", "num_decoding_requests"]
FAILOVER = ("--max-instance-failover-reroute-attempts", "1")


def load(router):
    metrics = router.metrics()
    return [metrics.total(f"vllm:{name}") for name in LOAD_GAUGES]


def assert_cut_short(stream):
    """The end is not clean: the body is unterminated, or its last event is an error."""
    with contextlib.suppress(ConnectionError):
        assert "error" in json.loads(list(stream.events())[-1])


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_engine_and_is_not_retried(
    start_router, start_backend, stream
):
    backends = [start_backend(), start_backend()]
    router = start_router(*FAILOVER, backends=backends)
    for backend in backends:
        backend.gate.shut()
    connection = router.send(CHAT, chat_body(stream=stream))
    [request] = wait_for(lambda: backends[0].requests + backends[1].requests)
    if stream:
        next(connection.read_reply().events())
    connection.close()
    wait_for(lambda: request.hung_up)
    wait_until_equal(lambda: load(router), [0, 0, 0])
    assert len(backends[0].requests + backends[1].requests) == 1


@pytest.mark.parametrize("death", ["close", "reset"])
def test_an_engine_that_dies_mid_event_never_looks_finished(start_router, start_backend, death):
    received = Gate()
    received.shut()

    def die(request):
        request.start_stream()
        for number in range(3):
            request.send_event({"n": number})
        request.send_chunk(b'data: {"n":')
        request.wait(received)
        getattr(request, death)()

    backends = [start_backend(die), start_backend(die)]
    stream = start_router(*FAILOVER, backends=backends).open_stream()
    stream.read_until(b'{"n": 2}')
    received.open()
    assert_cut_short(stream)
    assert len(backends[0].requests + backends[1].requests) == 1


def test_a_cut_reply_of_known_length_is_cut_for_the_client_too(router, backend):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n"
    backend.handler = lambda request: (request.send_raw(head + b"{}"), request.close())
    with contextlib.suppress(ConnectionError):
        assert router.chat().status == 502


def test_a_stream_that_ends_by_closing_mid_event_does_not_look_finished(router, backend):
    raw = b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {}\n\ndata: {"
    backend.handler = lambda request: (request.send_raw(raw), request.close())
    with pytest.raises(ConnectionError):
        router.chat(stream=True)


def test_each_piece_of_an_event_is_delivered_as_it_comes(router, backend):
    first, event = b'data: {"text":"a"}\n\n', 'data: {"text":"é"}\n\n'.encode()
    pieces = {first + event[:10]: Gate(), event[10:16]: Gate(), event[16:]: Gate()}

    def trickle(request):
        request.start_stream()
        for piece, delivered in pieces.items():
            delivered.shut()
            request.send_chunk(piece)
            request.wait(delivered)
        request.end_stream()

    backend.handler = trickle
    stream = router.open_stream()
    for piece, delivered in pieces.items():
        stream.read_until(piece)
        delivered.open()
    assert stream.body == first + event


def test_the_head_of_a_stream_does_not_wait_for_its_first_token(router, backend):
    backend.handler = lambda request: (request.start_stream(), request.stall())
    assert router.open_stream().status == 200
    assert load(router) == [1, 1, 0]


def test_an_error_that_every_engine_gives_is_relayed(start_router, start_backend):
    def refuse(request):
        request.reply({"error": "no"}, request.json()["status"])

    backends = [start_backend(refuse), start_backend(refuse)]
    router = start_router(*FAILOVER, backends=backends)
    for status in [400, 429, 500, 503]:
        reply = router.chat(stream=True, status=status)
        assert (reply.status, reply.json()) == (status, {"error": "no"})
        assert reply.headers["content-type"] == "application/json"
    assert len(backends[0].requests + backends[1].requests) == 1 + 2 + 2 + 2


def test_an_engine_that_never_answers_times_out(start_router, start_backend):
    silent = start_backend(lambda request: request.stall())
    router = start_router("--reply-timeout", "0.3", backends=[silent])
    reply = router.chat()
    assert (reply.status, reply.json()["error"]["code"]) == (504, 504)
    wait_for(lambda: silent.requests and silent.requests[0].hung_up)


def test_a_stalled_stream_is_ended_and_a_slow_reply_is_not(start_router, backend):
    router = start_router("--stream-silence-timeout", "0.3", backends=[backend])
    backend.gate.shut()
    patient = router.send(CHAT, chat_body())
    backend.wait_for_requests(1)
    assert_cut_short(router.open_stream())
    wait_for(lambda: backend.requests[1].hung_up)
    backend.gate.open()
    assert patient.read_reply().status == 200


def test_a_stream_that_keeps_sending_outlasts_both_limits(start_router, start_backend):
    def keep_sending(request):
        request.start_stream()
        for number in range(50):
            request.send_event(number)
            time.sleep(0.05)
        request.end_stream()

    limits = ("--stream-silence-timeout", "2", "--reply-timeout", "2")
    router = start_router(*limits, backends=[start_backend(keep_sending)])
    assert len(list(router.open_stream().events())) == 50


def test_a_client_that_does_not_read_slows_only_its_own_engine_connection(
    start_router, start_backend
):
    piece, most_pieces = wire.sse_event("x" * (1 << 16)), 2000
    sent = []

    def flood(request):
        request.start_stream()
        while len(sent) < most_pieces:
            request.send_chunk(piece)
            sent.append("piece")
        request.end_stream()

    flooder, other = start_backend(flood), start_backend(model="other")
    router = start_router("--threads", "1", backends=[flooder, other])
    stream = router.open_stream()

    def is_held_back():
        before = len(sent)
        assert all(router.chat(model="other").status == 200 for _ in range(50))
        return len(sent) == before

    wait_for(is_held_back)
    # Only the kernel's socket buffers hold data for this client.
    assert len(sent) < most_pieces / 2
    most_pieces = len(sent) + 10
    assert stream.body == piece * most_pieces


def test_load_returns_to_zero_however_requests_end(router, backend):
    def reset_mid_stream(request):
        request.start_stream()
        request.send_event({})
        request.reset()

    backend.gate.shut()
    waiting = [router.send(CHAT, chat_body()) for _ in range(25)]
    streams = [router.open_stream() for _ in range(10)]
    wait_until_equal(lambda: load(router), [35, 25, 10])
    for each in waiting + streams:
        each.close()

    for backend.handler in [lambda request: request.reset(), reset_mid_stream]:
        for _ in range(25):
            with contextlib.suppress(ConnectionError):
                assert router.chat(stream=True).status == 502
    backend.refuse()
    assert all(router.chat().status >= 500 for _ in range(25))
    wait_until_equal(lambda: load(router), [0, 0, 0])


def test_streams_count_as_load_while_their_engine_leaves_and_rejoins(
    start_router, start_backend, tmp_path
):
    busy, other = start_backend(), start_backend(model="other")
    path = tmp_path / "config.json"

    def configure(backend):
        listed = {"static_backends": backend.url, "static_models": backend.model}
        config = {"service_discovery": "static", "routing_logic": "roundrobin"}
        path.write_text(json.dumps(config | listed))

    configure(busy)
    router = start_router("--dynamic-config-json", path)
    busy.gate.shut()
    streams = [router.open_stream() for _ in range(5)]
    for backend in [other, busy]:
        configure(backend)
        router.signal(signal.SIGHUP)
        router.wait_for_models(backend.model)
    assert router.metrics().value("vllm:num_requests_running", server=busy.url) == 5
    busy.gate.open()
    assert all(stream.body.endswith(b"[DONE]\n\n") for stream in streams)
    wait_until_equal(lambda: load(router), [0, 0, 0])


def test_two_thousand_streams_all_reach_the_engine(router, backend):
    backend.gate.shut()
    connections = [router.send(CHAT, chat_body(stream=True)) for _ in range(2000)]
    backend.wait_for_requests(2000)
    assert router.get("/health").status == 200
    backend.gate.open()
    # On a busy machine the engine's threads can pause long enough for a keep-alive comment.
    assert all("[DONE]" in each.read_reply().events() for each in connections)


def test_a_body_that_is_not_the_json_it_claims_to_be_is_a_bad_gateway(start_router, start_backend):
    as_json = {"Content-Type": "application/json"}
    backend = start_backend(lambda request: request.reply(b"<html>Oops</html>", 200, as_json))
    reply = start_router(backends=[backend]).chat()
    assert (reply.status, reply.json()["error"]["type"]) == (502, "engine_error")


@pytest.mark.parametrize(("last", "whole"), [(b'data: {"cho', False), (b"data: [DONE]\n", True)])
def test_a_stream_that_is_terminated_within_an_event_stays_unterminated(
    start_router, start_backend, last, whole
):
    def answer(request):
        request.start_stream()
        request.send_chunk(b"data: {}\n\n" + last)
        request.send_raw(b"0\r\n\r\n")

    reply = start_router(backends=[start_backend(answer)]).open_stream()
    reply.read_until(last)
    if whole:
        assert reply.body.endswith(last)
    else:
        with pytest.raises(ConnectionError):
            _ = reply.body
