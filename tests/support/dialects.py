"""Makes a scripted backend pass for another kind of engine."""

from typing import Any

from support.backend import Backend, model_card
from support.scripted_server import Handler


def page(body: Any, status: int = 200) -> Handler:
    return lambda request: request.reply(body, status)


def as_other(backend: Backend, owner: str, *absent: str) -> Backend:
    backend.cards = [model_card(backend.model, owned_by=owner)]
    backend.routes |= dict.fromkeys(("/metrics", *absent), page({"detail": "Not Found"}, 404))
    return backend


def as_sglang(backend: Backend, **arguments: Any) -> Backend:
    as_other(backend, "sglang", "/v1/loads")
    backend.routes["/ready"] = page(b"")
    backend.routes["/model_info"] = page({"model_path": "org/weights"})
    backend.routes["/server_info"] = page({"disaggregation_bootstrap_port": 8998} | arguments)
    return backend


def probed_paths(backend: Backend) -> set[str]:
    return {probe.path for probe in backend.probes}
