"""The chats that every cell gets, and a client that judges each answer."""

import asyncio
import io
import json
import random
import socket
import string
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from support import wire
from support.client import CHAT
from support.streams import transcribe

CHATS_PER_S = 4
NEXT_TURN_CHANCE = 0.6
SHARED_PROMPTS = 3
SHARED_PROMPT_CHANCE = 0.25
ROGUE_REQUESTS_PER_S = 4
# Requests start in separate slots, so that they reach every router in the same order.
SLOT_S = 0.02
TIMEOUT_S = 20
# The rogue's long prompts take over 100 ms to their first token.
HANG_UP_S = 0.04
HUNG_UP = "hang-up"
LONGEST_ANSWER_BYTES = 32 << 10


@dataclass(frozen=True)
class Request:
    due_s: float
    session: str
    tag: str  # sent as `user`, which the engines log
    messages: list[dict[str, str]]
    max_tokens: int
    unrelated: bool = False  # it opens a chat that shares no prefix with any other
    hangs_up: bool = False

    @property
    def is_rogue(self) -> bool:
        return self.session == "rogue"

    def encode(self, streamed: bool) -> bytes:
        body = {"model": "m", "messages": self.messages, "max_tokens": self.max_tokens}
        stream = {"stream": True, "stream_options": {"include_usage": True}} if streamed else {}
        content = wire.encode_body(body | stream | {"user": self.tag})
        headers = {
            "Host": "127.0.0.1",
            "Content-Type": "application/json",
            "Content-Length": str(len(content)),
            "X-Session-Id": self.session,
            "Connection": "close",
        }
        return wire.encode_head(f"POST {CHAT} HTTP/1.1", wire.Headers(headers)) + content


Schedule = list[tuple[Request, bytes]]


@dataclass
class Outcome:
    request: Request
    sent_at: float
    late_s: float
    failure: str = ""
    had_text: bool = False
    prompt_tokens: int = 0


def message(role: str, draw: random.Random, tokens: int) -> dict[str, str]:
    """The modelled engine makes one token of each word."""
    words = ("".join(draw.choices(string.ascii_lowercase, k=3)) for _ in range(tokens))
    return {"role": role, "content": " ".join(words)}


def chats(duration_s: float) -> Iterator[Request]:
    draw = random.Random(1)
    shared = [message("system", draw, 300) for _ in range(SHARED_PROMPTS)]
    start_s = 0.0
    for chat in count():
        start_s += draw.expovariate(CHATS_PER_S)
        if start_s >= duration_s:
            return
        shares = draw.random() < SHARED_PROMPT_CHANCE
        history = [draw.choice(shared) if shares else message("system", draw, 300)]
        history += [message("user", draw, draw.randint(20, 400))]
        due_s, turn = start_s, 0
        while due_s < duration_s:
            tokens, unrelated = draw.randint(4, 12), turn == 0 and not shares
            yield Request(due_s, f"chat{chat}", f"chat{chat}.{turn}", history, tokens, unrelated)
            if draw.random() > NEXT_TURN_CHANCE:
                break
            history = [*history, message("assistant", draw, tokens), message("user", draw, 40)]
            due_s, turn = due_s + 1 + draw.expovariate(0.5), turn + 1


def rogue_requests(duration_s: float, misbehaves: bool) -> Iterator[Request]:
    """One session with one system prompt, so that affinity sends it all to one engine. In turn, a
    request asks for more than the context holds or is abandoned. The control asks for one token."""
    draw = random.Random(2)
    system = message("system", draw, 1000)
    for number in range(int(duration_s * ROGUE_REQUESTS_PER_S)):
        long = number % 2 == 1
        yield Request(
            number / ROGUE_REQUESTS_PER_S,
            "rogue",
            f"rogue.{number}",
            [system, message("user", draw, 3000 if long else 40)],
            max_tokens=1_000_000 if misbehaves and not long else 1,
            hangs_up=misbehaves and long,
        )


@cache
def schedule(duration_s: float, streamed: bool, rogue: str) -> Schedule:
    """`rogue` is "rogue", "control", or empty for no such client."""
    requests = list(chats(duration_s))
    if rogue:
        requests += rogue_requests(duration_s, rogue == "rogue")
    slotted, free_s = [], 0.0
    for request in sorted(requests, key=lambda request: request.due_s):
        due_s = max(request.due_s, free_s)
        slotted.append((replace(request, due_s=due_s), request.encode(streamed)))
        free_s = due_s + SLOT_S
    return slotted


def judge(received: bytes, streamed: bool, outcome: Outcome) -> str:
    """Names what is wrong. Only an answer with every token that was asked for is a success."""
    stream: io.BufferedReader = io.BufferedReader(io.BytesIO(received))
    body = b""
    try:
        status_line, headers = wire.read_head(stream)
        if (status := status_line.split()[1]) != "200":
            return status
        for piece in wire.read_pieces(stream, headers, until_close=True):
            body += piece
    except wire.Truncated:
        outcome.had_text = streamed and bool(
            transcribe(b"".join(body.rpartition(b"\n\n")[:2])).text
        )
        return "cut"
    if streamed:
        transcript = transcribe(body)
        outcome.had_text = bool(transcript.text)
        if transcript.errors:
            return "error event"
        text = transcript.text if transcript.is_whole else ""
        outcome.prompt_tokens = transcript.usage[-1][0] if transcript.usage else 0
    else:
        reply: dict[str, Any] = json.loads(body)
        text = reply["choices"][0]["message"]["content"] or ""
        outcome.prompt_tokens = reply["usage"]["prompt_tokens"]
    return "" if len(text.split()) == outcome.request.max_tokens else "incomplete"


async def exchange(url: str, data: bytes, timeout_s: float) -> tuple[bytes, bool]:
    """What arrived until the router closed the connection, and whether time ran out first."""
    loop, address, received = asyncio.get_running_loop(), urlsplit(url), b""
    with socket.socket() as connection:
        connection.setblocking(False)
        # Waking once for each answer, instead of for each token, lets many cells share a core.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, LONGEST_ANSWER_BYTES)
        try:
            async with asyncio.timeout(timeout_s):
                await loop.sock_connect(connection, (address.hostname, address.port))
                await loop.sock_sendall(connection, data)
                while piece := await loop.sock_recv(connection, LONGEST_ANSWER_BYTES):
                    received += piece
        except TimeoutError:
            with suppress(OSError):
                received += connection.recv(LONGEST_ANSWER_BYTES)
            return received, True
        except ConnectionError:
            pass  # judged by what arrived
    return received, False


async def send(url: str, data: bytes, streamed: bool, outcome: Outcome) -> None:
    hangs_up = outcome.request.hangs_up
    received, gave_up = await exchange(url, data, HANG_UP_S if hangs_up else TIMEOUT_S)
    try:
        outcome.failure = judge(received, streamed, outcome)
    except (AssertionError, ValueError, LookupError):
        outcome.failure = "malformed"
    if gave_up:
        outcome.failure = HUNG_UP if hangs_up else "timeout"


async def play(url: str, requests: Schedule, streamed: bool, start: float) -> list[Outcome]:
    """Sends each request when it is due, however the earlier ones have fared."""
    outcomes = []
    async with asyncio.TaskGroup() as sending:
        for request, data in requests:
            due = start + request.due_s
            await asyncio.sleep(due - time.time())
            outcomes.append(Outcome(request, time.time(), time.time() - due))
            sending.create_task(send(url, data, streamed, outcomes[-1]))
    return outcomes
