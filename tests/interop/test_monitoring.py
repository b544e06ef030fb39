"""The dashboard and the alert rules, against a real Prometheus that scrapes real routers."""

import contextlib
import json
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support import kubernetes
from support.backend import Backend
from support.kv import wait_for_feeds
from support.process import ROOT, Router, SimEngine
from support.prometheus import Prometheus
from support.redis import Redis
from support.scripted_api_server import ScriptedApiServer
from support.semantic import cache_flags
from support.streams import read_stream
from support.wait import wait_for

GRAFANA, RULES = ROOT / "deploy/grafana", ROOT / "deploy/prometheus"
DASHBOARD = json.loads((GRAFANA / "warmroute.json").read_text())
PANELS = [panel for top in DASHBOARD["panels"] for panel in [top, *top.get("panels", [])]]
QUERIES = {
    f"{panel['title']} {target['refId']}": target
    for panel in PANELS
    for target in panel.get("targets", [])
}
KEY = {"Authorization": "Bearer sk-team"}
HOOKS = """\
class Handler:
    def pre_request(self, request, request_body, request_json):
        return None

handler = Handler()
"""

# What production-stack's dashboards and autoscalers ask of the router.
PRODUCTION_STACK_QUERIES = [
    "sum(max by (server) (vllm:healthy_pods_total))",
    *(f"router_{part}_usage_percent" for part in ["cpu", "memory", "disk"]),
    *(f'vllm:{name}{{server=~".+"}}' for name in ["current_qps", "num_requests_running"]),
    *(f"sum(vllm:num_{stage}_requests)" for stage in ["prefill", "decoding"]),
    *(f"vllm:gpu_prefix_cache_{name}_total" for name in ["hits", "queries"]),
    *(f"sum by (model) (rate(vllm:{way}_tokens_total[5m])) > 0" for way in ["input", "output"]),
    'sum(rate(vllm:num_incoming_requests_total{namespace="llm", model="m"}[2m]) > bool 0) > 0',
    "sum by (namespace, model) (vllm:num_incoming_requests_total)",
    "sum by (namespace) (vllm:num_requests_waiting)",
    "histogram_quantile(0.95, sum by (le) (rate(vllm:request_latency_seconds_bucket[5m])))",
    "sum by (server) (rate(vllm:request_latency_seconds_sum[5m]))"
    " / sum by (server) (rate(vllm:request_latency_seconds_count[5m]))",
    "sum by (server, error_type) (rate(vllm:request_errors_total[5m])) > 0",
]


class Site:
    """Two replicas before three modelled engines, a router with the optional features, and one
    that watches a cluster."""

    def __init__(self, own, folder, authority):
        self.engines = [own(SimEngine("--speedup=100", "--kv-events-port=0")) for _ in "ab"]
        self.small = own(SimEngine("--kv-tokens=4000", "--speedup=0.2", model="small"))
        self.replicas = self.start_replicas(own, folder)
        self.featured = self.start_featured(own, folder)
        api = own(ScriptedApiServer(authority.server_context()))
        account = kubernetes.ServiceAccount(
            folder / "account", api.port, authority.certificate, api.token
        )
        flags = kubernetes.discovery_flags(self.small.port) + account.flags
        watcher = own(Router(*flags, env=account.env))
        self.jobs = {"router": self.replicas, "featured": [self.featured], "watcher": [watcher]}
        self.jobs["engines"] = [*self.engines, self.small]

    def start_replicas(self, own, folder):
        (folder / "config.yaml").write_text("routing_logic: auto\n")
        feeds = [each.get("/kv_event_sources").json()["0"]["endpoint"] for each in self.engines]
        self.store = own(Redis())
        flags = [
            f"--state-url={self.store.url}",
            *("--dynamic-config-yaml", folder / "config.yaml", "--engine-stats-interval=0.2"),
            *("--tokenizer=m=engine", "--tokenizer=small=engine", "--tokenize-timeout=60"),
            *("--static-kv-events", ",".join([*feeds, "none"]), "--resume-streams"),
        ]
        replicas = [own(Router(*flags, backends=[*self.engines, self.small])) for _ in "ab"]
        for replica in replicas:
            wait_for_feeds(replica, 2)
        return replicas

    def start_featured(self, own, folder):
        (folder / "keys.yaml").write_text("keys: [{name: team, key: sk-team}]\n")
        (folder / "hooks.py").write_text(HOOKS)
        sink = own(Backend(lambda request: request.reply()))
        flags = [
            *("--client-keys-file", folder / "keys.yaml", "--routing-logic=roundrobin"),
            *(*cache_flags(folder / "cache"), "--semantic-cache-model=m"),
            "--feature-gates=PIIDetection=true,SemanticCache=true",
            *("--enable-batch-api", "--file-storage-path", folder / "files"),
            *("--callbacks=hooks.handler", "--callbacks-python", sys.executable),
            *("--otel-endpoint", f"{sink.url}/v1/traces"),
            *("--sentry-dsn", f"http://key@{sink.host}:{sink.port}/1"),
        ]
        return own(Router(*flags, backends=self.engines, env={"PYTHONPATH": folder}))

    def work(self):
        for replica in self.replicas:
            for _ in range(3):
                assert replica.chat("A long story. " * 50).status == 200
        fault = {"count": 1, "kind": "reset", "after_tokens": 3}
        assert self.small.post("/sim/faults", fault).status == 200
        read_stream(self.replicas[0].open_stream(model="small"))
        slow = self.replicas[0].open_stream(model="small", max_tokens=8)
        assert list(slow.events())[-1] == "[DONE]"
        self.hold_a_request(self.replicas[0])
        assert self.featured.chat(headers=KEY).status == 200
        assert self.featured.chat("jo@example.com", headers=KEY).status == 400

    def hold_a_request(self, router):
        def send(letter, **members):
            body = {"model": "small", "prompt": letter * 8200, "max_tokens": 1} | members
            return router.send("/v1/completions", body)

        blocker = send("x", max_tokens=1900, stream=True).read_reply()
        blocker.read_until(b"data:")
        held = send("y")
        wait_for(lambda: router.metrics().total("vllm:num_requests_waiting"), "a held request")
        blocker.close()
        assert held.read_reply().status == 200


