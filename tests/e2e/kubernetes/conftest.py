import pytest
from support import kubernetes
from support.scripted_api_server import ScriptedApiServer


class Cluster:
    """A scripted API server, whose pods are backends on loopback addresses with one port."""

    def __init__(self, api, account, start_backend, start_router):
        self.api, self.account = api, account
        self._start_backend, self._start_router = start_backend, start_router
        self.localhost = start_backend()
        self._addresses = (f"127.0.1.{number}" for number in range(1, 255))

    def start_backend(self, host=None, model="m"):
        host = host or next(self._addresses)
        return self._start_backend(host=host, port=self.localhost.port, model=model)

    def add_pod(self, name, backend=None, **labels):
        backend = backend or self.start_backend()
        self.api.put("pods", kubernetes.pod(name, backend.host, **labels))
        return backend

    def start_router(self, *flags, engines=None, env=None):
        """In the cluster, unless `env` is given. Waits for that number of engines."""
        own = kubernetes.discovery_flags(self.localhost.port) + self.account.flags
        router = self._start_router(
            *own, "--routing-logic=roundrobin", *flags, env=env or self.account.env
        )
        if engines is not None:
            router.wait_for_log("Watching")
            router.wait_for_engines(engines)
        return router


@pytest.fixture
def cluster(own, authority, tmp_path, start_backend, start_router):
    api = own(ScriptedApiServer(authority.server_context()))
    folder = tmp_path / "account"
    account = kubernetes.ServiceAccount(folder, api.port, authority.certificate, api.token)
    return Cluster(api, account, start_backend, start_router)
