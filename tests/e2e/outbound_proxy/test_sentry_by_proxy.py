"""Sentry is reached through HTTPS_PROXY."""

from pathlib import Path

import pytest
from support.process import run_warmroute
from support.sentry_server import SentryServer


@pytest.fixture
def sentry(own, tls):
    return own(SentryServer(tls))


@pytest.fixture
def start(start_router, sentry, backend, trust):
    flags = f"--sentry-dsn={sentry.dsn}", "--sentry-traces-sample-rate=1", "--log-level=debug"
    return lambda **env: start_router(*flags, backends=[backend], env=trust | env)


def test_events_go_through_a_tunnel_that_is_used_again(start, sentry, proxy):
    router = start(HTTPS_PROXY=proxy.url, HTTP_PROXY=proxy.url)
    for count in (1, 2, 3):
        assert router.chat().status == 200
        sentry.wait_for_transactions(count)
    assert proxy.requests() == [f"CONNECT 127.0.0.1:{sentry.port}"]
    assert "proxy-authorization" not in sentry.requests[0].headers
    assert "sesame" not in router.logs


@pytest.mark.parametrize("exempt", ["127.0.0.1:443", "example.com 127.0.0.0/8", "example.com,*"])
def test_no_proxy_exempts_sentry(start, sentry, proxy, exempt):
    start(https_proxy=proxy.url, NO_PROXY=exempt).chat()
    sentry.wait_for_transactions()
    assert proxy.requests() == []


def test_a_refusal_names_the_proxy_without_its_password(start, sentry, proxy):
    router = start(HTTPS_PROXY=f"http://router:wrong-sesame@{proxy.address}")
    router.chat()
    router.wait_for_log(f"Sentry at .*40[17].*through the proxy {proxy.address}")
    assert sentry.connections == 0
    assert "sesame" not in router.logs


def test_a_proxy_that_cannot_be_used_stops_start_up(sentry, backend):
    flags = f"--sentry-dsn={sentry.dsn}", f"--static-backends={backend.url}", "--host=127.0.0.1"
    result = run_warmroute(*flags, "--port=0", env={"https_proxy": "socks5://u:sesame@127.0.0.1"})
    assert result.returncode != 0
    assert "https_proxy cannot be used" in result.stderr
    assert "sesame" not in result.stderr


def test_only_a_router_that_needs_libcurl_loads_it(start, router):
    def has_libcurl(process):
        return "libcurl" in Path(f"/proc/{process.pid}/maps").read_text()

    assert router.chat().status == 200
    assert (has_libcurl(router), has_libcurl(start())) == (False, True)
