"""/v1/realtime, between a real WebSocket client and a real server."""

import asyncio
import contextlib
import json
import random
import signal
import socket as sockets
import ssl

import pytest
import yaml
from support import wire
from support.process import policy_names
from support.realtime import RealtimeEngine, echo, open_socket
from support.wait import PATIENCE_S, wait_until_equal
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

HANDSHAKE = {
    "Upgrade": "websocket",
    "Connection": "keep-alive, Upgrade",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Version": "13",
}
DELTA = json.dumps({"type": "transcription.delta", "delta": "Hi"})


def done(prompt_tokens, output_tokens, text="Hi"):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": output_tokens}
    return json.dumps({"type": "transcription.done", "text": text, "usage": usage})


@pytest.fixture
def start_realtime(own):
    return lambda *handler, **options: own(RealtimeEngine(*handler, **options))


@pytest.fixture
def engine(start_realtime):
    return start_realtime()


@pytest.fixture
def router(start_router, engine):
    return start_router(backends=[engine])


def exchange(socket, message):
    socket.send(message)
    return socket.recv(PATIENCE_S)


def wait_for_close(socket):
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(PATIENCE_S)
    return closed.value.rcvd


def refusal(router, *query, **options):
    with pytest.raises(InvalidStatus) as raised:
        open_socket(router, *query, **options)
    return raised.value.response


def running(router):
    return router.metrics().total("vllm:num_requests_running")


def test_frames_of_every_kind_pass_and_the_socket_counts_as_load(router, engine):
    with open_socket(router, "?model=m&other=1") as socket:
        assert socket.response.headers["X-Warmroute-Engine"] == router.engine_ids()[0]
        for message in ["", "é" * 100, bytes(range(256)) * 4000]:
            assert exchange(socket, message) == message
        assert exchange(socket, ["in ", "three ", "frames"]) == "in three frames"
        assert socket.ping().wait(PATIENCE_S)
        assert running(router) == 1
        [handshake] = engine.handshakes
        assert handshake.path == "/v1/realtime?model=m"
        assert handshake.headers["X-Request-Id"] == socket.response.headers["X-Request-Id"]
        socket.close(4000, "enough")
    assert socket.close_code == 4000
    wait_until_equal(lambda: engine.sockets[0].close_reason, "enough")
    wait_until_equal(lambda: running(router), 0)
    router.wait_for_log(r'"GET /v1/realtime HTTP/1.1" 101')
    assert "broke off" not in router.logs


@pytest.mark.parametrize("policy", policy_names())
def test_every_policy_places_a_socket(start_router, start_realtime, policy):
    router = start_router(
        *(f"--routing-logic={policy}", "--session-key=x-user", "--lmcache-controller-port=0"),
        "--static-model-labels=prefill,decode",
        *("--prefill-model-labels=prefill", "--decode-model-labels=decode"),
        backends=[start_realtime(), start_realtime()],
    )
    with open_socket(router) as first, open_socket(router) as second:
        assert (exchange(first, "a"), exchange(second, "b"), running(router)) == ("a", "b", 2)


def test_open_sockets_spread_over_the_engines(start_router, start_realtime):
    engines = [start_realtime(), start_realtime()]
    router = start_router(backends=engines)
    with contextlib.ExitStack() as stack:
        for _ in range(6):
            stack.enter_context(open_socket(router))
        assert [len(each.handshakes) for each in engines] == [3, 3]


