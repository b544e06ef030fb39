"""The endpoint picker behind a real Envoy."""

import gzip
import json
import signal

import h2.events
import pytest
from support.busy import SMALL_AND_SLOW, TOKENS_FROM_ENGINE, Busy
from support.client import CHAT, Client, chat_body, multipart
from support.envoy import DESTINATION, SUBSET_HEADER, endpoint_of, grpc_port_of
from support.http2 import Http2Connection
from support.process import policy_names
from support.tenants import bearer, read_records, write_keys
from support.wait import wait_for, wait_until_equal

IN_TURN = ("--routing-logic", "roundrobin")
BODIES = pytest.mark.parametrize("bodies", ["FULL_DUPLEX_STREAMED", "NONE"])


def in_flight(picker):
    return picker.metrics().total("warmroute_engine_in_flight")


@BODIES
@pytest.mark.parametrize("by_metadata", [False, True])
def test_a_chat_goes_where_the_picker_says(
    start_picker, start_envoy, start_backend, bodies, by_metadata
):
    backends = [start_backend(), start_backend()]
    picker = start_picker(backends=backends)
    envoy = start_envoy(picker, backends if by_metadata else (), response_body_mode=bodies)
    ids = dict(zip((each.url for each in backends), picker.engine_ids(), strict=True))
    for stream in [False, True, False, True]:
        reply = envoy.chat(stream=stream, headers={"X-Request-Id": "r1"})
        assert reply.status == 200 and " there" in reply.text
        assert reply.headers["x-warmroute-engine"] == ids[reply.headers["x-backend"]]
        assert reply.headers["x-request-id"] == "r1"
    wait_until_equal(
        lambda: picker.metrics().value("warmroute_picker_calls_total", result="picked"), 4
    )
    wait_until_equal(lambda: picker.metrics().value("warmroute_client_streams"), 0)
    assert in_flight(picker) == 0 and "The gateway sent" not in picker.logs


def test_the_resets_with_which_envoy_ends_calls_are_not_taken_for_an_attack(
    start_picker, backend, own
):
    port = grpc_port_of(start_picker("--secure-serving=false", backends=[backend]))
    connection = own(Http2Connection(Client(f"http://127.0.0.1:{port}")))
    connection.reset_streams(12_000)
    connection.post({})
    assert connection.wait_for(h2.events.ResponseReceived)


def test_every_policy_picks_for_every_kind_of_body(start_picker, start_envoy, start_backend):
    backends = [start_backend(), start_backend()]
    roles = ["--static-model-labels=p,d", "--prefill-model-labels=p", "--decode-model-labels=d"]
    form, form_headers = multipart([("model", "m"), ("file", b"\x00\xff" * 40000)])
    for policy in policy_names():
        flags = [
            "--routing-logic",
            policy,
            "--session-key",
            "x-user",
            "--lmcache-controller-port",
            0,
        ]
        picker = start_picker(*flags, *(roles if "disagg" in policy else []), backends=backends)
        envoy = start_envoy(picker)
        assert envoy.chat().status == 200, policy
        assert envoy.get("/v1/audio/voices?model=m").status == 200, policy
        assert envoy.post("/v1/audio/transcriptions", form, form_headers).status == 200, policy
        assert form in [request.body for each in backends for request in each.requests[-1:]]


def test_a_clients_own_destination_is_overwritten(start_picker, start_envoy, start_backend):
    engine, other = start_backend(), start_backend()
    envoy = start_envoy(start_picker(backends=[engine]))
    forged = dict.fromkeys([DESTINATION, "x-prefiller-host-port"], endpoint_of(other))
    assert envoy.chat(headers=forged).headers["x-backend"] == engine.url
    assert "x-prefiller-host-port" not in engine.requests[0].headers and not other.requests


def test_the_body_arrives_as_a_proxy_would_send_it(start_picker, start_envoy, backend):
    envoy = start_envoy(start_picker("--static-aliases", "other:m", backends=[backend]))
    body = chat_body("é" * 900_000, "other")
    assert envoy.post(CHAT, body).status == 200
    assert (
        envoy.post(
            CHAT, gzip.compress(json.dumps(body).encode()), {"Content-Encoding": "gzip"}
        ).status
        == 200
    )
    for request in backend.requests:
        assert request.json() == body | {"model": "m"}
        assert "content-encoding" not in request.headers


def test_the_subset_hint_narrows_the_choice(start_picker, start_envoy, start_backend):
    backends = [start_backend() for _ in range(3)]
    envoy = start_envoy(start_picker(*IN_TURN, backends=backends))
    hint = {SUBSET_HEADER: f"{endpoint_of(backends[2])}, {endpoint_of(backends[0])}"}
    served = {envoy.chat(headers=hint).headers["x-backend"] for _ in range(6)}
    assert served == {backends[0].url, backends[2].url}
    refusal = envoy.chat(headers={SUBSET_HEADER: "127.0.0.9:1"})
    assert refusal.status == 503 and "gateway allows" in refusal.json()["error"]["message"]


