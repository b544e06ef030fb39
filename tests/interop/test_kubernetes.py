"""Discovery against a real kube-apiserver and etcd, within production-stack's Roles."""

import pytest
from support import kubernetes
from support.control_plane import (
    CHART_PODS_ROLE,
    CHART_SERVICES_ROLE,
    CORE,
    OPERATOR_ROLE,
)
from support.wait import wait_for, wait_until_equal

BY_SERVICE = ("--k8s-service-discovery-type", "service-name")
ONLY_ON_EVENTS = ("--k8s-refresh-interval", "24h")


@pytest.fixture
def start_in_cluster(start_router, local_engine):
    def start(account, *flags):
        own = kubernetes.discovery_flags(local_engine.port) + account.flags
        return start_router(*own, "--routing-logic", "roundrobin", *flags, env=account.env)

    return start


def answerers(router, model="m"):
    replies = [router.chat(model=model, max_tokens=1) for _ in range(6)]
    assert all(reply.status == 200 for reply in replies), replies
    return {reply.headers["x-warmroute-engine"] for reply in replies}


def labels_of(plane, path):
    return plane.call("GET", f"{CORE}/{path}")["metadata"]["labels"]


def test_traffic_follows_pods_through_their_lives(plane, add_pod, start_in_cluster):
    for name in ["unready", "terminating", "relabelled"]:
        add_pod(name)
    add_pod("unselected", environment="other")
    selector = ("--k8s-label-selector", "environment in (test,staging),!retired")
    router = start_in_cluster(plane.service_account(OPERATOR_ROLE), *selector)
    router.wait_for_engines(3)
    add_pod("late")
    router.wait_for_engines(4)
    assert answerers(router) == set(router.engine_ids())

    plane.patch(
        "pods/unready/status", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    )
    plane.delete("pods/terminating", grace_s=600)
    plane.patch("pods/relabelled", {"metadata": {"labels": {"retired": "yes"}}})
    router.wait_for_engines(1)
    assert answerers(router) == {kubernetes.engine_id("late")}

    plane.delete("pods/late")
    wait_until_equal(lambda: router.chat(max_tokens=1).status, 503)
    assert router.metrics().value("warmroute_kubernetes_lists_total") == 1


def test_a_list_of_several_pages_is_read_whole(plane, add_pod, start_in_cluster):
    for number in range(260):
        plane.create("pods", kubernetes.pod(f"pending-{number}", None))
    add_pod("on-the-first-page")
    add_pod("the-last")
    start_in_cluster(plane.service_account(OPERATOR_ROLE)).wait_for_engines(2)


def test_watches_that_time_out_resume_with_no_list(plane, add_pod, start_in_cluster):
    def finished_watches():
        return plane.metrics().total("apiserver_request_total", verb="WATCH", resource="pods")

    router = start_in_cluster(
        plane.service_account(OPERATOR_ROLE), "--k8s-watcher-timeout-seconds=2"
    )
    router.wait_for_log("Watching")
    before = finished_watches()
    wait_for(lambda: finished_watches() >= before + 3)
    add_pod("a")
    router.wait_for_engines(1)
    assert router.metrics().value("warmroute_kubernetes_lists_total") == 1


def test_the_lora_controllers_annotation_finds_an_adapter(plane, add_pod, start_in_cluster):
    holder, _ = add_pod("a"), add_pod("b")
    router = start_in_cluster(plane.service_account(OPERATOR_ROLE), *ONLY_ON_EVENTS)
    router.wait_for_engines(2)
    assert (
        holder.post("/v1/load_lora_adapter", {"lora_name": "sql", "lora_path": "/a"}).status == 200
    )
    plane.patch("pods/a", {"metadata": {"annotations": {"lora-modified": "1"}}})
    router.wait_for_models("m", "sql")
    assert answerers(router, "sql") == {kubernetes.engine_id("a")}


def test_sleep_with_and_without_the_right_to_patch(plane, add_pod, start_in_cluster):
    add_pod("a")
    chart, operator = (
        start_in_cluster(plane.service_account(role), *ONLY_ON_EVENTS)
        for role in (CHART_PODS_ROLE, OPERATOR_ROLE)
    )
    for router in (chart, operator):
        router.wait_for_engines(1)
    query = f"?id={kubernetes.engine_id('a')}"

    assert chart.post("/sleep" + query).status == 200
    wait_for(lambda: labels_of(plane, "pods/a").get("sleeping") == "true")
    wait_until_equal(lambda: operator.post("/tokenize", {"model": "m", "prompt": "a"}).status, 503)
    assert chart.post("/wake_up" + query).status == 200
    wait_for(lambda: "sleeping" not in labels_of(plane, "pods/a"))

    assert operator.post("/sleep" + query).status == 200
    assert operator.chat().status == 503
    operator.wait_for_log("Cannot update the label 'sleeping' of a: status 403")


