"""The picker's gRPC services, called by grpcio with the official protos."""

import queue
import signal
import ssl
import sys

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from support.client import CHAT, Client, chat_body
from support.envoy import DESTINATION, endpoint_of, envoy_folder, grpc_port_of
from support.process import run_warmroute
from support.wait import PATIENCE_S, wait_until_equal
from support.wire import encode_body

sys.path.append(str(envoy_folder()))
from envoy.service.ext_proc.v3 import external_processor_pb2 as protos  # noqa: E402

SERVICE = "envoy.service.ext_proc.v3.ExternalProcessor"
HEAD = {
    ":method": "POST",
    ":path": CHAT,
    ":authority": "gateway",
    "content-type": "application/json",
}
BODY = encode_body(chat_body())
Status = health_pb2.HealthCheckResponse


def headers(pairs, field="raw_value", **rest):
    values = [
        {"key": key, field: text.encode() if field == "raw_value" else text}
        for key, text in pairs.items()
    ]
    return {"headers": {"headers": values}, **rest}


class Call:
    def __init__(self, channel):
        self._outbox = queue.Queue()
        method = channel.stream_stream(f"/{SERVICE}/Process")
        self.replies = method(iter(self._outbox.get, None), timeout=PATIENCE_S)

    def send(self, subset=None, **fields):
        message = protos.ProcessingRequest(**fields)
        if subset is not None:
            hints = message.metadata_context.filter_metadata["envoy.lb.subset_hint"]
            hints[f"{DESTINATION}-subset"] = subset
        self.send_raw(message.SerializeToString())
        return self

    def send_raw(self, data):
        self._outbox.put(data)

    def send_chat(self, body=BODY, **fields):
        self.send(request_headers=headers(HEAD), **fields)
        return self.send(request_body={"body": body, "end_of_stream": True})

    def receive(self):
        reply = protos.ProcessingResponse.FromString(next(self.replies))
        size = reply.ByteSize()
        reply.DiscardUnknownFields()
        assert reply.ByteSize() == size
        return reply

    def stop(self):
        self._outbox.put(None)


@pytest.fixture
def connect():
    channels = []

    def open_channel(port):
        channels.append(grpc.insecure_channel(f"127.0.0.1:{port}"))
        return channels[-1]

    yield open_channel
    for channel in channels:
        channel.close()


@pytest.fixture
def picker(start_picker, backend):
    return start_picker("--secure-serving=false", backends=[backend])


@pytest.fixture
def start_call(picker, connect, own):
    channel = connect(grpc_port_of(picker))
    return lambda: own(Call(channel))


def status_of(channel, service):
    request = health_pb2.HealthCheckRequest(service=service)
    return health_pb2_grpc.HealthStub(channel).Check(request, timeout=PATIENCE_S).status


def test_a_whole_call_with_trailers_both_ways(start_call, backend, picker):
    body = encode_body(chat_body("x" * 200_000))
    call = start_call().send(request_headers=headers(HEAD, "value"))
    call.send(request_body={"body": body[:5]}).send(request_body={"body": body[5:]})
    pick = call.send(request_trailers={}).receive()
    common = pick.request_headers.response
    edits = {
        each.header.key: each.header.raw_value.decode()
        for each in common.header_mutation.set_headers
    }
    assert (
        edits[DESTINATION] == pick.dynamic_metadata["envoy.lb"][DESTINATION] == endpoint_of(backend)
    )
    assert common.clear_route_cache

    chunks = [
        call.receive().request_body.response.body_mutation.streamed_response for _ in range(4)
    ]
    assert b"".join(each.body for each in chunks) == body
    assert all(len(each.body) <= 62000 and not each.end_of_stream for each in chunks)
    assert call.receive().WhichOneof("response") == "request_trailers"

    call.send(response_headers=headers({":status": "200", "content-type": "application/json"}))
    assert call.receive().WhichOneof("response") == "response_headers"
    answer = b'{"usage":{"prompt_tokens":5,"completion_tokens":3}}'
    echo = call.send(response_body={"body": answer}).receive().response_body.response
    assert echo.body_mutation.streamed_response.body == answer
    assert call.send(response_trailers={}).receive().WhichOneof("response") == "response_trailers"
    assert list(call.replies) == [] and call.replies.code() == grpc.StatusCode.OK
    assert picker.metrics().total("vllm:output_tokens_total") == 3


def test_a_subset_may_be_a_list_of_endpoints_or_of_ips(start_call, backend):
    for subset in [[endpoint_of(backend), "127.0.0.9:1"], ["127.0.0.1"]]:
        assert start_call().send_chat(subset=subset).receive().HasField("request_headers")
    for subset in [[], ["127.0.0.1:1"]]:
        assert start_call().send_chat(subset=subset).receive().immediate_response.status.code == 503


