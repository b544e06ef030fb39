"""A client of HTTP/2 that shows every event."""

import json
import socket

import h2.connection
import h2.events

from support.client import CHAT
from support.wait import PATIENCE_S


class Http2Connection:
    """Grants no window unless it is told to."""

    def __init__(self, router):
        self.socket = socket.create_connection((router.host, router.port), PATIENCE_S)
        self.h2 = h2.connection.H2Connection()
        self.h2.initiate_connection()
        self.events = []

    def _open(self):
        stream = self.h2.get_next_available_stream_id()
        head = {":method": "POST", ":path": CHAT, ":scheme": "http", ":authority": "router"}
        self.h2.send_headers(stream, [*head.items(), ("content-type", "application/json")])
        return stream

    def reset_streams(self, count):
        for _ in range(count):
            self.h2.reset_stream(self._open())
        self.flush()

    def post(self, body):
        stream = self._open()
        self.h2.send_data(stream, json.dumps(body).encode(), end_stream=True)
        self.flush()
        return stream

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def wait_for(self, kind, count=1):
        while len(found := [each for each in self.events if isinstance(each, kind)]) < count:
            data = self.socket.recv(1 << 16)
            assert data, self.events
            self.events += self.h2.receive_data(data)
            self.flush()
        return found

    def body_of(self, stream):
        pieces = self.wait_for(h2.events.DataReceived)
        return b"".join(each.data for each in pieces if each.stream_id == stream)

    def stop(self):
        self.socket.close()
