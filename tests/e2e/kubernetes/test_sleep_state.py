from support import kubernetes
from support.sleeper import Sleeper
from support.wait import wait_for, wait_until_equal


def test_a_pod_found_asleep_is_listed_and_serves_once_it_wakes(cluster):
    sleeper = Sleeper(cluster.add_pod("a"), asleep=True)
    router = cluster.start_router("--k8s-refresh-interval", "0.1", engines=1)
    assert router.models() == ["m"]
    assert router.chat().status == 503
    sleeper.asleep = False
    wait_until_equal(lambda: router.chat().status, 200)


def test_the_label_tells_another_replica_of_sleep_and_waking(cluster):
    Sleeper(cluster.add_pod("a"))
    one, other = (cluster.start_router("--k8s-refresh-interval", "24h", engines=1) for _ in "12")
    [engine] = one.engine_ids()

    assert one.post(f"/sleep?id={engine}").status == 200
    wait_until_equal(lambda: other.chat().status, 503)
    assert cluster.api.get("pods", "a")["metadata"]["labels"]["sleeping"] == "true"
    assert cluster.api.patches[0].headers["content-type"] == "application/merge-patch+json"

    assert one.post(f"/wake_up?id={engine}").status == 200
    wait_until_equal(lambda: other.chat().status, 200)
    assert "sleeping" not in cluster.api.get("pods", "a")["metadata"]["labels"]


def test_a_service_gets_the_label_itself(cluster):
    Sleeper(cluster.localhost)
    cluster.api.put("services", kubernetes.service("localhost"))
    cluster.api.put("endpoints", kubernetes.endpoints("localhost", ready=True))
    router = cluster.start_router("--k8s-service-discovery-type", "service-name", engines=1)
    assert router.post(f"/sleep?id={router.engine_ids()[0]}").status == 200
    assert router.chat().status == 503
    wait_for(lambda: "sleeping" in cluster.api.get("services", "localhost")["metadata"]["labels"])


def test_an_engine_without_sleep_routes_is_asked_only_once(cluster):
    pod = cluster.add_pod("a")
    cluster.start_router("--k8s-refresh-interval", "0.05", engines=1)
    wait_for(lambda: [probe.path for probe in pod.probes].count("/v1/models") >= 4)
    assert [probe.path for probe in pod.probes].count("/is_sleeping") == 1
