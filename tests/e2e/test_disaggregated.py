"""One request from the client, one to a prefill engine and one to a decode engine."""

import json
import re
import uuid

import pytest
from support.client import CHAT, chat_body
from support.sleeper import Sleeper
from support.wait import wait_until_equal

PLAIN = "disaggregated_prefill"
ORCHESTRATED = "disaggregated_prefill_orchestrated"
ACTORS = {"prefill": "prefiller", "decode": "decoder"}
TRANSFER = {"do_remote_prefill": True, "remote_block_ids": [3, 4], "remote_host": "localhost"}

both_policies = pytest.mark.parametrize("policy", [PLAIN, ORCHESTRATED])


def prefilled(request):
    request.reply({"choices": [{"text": "x"}], "kv_transfer_params": TRANSFER})


def refused(request):
    request.reply({"error": {"message": "The prompt is too long"}}, 400)


@pytest.fixture
def start(start_router):
    def start(policy, prefills, decodes, *flags, **options):
        return start_router(
            f"--routing-logic={policy}",
            f"--static-model-labels={','.join(['p'] * len(prefills) + ['d'] * len(decodes))}",
            "--prefill-model-labels=p",
            "--decode-model-labels=d",
            *flags,
            backends=prefills + decodes,
            **options,
        )

    return start


@pytest.fixture
def prefill(start_backend):
    return start_backend(prefilled)


@pytest.fixture
def decode(start_backend):
    return start_backend()


def running(router, backend):
    return router.metrics().total("vllm:num_requests_running", server=backend.url)


@both_policies
def test_limits_for_prefill_do_not_leak_into_decode(start, policy, prefill, decode):
    members = {"stream_options": {"include_usage": True}, "min_tokens": 20}
    members |= {"max_completion_tokens": 200}
    router = start(policy, [prefill], [decode])
    decode.gate.shut()
    reply = router.open_stream(headers={"Authorization": "Bearer k"}, **members)
    assert reply.headers["Content-Type"] == "text/event-stream"
    events = reply.events()
    assert "Hi" in next(events)
    wait_until_equal(lambda: (running(router, prefill), running(router, decode)), (0, 1))
    decode.gate.open()
    assert list(events)[-1] == "[DONE]"

    first = chat_body(stream=False, max_tokens=1)
    second = chat_body(stream=True, **members)
    if policy == ORCHESTRATED:
        unknown = dict.fromkeys(f"remote_{k}" for k in ("engine_id", "block_ids", "host", "port"))
        roles = {"do_remote_decode": True, "do_remote_prefill": False}
        first |= {"max_completion_tokens": 1, "kv_transfer_params": roles | unknown}
        second |= {"kv_transfer_params": TRANSFER | {"remote_host": prefill.host}}
    legs = prefill.requests + decode.requests
    assert [leg.json() for leg in legs] == [first, second]
    for leg in legs:
        assert leg.headers["X-Request-Id"] == reply.headers["X-Request-Id"]
        assert leg.headers["Authorization"] == "Bearer k"


def test_decode_gets_the_original_if_prefill_names_no_blocks(start, start_backend, decode):
    router = start(ORCHESTRATED, [start_backend()], [decode])
    assert router.chat().status == 200
    assert decode.requests[0].body == json.dumps(chat_body()).encode()
    router.wait_for_log("WARNING.*kv_transfer_params")


@both_policies
def test_an_alias_reaches_both_legs(start, policy, prefill, decode):
    router = start(policy, [prefill], [decode], "--static-aliases=fast:m")
    assert router.chat(model="fast").status == 200
    assert [leg.json()["model"] for leg in prefill.requests + decode.requests] == ["m", "m"]


def test_the_log_names_prefill_and_then_decode(start, prefill, decode):
    router = start(PLAIN, [prefill], [decode])
    router.chat(headers={"X-Request-Id": "r1"})
    line = r"Routing request r1 with session id None to (\S+) at "
    wait_until_equal(lambda: re.findall(line, router.logs), [prefill.url, decode.url])


@both_policies
@pytest.mark.parametrize("leg", ["prefill", "decode"])
def test_an_engines_refusal_reaches_the_client(start, policy, leg, prefill, decode):
    {"prefill": prefill, "decode": decode}[leg].handler = refused
    router = start(policy, [prefill], [decode], "--max-instance-failover-reroute-attempts=1")
    reply = router.chat(stream=True)
    assert reply.status == 400
    assert len(decode.requests) == (leg == "decode")
    error = reply.json()["error"]
    if policy == PLAIN:
        actor = ACTORS[leg]
        assert (error["type"], error["code"]) == (f"{actor}_error", 400)
        assert re.match(f"{actor.title()} error: .*The prompt is too long", error["message"])
    else:
        assert re.match(f"{leg.title()} failed: .*The prompt is too long", error)
    wait_until_equal(lambda: running(router, prefill) + running(router, decode), 0)


