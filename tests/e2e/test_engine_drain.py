"""Draining an engine, and what /engines and the metrics say of each engine."""

import json
import signal

import pytest
from support.client import CHAT, chat_body
from support.wait import wait_for, wait_until_equal


@pytest.fixture
def pair(start_backend):
    return [start_backend(), start_backend()]


@pytest.fixture
def router(start_router, pair, tmp_path):
    """Its engines are changed with `router.configure`."""
    path = tmp_path / "router.json"

    def write(backends):
        keys = {"static_backends": [each.url for each in backends], "routing_logic": "roundrobin"}
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps(keys | {"static_models": ["m"] * len(backends)}))
        draft.replace(path)

    def configure(*backends):
        write(backends)
        router.signal(signal.SIGHUP)
        urls = [each.url for each in backends]
        wait_until_equal(lambda: [row["url"] for row in router.get("/engines").json()], urls)

    write(pair)
    router = start_router("--dynamic-config-json", path)
    router.configure = configure
    return router


def reached(router):
    return {router.chat().headers["X-Backend"] for _ in range(6)}


def status_of(router, backend):
    """By /engines, then by the metrics."""
    rows = [row for row in router.get("/engines?all=true").json() if row["url"] == backend.url]
    metrics = router.metrics()
    in_flight = metrics.value("warmroute_engine_in_flight", server=backend.url)
    states = metrics.select("warmroute_engine_state", server=backend.url)
    return [(row["state"], row["in_flight"]) for row in rows] + [
        (state.labels["state"], in_flight) for state in states
    ]


def hold_stream(router, backend, engine):
    backend.gate.shut()
    stream = router.send(f"{CHAT}?id={engine}", chat_body(stream=True)).read_reply()
    stream.read_until(b"Hi")
    return stream


def test_a_drained_engine_finishes_its_requests_and_gets_no_more(router, pair):
    engine = router.engine_ids()[0]
    stream = hold_stream(router, pair[0], engine)
    reply = router.post(f"/drain?id={engine}")
    assert (reply.status, reply.json()["engine"]["state"]) == (200, "draining")
    assert reached(router) == {pair[1].url}
    assert status_of(router, pair[0]) == [("draining", 1)] * 2
    assert engine in router.engine_ids()

    pair[0].gate.open()
    assert stream.text.endswith("[DONE]\n\n")
    wait_until_equal(lambda: status_of(router, pair[0]), [("drained", 0)] * 2)

    assert router.post(f"/undrain?id={engine}").status == 200
    assert len(reached(router)) == 2
    wait_until_equal(lambda: status_of(router, pair[0]), [("ready", 0)] * 2)


def test_a_retry_does_not_go_to_a_drained_engine(router, pair):
    router.post(f"/drain?id={router.engine_ids()[0]}")
    pair[1].handler = lambda request: request.reply({}, 500)
    assert {router.chat().status for _ in range(8)} == {500}
    assert not pair[0].requests


@pytest.mark.parametrize("drained", [1, 2])
def test_pinned_requests_still_arrive(router, pair, drained):
    pair[0].handler = lambda request: request.reply({"id": "resp_1", "object": "response"})
    engines = router.engine_ids()
    body = {"model": "m", "input": "Hi"}
    router.post(f"/v1/responses?id={engines[0]}", body)
    for engine in engines[:drained]:
        router.post(f"/drain?id={engine}")
    for reply in (
        router.post(f"{CHAT}?id={engines[0]}", chat_body()),
        router.post("/v1/responses", body | {"previous_response_id": "resp_1"}),
        router.get("/v1/responses/resp_1"),
    ):
        assert (reply.status, reply.headers["x-warmroute-engine"]) == (200, engines[0])


def test_a_model_whose_engines_are_all_drained_is_unavailable(router, pair):
    for engine in router.engine_ids():
        router.post(f"/drain?id={engine}")
    assert (router.chat().status, router.models()) == (503, ["m"])
    assert not pair[0].requests + pair[1].requests


def test_a_drain_outlasts_reloads_and_the_engines_absence(router, pair):
    engine = router.engine_ids()[0]
    router.post(f"/drain?id={engine}")
    router.configure(pair[1], pair[0])
    assert reached(router) == {pair[1].url}
    router.configure(pair[1])
    router.configure(*pair)
    assert reached(router) == {pair[1].url}

    router.configure(pair[1])
    assert router.post(f"/undrain?id={engine}").json() == {"status": "success", "engine": None}
    router.configure(*pair)
    assert len(reached(router)) == 2


def test_a_dropped_engine_is_shown_until_its_last_request_ends(router, pair):
    stream = hold_stream(router, pair[0], router.engine_ids()[0])
    router.configure(pair[1])
    assert status_of(router, pair[0]) == [("leaving", 1)] * 2
    assert len(router.get("/engines?all=false").json()) == 1
    pair[0].gate.open()
    assert stream.text.endswith("[DONE]\n\n")
    wait_until_equal(lambda: status_of(router, pair[0]), [])


def test_an_ejected_engine_is_listed_only_on_request_and_can_be_drained(router, pair):
    engine = router.engine_ids()[0]
    pair[0].refuse()
    wait_for(lambda: router.chat().status == 200 and engine not in router.engine_ids())
    assert status_of(router, pair[0]) == [("unreachable", 0)] * 2
    row = router.post(f"/drain?id={engine}").json()["engine"]
    assert (row["state"], row["health"], row["serving_models"]) == ("drained", "unreachable", [])


@pytest.mark.parametrize("path", ["/drain", "/undrain"])
def test_the_engine_must_be_named(router, path):
    assert "missing target Engine Id" in router.post(path).json()["error"]
    reply = router.post(f"{path}?id=none")
    assert (reply.status, reply.json()) == (400, {"error": "Engine with Id none not found."})
