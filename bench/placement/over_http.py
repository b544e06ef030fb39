"""Plays the start of a trace over HTTP, through a router, to modelled engines."""

import asyncio
import json
import random
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mean, quantiles
from urllib.parse import urlsplit
from urllib.request import urlopen

from common.processes import BUILD, running
from common.routers import Setup, start_router
from placement.replays import Figures

ENGINES = 16
BLOCK_TOKENS = 512
PATIENCE_S = 180


@dataclass(frozen=True)
class Request:
    arrival_s: float
    prompt_tokens: int
    output_tokens: int
    body: bytes


@dataclass(frozen=True)
class Outcome:
    request: Request
    first_token_s: float
    last_token_s: float
    cached_tokens: int

    @property
    def in_slo(self) -> bool:
        allowed_s = 0.05 * (self.request.output_tokens - 1)
        return self.first_token_s <= 2 and self.last_token_s - self.first_token_s <= allowed_s


def read_requests(trace: Path, count: int, speedup: float) -> list[Request]:
    """The modelled engine makes a token of every four bytes. These are completions, since
    vllm-router gives chats no prefix affinity."""
    requests = []
    with trace.open() as lines:
        for line in map(json.loads, islice(lines, count)):
            text = "".join(f"{block:08x}"[::-1] * (BLOCK_TOKENS // 2) for block in line["hash_ids"])
            body = {
                "model": "m",
                "prompt": text[: 4 * line["input_length"]],
                "max_tokens": line["output_length"],
                "ignore_eos": True,
                "stream": True,
                "stream_options": {"include_usage": True},
            }
            arrival_s = line["timestamp"] / 1000 / speedup
            lengths = line["input_length"], line["output_length"]
            requests.append(Request(arrival_s, *lengths, json.dumps(body).encode()))
    return requests


async def send(url: str, request: Request, start: float) -> Outcome | None:
    """Times count from when the request was due, so a late client hides nothing."""
    due = start + request.arrival_s
    await asyncio.sleep(due - time.monotonic())
    address = urlsplit(url)
    with suppress(OSError, EOFError):  # a timeout is an OSError
        async with asyncio.timeout(PATIENCE_S):
            reader, writer = await asyncio.open_connection(address.hostname, address.port)
            try:
                head = (
                    f"POST /v1/completions HTTP/1.1\r\nHost: {address.netloc}\r\n"
                    f"Content-Type: application/json\r\nContent-Length: {len(request.body)}\r\n"
                    "Connection: close\r\n\r\n"
                )
                writer.write(head.encode() + request.body)
                await reader.readuntil(b"data:")
                first_token_s = time.monotonic() - due
                tail = b""
                while b"[DONE]" not in tail:
                    piece = await reader.read(1 << 16)
                    if not piece:
                        return None
                    tail = tail[-1000:] + piece
                cached = re.search(rb'"cached_tokens": ?(\d+)', tail)
                last_token_s = time.monotonic() - due
                return Outcome(
                    request, first_token_s, last_token_s, int(cached[1] if cached else 0)
                )
            finally:
                writer.close()
    return None


async def play(urls: Sequence[str], requests: Sequence[Request]) -> list[Outcome]:
    """Each request goes to one of the routers at random, as through a Kubernetes Service."""
    choose = random.Random(1).choice
    start = time.monotonic() + 0.2
    outcomes = await asyncio.gather(*(send(choose(urls), request, start) for request in requests))
    return [outcome for outcome in outcomes if outcome]


@contextmanager
def modelled_engines() -> Iterator[list[str]]:
    flags = f"--port 0 --model m --engines {ENGINES} --block-size {BLOCK_TOKENS} --kv-events-port 0"
    with running([BUILD / "warmroute", "sim-engine", *flags.split()]) as process:
        assert process.stdout is not None
        found = (re.search(r"Listening on (http://[\d.:]+)", line) for line in process.stdout)
        yield [match[1] for match in islice(filter(None, found), ENGINES)]


def event_address(engine: str) -> str:
    with urlopen(f"{engine}/kv_event_sources", timeout=10) as reply:
        return str(json.load(reply)["0"]["endpoint"])


def auto_with_events(engines: Sequence[str], *flags: str) -> Setup:
    events = ",".join(map(event_address, engines))
    own = ["--static-kv-events", events, "--tokenizer", "m=engine"]
    return Setup(engines, "auto", flags=[*own, *flags])


def run_live(router: str, requests: Sequence[Request]) -> Figures:
    """warmroute runs `auto` with KV events, and the others `cache_aware`, on fresh engines."""
    with modelled_engines() as engines, start_router(router, auto_with_events(engines)) as started:
        return measure(f"{router}, live", [started.url], requests)


def measure(name: str, urls: Sequence[str], requests: Sequence[Request]) -> Figures:
    time.sleep(2)  # every engine has then been registered and subscribed to
    outcomes = asyncio.run(play(urls, requests))
    first_tokens = [outcome.first_token_s for outcome in outcomes]
    percentiles = quantiles(first_tokens, n=100, method="inclusive")
    return Figures(
        name,
        mean(first_tokens),
        percentiles[49],
        percentiles[98],
        mean(outcome.last_token_s for outcome in outcomes),
        sum(o.cached_tokens for o in outcomes) / sum(o.request.prompt_tokens for o in outcomes),
        len(requests) - len(outcomes),
        sum(outcome.in_slo for outcome in outcomes) / len(requests),
    )
