"""The router's queue, in front of an engine whose memory fits one of these prompts at a time."""

import json
import signal

import pytest
from support.busy import SMALL_AND_SLOW, TOKENS_FROM_ENGINE, Busy
from support.wait import wait_until_equal


@pytest.fixture
def engine(start_engine):
    return start_engine(*SMALL_AND_SLOW)


@pytest.fixture
def start_busy(start_router, engine):
    return lambda *flags: Busy(start_router(*TOKENS_FROM_ENGINE, *flags, backends=[engine]))


def test_a_held_request_shows_to_autoscalers_once_and_is_served_when_there_is_room(
    start_busy, engine
):
    busy = start_busy("--static-model-labels", "llama")
    waiting = busy.hold("a")
    (sample,) = busy.router.metrics().select("vllm:num_requests_waiting")
    assert sample.labels == {"server": "router", "model_name": "m", "model": "llama"}
    assert engine.metrics().total("vllm:num_requests_waiting") == 0
    assert busy.router.metrics().value("warmroute_queue_bytes") > 8200
    busy.blocker.close()
    assert waiting.read_reply().status == 200
    assert busy.held() == 0
    assert busy.router.metrics().value("warmroute_queue_wait_seconds_count") == 1


@pytest.mark.parametrize("bound", [("--queue-max-requests", 1), ("--queue-max-bytes", "12KiB")])
def test_a_full_queue_answers_429(start_busy, bound):
    busy = start_busy(*bound)
    busy.hold("a")
    reply = busy.send("b").read_reply()
    assert (reply.status, reply.json()["error"]["type"]) == (429, "queue_full")
    assert int(reply.headers["Retry-After"]) >= 1
    assert busy.dropped("full") == 1


def test_a_request_that_waits_too_long_gets_429(start_busy):
    busy = start_busy("--queue-max-wait", "200ms")
    reply = busy.send("a").read_reply()
    assert (reply.status, reply.json()["error"]["type"]) == (429, "queue_timeout")
    assert int(reply.headers["Retry-After"]) >= 1
    assert (busy.dropped("timed_out"), busy.held()) == (1, 0)


def test_a_client_that_leaves_is_dropped(start_busy):
    busy = start_busy()
    busy.hold("a").close()
    wait_until_equal(busy.held, 0)
    assert busy.dropped("client_left") == 1


def test_an_urgent_request_goes_first(start_busy):
    busy = start_busy()
    busy.hold("a")
    urgent = busy.hold("b", {"x-request-priority": "-1"}, max_tokens=1900, stream=True)
    busy.blocker.close()
    urgent.read_reply().read_until(b"data:")
    assert busy.held() == 1


def test_a_held_request_gets_503_when_the_last_engine_sleeps(start_busy):
    busy = start_busy()
    waiting = busy.hold("a")
    assert busy.router.post(f"/sleep?mode=abort&id={busy.router.engine_ids()[0]}").status == 200
    assert waiting.read_reply().status == 503


def test_a_held_request_outlasts_a_change_of_policy_and_takes_a_new_engine(
    start_router, start_engine, engine, tmp_path
):
    def configure(policy, *engines):
        keys = {"static_backends": [e.url for e in engines], "static_models": ["m"] * len(engines)}
        draft = tmp_path / "draft"
        draft.write_text(json.dumps({"routing_logic": policy, **keys}))
        return draft.replace(tmp_path / "router.json")

    flags = ("--tokenizer", "m=engine", "--tokenize-timeout", 60)
    busy = Busy(start_router("--dynamic-config-json", configure("auto", engine), *flags))
    waiting = busy.hold("a")
    newcomer = start_engine()
    configure("roundrobin", engine, newcomer)
    busy.router.signal(signal.SIGHUP)
    assert waiting.read_reply().status == 200
    assert newcomer.metrics().total("vllm:prompt_tokens_total") == 2050


def test_a_queued_stream_that_has_its_head_is_refused_with_an_event(start_router, engine):
    flags = ("--keep-alive-in-queue", "--sse-keep-alive-interval=0.1", "--queue-max-wait=1.5")
    busy = Busy(start_router("--routing-logic=auto", *flags, backends=[engine]))
    reply = busy.hold("a", stream=True).read_reply()
    events = list(reply.events())
    assert reply.status == 200 and events[0] == ""
    assert json.loads(events[-1])["error"]["type"] == "queue_timeout"
