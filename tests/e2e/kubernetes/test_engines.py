"""Which pods and services become engines, and what they serve."""

import json

import pytest
from support import kubernetes
from support.backend import model_card
from support.kubernetes import engine_id
from support.wait import wait_for, wait_until_equal

BY_SERVICE = ("--k8s-service-discovery-type", "service-name")
OFTEN = ("--k8s-refresh-interval", "0.1")


def answerers(router, model="m"):
    return {router.chat(model=model).headers["x-backend"] for _ in range(6)}


def test_ready_pods_are_engines_with_ids_from_their_names(cluster):
    first = cluster.add_pod("vllm-0")
    first.cards = [model_card("m", max_model_len=4096)]
    unselected = cluster.add_pod("web", environment="other")
    router = cluster.start_router(engines=1)
    second = cluster.add_pod("vllm-1")
    router.wait_for_engines(2)

    assert router.engine_ids() == ["1e834a65-7d39-5ae5-954b-81f3e40b7b9e", engine_id("vllm-1")]
    assert answerers(router) == {first.url, second.url}
    assert router.get("/v1/models").json()["data"][0]["max_model_len"] == 4096
    assert not unselected.probes


WAYS_TO_LEAVE = {
    "terminating": lambda pod: pod["metadata"].update(deletionTimestamp="2026-01-01T00:00:00Z"),
    "container unready": lambda pod: pod["status"]["containerStatuses"][0].update(ready=False),
    "sidecar unready": lambda pod: pod["status"]["containerStatuses"].append({"ready": False}),
    "no containers": lambda pod: pod["status"].update(containerStatuses=[]),
    "node lost": lambda pod: pod["status"]["conditions"][0].update(status="False"),
    "evicted": lambda pod: pod["status"].update(phase="Failed"),
    "no address": lambda pod: pod["status"].pop("podIP"),
    "unselected": lambda pod: pod["metadata"].update(labels={}),
}


@pytest.mark.parametrize("change", WAYS_TO_LEAVE.values(), ids=WAYS_TO_LEAVE)
def test_a_leaving_pod_gets_no_new_request_and_finishes_its_stream(cluster, change):
    leaving = cluster.add_pod("a")
    router = cluster.start_router(engines=1)
    leaving.gate.shut()
    stream = router.open_stream()
    staying = cluster.add_pod("b")

    manifest = cluster.api.get("pods", "a")
    change(manifest)
    cluster.api.put("pods", manifest)
    wait_until_equal(router.engine_ids, [engine_id("b")])
    assert answerers(router) == {staying.url}
    leaving.gate.open()
    assert list(stream.events())[-1] == "[DONE]"


def test_a_pod_that_hangs_delays_no_deletion_and_joins_when_it_answers(cluster):
    cluster.add_pod("old")
    router = cluster.start_router("--backend-health-check-timeout-seconds", "600", engines=1)
    slow = cluster.start_backend()
    answer = slow.routes["/v1/models"]
    slow.routes["/v1/models"] = lambda request: (request.wait(slow.gate), answer(request))
    slow.gate.shut()
    cluster.add_pod("slow", slow)
    wait_for(lambda: slow.probes)

    cluster.api.delete("pods", "old")
    router.wait_for_engines(0)
    slow.gate.open()
    wait_until_equal(router.engine_ids, [engine_id("slow")])


def test_a_pod_that_fails_to_list_its_models_is_asked_again_with_no_event(cluster):
    pod = cluster.add_pod("a")
    pod.refuse()
    router = cluster.start_router()
    router.wait_for_log("Cannot list the models of a at")
    wait_until_equal(lambda: router.chat(model="other").status, 404)
    pod.listen()
    router.wait_for_engines(1)


def test_a_known_engine_stays_when_a_refresh_fails(cluster):
    pod = cluster.add_pod("a")
    router = cluster.start_router(*OFTEN, engines=1)
    pod.routes["/v1/models"] = lambda request: request.reply("busy", 503)
    router.wait_for_log("Cannot list the models of a at")
    assert router.chat().status == 200