def test_the_router_answers_for_itself_but_hides_its_admin_routes(
    start_picker, start_envoy, backend
):
    picker = start_picker("--max-body-size", "1MiB", backends=[backend])
    envoy = start_envoy(picker)
    assert envoy.models() == ["m"]
    too_large = {"Content-Length": "2000000"}
    for body, headers in [(chat_body(model="nope"), {}), (b"{", {}), (b"{", too_large)]:
        ours, theirs = picker.post(CHAT, body, headers), envoy.post(CHAT, body, headers)
        assert (theirs.status, theirs.json()) == (ours.status, ours.json()) and ours.status >= 400
    for path in ["/engines", "/metrics", "/console"]:
        assert envoy.get(path).status == 404
    assert envoy.post(f"/sleep?id={picker.engine_ids()[0]}").status == 404
    assert not backend.requests


def test_first_tokens_usage_and_tenants_reach_the_record(
    start_picker, start_envoy, start_engine, tmp_path
):
    log = tmp_path / "requests"
    envoy = start_envoy(start_picker("--request-log", log, backends=[start_engine()]))
    tenant = {"x-llm-d-inference-fairness-id": "new", "x-gateway-inference-fairness-id": "old"}
    envoy.chat(stream=True, max_tokens=9, stream_options={"include_usage": True}, headers=tenant)
    [record] = read_records(log, 1)
    assert (record["key"], record["blame"], record["output_tokens"]) == ("new", "none", 9)
    assert 0 < record["ttft_s"] < record["total_s"] and not record["estimated"]


@BODIES
def test_keys_are_checked_and_charged(start_picker, start_envoy, start_engine, tmp_path, bodies):
    keys, log = (
        write_keys(tmp_path / "keys", team={"requests_per_minute": 1}),
        tmp_path / "requests",
    )
    flags = ["--client-keys-file", keys, "--request-log", log]
    engine = start_engine("--api-key", "secret")
    picker = start_picker(*flags, backends=[engine], env={"VLLM_API_KEY": "secret"})
    envoy = start_envoy(picker, response_body_mode=bodies)
    reply = envoy.chat(stream=True, max_tokens=9, headers=bearer("team"))
    assert reply.status == 200 and "completion_tokens" not in reply.text
    assert reply.headers["x-ratelimit-limit-requests"] == "1"
    [record] = read_records(log, 1)
    assert (record["key"], record["blame"], record["estimated"]) == (
        "team",
        "none",
        bodies == "NONE",
    )
    assert bodies == "NONE" or record["output_tokens"] == 9
    refusal = envoy.chat(headers=bearer("team"))
    assert refusal.status == 429 and int(refusal.headers["retry-after"]) > 0
    assert envoy.chat().status == 401


@BODIES
def test_load_is_held_while_a_reply_runs_and_released_when_its_client_leaves(
    start_picker, start_envoy, backend, bodies
):
    picker = start_picker(backends=[backend])
    backend.gate.shut()
    stream = start_envoy(picker, response_body_mode=bodies).open_stream()
    stream.read_until(b"Hi")
    assert in_flight(picker) == 1
    stream.close()
    wait_until_equal(lambda: in_flight(picker), 0)
    assert picker.metrics().total("vllm:request_errors_total") == 0


def test_a_gateway_that_reports_nothing_still_gets_cache_affinity(
    start_picker, start_envoy, start_backend
):
    picker = start_picker(backends=[start_backend() for _ in range(4)])
    silent = {"response_header_mode": "SKIP", "response_trailer_mode": "SKIP"}
    envoy = start_envoy(picker, response_body_mode="NONE", **silent)
    served = set()
    for turn in range(6):
        served.add(envoy.chat("word " * 8000 + "more " * 200 * turn).headers["x-backend"])
        wait_until_equal(lambda: in_flight(picker), 0)
    assert len(served) == 1


def test_the_queue_holds_refuses_and_lets_go(start_picker, start_envoy, start_engine):
    flags = [*TOKENS_FROM_ENGINE, "--queue-max-requests", 1]
    picker = start_picker(*flags, backends=[start_engine(*SMALL_AND_SLOW)])
    busy = Busy(picker, entrance=start_envoy(picker))
    leaver = busy.hold("a")
    refusal = busy.send("b").read_reply()
    assert (refusal.status, refusal.json()["error"]["type"]) == (429, "queue_full")
    leaver.close()
    wait_until_equal(busy.held, 0)
    waiter = busy.hold("c")
    busy.blocker.close()
    assert waiter.read_reply().status == 200


@BODIES
def test_a_dead_engine_is_ejected(start_picker, start_envoy, start_backend, bodies):
    alive, dead = start_backend(), start_backend()
    picker = start_picker(*IN_TURN, backends=[alive, dead])
    envoy = start_envoy(picker, response_body_mode=bodies)
    dead.refuse()
    statuses = [envoy.chat().status for _ in range(16)]
    assert 503 in statuses and statuses[-6:] == [200] * 6
    assert picker.metrics().total("vllm:request_errors_total", server=dead.url) > 0


