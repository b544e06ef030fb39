"""What the spans say, and what the engines are told."""

import json
import ssl
import time
from contextlib import closing
from http.client import HTTPSConnection

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from support.batches import BatchClient, chat_line, jsonl
from support.client import CHAT, chat_body, multipart

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
CONTEXT = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "vendor=1"}


def sent_parents(backend):
    return [value for request in backend.requests for value in request.headers.all("traceparent")]


def parents_of(*spans):
    return [f"00-{span.trace_id}-{span.id}-01" for span in spans]


def test_a_request_has_the_python_routers_spans(start_traced, collector, backend):
    router = start_traced(collector)
    before_ns = time.time_ns()
    headers = CONTEXT | {"X-Request-Id": "r1", "Authorization": "Bearer private", "baggage": "a=1"}
    assert router.post(f"{CHAT}?key=private", chat_body("private words"), headers).status == 200

    request, attempt = collector.wait_for_spans(2)
    common = {
        "http.method": "POST",
        "http.status_code": 200,
        "vllm.request_id": "r1",
        "vllm.backend_url": backend.url,
        "warmroute.placement_reason": "round_robin",
    }
    assert (request.name, request.proto.kind) == (f"router {CHAT}", Span.SPAN_KIND_SERVER)
    times = [request.attributes.pop(f"warmroute.{name}_s") for name in ("queue", "ttft", "total")]
    assert 0 == times[0] < times[1] <= times[2]
    assert request.attributes == common | {
        "warmroute.path": CHAT,
        "warmroute.route": "m",
        "warmroute.model": "m",
        "warmroute.target": "m",
        "warmroute.fallback": False,
        "warmroute.engine": backend.url,
        "warmroute.status": 200,
        "warmroute.blame": "none",
        "warmroute.attempts": 1,
        "warmroute.estimated": False,
        "http.url": router.url + CHAT,
        "http.target": CHAT,
        "vllm.model": "m",
        "vllm.routing_logic": "RoundRobinRouter",
        "warmroute.prompt_tokens": 7,
        "warmroute.output_tokens": 2,
    }
    assert (attempt.name, attempt.proto.kind) == ("process_request", Span.SPAN_KIND_CLIENT)
    assert attempt.attributes == common | {
        "http.url": backend.url + CHAT,
        "vllm.is_streaming": False,
    }
    assert (request.trace_id, request.parent_id) == (TRACE, PARENT)
    assert (attempt.trace_id, attempt.parent_id) == (TRACE, request.id)
    assert (request.proto.flags, attempt.proto.flags) == (0x301, 0x101)
    assert not request.failed and not attempt.failed
    times = [span.proto.start_time_unix_nano for span in (request, attempt)]
    times += [span.proto.end_time_unix_nano for span in (attempt, request)]
    assert times == sorted(times)
    assert abs(times[0] - before_ns) < 60e9

    assert sent_parents(backend) == parents_of(attempt)
    assert backend.requests[0].headers.all("tracestate") == [attempt.proto.trace_state]
    assert attempt.proto.trace_state == "vendor=1"
    assert backend.requests[0].headers["baggage"] == "a=1"
    (export,) = collector.exports
    assert export.resource_spans[0].scope_spans[0].scope.name == "vllm-router"
    assert collector.resource()["service.name"] == "vllm-router"
    assert collector.resource()["service.version"] == "1.0.0"
    assert b"private" not in export.SerializeToString()


def test_without_a_valid_parent_a_trace_begins(start_traced, collector, backend):
    router = start_traced(collector)
    twice = [*CONTEXT.items(), ("traceparent", CONTEXT["traceparent"])]
    for number, headers in enumerate([{}, CONTEXT | {"traceparent": "00-bad"}, twice], 1):
        assert router.chat(headers=headers).status == 200
        collector.wait_for_spans(2 * number)
    requests, attempts = collector.spans[::2], collector.spans[1::2]
    assert len({span.trace_id for span in requests} - {TRACE}) == 3
    assert [(span.parent_id, span.proto.trace_state) for span in requests] == [("", "")] * 3
    assert sent_parents(backend) == parents_of(*attempts)
    assert not any("tracestate" in request.headers for request in backend.requests)


def test_an_unsampled_trace_is_passed_on_but_not_exported(start_traced, collector, backend):
    router = start_traced(collector)
    router.chat(headers={"traceparent": f"00-{TRACE}-{PARENT}-00"})
    router.stop()
    _, trace_id, parent_id, flags = sent_parents(backend)[0].split("-")
    assert (trace_id, flags) == (TRACE, "00") and parent_id != PARENT
    assert collector.spans == []


