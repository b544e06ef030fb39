"""Discovery by an InferencePool, and the resources that refer to one."""

import pytest
from support import kubernetes
from support.envoy import Envoy
from support.kubernetes import inference_pool, model_rewrite, objective
from support.wait import wait_until_equal

POOLS = "inferencepools.inference.networking.k8s.io"
GROUPS = pytest.mark.parametrize("group", ["llm-d.ai", "inference.networking.x-k8s.io"])


@pytest.fixture
def start_picker(cluster, start_router):
    account = cluster.account
    return lambda *flags: start_router(
        *kubernetes.POOL_FLAGS, *account.flags, *flags, env=account.env
    )


@pytest.fixture
def engine(cluster):
    cluster.api.put(POOLS, inference_pool([cluster.localhost.port]))
    return cluster.add_pod("a")


def test_engines_follow_the_pool(cluster, start_picker, start_backend):
    first = cluster.add_pod("a")
    second = start_backend(host=first.host)
    other = cluster.add_pod("b", environment="other")
    cluster.api.put(POOLS, {"metadata": {"name": "another"}, "spec": {}})
    picker = start_picker()
    picker.wait_for_log("InferencePool pool does not exist in namespace llm")
    assert picker.get("/ready").status == 503

    def wait_for_engines(*engines):
        def listed():
            return {
                each.labels["server"] for each in picker.metrics().select("vllm:healthy_pods_total")
            }

        wait_until_equal(listed, {each.url for each in engines})

    cluster.api.put(POOLS, inference_pool([first.port, second.port]))
    wait_for_engines(first, second)
    wait_until_equal(lambda: picker.get("/health").json().get("warnings"), None)
    assert picker.get("/ready").status == 200
    pod = cluster.api.get("pods", "a")
    pod["metadata"]["annotations"] = {"llm-d.ai/active-ports": f"1, {second.port}"}
    cluster.api.put("pods", pod)
    wait_for_engines(second)
    cluster.api.put(POOLS, inference_pool([first.port], environment="other"))
    wait_for_engines(other)
    cluster.api.delete(POOLS, "pool")
    wait_for_engines()


@GROUPS
def test_an_objective_gives_the_priority(cluster, engine, start_picker, own, group):
    pool = cluster.api.get(POOLS, "pool")
    pool["metadata"]["labels"] = {"tier": "gold"}
    cluster.api.put(POOLS, pool)
    gold = {"key": "tier", "operator": "In", "values": ["gold"]}
    objectives = {
        -10: objective("urgent", 10),
        3: objective("listed", -3, poolRefs=[{"name": "another"}, {"name": "pool"}]),
        -4: objective("selected", 4, poolSelector={"matchExpressions": [gold]}),
        0: objective(
            "foreign", 7, poolSelector={"matchExpressions": [gold | {"operator": "NotIn"}]}
        ),
    }
    for each in objectives.values():
        cluster.api.put(f"inferenceobjectives.{group}", each)
    picker = start_picker("--routing-logic", "priority")
    wait_until_equal(lambda: picker.get("/ready").status, 200)
    envoy = own(Envoy(picker))
    for priority, each in objectives.items():
        assert (
            envoy.chat(headers={"x-llm-d-inference-objective": each["metadata"]["name"]}).status
            == 200
        )
        assert engine.requests[-1].json().get("priority", 0) == priority


@GROUPS
def test_rewrites_become_routes(cluster, engine, start_picker, own, group):
    cluster.add_pod("b", cluster.start_backend(model="v2"))
    rewrites = f"inferencemodelrewrites.{group}"
    for name, created, weights in [("a", "2026-02", {"m": 1}), ("b", "2026-01", {"m": 1, "v2": 1})]:
        rewrite = model_rewrite(name, "prod", **weights)
        rewrite["metadata"]["creationTimestamp"] = created
        cluster.api.put(rewrites, rewrite)
    picker = start_picker()
    picker.wait_for_models("m", "v2", "prod")
    envoy = own(Envoy(picker))

    def answerers(model):
        return {envoy.chat(f"Chat {n}", model).json().get("model") for n in range(20)}

    assert answerers("prod") == {"m", "v2"}
    cluster.api.put(rewrites, model_rewrite("all", None, v2=1))
    wait_until_equal(lambda: answerers("m") | answerers("anything"), {"v2"})
    cluster.api.delete(rewrites, "b")
    wait_until_equal(lambda: answerers("prod"), {"m"})
