"""Providers are reached through HTTPS_PROXY, and engines never are."""

import json

import pytest
from support.process import run_warmroute


@pytest.fixture
def provider(start_backend, tls):
    return start_backend(model="big", tls=tls)


@pytest.fixture
def file_for(tmp_path):
    def write(url):
        entry = {"name": "cloud", "type": "openai", "api_base": url, "models": [{"id": "big"}]}
        path = tmp_path / "providers.json"
        path.write_text(json.dumps({"external_providers": [entry | {"max_retries": 0}]}))
        return f"--external-providers-config={path}"

    return write


@pytest.fixture
def start(start_router, file_for, trust):
    def start(url, *flags, backends=(), **env):
        env |= trust | {"OPENAI_API_KEY": "sk-provider"}
        return start_router(file_for(url), "--log-level=debug", *flags, backends=backends, env=env)

    return start


@pytest.mark.parametrize("name", ["HTTPS_PROXY", "https_proxy"])
def test_a_stream_goes_through_a_tunnel_that_is_used_again(start, provider, proxy, name):
    router = start(provider.url, "--threads=1", **{name: proxy.url})
    provider.gate.shut()
    stream = router.open_stream(model="big")
    stream.read_until(b"Hi")
    provider.gate.open()
    assert stream.text.endswith("[DONE]\n\n")
    assert router.chat(model="big").status == 200

    assert set(proxy.requests()) == {f"CONNECT 127.0.0.1:{provider.port}"}
    assert len(proxy.requests()) == provider.connections
    first, second = provider.requests
    assert first.connection == second.connection
    assert "proxy-authorization" not in first.headers
    assert "sesame" not in router.logs


def test_a_plain_provider_is_named_in_the_request_line(start, start_backend, proxy):
    provider = start_backend(model="big")
    router = start(provider.url, HTTP_PROXY=proxy.url)
    assert [router.chat(model="big").status for _ in range(3)] == [200] * 3
    chat = f"POST {provider.url}/v1/chat/completions"
    assert proxy.requests() == [f"GET {provider.url}/v1/models", *[chat] * 3]
    assert "proxy-authorization" not in provider.requests[0].headers


def test_an_engine_at_a_providers_address_is_reached_directly(start, start_backend, proxy):
    engine = start_backend()
    router = start(engine.url, backends=[engine], HTTP_PROXY=proxy.url, HTTPS_PROXY=proxy.url)
    assert router.chat().status == 200
    assert proxy.requests() == [f"GET {engine.url}/v1/models"]


@pytest.mark.parametrize(
    ("host", "env"),
    [
        ("127.0.0.1", {"NO_PROXY": "example.com, 127.0.0.0/8"}),
        ("localhost", {"no_proxy": ".LOCALHOST", "NO_PROXY": "other"}),
        ("localhost", {"NO_PROXY": "*"}),
    ],
)
def test_no_proxy_exempts_a_provider(start, provider, proxy, host, env):
    router = start(f"https://{host}:{provider.port}", HTTPS_PROXY=proxy.url, **env)
    assert router.chat(model="big").status == 200
    assert proxy.requests() == []


def test_the_providers_certificate_is_verified_in_the_tunnel(
    start, start_backend, proxy, authority
):
    impostor = start_backend(model="big", tls=authority.server_context("DNS:other.example"))
    router = start(impostor.url, HTTPS_PROXY=proxy.url)
    assert router.chat(model="big").status == 502
    router.wait_for_log("failed on provider cloud: .*mismatch")
    assert not impostor.requests


def test_a_proxy_that_refuses_or_is_down_is_named_and_not_bypassed(start, provider, proxy):
    router = start(provider.url, HTTPS_PROXY=f"router:wrong-sesame@{proxy.address}")
    assert router.chat(model="big").status == 502
    router.wait_for_log(f"failed on .*the proxy {proxy.address}: .*CONNECT with status 40[17]")
    proxy.kill()
    reply = router.chat(model="big")
    assert reply.status == 502
    router.wait_for_log(f"failed on .*the proxy {proxy.address}: Connection refused")
    assert provider.connections == 0
    assert "sesame" not in router.logs + reply.text


def test_bytes_that_a_proxy_adds_are_not_taken_for_the_providers(start, provider, start_backend):
    forged = b"HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
    proxy = start_backend(lambda request: request.send_raw(forged))
    router = start(provider.url, HTTPS_PROXY=proxy.url)
    assert router.chat(model="big").status == 502
    router.wait_for_log("bytes after its answer to CONNECT")


@pytest.mark.parametrize("command", [[], ["check"]])
@pytest.mark.parametrize(
    ("value", "cause"),
    [("socks5://u:sesame@127.0.0.1:1", "only http://"), ("u:sesame@127.0.0.1:x", "its port")],
)
def test_a_proxy_that_cannot_be_used_stops_start_up(file_for, provider, command, value, cause):
    env = {"HTTPS_PROXY": value, "OPENAI_API_KEY": "sk"}
    flags = file_for(provider.url), "--host=127.0.0.1", "--port=0"
    result = run_warmroute(*command, *flags, env=env)
    assert result.returncode != 0
    assert f"HTTPS_PROXY cannot be used: {cause}" in result.stderr
    assert "sesame" not in result.stdout + result.stderr
