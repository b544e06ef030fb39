"""What KEDA's Prometheus scaler would read. It refuses a query that has several results."""

import pytest
import yaml
from support.client import CHAT, chat_body
from support.process import ROOT
from support.prometheus import Prometheus
from support.wait import wait_until_equal
from support.wire import free_port

RECIPE = yaml.safe_load((ROOT / "deploy/keda/scaled-object.yaml").read_text())
DEMAND, ACTIVITY = (each["metadata"]["query"] for each in RECIPE["spec"]["triggers"])


@pytest.fixture
def scrape(own, tmp_path):
    return lambda **jobs: own(Prometheus(tmp_path, jobs, ROOT / "deploy/prometheus/alerts.yml"))


def test_the_recipe_is_a_valid_scaled_object(plane):
    path = plane.define("scaledobjects")
    assert plane.call("POST", f"{path}?fieldValidation=Strict", RECIPE)["spec"] == RECIPE["spec"]


def test_the_recipe_counts_each_request_once_from_zero_engines_on(
    start_router, start_engine, scrape
):
    flags = ["--port", free_port(), "--speedup", 0.05]
    engine = start_engine(*flags, model="llama")
    routers = [start_router("--queue-wait-for-engine", "10m", backends=[engine]) for _ in range(2)]
    prometheus = scrape(routers=routers, engines=[engine])
    assert prometheus.values(DEMAND) == [0]

    engine.kill()
    for router in routers * 2:
        router.send(CHAT, chat_body(model="llama", max_tokens=2000, stream=True))
    wait_until_equal(lambda: (prometheus.values(DEMAND), prometheus.values(ACTIVITY)), ([4], [1]))

    start_engine(*flags, model="llama")
    wait_until_equal(lambda: prometheus.values('vllm:num_requests_running{job="engines"}'), [4])
    wait_until_equal(lambda: prometheus.values(DEMAND), [4])


def test_production_stacks_default_query_has_one_result_unless_the_router_can_hold_requests(
    start_router, start_engine, scrape
):
    engine = start_engine()
    ways = [
        ("--routing-logic", "roundrobin"),
        ("--routing-logic", "prefixaware"),
        ("--queue-max-requests", 0),
    ]
    routers = [start_router(*flags, backends=[engine]) for flags in ways]
    assert all(router.chat().status == 200 for router in routers)
    assert len(scrape(routers=routers, engines=[engine]).query("vllm:num_requests_waiting")) == 1
