"""The modelled engine misbehaves when it is asked to."""

import json
import select
import time

import pytest
from support.client import CHAT, chat_body
from support.sickness import SICKNESSES
from support.streams import read_stream
from support.wait import wait_for

MESSAGES, RESPONSES = "/v1/messages", "/v1/responses"
ENDLESS = 200_000
PROGRESS = "vllm:generation_tokens_total", "vllm:prompt_tokens_total", "vllm:kv_cache_usage_perc"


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


def progress(engine):
    metrics = engine.metrics()
    return [metrics.total(name) for name in PROGRESS]


def is_silent(connection):
    return not select.select([connection.socket], [], [], 0.2)[0]


@pytest.mark.parametrize("sickness", SICKNESSES)
def test_a_sickness_counts_its_attempts_and_ends_when_healed(engine, sickness):
    engine.sicken(sickness)
    engine.send(CHAT, chat_body(user="sick"))
    wait_for(engine.attempts)
    assert sickness == "freeze_process" or engine.get("/health").status == 200
    engine.heal()
    assert engine.chat(user="healed").json()["choices"][0]["finish_reason"] == "stop"
    assert [attempt["user"] for attempt in engine.attempts()] == ["sick", "healed"]


def test_the_log_of_requests_has_cache_hits_and_tokenizing(engine):
    hits = [engine.chat(" abc" * 100).json()["usage"]["prompt_tokens_details"] for _ in range(2)]
    engine.post("/tokenize", {"prompt": "Hi"})
    assert [{"cached_tokens": each["cached_tokens"]} for each in engine.attempts()] == hits
    assert len(engine.attempts("/tokenize")) == 1


@pytest.mark.parametrize("status", [500, 503])
def test_a_refused_stream_has_the_status_in_its_head(engine, status):
    engine.sicken(str(status))
    chat, message = engine.open_stream(), engine.post(MESSAGES, chat_body(max_tokens=4))
    assert (chat.status, chat.json()["error"]["code"]) == (status, status)
    assert (message.status, message.json()["type"]) == (status, "error")


def test_an_error_event_takes_each_apis_form(engine):
    engine.sicken("error_event")
    assert engine.chat().status == 500
    error, done = engine.open_stream().events()
    assert (json.loads(error)["error"]["code"], done) == (500, "[DONE]")
    message = engine.post(MESSAGES, chat_body(max_tokens=4, stream=True))
    assert (message.status, message.text.split("\n")[0]) == (200, "event: error")
    assert [json.loads(event)["error"]["type"] for event in message.events()] == ["internal_error"]
    response = engine.send(RESPONSES, {"input": "Hi", "stream": True}).read_reply()
    with pytest.raises(ConnectionError):
        list(response.events())
    assert (response.status, response.received.count(b"event: ")) == (200, 2)


@pytest.mark.parametrize("after_tokens", [0, 3])
def test_an_abort_is_a_200_with_the_text_so_far(engine, after_tokens):
    text = engine.chat(max_tokens=3).json()["choices"][0]["message"]["content"]
    text = text if after_tokens else ""
    engine.sicken("abort", after_tokens=after_tokens)
    [choice] = engine.chat().json()["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == (text, "abort")
    stream = read_stream(engine.open_stream())
    assert (stream.text, stream.roles, stream.dones) == (text, 1, 1)
    assert stream.finishes == ([("abort", None)] if after_tokens else [])


def test_only_the_missing_output_shows_an_abort_on_other_apis(engine):
    engine.sicken("abort")
    message = engine.post(MESSAGES, chat_body(max_tokens=4)).json()
    assert (message.get("stop_reason"), message["usage"]["output_tokens"]) == (None, 0)
    response = engine.post(RESPONSES, {"input": "Hi"}).json()
    assert (response["status"], response["output"]) == ("completed", [])
    assert response["usage"]["output_tokens"] == 0

    def event_types(path, body):
        reply = engine.post(path, body | {"stream": True})
        return [
            event if event == "[DONE]" else json.loads(event)["type"] for event in reply.events()
        ]

    assert event_types("/v1/completions", {"prompt": "Hi"}) == ["[DONE]"]
    assert event_types(MESSAGES, chat_body(max_tokens=4)) == [
        f"message_{part}" for part in ("start", "delta", "stop")
    ]
    assert event_types(RESPONSES, {"input": "Hi"}) == [
        f"response.{part}" for part in ("created", "in_progress", "completed")
    ]


def test_a_frozen_core_sends_heads_and_comments_and_its_metrics_stand_still(start_engine):
    engine = start_engine("--sse-keep-alive-interval", 0.02)
    leaver = engine.open_stream(max_tokens=ENDLESS)
    leaver.read_until(b"data:")
    engine.sicken("freeze")
    page = engine.metrics().text
    leaver.close()
    whole, stream = engine.send(CHAT, chat_body()), engine.open_stream()
    asleep = engine.connect()
    asleep.send("GET", "/is_sleeping")

    assert b"data:" not in stream.read_until(b": keep-alive\n\n" * 3)
    assert is_silent(whole) and is_silent(asleep)
    assert engine.post("/tokenize", {"prompt": "Hi"}).status == 200
    assert engine.metrics().text == page
    engine.heal()
    assert list(stream.events())[-1] == "[DONE]"
    assert whole.read_reply().status == asleep.read_reply().status == 200
    assert engine.metrics().text != page


def test_a_frozen_process_answers_nothing_until_healed(engine):
    engine.sicken("freeze_process")
    stream, health = engine.send(CHAT, chat_body(stream=True)), engine.connect()
    health.send("GET", "/health")
    assert is_silent(stream) and is_silent(health)
    engine.heal()
    assert read_stream(stream.read_reply()).is_whole
    assert health.read_reply().status == 200


def test_a_slow_engine_takes_longer_by_its_factor(engine):
    engine.sicken("slow", factor=100)
    start = time.monotonic()
    assert engine.chat(max_tokens=40).status == 200
    assert time.monotonic() - start >= 40 * 0.005753


def test_a_long_prefill_moves_only_the_memory_gauge(start_engine):
    engine = start_engine("--speedup", 0.5)
    engine.send("/v1/completions", {"prompt": " abc" * 200_000})
    first = wait_for(lambda: progress(engine)[2])
    wait_for(lambda: progress(engine)[2] > first)
    assert progress(engine)[:2] == [0, 0]


def test_a_long_unstreamed_answer_moves_the_token_counter(start_engine):
    engine = start_engine()
    engine.send(CHAT, chat_body(max_tokens=ENDLESS))
    first = wait_for(lambda: progress(engine)[0])
    wait_for(lambda: progress(engine)[0] > first)
