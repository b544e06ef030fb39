"""The modelled engine misbehaves when it is asked to."""

import json
import time

import pytest
from support.wait import wait_for


@pytest.fixture
def engine(start_engine):
    return start_engine("--speedup", 100)


def arm(engine, kind, **members):
    assert engine.post("/sim/faults", {"kind": kind, **members}).status == 200


def test_a_status_is_given_as_often_as_asked_and_spares_probes(engine):
    arm(engine, "status", status=429, count=2)
    assert engine.get("/health").status == 200
    assert [engine.chat().status for _ in range(3)] == [429, 429, 200]


def test_a_fault_without_a_count_lasts_until_cleared(engine):
    arm(engine, "status", path="/")
    assert [engine.get("/health").status for _ in range(3)] == [503] * 3
    engine.request("DELETE", "/sim/faults")
    assert engine.get("/health").status == 200


@pytest.mark.parametrize("after_tokens", [0, 3])
def test_a_reset_comes_before_a_whole_reply(engine, after_tokens):
    arm(engine, "reset", after_tokens=after_tokens)
    with pytest.raises(ConnectionError):
        engine.chat()


def test_a_reset_cuts_a_stream_after_its_tokens(start_engine):
    engine = start_engine()
    arm(engine, "reset", after_tokens=3)
    stream = engine.open_stream()
    with pytest.raises(ConnectionError):
        list(stream.events())
    assert stream.received.count(b"data:") == 1 + 3


def test_a_status_inside_a_stream_is_an_error_event(engine):
    arm(engine, "status", after_tokens=2)
    *_, error, done = engine.open_stream().events()
    assert (json.loads(error)["error"]["code"], done) == (503, "[DONE]")


def test_a_stalled_stream_sends_nothing_more(engine):
    arm(engine, "stall", after_tokens=1, count=1)
    stream = engine.open_stream()
    assert engine.chat(max_tokens=100).status == 200
    stream.connection.socket.settimeout(0.2)
    with pytest.raises(TimeoutError):
        list(stream.events())
    assert stream.received.count(b"data:") <= 2


def test_garbage_is_not_json(engine):
    arm(engine, "garbage")
    reply = engine.chat()
    assert reply.status == 200
    with pytest.raises(ValueError):
        reply.json()


def test_a_delay_slows_one_path(engine):
    arm(engine, "delay", path="/tokenize", seconds=0.2)
    start = time.monotonic()
    assert engine.post("/tokenize", {"prompt": "Hi"}).json()["count"] == 1
    assert time.monotonic() - start >= 0.2


def test_refusal_closes_the_port(engine):
    arm(engine, "refuse", seconds=600)
    with pytest.raises(ConnectionRefusedError):
        engine.connect()


def test_the_port_opens_again_after_a_refusal(engine):
    def answers():
        try:
            return engine.get("/health").status == 200
        except ConnectionError:
            return False

    arm(engine, "refuse", seconds=0.1)
    assert wait_for(answers)
