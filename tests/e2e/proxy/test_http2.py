"""HTTP/2 on the client port, with httpx, curl and h2."""

import json
import signal
import socket
import ssl
import subprocess

import h2.connection
import h2.events
import httpx
import pytest
from support.client import CHAT, chat_body
from support.http2 import Http2Connection
from support.wait import PATIENCE_S, wait_for, wait_until_equal


def client_of(router, **options):
    return httpx.Client(
        base_url=router.url, http2=True, trust_env=False, timeout=PATIENCE_S, **options
    )


def is_closed(router):
    with socket.socket() as probe:
        return probe.connect_ex((router.host, router.port)) != 0


def test_prior_knowledge_carries_every_kind_of_request(router, backend):
    with client_of(router, http1=False) as client:
        body = chat_body("é" * 900_000)
        reply = client.post(CHAT, json=body, headers=[("cookie", "a=1"), ("cookie", "b=2")])
        assert (reply.http_version, reply.status_code) == ("HTTP/2", 200)
        assert backend.requests[0].json() == body
        assert backend.requests[0].headers["cookie"] == "a=1; b=2"
        pieces = iter([b'{"model":"m",', b'"stream":true}'])
        assert client.post(CHAT, content=pieces).text.endswith("data: [DONE]\n\n")
        assert client.head("/v1/models").content == b""
        assert (
            client.post(CHAT, json=chat_body(model="nope")).json()
            == router.chat(model="nope").json()
        )
    router.wait_for_log('"POST /v1/chat/completions HTTP/2" 200')


def test_tls_offers_both_versions(start_router, backend, authority):
    certificate, key = authority.issue()
    router = start_router("--tls-cert-file", certificate, "--tls-key-file", key, backends=[backend])
    with client_of(
        router, verify=ssl.create_default_context(cafile=authority.certificate)
    ) as client:
        assert client.post(CHAT, json=chat_body()).http_version == "HTTP/2"
    for version in ["1.1", "2"]:
        command = [
            "curl",
            "-s",
            f"--http{version}",
            "--cacert",
            authority.certificate,
            router.url + CHAT,
        ]
        command += ["--json", json.dumps(chat_body()), "-H", "Expect: 100-continue"]
        output = subprocess.check_output([*command, "-w", " %{http_version}"], text=True)
        assert "Hi there" in output and output.endswith(f" {version}")


def test_streams_share_a_connection_and_end_apart(router, backend, own):
    backend.gate.shut()
    connection = own(Http2Connection(router))
    streams = [connection.post(chat_body(stream=True)) for _ in range(20)]
    connection.wait_for(h2.events.DataReceived, 20)
    assert router.metrics().value("warmroute_client_streams") == 20
    connection.h2.reset_stream(streams[0])
    connection.flush()
    wait_until_equal(lambda: router.metrics().total("warmroute_engine_in_flight"), 19)
    backend.gate.open()
    connection.wait_for(h2.events.StreamEnded, 19)
    assert all(connection.body_of(each).endswith(b"[DONE]\n\n") for each in streams[1:])


def test_a_stream_that_breaks_off_gets_its_error_event_and_a_reset(
    start_router, start_backend, own
):
    def break_off(request):
        request.start_stream()
        request.send_event({"choices": [{"delta": {"content": "Hi"}}]})
        request.close()

    connection = own(Http2Connection(start_router(backends=[start_backend(break_off)])))
    stream = connection.post(chat_body(stream=True))
    connection.wait_for(h2.events.StreamReset)
    assert b"The answer is incomplete" in connection.body_of(stream)


def test_a_client_that_takes_nothing_is_cut_off(start_router, start_backend, own):
    backend = start_backend(
        lambda request: request.reply(b"x" * (20 << 20), headers={"Content-Type": "audio/wav"})
    )
    router = start_router("--client-read-timeout", 0.5, backends=[backend])
    connection = own(Http2Connection(router))
    stream = connection.post(chat_body())
    connection.wait_for(h2.events.StreamReset)
    assert len(connection.body_of(stream)) == 65535
    wait_until_equal(lambda: router.metrics().total("warmroute_engine_in_flight"), 0)


@pytest.mark.parametrize(
    ("options", "status"),
    [({"content": b"x" * 3_000_000}, 413), ({"headers": {"x-long": "x" * 5000}}, 431)],
)
def test_limits_hold_and_leave_the_connection_in_use(start_router, backend, options, status):
    router = start_router(
        "--max-body-size", "64KiB", "--max-header-size", "2KiB", backends=[backend]
    )
    with client_of(router, http1=False) as client:
        reply = client.post(CHAT, **options)
        assert reply.status_code == status and "--max-" in reply.text
        assert client.post(CHAT, json=chat_body()).status_code == 200


def test_a_client_may_cancel_many_requests(router, own):
    connection = own(Http2Connection(router))
    connection.reset_streams(2000)
    connection.post(chat_body())
    connection.wait_for(h2.events.StreamEnded)
    assert not any(isinstance(each, h2.events.ConnectionTerminated) for each in connection.events)


def test_an_idle_connection_is_told_to_go_away(start_router, backend, own):
    connection = own(
        Http2Connection(start_router("--client-idle-timeout", 0.2, backends=[backend]))
    )
    connection.post(chat_body())
    assert connection.wait_for(h2.events.ConnectionTerminated)[0].error_code == 0


def test_a_drain_lets_open_streams_end(router, backend):
    backend.gate.shut()
    body = chat_body(stream=True)
    with client_of(router, http1=False) as client, client.stream("POST", CHAT, json=body) as reply:
        lines = reply.iter_lines()
        assert "Hi" in next(lines)
        router.signal(signal.SIGTERM)
        wait_for(lambda: is_closed(router))
        backend.gate.open()
        assert "data: [DONE]" in list(lines)
    assert router.wait_for_exit() == 0


def test_a_client_that_goes_on_sending_to_a_stopping_router_is_sent_away(router, backend, own):
    backend.gate.shut()
    connection = own(Http2Connection(router))
    connection.post(chat_body(stream=True))
    connection.wait_for(h2.events.DataReceived)
    router.signal(signal.SIGTERM)
    wait_for(lambda: is_closed(router))
    backend.wait_for_requests(1)
    connection.post(chat_body())
    backend.wait_for_requests(2)
    goaway_of_any_stream = bytes.fromhex("000008 07 00 00000000 7fffffff 00000000")
    received = b""
    while goaway_of_any_stream not in received:
        received += connection.socket.recv(1 << 16) or pytest.fail("the connection was closed")
