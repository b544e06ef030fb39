"""Loading and unloading LoRA adapters through the router."""

import pytest
from support.adapters import LOAD, UNLOAD, load, results, serve_adapters, unload
from support.backend import model_card
from support.scripted_server import Gate
from support.sleeper import Sleeper
from support.wait import wait_for


@pytest.fixture
def pool(start_backend):
    return [serve_adapters(start_backend()) for _ in range(3)]


@pytest.fixture
def start(start_router):
    def start(backends, *flags, env=None):
        own = "--routing-logic=roundrobin", "--static-refresh-interval=0"
        return start_router(*own, *flags, backends=backends, env=env)

    return start


def reached(router, model="sql"):
    return {router.chat(model=model).headers["X-Backend"] for _ in range(6)}


def calls(backend):
    return [probe for probe in backend.probes if probe.path in (LOAD, UNLOAD)]


@pytest.mark.parametrize("names_models", [True, False])
def test_each_change_holds_for_the_very_next_request(start_router, start_engine, names_models):
    engines = [start_engine("--speedup=1000") for _ in range(2)]
    flags = [
        f"--static-backends={engines[0].url},{engines[1].url}",
        "--static-refresh-interval=0.01",
    ]
    router = start_router(*flags, *["--static-models=m,m"] * names_models)
    wait_for(
        lambda: [row["serving_models"] for row in router.get("/engines").json()] == [["m"]] * 2
    )
    for _ in range(10):
        reply = load(router)
        assert (reply.status, results(reply)) == (200, ["changed"] * 2)
        assert router.chat(model="sql", max_tokens=1).status == 200
        assert [server.models() for server in (router, *engines)] == [["m", "sql"]] * 3
        assert unload(router).json()["status"] == "success"
        assert router.chat(model="sql").status == 404
        assert [server.models() for server in (router, *engines)] == [["m"]] * 3


def test_a_list_that_was_asked_for_before_the_load_does_not_undo_it(start, pool):
    engine, gate, held = pool[0], Gate(), []
    router = start([engine], "--static-refresh-interval=0.01")
    list_models = engine.routes["/v1/models"]

    def hold_discovery(request):
        if held and request.connection != held[0].connection:
            return list_models(request)
        held.append(request)
        if len(held) > 1:
            request.stall()
        request.wait(gate)
        request.reply({"data": [model_card("m")]})

    gate.shut()
    engine.routes["/v1/models"] = hold_discovery
    wait_for(lambda: held)
    assert load(router).status == 200
    gate.open()
    wait_for(lambda: len(held) > 1)
    assert router.models() == ["m", "sql"]


def test_an_id_limits_the_change_to_one_engine(start, pool):
    router = start(pool)
    first, second, _ = router.engine_ids()
    assert results(load(router, query=f"?id={second}")) == ["changed"]
    assert reached(router) == {pool[1].url}
    assert results(load(router)) == ["changed", "unchanged", "changed"]
    assert unload(router, query=f"?id={first}").status == 200
    assert reached(router) == {pool[1].url, pool[2].url}
    reply = unload(router)
    assert (reply.status, results(reply)) == (200, ["unchanged", "changed", "changed"])


def test_a_partial_failure_is_told_by_engine_and_a_repeat_mends_it(start, pool):
    router = start(pool)
    pool[1].routes[LOAD] = lambda request: request.reply({"error": {"message": "No room"}}, 500)
    pool[2].refuse()
    reply = load(router)
    assert reply.status == 502
    assert reply.json()["error"]["message"] == "The change failed on 2 of 3 engines."
    rows = reply.json()["engines"]
    assert [row["engine_id"] for row in rows] == router.engine_ids()
    assert [(row["url"], row["result"], row["status"]) for row in rows] == [
        (pool[0].url, "changed", 200),
        (pool[1].url, "failed", 500),
        (pool[2].url, "failed", None),
    ]
    assert (rows[1]["message"], "refused" in rows[2]["message"]) == ("No room", True)
    assert reached(router) == {pool[0].url}

    serve_adapters(pool[1])
    pool[2].listen()
    reply = load(router)
    assert (reply.status, results(reply)) == (200, ["unchanged", "changed", "changed"])
    assert len(reached(router)) == 3