def test_an_ipv6_pod_is_addressed_in_brackets(cluster, ipv6_loopback):
    pod = cluster.add_pod("a", cluster.start_backend(ipv6_loopback))
    router = cluster.start_router(engines=1)
    assert answerers(router) == {f"http://[::1]:{pod.port}"}
    wait_for(lambda: {"/v1/models", "/metrics"} <= {probe.path for probe in pod.probes})
    assert {each.headers["host"] for each in pod.probes + pod.requests} == {f"[::1]:{pod.port}"}
    assert router.metrics().value("vllm:healthy_pods_total", server=pod.url) == 1


def test_a_model_with_no_pods_is_unavailable_and_counted(cluster):
    cluster.add_pod("a")
    router = cluster.start_router("--expected-models", "declared", engines=1)
    cluster.api.delete("pods", "a")
    router.wait_for_engines(0)
    for model in ["m", "declared"]:
        reply = router.chat(model=model)
        message = f"Model '{model}' is temporarily unavailable. Please try again later."
        assert (reply.status, reply.json()) == (503, {"error": message})
        assert router.metrics().value("vllm:num_incoming_requests_total", model=model) == 1
    assert router.chat(model="never-seen").status == 404


def test_an_adapter_is_found_and_dropped_with_no_pod_event(cluster):
    holder, _ = cluster.add_pod("a"), cluster.add_pod("b")
    router = cluster.start_router(*OFTEN, engines=2)
    holder.cards.append(model_card("sql", parent="m"))
    router.wait_for_models("m", "sql")
    assert answerers(router, "sql") == {holder.url}
    holder.cards.pop()
    router.wait_for_models("m")
    assert router.chat(model="sql").status == 503


def test_a_pod_event_finds_an_adapter_at_once(cluster):
    holder = cluster.add_pod("a")
    router = cluster.start_router("--k8s-refresh-interval", "24h", engines=1)
    holder.cards.append(model_card("sql", parent="m"))
    manifest = cluster.api.get("pods", "a")
    manifest["metadata"]["annotations"] = {"lora-modified": "1"}
    cluster.api.put("pods", manifest)
    router.wait_for_models("m", "sql")


def test_the_younger_pod_owns_a_reused_address(cluster):
    backend = cluster.start_backend()
    for name, year in [("a", 2024), ("b", 2026), ("c", 2025)]:
        manifest = kubernetes.pod(name, backend.host)
        manifest["metadata"]["creationTimestamp"] = f"{year}-01-01T00:00:00Z"
        cluster.api.put("pods", manifest)
    router = cluster.start_router(engines=1)
    assert router.engine_ids() == [engine_id("b")]


def test_the_router_does_not_take_its_own_pod_for_an_engine(cluster):
    itself, _ = cluster.add_pod("router-0"), cluster.add_pod("a")
    router = cluster.start_router(engines=1, env=cluster.account.env | {"HOSTNAME": "router-0"})
    assert router.engine_ids() == [engine_id("a")]
    assert not itself.probes


def test_the_model_label_gives_a_pod_its_role(cluster):
    decode, prefill = cluster.add_pod("a", model="dec"), cluster.add_pod("b", model="pre")
    roles = ("--prefill-model-labels", "pre", "--decode-model-labels", "dec")
    router = cluster.start_router("--routing-logic", "disaggregated_prefill", *roles, engines=2)
    assert router.chat().headers["x-backend"] == decode.url
    assert prefill.requests[0].json()["max_tokens"] == 1


def test_engines_are_asked_with_the_engine_key_and_never_the_cluster_token(cluster):
    pod = cluster.add_pod("a")
    cluster.start_router(engines=1, env=cluster.account.env | {"VLLM_API_KEY": "engine-key"})
    asked = [probe for probe in pod.probes if probe.path != "/metrics"]
    assert {probe.headers["authorization"] for probe in asked} == {"Bearer engine-key"}


