"""Loads that each take much memory. Each runs until `stop`, and counts its replies by status."""

import json
import struct
from collections import Counter
from contextlib import ExitStack, suppress
from threading import Event

import msgspec
import zmq
from support.client import CHAT, Client, Connection, chat_body

MIB = 1 << 20
MOST_REQUESTS = 2000
SURPLUS_CONNECTIONS = 1500
BACKLOG_REQUESTS = 700
MOST_BLOCKS = 12_000_000
EVENT_BLOCKS = 2000


def status_of(connection: Connection, method: str, path: str, body: object = None) -> str:
    try:
        with suppress(ConnectionError):  # a refusal may come before the whole body has gone
            connection.send(method, path, body)
        reply = connection.read_reply()
        return str(reply.status) if reply.body is not None else ""
    except (OSError, AssertionError) as error:
        return type(error).__name__


def small_requests(connection: Connection, stop: Event) -> Counter[str]:
    counts: Counter[str] = Counter()
    while counts.total() < MOST_REQUESTS and not stop.wait(0.02):
        counts[status_of(connection, "POST", CHAT, chat_body(f"Hi {counts.total()}", "small"))] += 1
    return counts


def unbroken_prompts(router: Client, letters: str, stop: Event) -> Counter[str]:
    """Texts without a word break, of 15 MiB and of every size that might just be tokenized."""
    counts: Counter[str] = Counter()
    while counts.total() < MOST_REQUESTS and not stop.wait(0.2):
        size = 15 * MIB >> counts.total() % 8
        text = letters * (size // len(letters.encode()) - counts.total())
        body = json.dumps({"model": "long", "prompt": text}, ensure_ascii=False).encode()
        with router.connect() as connection:
            counts[status_of(connection, "POST", "/v1/completions", body)] += 1
    return counts


def backlog(router: Client, stop: Event) -> Counter[str]:
    """Requests of almost 1 MiB for a model whose engine never answers."""
    with ExitStack() as stack:
        connections = [stack.enter_context(router.connect()) for _ in range(BACKLOG_REQUESTS)]
        for number, connection in enumerate(connections):
            with suppress(ConnectionError):
                connection.send("POST", CHAT, chat_body(f"{number} words " * 90_000, "busy"))
        stop.wait()
        return Counter(
            str(each.read_reply().status) if each.has_reply() else "held" for each in connections
        )


def connections(router: Client, limit: int, stop: Event) -> Counter[str]:
    """Waves of connections past the limit. The last of each asks for /health."""
    counts: Counter[str] = Counter()
    while not stop.wait(5):
        with ExitStack() as stack:
            wave = [
                stack.enter_context(router.connect()) for _ in range(limit + SURPLUS_CONNECTIONS)
            ]
            health = status_of(wave.pop(), "GET", "/health")
            counts["200" if health == "200" else f"/health: {health}"] += 1
            counts.update(status_of(each, "GET", "/version") for each in wave)
    return counts


def offloaded_blocks(port: int, stop: Event) -> Counter[str]:
    """A storage tier that announces blocks and never removes one."""
    sent = 0
    with zmq.Context() as context, context.socket(zmq.PUB) as feed:
        feed.bind(f"tcp://127.0.0.1:{port}")
        while sent < MOST_BLOCKS and not stop.wait(0.002):
            names = list(range(sent, sent + EVENT_BLOCKS))
            event = {
                "type": "BlockStored",
                "block_hashes": names,
                "parent_block_hash": None,
                "token_ids": names,
                "block_size": 1,
                "lora_id": None,
                "medium": "STORAGE",
            }
            sequence = struct.pack(">Q", sent // EVENT_BLOCKS)
            feed.send_multipart([b"", sequence, msgspec.msgpack.encode([0.0, [event], 0])])
            sent += EVENT_BLOCKS
        feed.close(linger=0)
    return Counter(sent=sent)
