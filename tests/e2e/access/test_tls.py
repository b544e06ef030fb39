import json
import shutil
import socket
import ssl
from http.client import HTTPSConnection

import pytest
from support.client import CHAT, chat_body
from support.process import run_warmroute
from support.wait import PATIENCE_S, wait_until_equal


@pytest.fixture
def files(tmp_path):
    return tmp_path / "tls.crt", tmp_path / "tls.key"


def install(issued, files):
    for source, target in zip(issued, files, strict=True):
        shutil.copy(source, target)


@pytest.fixture
def secure(start_router, start_engine, authority, files):
    install(authority.issue(subject="/CN=first"), files)
    flags = ("--tls-cert-file", files[0], "--tls-key-file", files[1])
    return start_router(*flags, backends=[start_engine("--speedup", "100")])


def connect(router, authority):
    context = ssl.create_default_context(cafile=authority.certificate)
    connection = HTTPSConnection(router.host, router.port, context=context, timeout=PATIENCE_S)
    connection.connect()
    return connection


def served_name(router, authority):
    connection = connect(router, authority)
    name = connection.sock.getpeercert()["subject"][0][0][1]
    connection.close()
    return name


def test_large_bodies_and_streams_share_a_connection(secure, authority):
    connection = connect(secure, authority)
    for size in (10, 300_000):
        connection.request(
            "POST", CHAT, json.dumps(chat_body("x" * size, stream=True, max_tokens=50))
        )
        assert connection.getresponse().read().endswith(b"data: [DONE]\n\n")
    connection.close()


def test_a_new_certificate_is_served_without_a_restart(secure, authority, files):
    before = connect(secure, authority)
    second = authority.issue(subject="/CN=second")
    shutil.copy(second[0], files[0])
    secure.wait_for_log("Keeping the earlier .*private key")
    assert served_name(secure, authority) == "first"
    install(second, files)
    wait_until_equal(lambda: served_name(secure, authority), "second")
    before.request("GET", "/health")
    assert before.getresponse().status == 200
    before.close()


def test_plain_http_gets_no_answer(secure):
    with socket.create_connection((secure.host, secure.port), PATIENCE_S) as plain:
        plain.sendall(b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n")
        try:
            answer = plain.recv(100)
        except ConnectionResetError:
            answer = b""
    assert b"HTTP" not in answer


def test_a_key_of_another_certificate_stops_start_up(authority, backend):
    done = run_warmroute(
        *("--host", "127.0.0.1", "--port", "0", "--static-backends", backend.url),
        *("--tls-cert-file", authority.issue()[0], "--tls-key-file", authority.issue()[1]),
    )
    assert done.returncode == 1
    assert "private key" in done.stderr