def test_a_ratio_sampler_decides_by_the_trace_id(start_traced, collector, backend):
    env = {"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": 0.5}
    router = start_traced(collector, env=env)
    router.chat(headers={"traceparent": f"00-{'7' * 32}-{PARENT}-01"})
    router.chat(headers={"traceparent": f"00-{'8' * 32}-{PARENT}-00"})
    router.stop()
    assert [span.trace_id for span in collector.spans] == ["8" * 32] * 2
    assert [parent[-2:] for parent in sent_parents(backend)] == ["00", "01"]


def test_multipart_is_traced_as_json_is(start_traced, collector, backend):
    body, content_type = multipart([("model", "fast"), ("file", b"sound")])
    router = start_traced(collector, "--static-aliases", "fast:m")
    assert router.post("/v1/audio/transcriptions", body, content_type | CONTEXT).status == 200
    request, attempt = collector.wait_for_spans(2)
    assert (request.name, request.parent_id) == ("router /v1/audio/transcriptions", PARENT)
    assert request["vllm.model"] == "m"
    assert sent_parents(backend) == parents_of(attempt)


def test_each_try_has_its_span(start_traced, collector, start_backend):
    def fail_first(request):
        is_first = sum(len(each.requests) for each in backends) == 1
        request.reset() if is_first else request.reply({})

    backends = [start_backend(fail_first), start_backend(fail_first)]
    router = start_traced(
        collector, "--max-instance-failover-reroute-attempts=1", backends=backends
    )
    assert router.chat().status == 200
    request, first, second = collector.wait_for_spans(3)
    assert (request.failed, first.failed, second.failed) == (False, True, False)
    assert first["error.type"] == "disconnected" and "http.status_code" not in first.attributes
    assert first.parent_id == second.parent_id == request.id
    assert request["vllm.backend_url"] == second["vllm.backend_url"]
    assert {backend.url: sent_parents(backend) for backend in backends} == {
        span["vllm.backend_url"]: parents_of(span) for span in (first, second)
    }


@pytest.mark.parametrize("policy", ["disaggregated_prefill", "disaggregated_prefill_orchestrated"])
def test_both_legs_of_a_split_request_have_spans(start_traced, collector, start_backend, policy):
    backends = [start_backend(), start_backend()]
    roles = ["--static-model-labels=p,d", "--prefill-model-labels=p", "--decode-model-labels=d"]
    router = start_traced(collector, "--routing-logic", policy, *roles, backends=backends)
    assert router.chat(stream=True, headers=CONTEXT).status == 200
    request, *legs = collector.wait_for_spans(3)
    assert [(leg["warmroute.stage"], leg["vllm.is_streaming"]) for leg in legs] == [
        ("prefill", False),
        ("decode", True),
    ]
    for leg, backend in zip(legs, backends, strict=True):
        assert (leg.trace_id, leg.parent_id) == (TRACE, request.id)
        assert sent_parents(backend) == parents_of(leg)


def test_a_resumed_stream_is_one_request_with_two_tries(start_traced, collector, start_engine):
    engines = [start_engine("--speedup", 1000) for _ in range(2)]
    router = start_traced(collector, "--resume-streams", backends=engines)
    for engine in engines:
        fault = {"path": CHAT, "count": 1, "kind": "reset", "after_tokens": 3}
        assert engine.post("/sim/faults", fault).status == 200
    assert router.chat(stream=True, max_tokens=12).text.endswith("data: [DONE]\n\n")
    request, broken, resumed = collector.wait_for_spans(3)
    assert (request.failed, broken.failed, resumed.failed) == (False, True, False)
    assert request["warmroute.output_tokens"] == 12


@pytest.mark.parametrize(
    ("policy", "logic", "reasons"),
    [
        ("prefixaware", "PrefixAwareRouter", ["least_loaded", "prefix"]),
        ("session", "SessionRouter", ["session"]),
        ("kvaware", "KvawareRouter", ["session"]),
        ("loadaware", "LoadAwareRouter", ["session"]),
        ("priority", "PriorityRouter", ["urgent"]),
        ("auto", "auto", ["least_loaded"]),
    ],
)
def test_the_placement_is_explained(start_traced, collector, policy, logic, reasons):
    flags = ["--session-key=x-user", "--lmcache-controller-port=0", "--priority-threshold=5"]
    router = start_traced(collector, "--routing-logic", policy, *flags)
    for number, reason in enumerate(reasons, 1):
        router.chat("A long opening. " * 200, headers={"x-user": "u"})
        request = collector.wait_for_spans(2 * number)[-2]
        assert request["vllm.routing_logic"] == logic
        assert request["warmroute.placement_reason"] == reason


