"""Prometheus's own checker reads the metrics."""

import subprocess

import pytest

GAUGES_NAMED_AS_COUNTERS = [
    "vllm:gpu_prefix_cache_hits_total",
    "vllm:gpu_prefix_cache_queries_total",
    "vllm:healthy_pods_total",
]


def remarks_on(server):
    result = subprocess.run(
        ["promtool", "check", "metrics"],
        input=server.get("/metrics").text,
        capture_output=True,
        text=True,
    )
    lint_remarks_only = 3
    assert result.returncode in (0, lint_remarks_only), result.stderr
    return [line for line in result.stderr.splitlines() if not is_required(line)]


def is_required(remark):
    """Dashboards and autoscalers know these series by the Python router's names and types."""
    name, complaint = remark.split(" ", 1)
    if name in GAUGES_NAMED_AS_COUNTERS and complaint.endswith('"_total" suffix'):
        return True
    return name.startswith("vllm:") and complaint == "metric names should not contain ':'"


@pytest.mark.parametrize("policy", ["prefixaware", "kvaware", "auto"])
def test_a_busy_routers_metrics_pass(start_router, start_engine, policy):
    model = 'a "quoted" \\ näme'
    engine = start_engine("--speedup", 100, "--kv-events-port", 0, model=model)
    events = engine.get("/kv_event_sources").json()["0"]["endpoint"]
    router = start_router(
        *("--routing-logic", policy, "--static-kv-events", events),
        *("--lmcache-controller-port", 0),
        backends=[engine],
    )
    assert router.chat(model=model).status == 200
    assert list(router.open_stream(model=model).events())[-1] == "[DONE]"
    assert router.chat(model="line\nbreak").status == 404
    assert remarks_on(router) == []


def test_the_modelled_engines_metrics_pass(start_engine):
    assert remarks_on(start_engine("--data-parallel-size", 2)) == []
