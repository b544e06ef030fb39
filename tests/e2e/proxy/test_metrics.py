"""What dashboards and autoscalers read."""

import json
import signal

import pytest
from support.backend import USAGE
from support.client import CHAT, chat_body
from support.wait import wait_for, wait_until_equal

INCOMING = "vllm:num_incoming_requests_total"
PER_ENGINE_GAUGES = [
    *("current_qps", "avg_latency", "avg_decoding_length", "avg_itl", "num_requests_swapped"),
    *("num_prefill_requests", "num_decoding_requests", "num_requests_running"),
    *("gpu_prefix_cache_hit_rate", "gpu_prefix_cache_hits_total", "gpu_prefix_cache_queries_total"),
    "healthy_pods_total",
]


def settled(router, requests):
    """The page once that many attempts are counted, which may be just after their last byte."""
    wait_until_equal(lambda: router.metrics().total("vllm:request_latency_seconds_count"), requests)
    return router.metrics()


def stream_with_a_pause(router, backend):
    backend.gate.shut()
    stream = router.open_stream()
    next(stream.events())
    backend.gate.open()
    assert stream.body


def test_the_page_has_the_python_routers_names_types_and_labels(router, backend):
    assert router.get("/metrics").headers["content-type"] == (
        "text/plain; version=0.0.4; charset=utf-8"
    )
    router.chat()
    stream_with_a_pause(router, backend)
    wait_for(lambda: router.metrics().select("vllm:gpu_prefix_cache_hit_rate"))
    page = settled(router, 2)
    for name in PER_ENGINE_GAUGES:
        [sample] = page.select(f"vllm:{name}")
        assert (page.types[sample.name], sample.labels) == ("gauge", {"server": backend.url})
        assert sample.value >= 0, name
    assert page.value("vllm:current_qps") == pytest.approx(2 / 60)
    assert page.value("vllm:healthy_pods_total") == 1
    assert page.select(INCOMING) == [(INCOMING, {"model": "m"}, 2)]
    for resource in ["cpu", "memory", "disk"]:
        assert 0 <= page.value(f"router_{resource}_usage_percent") <= 100


def test_latency_buckets_are_spelled_as_pythons_and_split_by_status(router, backend):
    router.chat()
    backend.handler = lambda request: request.reply({}, 400)
    router.chat()
    page = settled(router, 2)
    for status in ["success", "error"]:
        labels = {"server": backend.url, "model": "m", "status": status}
        buckets = page.select("vllm:request_latency_seconds_bucket", **labels)
        assert " ".join(bucket.labels["le"] for bucket in buckets) == (
            "0.05 0.1 0.25 0.5 1.0 2.5 5.0 10.0 30.0 60.0 120.0 +Inf"
        )
        assert buckets[-1].value == 1


def test_tokens_are_counted_from_usage_in_replies_and_streams(router, backend):
    def stream_with_running_usage(request):
        request.start_stream()
        request.send_event({"choices": [{}], "usage": USAGE | {"completion_tokens": 1}})
        request.send_event({"choices": [], "usage": USAGE})
        request.send_event("[DONE]")
        request.end_stream()

    router.chat()
    router.chat(stream=True)
    assert "stream_options" not in backend.requests[1].json()
    backend.handler = stream_with_running_usage
    router.chat(stream=True)
    page = settled(router, 3)
    assert page.value("vllm:input_tokens_total", server=backend.url, model="m") == 14
    assert page.value("vllm:output_tokens_total", server=backend.url, model="m") == 4


def test_timing_histograms_follow_a_stream(router, backend):
    stream_with_a_pause(router, backend)
    page = settled(router, 1)
    assert page.total("warmroute_time_to_first_token_seconds_count") == 1
    assert page.total("warmroute_time_between_tokens_seconds_count") >= 1
    assert page.total("warmroute_router_delay_seconds_count") == 1


def test_only_transport_failures_are_errors(router, backend):
    backend.handler = lambda request: request.reply({}, 500)
    router.chat()
    backend.handler = lambda request: request.close()
    router.chat()
    [errors] = settled(router, 2).select("vllm:request_errors_total")
    labels = {"server": backend.url, "model": "m", "error_type": "ServerDisconnectedError"}
    assert (errors.labels, errors.value) == (labels, 1)


def test_the_engines_own_queue_is_never_repeated(start_router, backend):
    backend.metrics_text = (
        "vllm:num_requests_waiting 40\nvllm:num_requests_running 9\n"
        "vllm:prefix_cache_hits_total 30\nvllm:prefix_cache_queries_total 120\n"
    )
    router = start_router(backends=[backend])
    wait_until_equal(lambda: router.metrics().value("vllm:gpu_prefix_cache_hits_total"), 30)
    page = router.metrics()
    assert page.total("vllm:num_requests_waiting") == page.total("vllm:num_requests_running") == 0


def test_unknown_models_are_counted_in_a_bounded_number_of_series(router):
    connection = router.connect()
    assert connection.request("POST", CHAT, chat_body(model='odd"\\\n')).status == 404
    assert connection.request("POST", CHAT, chat_body(model="x" * 10_000)).status == 404
    for batch in range(100):
        for number in range(100):
            connection.send("POST", CHAT, {"model": f"unknown-{batch}-{number}"})
        assert all(connection.read_reply().json()["error"] for _ in range(100))
    router.chat()
    page = router.metrics()
    assert len(page.samples) < 1500 and len(page.text) < 500_000
    assert page.value(INCOMING, model='odd"\\\n') == 1
    assert page.value(INCOMING, model="m") == 1
    assert page.total(INCOMING) == 10_003


def test_a_removed_engines_series_go_with_it(start_router, start_backend, tmp_path):
    leaving, staying = start_backend(), start_backend()
    path = tmp_path / "config.json"

    def configure(*urls):
        listed = {"static_backends": urls, "static_models": ["m"] * len(urls)}
        config = {"service_discovery": "static", "routing_logic": "roundrobin"}
        path.write_text(json.dumps(config | listed))

    configure(leaving.url, staying.url)
    router = start_router("--dynamic-config-json", path)
    router.chat()
    router.chat()
    settled(router, 2)
    configure(staying.url)
    router.signal(signal.SIGHUP)
    router.wait_for_engines(1)
    servers = {sample.labels.get("server") for sample in router.metrics().samples}
    assert staying.url in servers and leaving.url not in servers