def test_a_provider_gets_a_span_and_no_state(start_traced, collector, start_backend, tmp_path):
    provider = start_backend(model="big")
    entry = {"name": "cloud", "type": "openai", "api_base": provider.url, "models": [{"id": "big"}]}
    path = tmp_path / "providers.yaml"
    path.write_text(json.dumps({"external_providers": [entry]}))
    env = {"OPENAI_API_KEY": "private"}
    router = start_traced(collector, "--external-providers-config", path, env=env)
    assert router.chat(model="big", headers=CONTEXT).status == 200
    _, attempt = collector.wait_for_spans(2)
    assert attempt["http.url"] == provider.url + CHAT
    assert sent_parents(provider) == parents_of(attempt)
    assert "tracestate" not in provider.requests[0].headers
    assert b"private" not in collector.exports[0].SerializeToString()


def test_a_line_of_a_batch_is_marked_as_internal(start_traced, collector, tmp_path):
    router = start_traced(collector, "--enable-batch-api", "--file-storage-path", tmp_path / "s")
    with BatchClient(router, "none") as api:
        api.results(api.start(jsonl([chat_line("one")])))
    request, _ = collector.wait_for_spans(2)
    assert (request.name, request["warmroute.internal"]) == (f"router {CHAT}", True)


def test_only_a_request_with_a_valid_key_is_traced(start_traced, collector, tmp_path):
    path = tmp_path / "keys.yaml"
    path.write_text("keys: [{name: team, key: sk-team, models: [other]}]")
    router = start_traced(collector, "--client-keys-file", path)
    assert router.chat().status == 401
    assert router.chat(headers={"Authorization": "Bearer sk-team"}).status == 403
    router.stop()
    assert [span["http.status_code"] for span in collector.spans] == [403]


def test_refusals_have_spans_and_no_status_makes_an_error(start_traced, collector, backend):
    backend.handler = lambda request: request.reply({}, 500 if request.method == "POST" else 404)
    router = start_traced(collector)
    with router.connect() as connection:
        connection.request("POST", CHAT, b"{")
        connection.request("POST", CHAT, {})
        connection.request("POST", CHAT, chat_body(model="unknown"))
        connection.request("GET", "/health")
        connection.request("GET", "/v1/responses/resp_1")
        connection.request("POST", CHAT, chat_body())
    spans = collector.wait_for_spans(6)
    assert [(span.name, span["http.status_code"]) for span in spans] == [
        (f"router {CHAT}", 400),
        (f"router {CHAT}", 400),
        (f"router {CHAT}", 404),
        ("router /v1/responses/{id}", 404),
        (f"router {CHAT}", 500),
        ("process_request", 500),
    ]
    assert not any(span.failed for span in spans)


def test_a_lost_engine_is_an_error_and_a_client_that_leaves_is_not(
    start_traced, collector, backend
):
    router = start_traced(collector)
    backend.gate.shut()
    with router.send(CHAT, chat_body()):
        backend.wait_for_requests()
    request, attempt = collector.wait_for_spans(2)
    assert request["http.status_code"] == 499
    assert request["warmroute.cancelled"] and attempt["warmroute.cancelled"]
    assert not request.failed and not attempt.failed

    router.open_stream().read_until(b"Hi")
    backend.refuse()
    request, attempt = collector.wait_for_spans(4)[2:]
    assert request.failed and attempt.failed
    assert (request["http.status_code"], request["error.type"]) == (200, "disconnected")


def test_a_clients_text_cannot_spoil_a_batch(start_traced, collector):
    router = start_traced(collector)
    with router.connect() as connection:
        body = f'{{"model":"{"€" * 5000}"}}'.encode()
        head = (
            b"POST /score HTTP/1.1\r\nHost: h\r\nX-Request-Id: a\xffb\r\nContent-Length: %d\r\n\r\n"
        )
        connection.send_raw(head % len(body) + body)
        assert connection.read_reply().status == 404
    (request,) = collector.wait_for_spans(1)
    assert (request["vllm.request_id"], request["vllm.model"]) == ("a\ufffdb", "€" * 170)


def test_the_url_tells_that_the_router_serves_tls(start_traced, collector, authority):
    certificate, key = authority.issue()
    router = start_traced(collector, "--tls-cert-file", certificate, "--tls-key-file", key)
    context = ssl.create_default_context(cafile=authority.certificate)
    with closing(HTTPSConnection(router.host, router.port, context=context)) as connection:
        connection.request("POST", CHAT, "{}")
        assert connection.getresponse().status == 400
    assert collector.wait_for_spans(1)[0]["http.url"] == router.url + CHAT
