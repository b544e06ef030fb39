"""A request that has given its client no data goes to another engine."""

import json

import pytest
from support.backend import model_card
from support.client import CHAT, chat_body
from support.scripted_server import Gate
from support.wait import wait_for, wait_until_equal

ERROR = {"error": {"message": "The core died", "code": 500}}
NO_TOKENS = {"input_tokens": 5, "output_tokens": 0}
FAILOVER = "--max-instance-failover-reroute-attempts"


def streams(*events):
    def handler(request):
        request.start_stream()
        for event in events:
            request.send_event(event)
        request.end_stream()

    return handler


def test_no_client_sees_a_sick_engine(start_ward, policy, sickness):
    ward = start_ward(policy=policy, engines=4)
    ward.sicken(sickness)
    assert all(ward.is_answered(stream=bool(number % 3)) for number in range(40))
    # A connection that is reset as it is reused gets its request twice.
    assert len(ward.sick.requests) <= 7


def test_a_sick_decode_engine_is_passed_over(start_ward, sickness):
    ward = start_ward(policy="disaggregated_prefill", engines=4)
    ward.sicken(sickness, [ward.backends[1]])
    assert all(ward.is_answered(stream=bool(number % 3)) for number in range(20))
    assert ward.backends[1].requests


@pytest.mark.parametrize("ending", ["reset", "error", "abort"])
def test_a_stream_moves_after_its_head_has_gone(start_ward, ending):
    gate = Gate()

    def fail_late(request):
        request.start_stream()
        request.send_chunk(b": keep-alive\n\n")
        request.wait(gate)
        request.send_event({"id": "lost", "choices": [{"delta": {"role": "assistant"}}]})
        if ending == "reset":
            return request.reset()
        request.send_event(
            ERROR if ending == "error" else {"choices": [{"finish_reason": "abort"}]}
        )
        return request.end_stream()

    gate.shut()
    ward = start_ward()
    ward.sicken(fail_late)
    reply = ward.router.open_stream()
    assert reply.read_until(b"\n\n") == b": keep-alive\n\n"
    gate.open()
    assert "there" in reply.text and "lost" not in reply.text and "error" not in reply.text
    metrics = ward.router.metrics()
    assert metrics.value("warmroute_time_to_first_token_seconds_count") == 1
    assert metrics.value("vllm:request_latency_seconds_count", server=ward.sick.url, status="error")
    assert metrics.value("warmroute_attempts_total", server=ward.sick.url, verdict="engine_fault")


