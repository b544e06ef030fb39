"""Tenants that send streamed chats on time, however the earlier ones have fared."""

import asyncio
import random
import time
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from support import wire
from support.client import CHAT, chat_body
from support.tenants import bearer

# Each of these is one token, for the modelled engine and for real tokenizers.
WORDS = ("the", "and", "sun", "sea", "air", "map", "key", "way", "fox", "ice", "red", "old", "new")
MEDIAN_PROMPT_TOKENS, MEDIAN_ANSWER_TOKENS = 2000, 100


@dataclass
class Tenant:
    name: str
    per_s: float
    # Of the measured time: the waits of the requests sent in it, and the answers that began in it.
    first_token_s: list[float] = field(default_factory=list)
    sent: int = 0
    answers: int = 0
    tokens: int = 0


@dataclass
class Traffic:
    url: str
    model: str
    warm_up_s: float
    measured_s: float
    scale: float = 1  # of the prompts' lengths
    started: float = 0

    def is_measured(self, moment: float) -> bool:
        return 0 <= moment - self.started - self.warm_up_s < self.measured_s

    async def ask(self, tenant: Tenant, prompt: str, answer_tokens: int) -> None:
        body = chat_body(prompt, self.model, max_tokens=answer_tokens, ignore_eos=True, stream=True)
        content = wire.encode_body(body)
        headers = {"Host": "bench", "Connection": "close", "Content-Type": "application/json"}
        headers |= bearer(tenant.name) | {"Content-Length": str(len(content))}
        address, sent = urlsplit(self.url), time.monotonic()
        tenant.sent += self.is_measured(sent)
        reader, writer = await asyncio.open_connection(
            address.hostname, address.port, limit=1 << 22
        )
        try:
            writer.write(wire.encode_head(f"POST {CHAT} HTTP/1.1", wire.Headers(headers)) + content)
            if b" 200 " not in await reader.readline():
                return
            # The router holds a stream's events back until there is output.
            await reader.readuntil(b"data:")
            if self.is_measured(sent):
                tenant.first_token_s.append(time.monotonic() - sent)
            if self.is_measured(time.monotonic()):
                tenant.answers += 1
                tenant.tokens += len(prompt) // 4 + answer_tokens
            await reader.read()
        finally:
            writer.close()

    async def send(self, tenant: Tenant, requests: list[asyncio.Task[None]]) -> None:
        draw, due = random.Random(tenant.name), self.started
        # Slices of one text, each with a beginning of its own, so that no prefix is shared.
        text = " ".join(draw.choices(WORDS, k=8 * MEDIAN_PROMPT_TOKENS))

        def length(median: float) -> int:
            return 1 + int(median * min(draw.lognormvariate(0, 0.5), 3))

        while (
            due := due + draw.expovariate(tenant.per_s)
        ) < self.started + self.warm_up_s + self.measured_s:
            await asyncio.sleep(due - time.monotonic())
            prompt = f"{time.time_ns()} {text[: 4 * length(self.scale * MEDIAN_PROMPT_TOKENS)]}"
            requests.append(
                asyncio.create_task(self.ask(tenant, prompt, length(MEDIAN_ANSWER_TOKENS)))
            )

    async def run(self, *tenants: Tenant) -> None:
        """The first tenant's requests get 5 s more."""
        self.started = time.monotonic()
        requests: list[list[asyncio.Task[None]]] = [[] for _ in tenants]
        await asyncio.gather(*map(self.send, tenants, requests))
        await asyncio.wait(requests[0], timeout=5)
        for request in (each for own in requests for each in own):
            request.cancel()
            with suppress(asyncio.CancelledError):
                await request
