"""A client that sends exactly what it is told, and hides nothing of the reply."""

import json
import select
import socket
from collections.abc import Iterator
from typing import Any, Self
from urllib.parse import urlsplit

from support import wire
from support.metrics import Metrics
from support.wait import PATIENCE_S

CHAT = "/v1/chat/completions"


def chat_body(text: str = "Hello", model: str = "m", **members: Any) -> dict[str, Any]:
    return {"model": model, "messages": [{"role": "user", "content": text}], **members}


def multipart(fields: list[tuple[str, str | bytes]]) -> tuple[bytes, dict[str, str]]:
    """A form's body and its Content-Type field. A value in bytes is sent as a file."""
    boundary = "test-boundary-7MA4YWxk"
    body = b""
    for name, value in fields:
        filename = '; filename="upload.bin"' if isinstance(value, bytes) else ""
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"{filename}\r\n\r\n'
        body += head.encode() + wire.encode_body(value) + b"\r\n"
    body += f"--{boundary}--\r\n".encode()
    return body, {"Content-Type": f"multipart/form-data; boundary={boundary}"}


class Reply:
    """A reply whose head has arrived. Reading past a cut in its body raises ConnectionError."""

    def __init__(self, connection: "Connection", method: str) -> None:
        self.connection = connection
        self.status_line, self.headers = wire.read_head(connection.stream)
        self.status = int(self.status_line.split()[1])
        self.received = b""
        bodiless = method == "HEAD" or self.status < 200 or self.status in (204, 304)
        self._pieces = (
            iter(()) if bodiless else wire.read_pieces(connection.stream, self.headers, True)
        )
        self._events_end = 0

    @property
    def body(self) -> bytes:
        """The whole body. Waits for its end."""
        self.received += b"".join(self._pieces)
        return self.received

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)

    def read_piece(self) -> bytes:
        """What arrives next. Empty at the end."""
        piece = next(self._pieces, b"")
        self.received += piece
        return piece

    def read_until(self, wanted: bytes) -> bytes:
        """Waits until the body holds `wanted`, and returns all of it so far."""
        while wanted not in self.received:
            assert self.read_piece(), f"the body ended without {wanted!r}: {self.received!r}"
        return self.received

    def events(self) -> Iterator[str]:
        """The data of the server-sent events not yet taken, as they arrive."""
        while True:
            while (end := self.received.find(b"\n\n", self._events_end)) < 0:
                if not self.read_piece():
                    return
            lines = self.received[self._events_end : end].decode().split("\n")
            self._events_end = end + 2
            yield "\n".join(line[5:].strip() for line in lines if line.startswith("data:"))

    def close(self) -> None:
        self.connection.close()

    def __repr__(self) -> str:
        return f"<{self.status_line} {self.headers} {self.received[:500]!r}>"


class Connection:
    def __init__(self, host: str, port: int) -> None:
        self.authority = wire.authority(host, port)
        self.socket = socket.create_connection((host, port), PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")

    def encode(
        self, method: str, target: str, body: Any = None, headers: wire.Fields = ()
    ) -> bytes:
        """A request's bytes. Host, a content type and a length are added unless given."""
        fields = wire.Headers(headers)
        fields.default("Host", self.authority)
        content = b"" if body is None else wire.encode_body(body)
        if body is not None:
            fields.default("Content-Type", "application/json")
            if "Transfer-Encoding" not in fields:
                fields.default("Content-Length", str(len(content)))
        return wire.encode_head(f"{method} {target} HTTP/1.1", fields) + content

    def send_raw(self, data: bytes) -> None:
        self.socket.sendall(data)

    def send(self, method: str, target: str, body: Any = None, headers: wire.Fields = ()) -> None:
        self.send_raw(self.encode(method, target, body, headers))

    def read_reply(self, method: str = "GET") -> Reply:
        """Waits for the next reply's head."""
        return Reply(self, method)

    def request(
        self, method: str, target: str, body: Any = None, headers: wire.Fields = ()
    ) -> Reply:
        """Sends a request and reads its whole reply."""
        self.send(method, target, body, headers)
        reply = self.read_reply(method)
        _ = reply.body
        return reply

    def has_reply(self) -> bool:
        """Whether anything can be read without waiting."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return bool(poll.poll(0))

    def is_closed_by_peer(self) -> bool:
        """Waits for the next byte or the end."""
        try:
            return self.stream.read(1) == b""
        except ConnectionResetError:
            return True

    def close(self) -> None:
        self.stream.close()
        self.socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Client:
    """Talks to one server, on a new connection each time. A body that is not bytes or text is
    sent as JSON."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        assert parts.hostname and parts.port
        self.url, self.host, self.port = url, parts.hostname, parts.port
        self._connections: list[Connection] = []

    def connect(self) -> Connection:
        """A connection that lasts until it is closed, or until hang_up()."""
        connection = Connection(self.host, self.port)
        self._connections.append(connection)
        return connection

    def hang_up(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def request(
        self, method: str, target: str, body: Any = None, headers: wire.Fields = ()
    ) -> Reply:
        with Connection(self.host, self.port) as connection:
            return connection.request(method, target, body, headers)

    def get(self, target: str, headers: wire.Fields = ()) -> Reply:
        return self.request("GET", target, None, headers)

    def post(self, target: str, body: Any = b"", headers: wire.Fields = ()) -> Reply:
        return self.request("POST", target, body, headers)

    def chat(
        self, text: str = "Hello", model: str = "m", headers: wire.Fields = (), **members: Any
    ) -> Reply:
        return self.post(CHAT, chat_body(text, model, **members), headers)

    def send(self, target: str, body: Any, headers: wire.Fields = ()) -> Connection:
        """Posts without waiting for any reply."""
        connection = self.connect()
        connection.send("POST", target, body, headers)
        return connection

    def open_stream(
        self, text: str = "Hello", model: str = "m", headers: wire.Fields = (), **members: Any
    ) -> Reply:
        """Starts a streamed chat and waits only for the reply's head."""
        return self.send(CHAT, chat_body(text, model, stream=True, **members), headers).read_reply()

    def metrics(self) -> Metrics:
        reply = self.get("/metrics")
        assert reply.status == 200, reply
        return Metrics(reply.text)

    def models(self) -> list[str]:
        return [card["id"] for card in self.get("/v1/models").json()["data"]]