def test_usage_is_summed_and_charged_to_the_key(start_router, engine, tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text("keys: [{name: a, key: sk-a}, {name: b, key: sk-b, models: [other]}]")
    router = start_router(
        "--client-keys-file", keys, backends=[engine], env={"VLLM_API_KEY": "sk-engine"}
    )
    assert refusal(router).status_code == 401
    assert refusal(router, additional_headers={"Authorization": "Bearer sk-b"}).status_code == 403
    with open_socket(router, additional_headers={"Authorization": "Bearer sk-a"}) as socket:
        long = done(20, 5, "x" * 200_000)
        for event in [DELTA, done(10, 3), DELTA, long, done(99, 99).encode(), DELTA, DELTA]:
            exchange(socket, event)
    assert [each.headers["Authorization"] for each in engine.handshakes] == ["Bearer sk-engine"]
    wait_until_equal(lambda: router.metrics().total("warmroute_key_tokens_total", name="a"), 40)
    metrics = router.metrics()
    assert [metrics.total(f"vllm:{each}_tokens_total") for each in ("input", "output")] == [30, 10]


def test_a_socket_follows_a_route_holds_a_place_of_its_key_and_is_recorded(
    start_router, engine, tmp_path
):
    keys, config, log = (tmp_path / name for name in ("keys.yaml", "config.yaml", "log.jsonl"))
    keys.write_text("keys: [{name: a, key: sk-a, max_concurrent: 1}]")
    config.write_text("routes: {prod: {targets: [{model: absent}], fallbacks: [m]}}")
    router = start_router(
        *("--client-keys-file", keys, "--dynamic-config-yaml", config, "--request-log", log),
        backends=[engine],
    )
    key = {"Authorization": "Bearer sk-a"}
    stranger = refusal(router).headers["X-Request-Id"]
    with open_socket(router, "?model=prod", additional_headers=key) as socket:
        assert socket.response.headers["X-Warmroute-Target"] == "m"
        update = exchange(socket, json.dumps({"type": "session.update", "model": "prod"}))
        assert json.loads(update)["model"] == "m"
        exchange(socket, done(10, 3))
        assert refusal(router, additional_headers=key).status_code == 429
    wait_until_equal(lambda: log.read_text().count("\n"), 3)
    records = {each["status"]: each for each in map(json.loads, log.read_text().splitlines())}
    assert records[401]["id"] == stranger
    wanted = {"route": "prod", "model": "m", "key": "a", "blame": "none"}
    assert records[101].items() >= (wanted | {"prompt_tokens": 10, "output_tokens": 3}).items()


def test_usage_is_read_from_a_fragmented_message(router, engine):
    event = done(7, 2)
    engine.handler = lambda socket: socket.send([event[:60], event[60:]])
    with open_socket(router) as socket:
        assert socket.recv(PATIENCE_S) == event
        assert wait_for_close(socket).code == 1000
    wait_until_equal(lambda: router.metrics().total("vllm:input_tokens_total"), 7)


def test_an_alias_is_replaced_in_the_url_and_in_the_session(start_router, start_realtime):
    engine = start_realtime(model="org/m")
    router = start_router("--static-aliases", "quick:org/m", backends=[engine])
    with open_socket(router, "?model=quick") as socket:
        update = exchange(socket, json.dumps({"type": "session.update", "model": "quick"}))
        assert json.loads(update) == {"type": "session.update", "model": "org/m"}
        for message in ['{"model":"quick"}', "", "x" * 300_000, b"\0" * 70_000]:
            assert exchange(socket, message) == message
    assert engine.handshakes[0].path == "/v1/realtime?model=org%2Fm"


def test_a_bad_handshake_is_told_what_is_wrong(router, engine):
    missing = refusal(router, "")
    assert (missing.status_code, b"?model=NAME" in missing.body) == (400, True)
    assert refusal(router, "?model=absent").status_code == 404
    target = "/v1/realtime?model=m"
    plain = router.get(target)
    assert (plain.status, plain.headers["Upgrade"]) == (426, "websocket")
    old = router.get(target, HANDSHAKE | {"Sec-WebSocket-Version": "8"})
    assert (old.status, old.headers["Sec-WebSocket-Version"]) == (426, "13")
    assert router.request("GET", target, {"model": "other"}, HANDSHAKE).status == 400
    assert not engine.handshakes


def test_a_path_without_websockets_answers_426(router):
    reply = router.get("/v1/responses", HANDSHAKE)
    assert (reply.status, reply.headers["Upgrade"]) == (426, "HTTP/1.1")
    assert router.get("/v1/responses").status == 405


@pytest.mark.parametrize("status", [500, 503])
def test_a_failed_handshake_moves_to_another_engine(start_router, start_realtime, status):
    sick, well = start_realtime(), start_realtime()
    sick.refusal = status
    gone = f"http://127.0.0.1:{wire.free_port()}"
    router = start_router("--routing-logic", "roundrobin", backends=[gone, sick, well])
    for _ in range(9):
        with open_socket(router) as socket:
            assert exchange(socket, "a") == "a"
    assert sick.handshakes and len(well.handshakes) == 9


def test_an_engines_refusal_is_relayed(router, engine):
    engine.refusal = 403
    response = refusal(router)
    assert (response.status_code, response.body) == (403, b"Refused")


def test_the_engines_close_reaches_the_client(router, engine):
    engine.handler = lambda socket: socket.close(4001, "bye")
    with open_socket(router) as socket:
        close = wait_for_close(socket)
    assert (close.code, close.reason) == (4001, "bye")
    wait_until_equal(lambda: running(router), 0)


def test_an_engine_that_dies_closes_the_socket_with_an_error(router, engine):
    with open_socket(router) as socket:
        exchange(socket, "a")
        engine.sockets[0].socket.shutdown(sockets.SHUT_RDWR)
        close = wait_for_close(socket)
    assert (close.code, close.reason) == (1011, "The engine failed: the connection was closed.")
    router.wait_for_log("broke off")
    assert running(router) == 0


def test_a_client_that_vanishes_frees_the_engine(router, engine):
    with open_socket(router) as socket:
        exchange(socket, "a")
        socket.socket.shutdown(sockets.SHUT_RDWR)
    wait_until_equal(lambda: engine.sockets[0].close_code, 1006)
    wait_until_equal(lambda: running(router), 0)
    assert "broke off" not in router.logs


def test_a_quiet_socket_is_neither_timed_out_nor_taken_for_a_freeze(start_router, start_realtime):
    router = start_router(
        *("--stream-silence-timeout", "1", "--client-idle-timeout", "1", "--reply-timeout", "1"),
        backends=[start_realtime(), start_realtime()],
    )
    with open_socket(router, ping_interval=None) as socket:
        with pytest.raises(TimeoutError):
            socket.recv(7)  # longer than the silence of a frozen engine
        assert exchange(socket, "a") == "a"
    assert "frozen" not in router.logs


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_client_that_does_not_read_holds_up_the_engine_and_loses_nothing(
    start_router, start_realtime, authority, scheme
):
    flags, options, tls = [], {}, None
    if scheme == "https":
        certificate, key = authority.issue()
        flags = ["--tls-cert-file", certificate, "--tls-key-file", key]
        flags += ["--engine-ca-file", authority.certificate]
        options = {"ssl": ssl.create_default_context(cafile=authority.certificate)}
        tls = authority.server_context()
    router = start_router(*flags, backends=[start_realtime(echo, tls=tls)])
    message, count, sent = random.Random(1).randbytes(256 << 10), 400, []

    async def run():
        url = router.url.replace("http", "ws", 1) + "/v1/realtime?model=m"
        async with connect(url, max_queue=1, proxy=None, **options) as socket:

            async def send():
                for number in range(count):
                    await socket.send(message + b"%d" % number)
                    sent.append(number)

            sender = asyncio.create_task(send())
            before = -1
            while before < len(sent):
                before = len(sent)
                await asyncio.sleep(0.3)
            assert len(sent) < count
            for number in range(count):
                assert await socket.recv() == message + b"%d" % number
            await sender

    asyncio.run(asyncio.wait_for(run(), 4 * PATIENCE_S))


def test_a_client_that_never_reads_is_dropped(start_router, engine):
    def flood(socket):
        for _ in range(400):
            socket.send(bytes(256 << 10))

    engine.handler = flood
    router = start_router("--client-read-timeout", "0.2", backends=[engine])
    connection = router.connect()
    connection.send("GET", "/v1/realtime?model=m", headers=HANDSHAKE)
    assert connection.read_reply().status == 101
    wait_until_equal(lambda: running(router), 0)


def test_a_socket_works_through_a_drain_and_is_then_told_to_go(start_router, engine):
    router = start_router("--drain-delay", "600", "--drain-timeout", "600", backends=[engine])
    with open_socket(router) as socket:
        router.signal(signal.SIGTERM)
        router.wait_for_log("Draining")
        assert exchange(socket, "a") == "a"
        router.signal(signal.SIGTERM)
        assert wait_for_close(socket).code == 1001
    assert router.wait_for_exit() == 0


def test_a_socket_passes_every_filter(start_router, start_backend, engine, tmp_path):
    hook = start_backend(lambda request: request.reply())
    router = start_router(
        *("--callbacks", hook.url, "--feature-gates", "PIIDetection=true", "--resume-streams"),
        *("--record-trace", tmp_path / "trace.jsonl"),
        backends=[engine],
    )
    with open_socket(router) as socket:
        assert exchange(socket, "a") == "a"
    before, after = (each.json() for each in hook.wait_for_requests(2))
    assert (before["request"]["model"], before["request"]["body"]) == ("m", "")
    assert (after["response"]["status"], after["response"]["body"]) == (101, None)


def test_a_provider_gets_its_own_key_and_none_of_the_clients(start_router, engine, tmp_path):
    engine.model = "big"
    entry = {"name": "cloud", "type": "openai", "api_base": engine.url, "models": [{"id": "big"}]}
    path = tmp_path / "providers.yaml"
    path.write_text(yaml.safe_dump({"external_providers": [entry]}))
    router = start_router("--external-providers-config", path, env={"OPENAI_API_KEY": "sk-own"})
    with open_socket(router, "?model=big", additional_headers={"X-Api-Key": "sk-c"}) as socket:
        assert exchange(socket, "a") == "a"
    [handshake] = engine.handshakes
    assert handshake.path == "/v1/realtime?model=big"
    assert handshake.headers["Authorization"] == "Bearer sk-own"
    assert "X-Api-Key" not in handshake.headers
