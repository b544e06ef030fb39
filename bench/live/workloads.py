"""What each client will say, as lengths. A run plays it with real text, and replay without."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

BLOCK_TOKENS = 64  # of the trace
TEMPLATE_TOKENS = 5  # around each message
RAMP_S = 10


@dataclass(frozen=True)
class Workload:
    """Each client holds one conversation after another. Lengths are means, in tokens."""

    clients: int
    systems: int  # how many system prompts there are
    system: int
    opening: int
    later: int
    answer: int
    turns: int
    pause_s: float
    silent_share: float = 0
    max_num_seqs: int = 256
    is_rough: bool = False
    warm_up_s: float = 20
    seconds: float = 50


AGENTS = Workload(40, 2, 1000, 5200, 400, 60, 16, 2, warm_up_s=30, seconds=60)
CHATS = Workload(80, 4, 2000, 200, 80, 80, 5, 3)
WORKLOADS = {
    "agents-overload": replace(AGENTS, clients=80, warm_up_s=60, seconds=120),
    "agents": AGENTS,
    "chats": CHATS,
    "no-reuse": Workload(24, 1, 0, 3000, 0, 80, 1, 1),
    "half-silent": replace(CHATS, silent_share=0.5),
    "rough": replace(AGENTS, answer=120, is_rough=True),
    "batch-limit": replace(CHATS, max_num_seqs=8),
}


@dataclass(frozen=True)
class Turn:
    conversation: int
    system: int  # which one
    new_tokens: int
    answer_tokens: int
    pause_s: float  # before it
    streams: bool


def script(workload: Workload, client: int, seed: int) -> Iterator[Turn]:
    """Endless. The first conversation is met part-way, so that they do not all end together."""
    draw = random.Random(f"{seed} {client}")

    def around(mean: float) -> int:
        return max(1, round(mean * draw.lognormvariate(-0.08, 0.4)))

    pause_s = draw.uniform(0, RAMP_S)
    for number in count():
        turns = draw.randint((workload.turns + 1) // 2, workload.turns * 3 // 2)
        skipped = draw.randrange(turns) if number == 0 else 0
        new = around(workload.opening) + skipped * (workload.later + workload.answer)
        conversation = number * workload.clients + client
        system, streams = draw.randrange(workload.systems), draw.random() >= workload.silent_share
        for _ in range(turns - skipped):
            yield Turn(conversation, system, new, around(workload.answer), pause_s, streams)
            new, pause_s = around(workload.later), draw.expovariate(1 / workload.pause_s)


def write_trace(path: Path, workload: Workload, seed: int) -> None:
    """It has more turns than any router gets through in a run."""
    most_turns = int((workload.warm_up_s + workload.seconds) / 2)
    ids = count(1)
    with path.open("w") as trace:
        for client in range(workload.clients):
            follows, conversation, tokens = 0, -1, 0
            for index, turn in zip(range(most_turns), script(workload, client, seed), strict=False):
                if turn.conversation != conversation:
                    conversation, tokens = turn.conversation, workload.system + TEMPLATE_TOKENS
                tokens += turn.new_tokens + 2 * TEMPLATE_TOKENS
                owners = (
                    turn.system if end <= workload.system else workload.systems + conversation
                    for end in range(BLOCK_TOKENS, tokens + 1, BLOCK_TOKENS)
                )
                line = {
                    "timestamp": 1000 * (RAMP_S + index if follows else turn.pause_s),
                    "input_length": tokens,
                    "output_length": turn.answer_tokens,
                    "hash_ids": list(owners),
                    "stream": turn.streams,
                    "follows": follows,
                    "pause": 1000 * turn.pause_s,
                    "turn_id": (follows := next(ids)),
                }
                print(json.dumps(line), file=trace)
                tokens += turn.answer_tokens
