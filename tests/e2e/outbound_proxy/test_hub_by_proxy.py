"""The Hub, and the storage that it redirects to, are reached through HTTPS_PROXY."""

import pytest
from support.tokenizer_files import tiny_files
from support.tokenizing import kv_flags, needs_local_tokenizers, sources
from support.wait import wait_until_equal

pytestmark = needs_local_tokenizers

FILES = tiny_files({"a": 1})


@pytest.fixture
def hub(start_backend, tls):
    def answer(request):
        name = request.path.rpartition("/")[2]
        headers = {"X-Repo-Commit": "c" * 40}
        if name == "tokenizer.json":
            return request.reply(b"", 302, headers | {"Location": f"{hub.target}/x?signature=s"})
        request.reply(FILES.get(name, b""), 200 if name in FILES else 404, headers)

    hub = start_backend(answer, tls=tls)
    hub.storage = start_backend(lambda request: request.reply(FILES["tokenizer.json"]), tls=tls)
    hub.target = hub.storage.url
    return hub


@pytest.fixture
def start(start_router, backend, hub, trust, tmp_path):
    own = {"HF_HUB_OFFLINE": 0, "HF_HOME": tmp_path / "home", "HF_TOKEN": "hf_secret"}
    own["HF_ENDPOINT"] = f"https://localhost:{hub.port}"
    flags = *kv_flags(), "--log-level=debug"
    return lambda **env: start_router(*flags, backends=[backend], env=own | trust | env)


@pytest.mark.parametrize("exempt", ["", "localhost", "127.0.0.1"])
def test_no_proxy_is_applied_to_each_hop(start, hub, proxy, exempt):
    router = start(HTTPS_PROXY=proxy.url, NO_PROXY=exempt)
    wait_until_equal(lambda: sources(router), {"m": "hub"})
    ports = {"localhost": hub.port, "127.0.0.1": hub.storage.port}
    tunnels = [f"CONNECT {host}:{port}" for host, port in ports.items() if host != exempt]
    assert proxy.requests() == tunnels
    assert hub.requests[0].headers["authorization"] == "Bearer hf_secret"
    assert "authorization" not in hub.storage.requests[0].headers
    assert "sesame" not in router.logs


def test_a_redirect_from_https_to_http_is_not_followed(start, hub, start_backend):
    plain = start_backend()
    hub.target = plain.url
    router = start()
    router.wait_for_log("a redirect is not safe to follow")
    assert plain.connections == 0
    assert "signature" not in router.logs


def test_a_hub_that_nobody_vouches_for_gets_no_token(start, hub, proxy):
    start(HTTPS_PROXY=proxy.url, SSL_CERT_FILE="").wait_for_log("cannot download .*certificate")
    assert not hub.requests
