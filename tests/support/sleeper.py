"""vLLM's sleep routes, for a scripted backend."""

from support.backend import Backend
from support.scripted_server import Request


class Sleeper:
    """The routes obey the backend's gate, and are recorded in `calls`."""

    def __init__(self, backend: Backend, asleep: bool = False) -> None:
        self.backend = backend
        self.asleep = asleep
        self.calls: list[Request] = []
        backend.routes |= {
            "/sleep": self._change,
            "/wake_up": self._change,
            "/is_sleeping": lambda request: request.reply({"is_sleeping": self.asleep}),
        }

    def _change(self, request: Request) -> None:
        self.calls.append(request)
        request.wait(self.backend.gate)
        # Waking only the weights leaves an engine asleep.
        self.asleep = request.path == "/sleep" or request.query.get("tags") == "weights"
        request.reply()