@pytest.mark.parametrize(
    ("path", "whole", "events"),
    [
        ("/v1/completions", {"choices": [{"text": "", "finish_reason": "abort"}]}, ["[DONE]"]),
        (
            "/v1/messages",
            {"type": "message", "content": [{"type": "text", "text": ""}], "usage": NO_TOKENS},
            [
                {"type": "message_start", "message": {"content": []}},
                {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": NO_TOKENS},
                {"type": "message_stop"},
            ],
        ),
        (
            "/v1/responses",
            {"object": "response", "status": "completed", "output": [], "usage": NO_TOKENS},
            [
                {"type": "response.created", "response": {"id": "resp_lost"}},
                {
                    "type": "response.completed",
                    "response": {"status": "completed", "usage": NO_TOKENS},
                },
            ],
        ),
    ],
)
def test_an_abort_is_known_in_every_api_and_always_moves(start_ward, path, whole, events):
    ward = start_ward(FAILOVER, 0)
    for streamed, handler in [
        (False, lambda request: request.reply(whole)),
        (True, streams(*events)),
    ]:
        ward.sicken(handler, ward.backends[:2])
        for _ in range(2):
            reply = ward.router.post(path, chat_body(stream=streamed))
            assert "there" in reply.text and "resp_lost" not in reply.text
    assert ward.sick.requests


def test_an_answer_that_is_aborted_partway_moves_unless_the_client_has_some_of_it(start_ward):
    ward = start_ward()
    cut = {"delta": {"content": "Half"}, "message": {"content": "Half"}, "finish_reason": "abort"}
    ward.sicken(lambda request: request.reply({"choices": [cut]}))
    assert ward.is_answered() and len(ward.sick.requests) == 1
    ward.sicken(streams({"choices": [cut]}, "[DONE]"), ward.backends)
    assert "Half" in ward.ask(stream=True).text and ward.attempts() == 3
    assert ward.router.metrics().total("warmroute_attempts_total", verdict="engine_fault") == 2


@pytest.mark.parametrize(("flags", "tried"), [((), 2), ((FAILOVER, 0), 1), ((FAILOVER, 2), 3)])
def test_the_client_gets_the_last_engines_own_answer(start_ward, flags, tried):
    ward = start_ward(*flags, engines=4)
    for backend in ward.backends:
        backend.handler = lambda request, url=backend.url: request.reply(ERROR | {"by": url}, 500)
    reply = ward.ask()
    assert (reply.status, reply.json()["error"], ward.attempts()) == (500, ERROR["error"], tried)
    urls = [backend.url for backend in ward.backends]
    assert (
        reply.headers["x-warmroute-engine"]
        == ward.router.engine_ids()[urls.index(reply.json()["by"])]
    )


def test_a_refusal_after_the_head_has_gone_is_an_error_event(start_ward):
    gate = Gate()

    def fail_late(request):
        request.start_stream()
        request.wait(gate)
        request.reset()

    gate.shut()
    ward = start_ward(engines=2)
    ward.sicken("503", ward.backends)
    ward.sicken(fail_late)
    reply = ward.router.open_stream()
    gate.open()
    assert [json.loads(event)["error"]["code"] for event in reply.events()] == [503]


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_engine_is_always_passed_over_and_is_not_called_broken(start_ward, status):
    ward = start_ward(FAILOVER, 0)
    ward.sicken(lambda request: request.reply({}, status), ward.backends[:2])
    assert all(ward.is_answered() for _ in range(30))
    assert len(ward.sick.requests) <= 4
    assert ward.ejected() == 0 and "WARN" not in ward.router.logs
    ward.heal()
    refused = len(ward.sick.requests)
    wait_for(lambda: ward.is_answered() and len(ward.sick.requests) > refused + 3)


def test_retries_do_not_multiply_an_overload(start_ward):
    ward = start_ward(engines=4)
    ward.sicken(
        lambda request: request.reply({"busy": 1}, 503, {"Retry-After": "7"}), ward.backends
    )
    replies = [ward.ask() for _ in range(200)]
    assert {(r.status, r.text, r.headers["retry-after"]) for r in replies} == {
        (503, '{"busy": 1}', "7")
    }
    assert 200 < ward.attempts() < 300
    assert ward.router.metrics().value("warmroute_retries_over_budget_total") > 100


@pytest.mark.parametrize("streamed", [False, True])
def test_a_clients_own_fault_is_not_retried(start_ward, streamed):
    refusal = {"error": {"message": "The prompt is too long", "code": 400}}
    ward = start_ward()
    ward.sicken(
        streams(refusal, "[DONE]") if streamed else lambda request: request.reply(refusal, 400),
        ward.backends,
    )
    assert all("too long" in ward.ask(stream=streamed).text for _ in range(12))
    assert [len(backend.requests) for backend in ward.backends] == [4, 4, 4]


@pytest.mark.parametrize("sickness", ["500", "503", "abort"])
def test_a_pinned_request_never_moves(start_ward, sickness):
    ward = start_ward()
    ward.sicken(sickness)
    ward.router.post(f"{CHAT}?id={ward.router.engine_ids()[0]}", chat_body())
    assert (len(ward.sick.requests), ward.attempts()) == (1, 1)


@pytest.mark.parametrize("members", [{"background": True}, {"tools": [{"type": "mcp"}]}])
@pytest.mark.parametrize(("sickness", "tried"), [("500", 1), ("reset", 1), ("503", 2)])
def test_a_request_with_side_effects_moves_only_if_it_was_refused(
    start_ward, members, sickness, tried
):
    ward = start_ward(engines=2)
    assert ward.is_answered() and ward.is_answered()
    ward.sicken(sickness)
    ward.router.post("/v1/responses", {"model": "m", "input": "Hi", **members})
    assert ward.attempts() - 2 == tried


def test_an_adapter_that_one_engine_has_unloaded_is_found_on_another(start_ward):
    ward = start_ward(
        FAILOVER, 0, prepare=lambda backend: backend.cards.append(model_card("sql", parent="m"))
    )
    wait_until_equal(lambda: ward.router.get("/engines").text.count("sql"), 3)
    gone = {"error": {"message": "The model `sql` does not exist.", "param": "model", "code": 404}}
    ward.sicken(lambda request: request.reply(gone, 404))
    assert all(ward.is_answered(model="sql") for _ in range(12))
    assert ward.sick.requests and ward.ejected() == 0
    ward.sicken(lambda request: request.reply(gone, 404), ward.backends)
    assert ward.ask("sql").json() == gone
