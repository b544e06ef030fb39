"""Mixed traffic, and a verdict on how each request ended."""

import functools
import json
import random
from dataclasses import dataclass
from typing import Any

from support.client import CHAT, Client, Connection, Reply, chat_body, multipart
from support.streams import transcribe

WHOLE = "whole answer"
REFUSED = "error status with a cause"
ERROR_EVENT = "error event"
CUT_OFF = "reply left unterminated"
LEFT = "client left"
# A transcription may have any format, so the router does not judge one.
GARBAGE = "garbage in answer to an upload, relayed"

PROMPTS = 40
COMPLETIONS = "/v1/completions"
LAST_EVENTS = {"/v1/responses": b"response.completed", "/v1/messages": b"message_stop"}
INJECTED_GARBAGE = b"neither JSON nor an event"


class Violation(Exception):
    """A request ended in neither a whole answer nor a clear error."""


@dataclass(frozen=True)
class Call:
    path: str
    body: bytes
    content_type: str = "application/json"
    streams: bool = False

    def send(self, connection: Connection) -> None:
        connection.send("POST", self.path, self.body, {"Content-Type": self.content_type})


def choose_call(chance: random.Random) -> Call:
    number = chance.randrange(PROMPTS)
    text = f"Topic {number}." + " abc" * (20 + number**2)
    if chance.random() < 0.05:
        form, fields = multipart([("model", "m"), ("file", text.encode())])
        return Call("/v1/audio/transcriptions", form, fields["Content-Type"])
    streams = chance.random() < 0.65
    limits: dict[str, Any] = {"max_tokens": 24, "stream": streams}
    usage = {"stream_options": {"include_usage": True}} if streams else {}
    shapes: list[tuple[int, str, dict[str, Any]]] = [
        (8, CHAT, chat_body(text) | limits | usage),
        (1, CHAT, chat_body(text, seed=1) | limits),
        (1, CHAT, chat_body(text, tools=[{"type": "function"}]) | limits),
        (3, COMPLETIONS, {"model": "m", "prompt": text} | limits),
        (1, "/v1/messages", chat_body(text) | limits),
        (1, "/v1/responses", {"model": "m", "input": text, "stream": streams}),
        (1, "/v1/embeddings", {"model": "m", "input": text}),
        (1, CHAT, chat_body(text, model=f"unknown-{chance.random()}")),
    ]
    [(_, path, body)] = chance.choices(shapes, [weight for weight, _, _ in shapes])
    return Call(path, json.dumps(body).encode(), streams=body.get("stream", False))


class Judge:
    """Compares answers with those of an engine that nothing disturbs."""

    def __init__(self, reference: Client) -> None:
        self._expected = functools.cache(lambda call: reference.post(call.path, call.body).body)

    def verdict(self, call: Call, reply: Reply) -> str:
        terminated = True
        try:
            while reply.read_piece():
                pass
        except ConnectionError:
            terminated = False
        body = reply.received
        if reply.status >= 400 and terminated:
            require(json.loads(body).keys() & {"error", "detail"}, "an error has no cause")
            return REFUSED
        if call.streams and call.path in (CHAT, COMPLETIONS):
            return self._resumable_verdict(call, body, terminated)
        if INJECTED_GARBAGE in body and call.content_type != "application/json":
            return GARBAGE
        if call.streams and b'"error":{' in body:
            return ERROR_EVENT
        if not terminated:
            return CUT_OFF
        if call.streams:
            require(LAST_EVENTS[call.path] in body, "a stream lacks its last event")
        elif choices := json.loads(body).get("choices"):
            require(choices == json.loads(self._expected(call))["choices"], "an answer differs")
        return WHOLE

    def _resumable_verdict(self, call: Call, body: bytes, terminated: bool) -> str:
        got, expected = transcribe(body, terminated), transcribe(self._expected(call))
        if got.errors:
            require(expected.text.startswith(got.text), "the text before an error differs")
            return ERROR_EVENT
        require(got == expected, f"a stream differs: {got} is not {expected}")
        return WHOLE


def leave_early(call: Call, connection: Connection, chance: random.Random) -> str:
    """During the request, before the reply, or during it."""
    moment = chance.randrange(3)
    if moment == 0:
        connection.send_raw(connection.encode("POST", call.path, call.body)[:-10])
    else:
        call.send(connection)
    if moment == 2:
        connection.stream.read1(1)
    return LEFT


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Violation(otherwise)
