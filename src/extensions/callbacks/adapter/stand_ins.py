"""What handlers import from FastAPI, Starlette and vllm_router, for a Python that lacks them."""

import json
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

Scope = dict[str, Any]
Send = Callable[[dict[str, Any]], Awaitable[None]]


class QueryParams(Mapping[str, str]):
    """Pairs whose names can repeat. The last of a name counts."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._pairs = list(pairs)

    def getlist(self, name: str) -> list[str]:
        return [value for key, value in self._pairs if key == name]

    def multi_items(self) -> list[tuple[str, str]]:
        return list(self._pairs)

    def __getitem__(self, name: str) -> str:
        return dict(self._pairs)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict(self._pairs))

    def __len__(self) -> int:
        return len(dict(self._pairs))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({dict(self)!r})"


class Headers(QueryParams):
    """Names are in lower case, and the first of a name counts."""

    def getlist(self, name: str) -> list[str]:
        return super().getlist(name.lower())

    def __getitem__(self, name: str) -> str:
        return dict(reversed(self._pairs))[name.lower()]


class MutableHeaders(Headers):
    def append(self, name: str, value: str) -> None:
        self._pairs.append((name.lower(), value))

    def update(self, others: Mapping[str, str]) -> None:
        for name, value in others.items():
            self[name] = value

    def setdefault(self, name: str, value: str) -> str:
        if name not in self:
            self.append(name, value)
        return self[name]

    def __delitem__(self, name: str) -> None:
        self._pairs = [pair for pair in self._pairs if pair[0] != name.lower()]

    def __setitem__(self, name: str, value: str) -> None:
        del self[name]
        self.append(name, value)


class Address(NamedTuple):
    host: str
    port: int


@dataclass(frozen=True)
class URL:
    scheme: str
    netloc: str
    path: str
    query: str

    def __str__(self) -> str:
        return f"{self.scheme}://{self.netloc}{self.path}{'?' if self.query else ''}{self.query}"


class Request:
    _body: bytes

    def __init__(self, scope: Scope) -> None:
        query = scope["query_string"].decode("latin-1")
        self.scope = scope
        self.app = scope["app"]
        self.method: str = scope["method"]
        self.headers = Headers(
            (name.decode("latin-1"), value.decode("latin-1")) for name, value in scope["headers"]
        )
        self.url = URL(scope["scheme"], self.headers.get("host", ""), scope["path"], query)
        self.base_url = URL(self.url.scheme, self.url.netloc, "/", "")
        self.query_params = QueryParams(parse_qsl(query, keep_blank_values=True))
        self.path_params: dict[str, str] = {}
        self.client = Address(*scope["client"]) if scope["client"] else None
        self.state = SimpleNamespace()

    @property
    def cookies(self) -> dict[str, str]:
        parts = (part.partition("=") for part in self.headers.get("cookie", "").split(";"))
        return {name.strip(): value.strip().strip('"') for name, sign, value in parts if sign}

    async def body(self) -> bytes:
        return self._body

    async def json(self) -> Any:
        return json.loads(self._body)


class Response:
    media_type: str | None = None

    def __init__(
        self,
        content: Any = None,
        status_code: int = 200,
        headers: Mapping[str, str] | None = None,
        media_type: str | None = None,
    ) -> None:
        self.body = self.render(content)
        self.status_code = status_code
        self.headers = MutableHeaders()
        self.headers.update(headers or {})
        self.media_type = media_type or self.media_type
        if self.media_type:
            lacks_charset = (
                self.media_type.startswith("text/") and "charset=" not in self.media_type
            )
            charset = "; charset=utf-8" if lacks_charset else ""
            self.headers.setdefault("content-type", self.media_type + charset)

    def render(self, content: Any) -> bytes:
        return content if isinstance(content, bytes) else (content or "").encode()

    async def __call__(self, scope: Scope, receive: object, send: Send) -> None:
        headers = [(name.encode(), value.encode()) for name, value in self.headers.multi_items()]
        await send({"type": "http.response.start", "status": self.status_code, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


class PlainTextResponse(Response):
    media_type = "text/plain"


class HTMLResponse(Response):
    media_type = "text/html"


class JSONResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()


class HTTPException(Exception):
    def __init__(
        self, status_code: int, detail: Any = None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.status_code = status_code
        self.detail = HTTPStatus(status_code).phrase if detail is None else detail
        self.headers = headers


class CustomCallbackHandler:
    def pre_request(self, request: Request, request_body: bytes, request_json: Any) -> Any:
        return None

    def post_request(self, request: Request, response_content: bytes) -> None:
        return None


_STARLETTE: dict[str, list[type]] = {
    "requests": [Request],
    "responses": [Response, PlainTextResponse, HTMLResponse, JSONResponse],
    "exceptions": [HTTPException],
    "datastructures": [Headers, MutableHeaders, QueryParams, URL, Address],
}
_FASTAPI_NAMES = {"Request", "Response", "HTTPException"}


def _provide(name: str, members: Mapping[str, Any]) -> ModuleType:
    module = sys.modules.setdefault(name, ModuleType(name))
    vars(module).update(members, __path__=[])
    parent, _, child = name.rpartition(".")
    if parent:
        _provide(parent, {child: module})
    return module


def _provide_starlette() -> None:
    for name, classes in _STARLETTE.items():
        _provide(f"starlette.{name}", {each.__name__: each for each in classes})
    statuses = HTTPStatus.__members__.items()
    _provide("starlette.status", {f"HTTP_{code:d}_{name}": int(code) for name, code in statuses})


def _provide_fastapi() -> None:
    for name in (*_STARLETTE, "status"):
        members = vars(import_module(f"starlette.{name}")).items()
        public = {key: value for key, value in members if not key.startswith("_")}
        _provide(f"fastapi.{name}", public)
        _provide("fastapi", {key: public[key] for key in _FASTAPI_NAMES & public.keys()})


def install(init_logger: Callable[..., object]) -> list[str]:
    """Stands in for each package that is missing, and gives their names."""
    missing = [name for name in ("starlette", "fastapi", "vllm_router") if not find_spec(name)]
    if "starlette" in missing:
        _provide_starlette()
    if "fastapi" in missing:
        _provide_fastapi()
    if "vllm_router" in missing:
        _provide("vllm_router.log", {"init_logger": init_logger})
        _provide(
            "vllm_router.services.callbacks_service.custom_callbacks",
            {"CustomCallbackHandler": CustomCallbackHandler},
        )
    return missing
