"""What the router learns from static backends: models, cards, adapters, sleep state and metrics."""

from support.backend import model_card
from support.wait import wait_for, wait_until_equal

QUICK = ("--static-refresh-interval", "0.05")


def probes_of(backend, path):
    return [probe for probe in backend.probes if probe.path == path]


def test_backends_alone_are_enough(start_router, start_backend):
    a, b = start_backend(model="a"), start_backend(model="b")
    router = start_router("--static-backends", f"{a.url}, {b.url}/")
    router.wait_for_models("a", "b")
    assert router.chat(model="a").headers["X-Backend"] == a.url
    assert router.chat(model="b").headers["X-Backend"] == b.url
    assert router.get("/health").json() == {"status": "healthy"}


def test_an_engine_that_starts_late_is_asked_until_it_answers(start_router, start_backend):
    early, late, stuck = (start_backend(model=name) for name in ("early", "late", "stuck"))
    late.refuse()
    stuck.routes["/v1/models"] = lambda request: request.stall()
    router = start_router("--static-backends", f"{stuck.url},{late.url},{early.url}")
    router.wait_for_models("early")
    router.wait_for_log(f"Cannot list the models of {late.url}")
    assert router.chat(model="late").status == 503
    assert "2 of 3 static backends" in router.get("/health").json()["warnings"][0]
    late.listen()
    router.wait_for_models("early", "late")
    assert router.chat(model="late").status == 200


def test_a_configured_model_is_served_without_waiting_for_its_card(start_router, backend):
    backend.routes["/v1/models"] = lambda request: request.stall()
    assert start_router(backends=[backend]).chat().status == 200


def test_the_card_is_the_engines_and_created_stays_the_same(start_router, backend):
    def list_models(request):
        card = model_card("m", root="org/m", max_model_len=4096, created=len(backend.probes))
        request.reply({"data": [card, model_card("not-configured")]})

    backend.routes["/v1/models"] = list_models
    router = start_router(*QUICK, backends=[backend])
    wait_for(lambda: "max_model_len" in router.get("/v1/models").text)
    first = router.get("/v1/models").json()
    [card] = first["data"]
    assert (card["root"], card["max_model_len"], card["parent"]) == ("org/m", 4096, None)
    assert card["created"] > 1_700_000_000
    asked = len(probes_of(backend, "/v1/models"))
    wait_for(lambda: len(probes_of(backend, "/v1/models")) > asked + 2)
    assert router.get("/v1/models").json() == first


def test_an_adapter_routes_only_to_the_engine_that_has_it_loaded(start_router, start_backend):
    a, b = start_backend(), start_backend()
    router = start_router(*QUICK, "--routing-logic", "roundrobin", backends=[a, b])
    assert router.chat(model="sql").status == 404
    a.cards.append(model_card("sql", parent="m"))
    router.wait_for_models("m", "sql")
    assert {router.chat(model="sql").headers["X-Backend"] for _ in range(4)} == {a.url}
    a.cards.pop()
    router.wait_for_models("m")
    assert router.chat(model="sql").status == 503
    assert len(a.requests) == 4


def test_a_failed_refresh_keeps_the_models(start_router, backend):
    router = start_router(*QUICK, "--static-backends", backend.url)
    router.wait_for_models("m")
    backend.routes["/v1/models"] = lambda request: request.reply("busy", 503)
    router.wait_for_log("Cannot list the models .* it answered 503")
    assert router.chat().status == 200


def test_an_expected_model_is_unavailable_rather_than_unknown(start_router, backend):
    router = start_router("--expected-models", "later", backends=[backend])
    assert router.chat(model="later").status == 503
    assert router.chat(model="never").status == 404


def test_an_engine_put_to_sleep_behind_the_routers_back_is_avoided(start_router, start_backend):
    sleeper, plain = start_backend(), start_backend(model="plain")
    state = {"is_sleeping": True}
    sleeper.routes["/is_sleeping"] = lambda request: request.reply(state)
    router = start_router(*QUICK, backends=[sleeper, plain])
    wait_until_equal(lambda: router.chat().status, 503)
    state["is_sleeping"] = False
    wait_until_equal(lambda: router.chat().status, 200)
    wait_for(lambda: len(probes_of(plain, "/v1/models")) > 3)
    assert len(probes_of(plain, "/is_sleeping")) == 1


def test_an_engines_metrics_are_read_and_dropped_when_they_fail(start_router, backend):
    def hits():
        return router.metrics().value("vllm:gpu_prefix_cache_hits_total", server=backend.url)

    backend.metrics_text = (
        'vllm:prefix_cache_hits_total{engine="0"} 3\nvllm:prefix_cache_hits_total{engine="1"} 4\n'
    )
    router = start_router("--engine-stats-interval", "0.05", backends=[backend])
    wait_until_equal(hits, 7)
    backend.routes["/metrics"] = lambda request: request.reply("", 500)
    wait_until_equal(hits, None)
    assert router.chat().status == 200
