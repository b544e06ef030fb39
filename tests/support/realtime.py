"""An engine that serves /v1/realtime with the websockets library, and a client for it."""

import json
import ssl
import threading
from collections.abc import Callable
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response
from websockets.sync.client import ClientConnection, connect
from websockets.sync.server import ServerConnection, serve

from support.client import Client
from support.wait import PATIENCE_S


def echo(socket: ServerConnection) -> None:
    for message in socket:
        socket.send(message)


class RealtimeEngine:
    """Gives each socket to `handler`, or answers its handshake with `refusal` if that is set."""

    def __init__(
        self,
        handler: Callable[[ServerConnection], None] = echo,
        model: str = "m",
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.handler, self.model = handler, model
        self.refusal: int | None = None
        self.handshakes: list[Request] = []
        self.sockets: list[ServerConnection] = []
        self._server = serve(
            self._serve,
            "127.0.0.1",
            0,
            ssl=tls,
            process_request=self._answer,
            max_size=None,
            ping_interval=None,
        )
        self.url = (
            f"{'https' if tls else 'http'}://127.0.0.1:{self._server.socket.getsockname()[1]}"
        )
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def _answer(self, socket: ServerConnection, request: Request) -> Response | None:
        if request.path.startswith("/v1/realtime"):
            self.handshakes.append(request)
            return socket.respond(self.refusal, "Refused") if self.refusal else None
        pages = {
            "/health": "",
            "/v1/models": json.dumps({"data": [{"id": self.model}]}),
            # Counters that never move, as on an idle engine or a frozen one.
            "/metrics": "vllm:num_requests_running 0\nvllm:generation_tokens_total 5\n"
            "vllm:prompt_tokens_total 5\n",
        }
        return socket.respond(200 if request.path in pages else 404, pages.get(request.path, ""))

    def _serve(self, socket: ServerConnection) -> None:
        self.sockets.append(socket)
        try:
            self.handler(socket)
        except ConnectionClosed:
            return

    def stop(self) -> None:
        self._server.shutdown()


def open_socket(router: Client, query: str = "?model=m", **options: Any) -> ClientConnection:
    url = router.url.replace("http", "ws", 1) + "/v1/realtime" + query
    return connect(url, open_timeout=PATIENCE_S, max_size=None, proxy=None, **options)