def test_a_service_is_an_engine_while_it_has_a_ready_endpoint(cluster):
    cluster.api.put("services", kubernetes.service("localhost"))
    router = cluster.start_router(*BY_SERVICE, engines=0)
    cluster.api.put("endpoints", kubernetes.endpoints("localhost", ready=True))
    wait_until_equal(router.engine_ids, [engine_id("localhost")])
    assert router.chat().status == 200
    assert cluster.localhost.requests[0].headers["host"] == f"localhost:{cluster.localhost.port}"

    cluster.api.put("endpoints", kubernetes.endpoints("localhost", ready=False))
    router.wait_for_engines(0)
    assert router.chat().status == 503


def test_a_reload_changes_the_selector_with_no_gap(cluster, start_router, tmp_path):
    old, new = cluster.add_pod("a", colour="blue"), cluster.add_pod("b", colour="green")
    path = tmp_path / "config.json"

    def select(colour):
        config = {"service_discovery": "k8s", "routing_logic": "roundrobin"}
        where = {"k8s_namespace": kubernetes.NAMESPACE, "k8s_port": old.port}
        path.write_text(json.dumps(config | where | {"k8s_label_selector": f"colour={colour}"}))

    select("blue")
    router = start_router(
        "--dynamic-config-json", path, *cluster.account.flags, env=cluster.account.env
    )
    router.wait_for_engines(1)
    select("green")
    # A refusal has no such field, and so fails the test.
    wait_until_equal(lambda: router.chat().headers["x-backend"], new.url)
    assert router.engine_ids() == [engine_id("b")]


def test_a_kv_feed_is_opened_for_a_new_pod_and_closed_when_it_goes(cluster, start_engine):
    address = ("--host", "127.0.2.1", "--port", cluster.localhost.port)
    engine = start_engine(*address, "--kv-events-port", 0, "--speedup", 100)

    def feed():
        return engine.get("/kv_event_sources").json()["0"]

    port = feed()["endpoint"].rpartition(":")[2]
    router = cluster.start_router("--routing-logic", "auto", "--kv-events-port", port, engines=0)
    cluster.add_pod("a", engine)
    wait_until_equal(lambda: feed()["subscribers"], 1)
    assert router.chat("word " * 200, max_tokens=1).status == 200
    wait_for(lambda: router.metrics().total("warmroute_kv_event_batches_total"))
    cluster.api.delete("pods", "a")
    wait_until_equal(lambda: feed()["subscribers"], 0)


def test_another_router_is_not_taken_for_an_engine(cluster, start_router, backend):
    address = ("--host", "127.0.2.1", "--port", cluster.localhost.port)
    cluster.add_pod("replica", start_router(*address, backends=[backend]))
    router = cluster.start_router()
    router.wait_for_log("replica at .* is another router")
    assert router.engine_ids() == []


def test_each_port_of_a_pod_is_an_engine(cluster, start_backend):
    first = cluster.add_pod("ranks")
    second = start_backend(host=first.host)
    router = cluster.start_router(f"--k8s-port={first.port},{second.port}", engines=2)
    assert set(router.engine_ids()) == {engine_id("ranks"), engine_id(f"ranks:{second.port}")}
    assert {router.chat().headers["X-Backend"] for _ in range(2)} == {first.url, second.url}
    cluster.api.delete("pods", "ranks")
    router.wait_for_engines(0)


def test_llm_ds_label_gives_auto_its_roles(cluster):
    prefill, decode = (
        cluster.add_pod(role, **{"llm-d.ai/role": role}) for role in ("prefill", "decode")
    )
    router = cluster.start_router("--routing-logic=auto", engines=2)
    for text in ("Hello", "word " * 8000):
        assert router.chat(text).headers["X-Backend"] == decode.url
    [leg] = prefill.requests
    assert leg.json()["kv_transfer_params"]["do_remote_decode"]
