"""The predicted hit beside `cached_tokens`, for each layout of vLLM's cache, while it evicts.

The engine is timed: its scheduler, cache manager and events are vLLM's own. The router has no flag
for the events. With -s the figures are printed.
"""

import json
import random
import time
from dataclasses import dataclass, field

import pytest
from support.kv import complete, predicted_and_reported, wait_for_feeds
from support.vllm import TimedVllm, empty_caches
from support.wait import wait_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TURNS = 300
CHATS = 10
BLOCK_BYTES = 16 * 64 * 2 * 2


def offloading(blocks, **options):
    extra = {"cpu_bytes_to_use": blocks * BLOCK_BYTES, **options}
    config = {"kv_connector": "OffloadingConnector", "kv_role": "kv_both"}
    return "--kv-transfer-config", json.dumps(config | {"kv_connector_extra_config": extra})


@dataclass
class Layout:
    layers: str
    blocks: int
    block_size: int = 16
    flags: tuple = field(default_factory=tuple)


LAYOUTS = {
    "full attention": Layout("full", 1400),
    "gpt-oss": Layout("gpt-oss", 1900),
    "Gemma 3": Layout("gemma-3", 7000),
    "Qwen3.5": Layout("qwen-3.5", 110, 528),
    "offloaded by the block": Layout("full", 700, flags=offloading(1400)),
    "offloaded in chunks": Layout("full", 700, flags=offloading(1400, blocks_per_chunk=8)),
    "gpt-oss, offloaded": Layout("gpt-oss", 1000, flags=offloading(2400)),
}


class Chats:
    """Next turns, further questions on a document, and branches from the middle of one."""

    def __init__(self):
        self.random = random.Random(1)
        self.systems = [self.words(600), self.words(1200)]
        self.histories = [self.opening() for _ in range(CHATS)]

    def words(self, most):
        return self.random.choices(range(100, 40000), k=self.random.randint(most // 2, most))

    def opening(self):
        return self.random.choice(self.systems) + self.words(3000)

    def next_prompt(self):
        self.turn = self.random.randrange(CHATS)
        history, kind = self.histories[self.turn], self.random.random()
        if kind < 0.1 or len(history) > 6500:
            return self.opening()
        if kind < 0.3:
            history = history[: self.random.randint(len(history) // 2, len(history))]
        return history + self.words(300)

    def note_answer(self, prompt, answer):
        self.histories[self.turn] = prompt + answer


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_predicted_hit_is_within_a_block(own, start_router, name):
    layout = LAYOUTS[name]
    sizes = "--block-size", layout.block_size, "--num-gpu-blocks-override", layout.blocks
    env = {"TIMED_LAYOUT": layout.layers, "TIMED_STEP_US": "0,0,0,0,0"}
    engine = own(TimedVllm(MODEL, *sizes, "--max-model-len", 8192, *layout.flags, env=env))
    engine.wait_until_ready()
    router = start_router(backends=[engine])
    wait_for_feeds(router, 1)

    def has_heard():
        empty_caches([engine])
        return router.metrics().total("warmroute_kv_event_batches_total")

    wait_for(has_heard, "the first event")
    # The first prompt tells the router the size of a block.
    complete(engine, list(range(1000, 2100)), MODEL)
    chats, pairs = Chats(), []
    for _ in range(TURNS):
        prompt = chats.next_prompt()
        time.sleep(0.02)
        members = {"max_tokens": chats.random.randint(1, 60), "return_token_ids": True}
        reply, *pair = predicted_and_reported(
            router, "/v1/completions", {"model": MODEL, "prompt": prompt} | members
        )
        chats.note_answer(prompt, reply.json()["choices"][0]["token_ids"])
        pairs.append((*pair, len(prompt)))

    misses = [pair for pair in pairs if abs(pair[0] - pair[1]) > layout.block_size]
    _, cached, prompts = map(sum, zip(*pairs, strict=True))
    print(f"\n{name}: {TURNS - len(misses)} of {TURNS} within a block; hits {cached / prompts:.0%}")
    assert 0.3 < cached / prompts < 0.8, "the cache must both serve and evict"
    assert len(misses) <= TURNS // 100, misses
    assert "set aside" not in router.logs