def test_an_error_that_every_engine_gives_is_passed_on(start, pool):
    router = start(pool)
    assert unload(router).status == 404
    load(router)
    reply = load(router)
    assert (reply.status, reply.json()["error"]["message"]) == (400, "It has already been loaded.")
    assert results(load(router, lora_path="/other")) == ["failed"] * 3


def test_a_fleet_of_several_pools_needs_one_named(start, pool, start_backend):
    other = serve_adapters(start_backend(model="other"))
    router = start([*pool, other], "--static-aliases=short:other")
    reply = load(router)
    assert (reply.status, "?model=: m, other" in reply.text) == (400, True)
    assert load(router, query="?model=none").status == 404
    assert load(router, query="?model=short").status == 200
    assert reached(router) == {other.url}
    assert load(router, query="?model=m").status == 409
    assert load(router, "other", "?model=m").status == 409
    assert results(unload(router)) == ["changed"]
    assert not any(map(calls, pool))


def test_one_pool_may_have_several_names(start_router, pool):
    pool[0].cards.append(model_card("also", root="m"))
    router = start_router(f"--static-backends={pool[0].url}")
    router.wait_for_models("m", "also")
    assert load(router).status == 200


def test_a_drained_engine_is_changed_and_a_sleeping_one_is_not_loaded(start, pool):
    Sleeper(pool[1])
    router = start(pool)
    drained, asleep, _ = router.engine_ids()
    router.post(f"/drain?id={drained}")
    router.post(f"/sleep?id={asleep}")
    assert results(load(router)) == ["changed", "failed", "changed"]
    assert not calls(pool[1])
    assert reached(router) == {pool[2].url}


def test_static_models_that_contradict_a_change_are_pointed_out(start, pool):
    router = start([pool[0].url] * 2, "--static-models=m,sql")
    assert load(router).status == 200
    [row] = unload(router).json()["engines"]
    assert (row["result"], "--static-models" in row["message"]) == ("failed", True)


def test_the_engine_gets_the_body_and_the_routers_key(start, pool):
    router = start(pool[:1], env={"VLLM_API_KEY": "engine-key"})
    body = b'{"lora_name": "sql",  "lora_path": "/p", "is_3d_lora_weight": true}'
    headers = {"Authorization": "Bearer client", "X-Request-Id": "r1", "Content-Type": "text/plain"}
    reply = router.post(f"{LOAD}?model=m", body, headers)
    [call] = calls(pool[0])
    assert (call.target, call.body, call.headers["content-type"]) == (LOAD, body, "text/plain")
    assert call.headers["authorization"] == "Bearer engine-key"
    assert call.headers["x-request-id"] == reply.headers["x-request-id"] == "r1"


def test_bad_input_reaches_no_engine(start, pool):
    router = start(pool)
    for body in (b"", b"[]", b"{", {"lora_name": 1}, {"lora_name": "x" * 257}):
        reply = router.post(LOAD, body)
        assert (reply.status, "lora_name" in reply.text) == (400, True)
    assert [load(router, query=query).status for query in ("?id=", "?id=none")] == [400, 400]
    assert not any(map(calls, pool))


def test_an_engine_without_the_routes_is_explained(start, pool):
    pool[0].routes[LOAD] = lambda request: request.reply({"detail": "Not Found"}, 404)
    assert "VLLM_ALLOW_RUNTIME_LORA_UPDATING" in load(start(pool[:1])).json()["error"]["message"]


def test_with_keys_only_an_admin_may_change_engines(start, pool, tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text("keys: [{name: a, key: sk-admin, admin: true}, {name: b, key: sk-team}]")
    router = start(pool, "--client-keys-file", keys)
    engine = router.get("/engines", {"x-api-key": "sk-admin"}).json()[0]["engine_id"]
    for path in (LOAD, UNLOAD, "/drain", "/undrain"):
        body = {"lora_name": "sql", "lora_path": "/p"}
        replies = [
            router.post(f"{path}?id={engine}", body, {"x-api-key": key})
            for key in ("", "sk-team", "sk-admin")
        ]
        assert [reply.status for reply in replies] == [401, 403, 200]