def test_services_follow_their_endpoints(plane, start_in_cluster):
    plane.create("services", kubernetes.service("localhost"))
    router = start_in_cluster(plane.service_account(CHART_SERVICES_ROLE), *BY_SERVICE)
    router.wait_for_log("Watching 1 services")
    assert router.engine_ids() == []
    plane.create("endpoints", kubernetes.endpoints("localhost", ready=True))
    router.wait_for_engines(1)
    [engine] = answerers(router)
    assert engine == kubernetes.engine_id("localhost")

    assert router.post(f"/sleep?id={engine}").status == 200
    wait_for(lambda: "sleeping" in labels_of(plane, "services/localhost"))
    plane.patch("endpoints/localhost", kubernetes.endpoints("localhost", ready=False))
    router.wait_for_engines(0)


def test_without_the_right_to_endpoints_it_follows_their_slices(plane, start_in_cluster):
    slices = f"/apis/discovery.k8s.io/v1/namespaces/{kubernetes.NAMESPACE}/endpointslices"

    def add_slice(name, ready):
        metadata = {"name": name, "labels": {"kubernetes.io/service-name": "localhost"}}
        endpoints = [{"addresses": ["192.0.2.1"], "conditions": {"ready": ready}}]
        body = {"metadata": metadata, "addressType": "IPv4", "endpoints": endpoints}
        plane.call("POST", slices, body)

    role = {"apiGroups": ["", "discovery.k8s.io"], "resources": ["services", "endpointslices"]}
    plane.create("services", kubernetes.service("localhost"))
    add_slice("unready", False)
    router = start_in_cluster(plane.service_account(OPERATOR_ROLE | role), *BY_SERVICE)
    router.wait_for_log("Watching 1 endpoints")
    assert router.engine_ids() == []
    add_slice("ready", True)
    router.wait_for_engines(1)
    plane.call("DELETE", f"{slices}/ready")
    router.wait_for_engines(0)
    plane.call("DELETE", slices)


def test_several_namespaces_may_have_pods_of_one_name(
    plane, add_pod, start_engine, local_engine, start_in_cluster
):
    other = "/api/v1/namespaces/other"
    plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": "other"}})
    plane.call("POST", f"{other}/serviceaccounts", {"metadata": {"name": "default"}})
    account = plane.service_account(CHART_PODS_ROLE, "in-both")
    plane.grant(CHART_PODS_ROLE, "ServiceAccount", "in-both", "other")
    add_pod("twin")
    engine = start_engine("--host", "127.0.2.1", "--port", local_engine.port)
    pod = kubernetes.pod("twin", engine.host)
    plane.call("POST", f"{other}/pods", pod)
    plane.call("PATCH", f"{other}/pods/twin/status", {"status": pod["status"]})

    router = start_in_cluster(account, "--k8s-namespace", f"{kubernetes.NAMESPACE},other")
    router.wait_for_engines(2)
    assert answerers(router) == {kubernetes.engine_id(name) for name in ("twin", "other/twin")}
    assert router.metrics().value("warmroute_kubernetes_lists_total", resource="pods") == 2
    assert router.post(f"/sleep?id={kubernetes.engine_id('other/twin')}").status == 200
    wait_for(lambda: "sleeping" in plane.call("GET", f"{other}/pods/twin")["metadata"]["labels"])
    assert "sleeping" not in labels_of(plane, "pods/twin")


def test_a_missing_right_is_named_in_health(plane, start_in_cluster):
    router = start_in_cluster(plane.service_account(OPERATOR_ROLE), *BY_SERVICE)
    wait_for(lambda: "services is forbidden" in router.get("/health").text)
    assert router.metrics().value("warmroute_kubernetes_watch_stale", resource="services") == 1


def test_a_kubeconfig_with_a_client_certificate(
    plane, add_pod, local_engine, start_router, tmp_path
):
    add_pod("a")
    plane.grant(OPERATOR_ROLE, "User", "alice")
    certificate, key = plane.authority.issue(subject="/CN=alice")
    env = kubernetes.write_kubeconfig(
        tmp_path / "config",
        {"server": plane.url, "certificate-authority": plane.authority.certificate},
        {"client-certificate": certificate, "client-key": key},
    )
    start_router(*kubernetes.discovery_flags(local_engine.port), env=env).wait_for_engines(1)


def test_engines_serve_through_an_outage_and_a_revoked_token(plane, add_pod, start_in_cluster):
    add_pod("stays")
    add_pod("goes")
    name = "router-to-revoke"
    account = plane.service_account(OPERATOR_ROLE, name)
    router = start_in_cluster(account)
    router.wait_for_engines(2)
    plane.delete(f"serviceaccounts/{name}")
    new_token = plane.issue_token(name)

    plane.kill_server()
    wait_for(lambda: router.metrics().value("warmroute_kubernetes_watch_stale") == 1)
    assert len(answerers(router)) == 2
    plane.start_server()
    router.wait_for_log("status 401")
    plane.delete("pods/goes")

    account.replace_token(new_token)
    wait_until_equal(router.engine_ids, [kubernetes.engine_id("stays")])
    wait_until_equal(lambda: router.get("/health").json(), {"status": "healthy"})
