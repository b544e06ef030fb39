"""Who may see the console, and the data behind it."""

import json

from support.client import chat_body
from support.wait import wait_for, wait_until_equal

DATA_ROUTES = [
    ("GET", "/console/state", None),
    ("GET", "/console/requests", None),
    ("POST", "/explain", chat_body()),
]


def statuses(router, key=""):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return {router.request(*route, headers).status for route in DATA_ROUTES}


def state(router, **query):
    return router.get("/console/state?" + "&".join(f"{k}={v}" for k, v in query.items())).json()


def test_it_is_absent_unless_asked_for(router):
    assert statuses(router) == {router.get("/console").status} == {404}


def test_with_keys_it_is_on_for_admins_only(keyed_router):
    keys = ("", "sk-wrong", "sk-team", "sk-admin")
    assert [statuses(keyed_router, key) for key in keys] == [{401}, {401}, {403}, {200}]
    policy = keyed_router.get("/console").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


def test_no_prompt_or_session_id_is_shown(start_console, backend):
    router = start_console("--session-key=x-request-id", backends=[backend])
    body, headers = chat_body("private words", user="private user"), {"X-Request-Id": "private id"}
    assert router.post("/v1/chat/completions", body, headers).status == 200
    assert len(state(router)["decisions"]["entries"]) == 1
    found = wait_for(lambda: router.get("/console/requests?find=private%20id").json()["requests"])
    assert [(each["id"], len(each["decisions"])) for each in found] == [(None, 1)]
    for reply in (
        router.get("/console/state"),
        router.get("/console/requests"),
        router.post("/explain", body, headers),
    ):
        assert reply.status == 200
        assert "private" not in reply.text


def test_a_reader_gets_only_what_is_new_and_the_log_is_bounded(start_console, backend):
    router = start_console("--routing-logic=roundrobin", backends=[backend])
    for number in range(3):
        router.chat(headers={"X-Request-Id": f"r{number}"})
    instance = state(router)["instance"]

    def ids(**query):
        return [each["request_id"] for each in state(router, **query)["decisions"]["entries"]]

    assert ids(instance=instance, decisions=2) == ["r2"]
    assert ids(instance=instance, decisions=99) == []
    assert ids(instance="another", decisions=2) == ids(instance=instance, decisions="x")
    for _ in range(100):
        router.chat()
    wait_for(lambda: router.chat() and state(router)["decisions"]["last"] > 100)
    assert len(ids()) == 100


def test_a_retry_is_a_decision_of_its_own(start_console, start_backend):
    backends = sorted((start_backend() for _ in range(2)), key=lambda each: each.url)
    router = start_console("--routing-logic=roundrobin", backends=backends)
    backends[0].stop()
    assert router.chat().status == 200
    decisions = state(router)["decisions"]["entries"]
    assert [(each["attempt"], each["engine"]) for each in decisions] == [
        (1, backends[0].url),
        (2, backends[1].url),
    ]


def test_the_plots_follow_the_traffic_and_the_engines(start_console, backend):
    scrapes = iter(range(10_000))

    def metrics(request):
        scrape = next(scrapes)
        request.reply(
            "vllm:num_requests_waiting 3\nvllm:kv_cache_usage_perc 0.5\n"
            f"vllm:prefix_cache_queries_total {400 * scrape}\n"
            f"vllm:prefix_cache_hits_total {100 * scrape}\n"
        )

    backend.routes["/metrics"] = metrics
    router = start_console("--engine-stats-interval=1", backends=[backend])
    for _ in range(2):
        router.chat(stream=True)

    def total(name):
        return sum(sample[name] for sample in state(router)["samples"]["entries"])

    wait_for(lambda: total("first_tokens") == total("requests") == 2 and total("cache_hits"))
    latest = state(router)
    (engine,) = latest["engines"]
    assert (engine["health"], engine["report"]["kv_usage"]) == ("ready", 0.5)
    assert round(engine["hit_rate"], 6) == 0.25
    assert latest["samples"]["entries"][-1]["waiting"] == 3

    backend.stop()
    wait_until_equal(lambda: state(router)["engines"][0]["health"], "no metrics")


def test_a_providers_model_is_listed_and_explained(start_console, backend, tmp_path):
    provider = {"name": "far", "type": "openai", "api_base": backend.url, "models": [{"id": "m"}]}
    path = tmp_path / "providers.json"
    path.write_text(json.dumps({"external_providers": [provider]}))
    router = start_console("--external-providers-config", path, env={"OPENAI_API_KEY": "sk-far"})
    assert [model["name"] for model in state(router)["models"] if model["provider"]] == ["m"]
    assert router.post("/explain", chat_body()).json()["reason"] == "provider"
    assert backend.requests == []


def test_only_the_demo_takes_orders_and_only_from_its_own_page(start_console, backend, demo):
    order = {"policy": "session"}
    assert start_console(backends=[backend]).post("/console/demo", order).status == 404
    for headers in ({"Origin": "http://a.example"}, {"Host": "a.example"}, {"Content-Type": "a/b"}):
        assert demo.post("/console/demo", order, headers).status == 403
    unknown_sickness = {"engine": state(demo)["engines"][0]["url"], "sickness": "flu"}
    for bad in (b"{", {"policy": "none"}, {"engine": "none", "alive": False}, unknown_sickness):
        assert demo.post("/console/demo", bad).status == 400
    assert state(demo)["policy"] == "auto"
    for policy in demo.get("/console/demo").json()["policies"]:
        assert demo.post("/console/demo", {"policy": policy}).status == 200
        assert state(demo)["policy"] == policy
