"""A CA file may hold an intermediate without its root."""

import pytest
from support import kubernetes
from support.certificates import Authority
from support.redis import Redis
from support.replicas import wait_for_peers
from support.scripted_api_server import ScriptedApiServer
from support.wait import wait_for


class Intermediate(Authority):
    def __init__(self, folder, root):
        super().__init__(folder)
        signed = ("-CA", root.certificate, "-CAkey", root._key)
        self.certificate, self._key = self._make(f"/CN={folder.name}", *signed)


@pytest.fixture
def intermediate(authority, tmp_path):
    return Intermediate(tmp_path / "intermediate", authority)


@pytest.mark.parametrize("by_flag", [True, False])
def test_an_engine(start_router, start_backend, intermediate, by_flag):
    backend = start_backend(tls=intermediate.server_context())
    flags = ["--engine-ca-file", intermediate.certificate] if by_flag else []
    env = {} if by_flag else {"SSL_CERT_FILE": str(intermediate.certificate)}
    assert start_router(*flags, backends=[backend], env=env).chat().status == 200


def test_another_intermediate_of_the_same_root_is_not_trusted(
    start_router, start_backend, authority, intermediate, tmp_path
):
    backend = start_backend(tls=Intermediate(tmp_path / "sibling", authority).server_context())
    router = start_router("--engine-ca-file", intermediate.certificate, backends=[backend])
    assert router.chat().status in (502, 503)
    router.wait_for_log("certificate")
    assert not backend.requests


def test_the_state_store(own, start_router, backend, intermediate):
    certificate, key = intermediate.issue()
    files = ["--tls-cert-file", certificate, "--tls-key-file", key]
    redis = own(Redis(*files, "--tls-auth-clients", "no", tls=True))
    flags = ["--state-url", redis.url, "--state-ca-file", intermediate.certificate]
    wait_for_peers(start_router(*flags, backends=[backend]), 0)


def test_a_cluster(own, start_router, intermediate, tmp_path):
    api = own(ScriptedApiServer(intermediate.server_context()))
    account = kubernetes.ServiceAccount(
        tmp_path / "account", api.port, intermediate.certificate, api.token
    )
    start_router(*kubernetes.discovery_flags(8000), *account.flags, env=account.env)
    wait_for(lambda: api.lists, "a list of the pods")