@pytest.fixture(scope="module")
def watched(tmp_path_factory, authority):
    folder = tmp_path_factory.mktemp("monitoring")
    with contextlib.ExitStack() as stack:

        def own(thing):
            stack.callback(thing.stop)
            return thing

        site = Site(own, folder, authority)
        prometheus = own(Prometheus(folder, site.jobs, RULES / "alerts.yml"))
        # A rate needs a series to be seen twice, and some appear only with their first event.
        for _ in range(2):
            site.work()
            prometheus.wait_for_scrapes()
        yield SimpleNamespace(site=site, prometheus=prometheus, folder=folder)


def filled(query, job="router|featured|watcher"):
    """As Grafana sends it, with All chosen."""
    variables = {"$namespace": ".*", "$job": job, "$model": ".*", "$__rate_interval": "5m"}
    return re.sub(r"\$\w+", lambda name: variables[name[0]], query)


def rules_of(prometheus):
    return [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]


def test_the_dashboard_file_is_current(tmp_path):
    subprocess.check_call([sys.executable, "-B", GRAFANA / "dashboard.py", tmp_path / "new.json"])
    assert json.loads((tmp_path / "new.json").read_text()) == DASHBOARD
    assert len(QUERIES) == sum(len(panel.get("targets", [])) for panel in PANELS)


def test_the_rules_pass_their_unit_tests():
    subprocess.check_call(["promtool", "check", "config", RULES / "prometheus.yml"])
    subprocess.check_call(["promtool", "test", "rules", RULES / "alerts_test.yml"])
    alerts = re.findall(r"alert: (\w+)", (RULES / "alerts.yml").read_text())
    assert re.findall(r"- name: (\w+)", (RULES / "alerts_test.yml").read_text()) == alerts
    manual = (ROOT / "docs/metrics.md").read_text()
    assert [name for name in alerts if f"`{name.removeprefix('Warmroute')}`" not in manual] == []


@pytest.mark.parametrize("name", QUERIES)
def test_each_query_of_the_dashboard_has_data_and_the_labels_of_its_legend(watched, name):
    samples = watched.prometheus.query(filled(QUERIES[name]["expr"]))
    assert samples
    for labels, _ in samples:
        assert set(labels) == set(re.findall(r"{{(\w+)}}", QUERIES[name]["legendFormat"]))


def test_the_dashboards_variables_offer_the_routers_and_not_the_engines(watched):
    offered = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        offered[label] = watched.prometheus.api(
            f"label/{label}/values", **{"match[]": filled(selector)}
        )
    assert offered["namespace"] == ["llm"]
    assert offered["job"] == ["featured", "router", "watcher"]
    assert {"m", "small"} <= set(offered["model"])


def test_replicas_do_not_count_an_engine_twice(watched):
    def figure(name):
        (value,) = watched.prometheus.values(filled(QUERIES[name]["expr"], job="router"))
        return value

    assert figure("Engines A") == 3
    assert 0 < figure("Cache hit rate A") < 1
    assert 0 < figure("Failed attempts A") < 1


@pytest.mark.parametrize("query", PRODUCTION_STACK_QUERIES)
def test_production_stacks_queries_have_data(watched, query):
    assert watched.prometheus.query(query)


def test_each_rule_reads_series_and_labels_that_exist(watched):
    for rule in rules_of(watched.prometheus):
        assert rule["health"] == "ok", rule
        labels = {"namespace"}
        for name in re.findall(r"\b(?:warmroute_|vllm[:_])\w+", rule["query"]):
            samples = watched.prometheus.query(name)
            assert samples, (rule["name"], name)
            labels |= samples[0][0].keys()
        used = re.findall(r'(\w+)(?:=~|!=|=)"', rule["query"])
        used += re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", rule["query"])))
        assert set(used) <= labels, rule["name"]


def test_real_faults_raise_their_alerts(watched):
    """It breaks the site, so it comes last. The rules' unit tests cover how long each waits."""

    def raised():
        alerts = watched.prometheus.api("alerts")["alerts"]
        return {alert["labels"]["alertname"].removeprefix("Warmroute") for alert in alerts}

    expected = {"Down", "ReplicaDown", "EngineEjected", "KvFeedDown", "ConfigRejected"}
    expected |= {"StateStoreDown"}
    assert not expected & raised()
    site = watched.site
    site.jobs["watcher"][0].kill()
    site.store.kill()
    (watched.folder / "config.yaml").write_text("routing_logic: [")
    for engine in site.engines:
        engine.kill()
    for _ in range(8):
        site.replicas[0].chat()
    wait_for(lambda: expected <= raised(), f"the alerts {expected}")
