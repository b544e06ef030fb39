"""What a route does when its target cannot serve."""

import json

import pytest
from support.busy import SMALL_AND_SLOW, TOKENS_FROM_ENGINE, Busy
from support.client import CHAT, chat_body
from support.tenants import bearer, write_keys
from support.wait import wait_for, wait_until_equal

TARGET = "X-Warmroute-Target"
TOO_LONG = {"error": {"message": "This model's maximum context length is 4096 tokens."}}


def route(*fallbacks, **members):
    return {"prod": {"targets": ["m"], "fallbacks": fallbacks, **members}}


def refusing(status, body=None):
    return lambda request: request.reply(body or {"error": {"message": f"No: {status}"}}, status)


@pytest.fixture
def small(start_backend):
    return start_backend(model="small")


@pytest.mark.parametrize(
    "handler",
    [refusing(500), refusing(503), refusing(404), refusing(400, TOO_LONG), lambda r: r.reset()],
)
@pytest.mark.parametrize("stream", [False, True])
def test_a_target_that_cannot_serve_gives_way(start_routed, start_backend, small, handler, stream):
    router = start_routed(route("gone", "small"), backends=[start_backend(handler), small])
    reply = router.chat(model="prod", stream=stream)
    assert (reply.status, reply.headers[TARGET]) == (200, "small")
    assert small.requests[0].json()["model"] == "small"
    labels = {"target": "small", "fallback": "true", "outcome": "answered"}
    wait_until_equal(lambda: router.metrics().value("warmroute_route_requests_total", **labels), 1)


def test_a_stream_that_dies_before_its_output_is_answered_by_the_fallback(
    start_routed, start_backend, small
):
    def die(request):
        request.start_stream()
        request.send_event({"error": {"message": "EngineDeadError", "code": 500}})
        request.end_stream()

    router = start_routed(route("small"), backends=[start_backend(die), small])
    text = router.chat(model="prod", stream=True).text
    assert "there" in text
    assert "Dead" not in text


def test_a_mistake_in_the_request_goes_nowhere_else(start_routed, start_backend, small):
    router = start_routed(route("small"), backends=[start_backend(refusing(400)), small])
    assert router.chat(model="prod").status == 400
    assert not small.requests


def test_a_request_that_may_have_acted_is_not_repeated(start_routed, start_backend, small):
    router = start_routed(route("small"), backends=[start_backend(refusing(500)), small])
    body = {"model": "prod", "input": "Hi", "tools": [{"type": "mcp"}]}
    assert router.post("/v1/responses", body).status == 500
    assert not small.requests


def test_if_all_fail_the_client_gets_the_first_targets_reply(start_routed, start_backend):
    engines = [start_backend(refusing(400, TOO_LONG)), start_backend(refusing(500), model="small")]
    reply = start_routed(route("small", "gone"), backends=engines).chat(model="prod")
    assert (reply.status, reply.json(), reply.headers[TARGET]) == (400, TOO_LONG, "m")


def test_an_ejected_engine_is_passed_over(start_routed, start_backend, small):
    sick = start_backend(refusing(500))
    router = start_routed(route("small"), backends=[sick, small])
    assert {router.chat(f"{i}", "prod").status for i in range(30)} == {200}
    assert len(sick.requests) < 15


def test_the_other_targets_stand_in_for_a_canary_without_engines(start_routed, backend):
    router = start_routed(
        {"prod": {"targets": ["m", {"model": "m", "label": "new"}]}}, backends=[backend]
    )
    assert {router.chat(f"{i}", "prod").headers[TARGET] for i in range(12)} == {"m"}


def test_a_prompt_goes_to_a_provider_only_if_the_route_names_it(
    start_routed, start_backend, providers_flag
):
    cloud, engine = start_backend(), start_backend(refusing(500))
    routes = {"inside": {"targets": ["m"]}} | route({"model": "m", "provider": "cloud"})
    router = start_routed(routes, *providers_flag(cloud, "m"), backends=[engine])
    assert router.chat(model="inside").status == 500
    assert not cloud.requests
    reply = router.chat(model="prod", headers={"Authorization": "Bearer mine"})
    assert (reply.status, reply.headers[TARGET]) == (200, "m@cloud")
    assert cloud.requests[0].headers.all("authorization") == ["Bearer sk-cloud"]