def test_load_is_released_once_however_a_call_ends(start_call, picker):
    calls = [start_call().send_chat() for _ in range(3)]
    for call in calls:
        call.receive()
    assert picker.metrics().total("warmroute_engine_in_flight") == 3
    calls[0].stop()
    calls[1].replies.cancel()
    calls[2].send_raw(b"\xff\xff")
    wait_until_equal(lambda: picker.metrics().total("warmroute_engine_in_flight"), 0)
    assert picker.metrics().total("vllm:request_latency_seconds_count") == 3


def test_bad_calls_are_told_the_cause(start_call):
    call = start_call()
    call.send_raw(b"\x12\xff")
    with pytest.raises(grpc.RpcError, match="not a valid protobuf"):
        call.receive()
    split = start_call().send(request_headers=headers(HEAD | {"x-a": "1\r\nx-b: 2"}))
    refusal = split.receive().immediate_response
    assert refusal.status.code == 400 and b"character" in refusal.body


def test_calls_count_against_the_limits(start_picker, backend, connect, own):
    limits = ["--max-connections", 3, "--max-buffered-size", "1MiB", "--max-body-size", "512KiB"]
    channel = connect(
        grpc_port_of(start_picker("--secure-serving=false", *limits, backends=[backend]))
    )
    too_much = own(Call(channel)).send_chat(b" " * 1_200_000)
    assert b"--max-buffered-size" in too_much.receive().immediate_response.body
    replies = [own(Call(channel)).send_chat().receive() for _ in range(4)]
    assert replies[0].HasField("request_headers")
    assert b"--max-connections" in replies[-1].immediate_response.body
    assert status_of(channel, "liveness") == Status.SERVING


def test_health_is_served_under_each_name_on_both_ports(start_picker, backend, connect):
    flags = ["--secure-serving=false", "--grpc-health-port", 0, "--drain-delay", 20]
    picker = start_picker(*flags, backends=[backend])
    ports = [grpc_port_of(picker), picker.wait_for_log(r"gRPC health on \S+:(\d+)")[1]]
    names = ["liveness", "inference-extension", "readiness", SERVICE, "", "other"]

    def statuses():
        return [[status_of(connect(port), name) for name in names] for port in ports]

    assert statuses() == [[Status.SERVING] * 5 + [Status.SERVICE_UNKNOWN]] * 2
    with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
        Call(connect(ports[1])).send_chat().receive()
    picker.signal(signal.SIGTERM)
    picker.wait_for_log("Draining")
    assert (
        statuses()
        == [[Status.SERVING] * 2 + [Status.NOT_SERVING] * 3 + [Status.SERVICE_UNKNOWN]] * 2
    )
    picker.signal(signal.SIGTERM)
    picker.wait_for_exit()


def test_a_given_certificate_is_served(start_picker, backend, authority, tmp_path):
    for name, file in zip(["tls.crt", "tls.key"], authority.issue(), strict=True):
        (tmp_path / name).write_bytes(file.read_bytes())
    port = grpc_port_of(start_picker("--cert-path", tmp_path, backends=[backend]))
    credentials = grpc.ssl_channel_credentials(authority.certificate.read_bytes())
    with grpc.secure_channel(f"127.0.0.1:{port}", credentials) as channel:
        assert status_of(channel, "liveness") == Status.SERVING
    own_made = ssl.get_server_certificate(
        ("127.0.0.1", grpc_port_of(start_picker(backends=[backend])))
    )
    assert own_made != (tmp_path / "tls.crt").read_text()


def test_the_other_ports_serve_only_what_they_are_for(start_picker, backend):
    picker = start_picker("--metrics-port", 0, "--secure-serving=false", backends=[backend])
    metrics = Client("http://" + picker.wait_for_log(r"Serving metrics on (\S+)")[1])
    assert metrics.metrics().value("warmroute_picker_calls_total", result="picked") == 0
    assert metrics.chat().status == 404
    assert "only gRPC" in Client(f"http://127.0.0.1:{grpc_port_of(picker)}").chat().text


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--grpc-port 0 --static-backends http://localhost:1", "must be an IP and a port"),
        ("--cert-path x --static-backends http://127.0.0.1:1", "--cert-path needs --grpc-port"),
        ("--pool-name p --k8s-label-selector a=b", "leave out --k8s-label-selector"),
        ("--pool-name p --k8s-service-discovery-type service-name", "gateways take only IPs"),
        ("--pool-name p --pool-group inference.networking.x-k8s.io", "--pool-group"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, cause):
    done = run_warmroute("check", *flags.split())
    assert done.returncode != 0 and cause in done.stderr
