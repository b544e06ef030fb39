"""Turns the router's messages into calls of a handler that was written for the Python router."""

import asyncio
import base64
import importlib
import inspect
import json
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

Json = dict[str, Any]

_MAX_RUNNING_POSTS = 64
_MAX_KEPT_BYTES = 64 << 20
_BYTES_OF_A_REQUEST = 2048
# Handlers read `request.client.host` unchecked. It is no address, so that none trusts it as local.
_CLIENT_OF_A_BATCH = ("batch", 0)


class Refusal(Exception):
    """A failure whose text says it all, with no traceback."""


def _body_of(part: Json) -> bytes:
    if "body_base64" in part:
        return base64.b64decode(part["body_base64"])
    return str(part["body"]).encode()


def _load(target: str) -> object:
    module, _, name = target.rpartition(".")
    instance = getattr(importlib.import_module(module), name)
    if inspect.isclass(instance):
        raise Refusal(f"{name} is a class: name an instance of it")
    if not hasattr(instance, "pre_request") and not hasattr(instance, "post_request"):
        raise Refusal(f"{name} has neither pre_request nor post_request")
    return instance


def _own_method(instance: object, name: str) -> Callable[..., Any] | None:
    """None for the base class's, which does nothing."""
    method = getattr(instance, name, None)
    is_inherited = getattr(method, "__module__", "").endswith((".custom_callbacks", ".stand_ins"))
    is_of_base = getattr(method, "__qualname__", "") == f"CustomCallbackHandler.{name}"
    return None if is_inherited and is_of_base else method


class _KeptRequests:
    """Some requests never get their second call, so the oldest make room."""

    def __init__(self) -> None:
        self._requests: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._bytes = 0

    def keep(self, call: str, request: Any) -> None:
        for cached in ("_body", "_json"):
            vars(request).pop(cached, None)
        size = _BYTES_OF_A_REQUEST + 2 * sum(len(n) + len(v) for n, v in request.scope["headers"])
        self.take(call)
        self._requests[call] = (request, size)
        self._bytes += size
        while self._bytes > _MAX_KEPT_BYTES:
            self.take(next(iter(self._requests)))

    def take(self, call: str) -> Any:
        request, size = self._requests.pop(call, (None, 0))
        self._bytes -= size
        return request


class Handler:
    """As in the Python router, pre_request runs on the event loop and post_request on a thread."""

    def __init__(self, target: str) -> None:
        instance = _load(target)
        self._pre_request = _own_method(instance, "pre_request")
        self._post_request = _own_method(instance, "post_request")
        self._app = SimpleNamespace(state=SimpleNamespace(callbacks=instance))
        self._kept = _KeptRequests()
        self._threads = ThreadPoolExecutor(_MAX_RUNNING_POSTS)
        self._running_posts = 0
        self._background: set[asyncio.Task[None]] = set()

    async def call(self, message: Json) -> Json:
        if message["event"] == "pre_request":
            return await self._before(message["request"])
        await self._after(message["request"], message["response"])
        return {}

    async def _before(self, called: Json) -> Json:
        request = self._request_of(called)
        response = await self._ask(request, _body_of(called))
        if response:
            return {"response": await self._render(response, request.scope)}
        if self._post_request:
            self._kept.keep(called["call"], request)
        return {"post_request": self._post_request is not None}

    async def _ask(self, request: Any, body: bytes) -> Any:
        # These exist only once the stand-ins have been installed.
        from starlette.exceptions import HTTPException
        from starlette.responses import JSONResponse

        if not self._pre_request:
            return None
        request._body = body
        try:
            response = self._pre_request(request, body, json.loads(body) if body.strip() else {})
            return await response if inspect.isawaitable(response) else response
        except HTTPException as error:
            return JSONResponse({"detail": error.detail}, error.status_code, error.headers)

    async def _after(self, called: Json, reply: Json) -> None:
        request = self._kept.take(called["call"])
        if not self._post_request or not reply["complete"]:
            return
        if reply.get("body") is None and "body_base64" not in reply:
            raise Refusal(
                "the reply exceeds --callbacks-max-reply-size or --callbacks-max-memory, "
                "or cannot be decoded"
            )
        if self._running_posts >= _MAX_RUNNING_POSTS:
            raise Refusal(f"{_MAX_RUNNING_POSTS} earlier calls have not returned")
        if request is None:
            request = self._request_of(called)
        request._body = _body_of(called)
        self._running_posts += 1
        try:
            result = await asyncio.get_running_loop().run_in_executor(
                self._threads, self._post_request, request, _body_of(reply)
            )
            if inspect.isawaitable(result):
                await result
        finally:
            self._running_posts -= 1

    def _request_of(self, called: Json) -> Any:
        from starlette.requests import Request

        host, _, port = called["client"].rpartition(":")
        return Request(
            {
                "type": "http",
                "asgi": {"version": "3.0", "spec_version": "2.4"},
                "http_version": "1.1",
                "scheme": "http",
                "method": called["method"],
                "root_path": "",
                "path": called["path"],
                "query_string": called["query"].encode(),
                "headers": [(name.encode(), value.encode()) for name, value in called["headers"]],
                "client": (host.strip("[]"), int(port)) if host else _CLIENT_OF_A_BATCH,
                "app": self._app,
            }
        )

    async def _render(self, response: Any, scope: Json) -> Json:
        """Runs it as the ASGI application that it is, so that every kind of response works."""
        if not hasattr(response, "status_code") or not callable(response):
            raise Refusal(f"it returned a {type(response).__name__}, not a Response or None")
        background, response.background = getattr(response, "background", None), None
        sent: list[Json] = []

        async def send(event: Json) -> None:
            sent.append(event)

        await response(scope, asyncio.Event().wait, send)
        if background:
            response.background = background
            task = asyncio.create_task(background())
            self._background.add(task)
            task.add_done_callback(self._background.discard)
        head, *pieces = sent
        body = b"".join(piece.get("body", b"") for piece in pieces)
        return {
            "status": head["status"],
            "headers": [[part.decode("latin-1") for part in pair] for pair in head["headers"]],
            "body_base64": base64.b64encode(body).decode(),
        }
