import pytest
from support.sleeper import Sleeper
from support.wait import wait_for


@pytest.fixture
def sleeper(backend):
    return Sleeper(backend)


@pytest.fixture
def router(start_router, sleeper):
    return start_router(backends=[sleeper.backend], env={"VLLM_API_KEY": "engine-key"})


@pytest.fixture
def engine(router):
    return router.engine_ids()[0]


def test_an_engine_is_out_of_service_from_sleep_to_wake(router, engine):
    reply = router.post(f"/sleep?id={engine}")
    assert (reply.status, reply.json()) == (200, {"status": "success"})
    assert router.chat().status == 503
    assert router.get(f"/is_sleeping?id={engine}").json() == {"is_sleeping": True}
    assert (router.models(), router.engine_ids()) == (["m"], [engine])

    assert router.post(f"/wake_up?id={engine}").json() == {"status": "success"}
    assert router.chat().status == 200
    assert router.get(f"/is_sleeping?id={engine}").json() == {"is_sleeping": False}


def test_the_engine_gets_the_parameters_the_body_and_the_routers_key(router, engine, sleeper):
    headers = {"Authorization": "Bearer client", "X-Request-Id": "r1", "X-Other": "1"}
    reply = router.post(f"/sleep?level=2&id={engine}&mode=wait", b'{"a": 1}', headers)
    [call] = sleeper.calls
    assert (call.target, call.body) == ("/sleep?level=2&mode=wait", b'{"a": 1}')
    assert call.headers["authorization"] == "Bearer engine-key"
    assert call.headers["x-request-id"] == reply.headers["x-request-id"] == "r1"
    assert "x-other" not in call.headers


def test_no_request_goes_to_an_engine_that_is_falling_asleep(router, engine, sleeper):
    sleeper.backend.gate.shut()
    pending = router.send(f"/sleep?id={engine}", b"")
    wait_for(lambda: sleeper.calls)
    assert router.chat().status == 503
    sleeper.backend.gate.open()
    assert pending.read_reply().status == 200


def test_a_partial_wake_up_leaves_the_engine_out_of_service(router, engine):
    router.post(f"/sleep?id={engine}")
    assert router.post(f"/wake_up?id={engine}&tags=weights").status == 200
    assert router.chat().status == 503


def test_a_refusal_is_relayed_and_the_engine_stays_in_service(router, engine, backend):
    backend.routes["/sleep"] = lambda request: request.reply({"detail": "Not Found"}, 404)
    reply = router.post(f"/sleep?id={engine}")
    assert (reply.status, reply.json()) == (404, {"detail": "Not Found"})
    assert router.chat().status == 200


def test_an_unreachable_engine_is_a_bad_gateway(router, engine, backend):
    backend.refuse()
    reply = router.post(f"/sleep?id={engine}")
    assert reply.status == 502
    assert engine in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("", "Invalid request: missing target Engine Id."),
        ("?id=", "Invalid request: missing target Engine Id."),
        ("?id=a%22b", 'Engine with Id a"b not found.'),
    ],
)
def test_the_engine_must_be_named(router, query, error):
    for method, path in [("POST", "/sleep"), ("POST", "/wake_up"), ("GET", "/is_sleeping")]:
        reply = router.request(method, path + query)
        assert (reply.status, reply.json()) == (400, {"error": error})