@both_policies
@pytest.mark.parametrize("leg", ["prefill", "decode"])
@pytest.mark.parametrize("fault", ["refuse", "reset"])
def test_either_leg_fails_over_alone(start, start_backend, policy, leg, fault, prefill, decode):
    broken = start_backend(lambda request: request.reset())
    if fault == "refuse":
        broken.refuse()
    roles = {"prefill": [prefill], "decode": [decode]}
    roles[leg].append(broken)
    # A refused request was never sent, so it moves on without being allowed to.
    attempts = f"--max-instance-failover-reroute-attempts={int(fault == 'reset')}"
    router = start(policy, roles["prefill"], roles["decode"], attempts)
    for i in range(6):
        assert router.chat(f"Topic {i}").status == 200
    assert (len(prefill.requests), len(decode.requests)) == (6, 6)
    assert bool(broken.requests) == (fault == "reset")
    for request in decode.requests:
        assert ("kv_transfer_params" in request.json()) == (policy == ORCHESTRATED)
    wait_until_equal(lambda: router.metrics().total("vllm:num_requests_running"), 0)


@both_policies
@pytest.mark.parametrize("leg", ["prefill", "decode"])
def test_a_role_that_cannot_be_reached_gives_a_json_error(start, policy, leg, prefill, decode):
    {"prefill": prefill, "decode": decode}[leg].refuse()
    reply = start(policy, [prefill], [decode]).chat()
    error = reply.json()["error"]
    if policy == PLAIN:
        assert (reply.status, error["type"], error["code"]) == (500, f"{ACTORS[leg]}_error", 500)
    else:
        assert (reply.status, error) == (503, "HTTP error: Connection refused")


@both_policies
@pytest.mark.parametrize("role", ["prefill", "decode"])
def test_an_empty_role_gives_503(start, policy, role, backend):
    roles = ([], [backend]) if role == "prefill" else ([backend], [])
    reply = start(policy, *roles).chat()
    detail = f"{role.upper()}_SERVICE_UNAVAILABLE: No {role} endpoints discovered"
    assert (reply.status, reply.json()) == (503, {"detail": detail})
    assert not backend.requests


@both_policies
def test_a_client_that_leaves_during_prefill_frees_both_engines(start, policy, backend, decode):
    backend.gate.shut()
    router = start(policy, [backend], [decode])
    connection = router.send(CHAT, chat_body())
    (request,) = backend.wait_for_requests()
    connection.close()
    wait_until_equal(lambda: request.hung_up, True)
    wait_until_equal(lambda: router.metrics().total("vllm:num_requests_running"), 0)
    assert not decode.requests


@both_policies
def test_an_embedding_takes_one_leg_unchanged(start, policy, prefill, decode):
    body = {"model": "m", "input": "Hello"}
    assert start(policy, [prefill], [decode]).post("/v1/embeddings", body).status == 200
    assert [request.json() for request in decode.requests] == [body]
    assert not prefill.requests


@both_policies
def test_prefill_of_a_response_is_limited_too(start, policy, prefill, decode):
    body = {"model": "m", "input": "Hello", "max_output_tokens": 200}
    assert start(policy, [prefill], [decode]).post("/v1/responses", body).status == 200
    assert prefill.requests[0].json()["max_output_tokens"] == 1
    assert decode.requests[0].json()["max_output_tokens"] == 200


@both_policies
def test_a_long_refusal_keeps_its_status(start, start_backend, policy, decode):
    wordy = start_backend(lambda request: request.reply({"error": "Too long: " + "x" * 10**6}, 400))
    reply = start(policy, [wordy], [decode]).chat()
    assert reply.status == 400
    assert "Too long" in reply.text


def test_a_decode_engine_that_falls_asleep_during_prefill_is_replaced(start, start_backend):
    prefill, *decodes = (start_backend() for _ in range(3))
    router = start(PLAIN, [prefill], decodes)
    prefill.gate.shut()
    waiting = router.send(CHAT, chat_body())
    prefill.wait_for_requests(1)
    chosen = min(decodes, key=lambda each: each.url)  # the first turn among equals
    Sleeper(chosen)
    engine_id = uuid.uuid5(uuid.NAMESPACE_DNS, chosen.url)
    assert router.post(f"/sleep?mode=abort&id={engine_id}").status == 200
    prefill.gate.open()
    assert waiting.read_reply().status == 200
    assert not chosen.requests


def test_the_last_engine_of_a_role_is_not_ejected(start, prefill, decode):
    router = start(PLAIN, [prefill], [decode])
    prefill.refuse()
    assert {router.chat().status for _ in range(6)} == {500}
    prefill.listen()
    assert router.chat().status == 200
    assert router.metrics().value("warmroute_ejections_total") == 0
