"""A scripted stand-in for an engine."""

import ssl
from typing import Any

from support.scripted_server import Gate, Handler, Request, ScriptedServer
from support.wait import wait_for

USAGE = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
_METRICS = (
    *("num_requests_running", "num_requests_waiting"),
    *("prefix_cache_hits_total", "prefix_cache_queries_total"),
)


class Backend(ScriptedServer):
    """Answers the paths in `routes` itself, refuses the router's calls for tokens, and records both
    in `probes`. Every other request is recorded in `requests` and goes to `handler`, which by
    default answers as a chat.

    A default reply names this backend in the field X-Backend. While `gate` is shut, it stops
    before its head or, in a stream, after its first event.
    """

    def __init__(
        self,
        handler: Handler | None = None,
        *,
        model: str = "m",
        host: str = "127.0.0.1",
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.model = model
        self.handler = handler or self.answer
        self.gate = Gate()
        self.requests: list[Request] = []
        self.probes: list[Request] = []
        self.cards = [model_card(model)]
        self.metrics_text = "".join(f"vllm:{name} 0\n" for name in _METRICS)
        self.routes: dict[str, Handler] = {
            "/health": lambda request: request.reply(),
            "/v1/models": lambda request: request.reply({"object": "list", "data": self.cards}),
            "/metrics": lambda request: request.reply(
                self.metrics_text, headers={"Content-Type": "text/plain"}
            ),
            "/is_sleeping": _not_found,
            "/kv_event_sources": _not_found,
        }
        super().__init__(host, port, tls)

    def handle(self, request: Request) -> None:
        route = self.routes.get(request.path) or (_not_found if _asks_for_tokens(request) else None)
        (self.probes if route else self.requests).append(request)
        (route or self.handler)(request)

    def answer(self, request: Request) -> None:
        headers = {"X-Backend": self.url}
        reply = {"id": "chatcmpl-1", "model": self.model}
        if not _wants_stream(request):
            request.wait(self.gate)
            choice = {"index": 0, "message": {"role": "assistant", "content": "Hi there"}}
            request.reply(reply | {"choices": [choice], "usage": USAGE}, headers=headers)
            return
        request.start_stream(headers=headers)
        request.send_event(reply | {"choices": [{"index": 0, "delta": {"content": "Hi"}}]})
        request.wait(self.gate)
        request.send_event(reply | {"choices": [{"index": 0, "delta": {"content": " there"}}]})
        request.send_event("[DONE]")
        request.end_stream()

    def wait_for_requests(self, count: int = 1) -> list[Request]:
        wait_for(lambda: len(self.requests) >= count, f"{count} requests at {self.url}")
        return self.requests


def model_card(name: str, **members: Any) -> dict[str, Any]:
    card = {"id": name, "object": "model", "created": 1700000000, "owned_by": "vllm"}
    return card | {"root": name, "parent": None} | members


def _not_found(request: Request) -> None:
    request.reply({"detail": "Not Found"}, 404)


def _asks_for_tokens(request: Request) -> bool:
    """On the router's own behalf: a client's request always has an id."""
    return request.path.endswith(("/tokenize", "/render")) and "x-request-id" not in request.headers


def _wants_stream(request: Request) -> bool:
    try:
        return request.json()["stream"] is True
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
