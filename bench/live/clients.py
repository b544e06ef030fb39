"""Closed-loop clients, whose text is the source of Python's standard library."""

import asyncio
import json
import random
import sysconfig
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import Request, urlopen

import aiohttp
from live.engines import MODEL, STEP_US
from live.workloads import Turn, Workload, script
from tokenizers import Tokenizer

CORPUS_FILES = 60
LONGEST_REQUEST_S = 150


@dataclass
class Sample:
    """Times count from the start of the run. A request that has no end failed or was cut off."""

    sent_s: float
    streams: bool
    first_token_s: float | None = None
    ended_s: float | None = None
    prompt_tokens: int = 0
    cached_tokens: int = 0


@cache
def corpus() -> tuple[Tokenizer, list[int]]:
    tokenizer = Tokenizer.from_pretrained(MODEL)
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))[:CORPUS_FILES]
    return tokenizer, [id for file in files for id in tokenizer.encode(file.read_text()).ids]


def text(name: str, tokens: int) -> str:
    """Its first line is its own, so that no two texts have a prefix in common."""
    tokenizer, ids = corpus()
    draw = random.Random(name)
    title = f"{draw.getrandbits(32):08x}\n"
    start = draw.randrange(len(ids) - tokens)
    return title + str(tokenizer.decode(ids[start : start + max(tokens - 9, 0)]))


def front_end_us(url: str) -> tuple[float, float]:
    """What an idle engine takes for a cached prompt besides its one step: in all, and a token."""

    def timed(tokens: int) -> float:
        messages = [{"role": "user", "content": text("front end", tokens)}]
        body = json.dumps({"model": MODEL, "messages": messages, "max_tokens": 1}).encode()
        request = Request(f"{url}/v1/chat/completions", body, {"Content-Type": "application/json"})
        times = []
        for _ in range(9):
            started = time.monotonic()
            with urlopen(request, timeout=LONGEST_REQUEST_S) as reply:
                reply.read()
            times.append(1e6 * (time.monotonic() - started))
        return median(times)

    few, many = 1000, 12_000
    short_us, long_us = timed(few), timed(many)
    token_us = max(0, (long_us - short_us) / (many - few))
    return max(0, short_us - few * token_us - STEP_US[0]), token_us


class Run:
    """The load goes on until every request of the measured window has ended, so that a router
    gains nothing by keeping one waiting."""

    def __init__(self, url: str, workload: Workload, seed: int) -> None:
        self.url, self.workload, self.seed = url, workload, seed
        self.samples: list[Sample] = []
        self.open: list[Sample] = []
        corpus()
        self.started = time.monotonic()

    def now_s(self) -> float:
        return time.monotonic() - self.started

    async def play(self) -> list[Sample]:
        timeout = aiohttp.ClientTimeout(total=LONGEST_REQUEST_S)
        connector = aiohttp.TCPConnector(limit=0)
        end_s = self.workload.warm_up_s + self.workload.seconds
        async with (
            aiohttp.ClientSession(connector=connector, timeout=timeout) as session,
            asyncio.TaskGroup() as group,
        ):
            clients = [
                group.create_task(self.client(session, number))
                for number in range(self.workload.clients)
            ]
            await asyncio.sleep(end_s)
            while self.open and self.open[0].sent_s < end_s:
                await asyncio.sleep(0.1)
            for client in clients:
                client.cancel()
        return self.samples

    async def client(self, session: aiohttp.ClientSession, number: int) -> None:
        conversation = -1
        messages: list[dict[str, str]] = []
        for turn in script(self.workload, number, self.seed):
            if turn.conversation != conversation:
                system = text(f"system {turn.system}", self.workload.system)
                conversation, messages = turn.conversation, [{"role": "system", "content": system}]
            said = text(f"{self.seed} {conversation} {len(messages)}", turn.new_tokens)
            messages.append({"role": "user", "content": said})
            await asyncio.sleep(turn.pause_s)
            sample = Sample(self.now_s(), turn.streams)
            self.samples.append(sample)
            self.open.append(sample)
            try:
                answer = await self.ask(session, messages, turn, sample)
            except (aiohttp.ClientError, TimeoutError, KeyError):
                answer = ""
            self.open.remove(sample)
            messages.append({"role": "assistant", "content": answer})

    async def ask(
        self, session: aiohttp.ClientSession, messages: object, turn: Turn, sample: Sample
    ) -> str:
        body = {"model": MODEL, "messages": messages, "max_tokens": turn.answer_tokens}
        body |= {"ignore_eos": True, "stream": turn.streams}
        if turn.streams:
            body["stream_options"] = {"include_usage": True}
        # vllm-router's program scheduler needs this header. warmroute does not read it.
        headers = {"x-session-id": f"conversation-{turn.conversation}"}
        url = f"{self.url}/v1/chat/completions"
        async with session.post(url, json=body, headers=headers, raise_for_status=True) as reply:
            last: dict[str, Any] = {}
            answer = ""
            if not turn.streams:
                last = await reply.json()
                answer = last["choices"][0]["message"]["content"]
            async for line in reply.content:
                if not line.startswith(b"data: {"):
                    continue
                last = json.loads(line[6:])
                answer += "".join(one["delta"].get("content") or "" for one in last["choices"])
                if answer and sample.first_token_s is None:
                    sample.first_token_s = self.now_s()
        usage = last["usage"]
        sample.prompt_tokens = usage["prompt_tokens"]
        sample.cached_tokens = (usage.get("prompt_tokens_details") or {}).get("cached_tokens", 0)
        sample.ended_s = self.now_s()
        return answer
