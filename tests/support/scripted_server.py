"""An HTTP server on raw sockets whose every byte a test decides."""

import contextlib
import io
import json
import os
import select
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

from support import wire


class Gate:
    """Holds handlers while it is shut. It starts open."""

    def __init__(self) -> None:
        self._descriptor = os.eventfd(1, os.EFD_NONBLOCK)

    def fileno(self) -> int:
        return self._descriptor

    def open(self) -> None:
        os.eventfd_write(self._descriptor, 1)

    def shut(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.eventfd_read(self._descriptor)

    def __del__(self) -> None:
        os.close(self._descriptor)


class Request:
    """A request that has arrived whole, and the means to answer it."""

    def __init__(self, peer: socket.socket, stream: io.BufferedReader, connection: int) -> None:
        self.socket = peer
        self.connection = connection  # counts the server's connections from 0
        start_line, self.headers = wire.read_head(stream)
        self.method, self.target, self.version = start_line.split(" ")
        self.path, _, query = self.target.partition("?")
        self.query = dict(parse_qsl(query, keep_blank_values=True))
        self.body = b"".join(wire.read_pieces(stream, self.headers, until_close=False))
        self.hung_up = False  # the peer left while this was held or stalled

    def json(self) -> Any:
        return json.loads(self.body)

    def send_raw(self, data: bytes) -> None:
        self.socket.sendall(data)

    def reply(self, body: Any = b"", status: int = 200, headers: wire.Fields = ()) -> None:
        """A whole reply. A body that is not bytes or text is sent as JSON."""
        content = wire.encode_body(body)
        fields = wire.Headers(headers)
        fields.default("Content-Type", "application/json")
        fields.default("Content-Length", str(len(content)))
        self.send_raw(wire.encode_head(f"HTTP/1.1 {status} Scripted", fields) + content)

    def start_stream(self, status: int = 200, headers: wire.Fields = ()) -> None:
        fields = wire.Headers(headers)
        fields.default("Content-Type", "text/event-stream")
        fields.default("Transfer-Encoding", "chunked")
        self.send_raw(wire.encode_head(f"HTTP/1.1 {status} Scripted", fields))

    def send_chunk(self, data: bytes) -> None:
        self.send_raw(wire.chunk(data))

    def send_event(self, data: Any) -> None:
        self.send_chunk(wire.sse_event(data))

    def end_stream(self) -> None:
        self.send_raw(wire.LAST_CHUNK)

    def wait(self, gate: Gate | None) -> None:
        """Returns when the gate is open. If the peer hangs up first, the handler ends."""
        poller = select.poll()
        poller.register(self.socket, select.POLLRDHUP)
        if gate:
            poller.register(gate, select.POLLIN)
        if self.socket.fileno() in dict(poller.poll()):
            self.hung_up = True
            self.close()

    def stall(self) -> None:
        """Sends nothing more. The handler ends when the peer hangs up."""
        self.wait(None)

    def close(self) -> None:
        """Ends the handler and the connection."""
        raise ConnectionAbortedError

    def reset(self) -> None:
        """Like close, with a TCP reset."""
        wire.reset_on_close(self.socket)
        self.close()

    def __repr__(self) -> str:
        return f"<{self.method} {self.target} {self.headers} {self.body[:300]!r}>"


Handler = Callable[[Request], None]


class ScriptedServer:
    """Calls `handle` for each request, on a thread per connection."""

    def __init__(
        self, host: str = "127.0.0.1", port: int = 0, tls: ssl.SSLContext | None = None
    ) -> None:
        self.host = host
        self.connections = 0
        self._tls = tls
        self._lock = threading.Lock()
        self._peers: set[socket.socket] = set()
        self._failures: list[Exception] = []
        self._listener: socket.socket | None = None
        # Keeps the port ours while connections are refused.
        self._reservation = self._bind(port)
        self.port: int = self._reservation.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{wire.authority(host, self.port)}"
        self.listen()

    def handle(self, request: Request) -> None:
        raise NotImplementedError

    def listen(self) -> None:
        """Undoes refuse()."""
        self._listener = self._bind(self.port)
        self._listener.listen(4096)
        self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)
        self._acceptor.start()

    def refuse(self) -> None:
        """Refuses new connections and drops the open ones, as a dead process does."""
        if self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
        self.drop_connections()

    def drop_connections(self) -> None:
        with self._lock:
            for peer in self._peers:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(peer, socket.SHUT_RDWR)

    def stop(self) -> None:
        """Raises what a handler raised, if any did."""
        self.refuse()
        self._reservation.close()
        if self._failures:
            raise self._failures[0]

    def _bind(self, port: int) -> socket.socket:
        bound = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind((self.host, port))
        return bound

    def _accept(self, listener: socket.socket) -> None:
        while True:
            try:
                peer, _ = listener.accept()
            except OSError:
                return
            with contextlib.suppress(OSError):
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    peer = self._tls.wrap_socket(peer, True, do_handshake_on_connect=False)
                with self._lock:
                    self._peers.add(peer)
                self.connections += 1
                arguments = [peer, self.connections - 1]
                threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(self, peer: socket.socket, connection: int) -> None:
        try:
            with peer.makefile("rb") as stream:
                while True:
                    self.handle(Request(peer, stream, connection))
        except OSError:
            pass
        except Exception as failure:
            self._failures.append(failure)
        finally:
            with self._lock:
                self._peers.discard(peer)
                peer.close()
