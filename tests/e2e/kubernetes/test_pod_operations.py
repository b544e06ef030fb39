"""Drains and adapters, with Kubernetes discovery."""

from support import kubernetes
from support.adapters import load, results, serve_adapters, unload
from support.tinyproxy import Tinyproxy


def test_a_drain_outlasts_a_pods_unreadiness(cluster):
    first, second = cluster.add_pod("a"), cluster.add_pod("b")
    router = cluster.start_router(engines=2)
    assert router.post(f"/drain?id={kubernetes.engine_id('a')}").json()["engine"]["name"] == "a"
    unready = {"status": kubernetes.pod_status(first.host, ready=False)}
    cluster.api.put("pods", kubernetes.pod("a", first.host) | unready)
    router.wait_for_engines(1)
    cluster.add_pod("a", first)
    router.wait_for_engines(2)
    assert {router.chat().headers["X-Backend"] for _ in range(6)} == {second.url}


def test_an_adapter_is_served_and_refused_at_once(cluster):
    pods = [serve_adapters(cluster.add_pod(name)) for name in "ab"]
    router = cluster.start_router("--k8s-refresh-interval=0.02", engines=2)
    for _ in range(10):
        assert results(load(router)) == ["changed"] * 2
        reached = {router.chat(model="sql").headers["X-Backend"] for _ in range(4)}
        assert (reached, router.models()) == ({pod.url for pod in pods}, ["m", "sql"])
        assert unload(router).status == 200
        assert (router.chat(model="sql").status, router.models()) == (404, ["m"])


def test_the_api_server_and_the_pods_are_reached_without_a_proxy(cluster, own, tmp_path):
    proxy = own(Tinyproxy(tmp_path))
    cluster.add_pod("a")
    env = cluster.account.env | {"HTTPS_PROXY": proxy.url, "HTTP_PROXY": proxy.url}
    assert cluster.start_router(engines=1, env=env).chat().status == 200
    assert proxy.requests() == []