def test_an_engine_that_fails_its_requests_is_ejected(start_picker, start_envoy, start_backend):
    failing = start_backend(lambda request: request.reply({"error": "broken"}, 500))
    envoy = start_envoy(start_picker(*IN_TURN, backends=[start_backend(), failing]))
    replies = [envoy.chat() for _ in range(16)]
    assert {"error": "broken"} in [each.json() for each in replies]
    assert [each.status for each in replies[-6:]] == [200] * 6


def test_a_frozen_engine_stays_out_when_its_unseen_streams_are_abandoned(
    start_picker, start_envoy, start_engine
):
    engines = [start_engine(), start_engine()]
    picker = start_picker(*IN_TURN, backends=engines)
    envoy = start_envoy(picker, response_body_mode="NONE")
    engines[0].post("/sim/faults", {"kind": "freeze"})
    stuck = envoy.open_stream(headers={SUBSET_HEADER: endpoint_of(engines[0])})
    wait_until_equal(lambda: picker.metrics().value("warmroute_engines_ejected"), 1)
    stuck.close()
    wait_until_equal(lambda: in_flight(picker), 0)
    assert picker.metrics().total("warmroute_attempts_total", verdict="success") == 0


def test_records_claim_no_more_than_the_gateway_shows(
    start_picker, start_envoy, start_engine, tmp_path
):
    engine, log = start_engine(), tmp_path / "requests"
    envoy = start_envoy(start_picker("--request-log", log, backends=[engine]))
    engine.post("/sim/faults", {"kind": "garbage", "count": 1})
    envoy.chat()
    assert read_records(log, 1)[0]["blame"] == "engine"
    stream = envoy.open_stream(max_tokens=2000)
    stream.read_until(b"data:")
    stream.close()
    assert "does not say which" in read_records(log, 2)[1]["cause"]


def test_a_body_of_unknown_length_may_be_nearly_as_large_as_the_limit(
    start_picker, start_envoy, backend
):
    envoy = start_envoy(
        start_picker(
            *IN_TURN, "--max-body-size", "24MiB", "--max-buffered-size", "32MiB", backends=[backend]
        )
    )
    assert envoy.chat("x" * 17_500_000).status == 200
    assert envoy.post(CHAT, b"{", {"Content-Length": "26000000"}).status == 413


def test_load_and_credit_follow_the_served_endpoint(start_picker, start_envoy, start_backend):
    alive, dead = start_backend(), start_backend()
    picker = start_picker(*IN_TURN, "--fallback-endpoints", 1, backends=[alive, dead])
    envoy = start_envoy(picker, [alive, dead])
    alive_id = picker.engine_ids()[0]
    dead.refuse()
    alive.gate.shut()
    streams = [envoy.open_stream() for _ in range(4)]
    assert {(each.status, each.headers["x-warmroute-engine"]) for each in streams} == {
        (200, alive_id)
    }
    assert (
        picker.metrics().value("warmroute_engine_in_flight", server=alive.url)
        == in_flight(picker)
        == 4
    )
    assert picker.metrics().total("vllm:request_errors_total", server=dead.url) > 0


def test_a_split_request_is_prefilled_by_the_router_and_decoded_through_the_gateway(
    start_picker, start_envoy, start_backend
):
    handover = {"remote_engine_id": "p"}
    prefill = start_backend(lambda request: request.reply({"kv_transfer_params": handover}))
    decode = start_backend()
    roles = ["--static-model-labels=p,d", "--prefill-model-labels=p", "--decode-model-labels=d"]
    policy = ["--routing-logic", "disaggregated_prefill_orchestrated"]
    envoy = start_envoy(start_picker(*policy, *roles, backends=[prefill, decode]))
    assert envoy.chat(stream=True).headers["x-backend"] == decode.url
    assert decode.requests[0].json()["kv_transfer_params"].items() >= handover.items()


@BODIES
def test_a_stream_outlasts_the_pickers_drain(start_picker, start_envoy, backend, bodies):
    picker = start_picker(backends=[backend])
    backend.gate.shut()
    stream = start_envoy(picker, response_body_mode=bodies).open_stream()
    stream.read_until(b"Hi")
    picker.signal(signal.SIGTERM)
    picker.wait_for_log("Draining")
    if bodies == "NONE":
        assert picker.wait_for_exit() == 0
    backend.gate.open()
    assert stream.text.endswith("data: [DONE]\n\n")
    assert picker.wait_for_exit() == 0


@pytest.mark.parametrize(
    "mode", [{"request_body_mode": "BUFFERED"}, {"response_body_mode": "STREAMED"}]
)
def test_a_gateway_in_another_mode_is_told_what_to_set(start_picker, start_envoy, backend, mode):
    picker = start_picker("--secure-serving=false", backends=[backend])
    reply = start_envoy(picker, tls=False, **mode).chat()
    advice = f"{next(iter(mode))} must be FULL_DUPLEX_STREAMED"
    assert reply.status == 500 and advice in reply.text
    wait_for(lambda: advice in picker.logs)


def test_features_that_carry_traffic_say_that_they_are_off(start_picker, start_envoy, backend):
    picker = start_picker("--resume-streams", backends=[backend])
    assert "--resume-streams is off for picked requests" in picker.logs
    assert start_envoy(picker).chat(stream=True).status == 200
    assert "return_token_ids" not in backend.requests[0].json()