@pytest.fixture
def start_full(start_routed, start_engine):
    def start(routes, *others):
        return Busy(
            start_routed(
                routes, *TOKENS_FROM_ENGINE, backends=[start_engine(*SMALL_AND_SLOW), *others]
            )
        )

    return start


def test_a_request_leaves_a_full_fleets_queue_after_its_time(start_full, small):
    busy = start_full(route("small", fall_back_after="200ms"), small)
    reply = busy.send("a", model="prod").read_reply()
    assert (reply.status, reply.headers[TARGET]) == (200, "small")
    assert (busy.held(), busy.dropped("fell_back")) == (0, 1)


def test_it_comes_back_to_wait_if_no_fallback_serves_it(start_full):
    busy = start_full(route("gone", fall_back_after=0))
    waiting = busy.send("a", model="prod")
    wait_until_equal(lambda: (busy.dropped("fell_back"), busy.held()), (1, 1))
    busy.blocker.close()
    reply = waiting.read_reply()
    assert (reply.status, reply.headers[TARGET]) == (200, "m")


def test_a_request_can_wait_for_an_autoscaler_to_start_an_engine(
    start_router, backend, small, tmp_path
):
    path = tmp_path / "config.json"

    def write(*engines, **keys):
        models = {engine.model: [engine.url] for engine in engines}
        path.write_text(json.dumps({"static_models": models, "expected_models": ["m"], **keys}))

    write(small, queue_wait_for_engine=60, queue_max_requests=1)
    router = start_router("--dynamic-config-json", path)
    waiting = router.send(CHAT, chat_body())
    wait_for(lambda: router.metrics().value("vllm:num_requests_waiting", model_name="m"), "a wait")
    assert [router.chat().status, router.chat(model="unknown").status] == [429, 404]
    write(small, backend, queue_wait_for_engine=60)
    assert waiting.read_reply().status == 200

    write(small, queue_wait_for_engine=0.2)
    router.wait_for_models("small")
    assert router.chat().status == 503


def test_a_keys_limits_replace_the_providers_in_the_reply(
    start_routed, start_backend, providers_flag, tmp_path
):
    name = "x-ratelimit-limit-requests"
    cloud = start_backend(lambda request: request.reply({}, headers={name: "9000"}))
    keys = write_keys(tmp_path / "keys.json", a={"requests_per_minute": 5})
    router = start_routed(route("m"), "--client-keys-file", keys, *providers_flag(cloud, "m"))
    assert router.chat(model="prod", headers=bearer("a")).headers.all(name) == ["5"]


def test_a_drained_target_gives_way_until_the_drain_is_undone(start_routed, backend, small):
    router = start_routed(route("small"), backends=[backend, small])
    engine_id = router.chat(model="prod").headers["X-Warmroute-Engine"]
    for path, target in (("/drain", "small"), ("/undrain", "m")):
        assert router.post(f"{path}?id={engine_id}").status == 200
        assert router.chat(model="prod").headers[TARGET] == target


def test_a_request_waits_for_a_static_engine_that_has_stopped(start_router, start_backend):
    stopped = start_backend()
    router = start_router("--queue-wait-for-engine", 60, backends=[stopped])
    assert router.chat().status == 200
    stopped.stop()
    waiting = router.send(CHAT, chat_body())
    wait_for(lambda: router.metrics().value("vllm:num_requests_waiting", model_name="m"), "a wait")
    assert router.get("/engines?all=true").json()[0]["state"] == "unreachable"
    start_backend(port=int(stopped.url.rpartition(":")[2]))
    assert waiting.read_reply().status == 200


def test_an_only_engine_that_fails_behind_a_fallback_is_shown_as_failing(
    start_routed, start_backend, small
):
    router = start_routed(route("small"), backends=[start_backend(refusing(500)), small])
    assert {router.chat(model="prod").status for _ in range(4)} == {200}
    states = [engine["state"] for engine in router.get("/engines?all=true").json()]
    assert states[0] == "failing"


@pytest.mark.parametrize("target", [{"model": "mm"}, {"model": "m", "label": "nwe"}])
def test_a_mistyped_target_is_named_after_a_reload(start_routed, backend, small, target):
    router = start_routed(route("small"), backends=[backend, small])
    assert not router.get("/health").json().get("warnings")
    router.set_routes({"prod": {"targets": [target], "fallbacks": ["small"]}})
    text = f"route prod sends requests to {'@'.join(target.values())}, which no engine"
    router.wait_for_log(text)
    assert text in router.get("/health").json()["warnings"][0]
