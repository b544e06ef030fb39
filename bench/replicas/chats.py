"""Writes a short trace of chats, in the format that `warmroute replay` reads."""

import json
import math
import random
from pathlib import Path

from placement.over_http import BLOCK_TOKENS

SYSTEM_PROMPTS = 8
SYSTEM_BLOCKS = 2
CHATS_PER_S = 14
# Medians, in tokens.
OPENING, QUESTION, ANSWER = 8000, 300, 100
MEAN_TURNS = 3
MEAN_PAUSE_S = 3


def write_chats(path: Path, duration_s: float, seed: int) -> int:
    """Gives the number of requests. Each turn's prompt carries on from the one before."""
    draw = random.Random(seed)

    def length(median: int) -> int:
        return 1 + int(median * min(draw.lognormvariate(0, 0.7), 6))

    requests = []
    chat, start_s = 0, 0.0
    while start_s < duration_s:
        chat += 1
        system = draw.randrange(SYSTEM_PROMPTS)
        arrival_s, tokens = start_s, SYSTEM_BLOCKS * BLOCK_TOKENS + length(OPENING)
        while arrival_s < duration_s:
            answer = length(ANSWER)
            blocks = range(math.ceil(tokens / BLOCK_TOKENS))
            ids = [
                (system if i < SYSTEM_BLOCKS else SYSTEM_PROMPTS + chat) << 12 | i for i in blocks
            ]
            requests.append((round(1000 * arrival_s), tokens, answer, ids))
            if draw.random() < 1 / MEAN_TURNS:
                break
            tokens += answer + length(QUESTION)
            arrival_s += 2 + answer / 40 + draw.expovariate(1 / MEAN_PAUSE_S)
        start_s += draw.expovariate(CHATS_PER_S)
    keys = ("timestamp", "input_length", "output_length", "hash_ids")
    lines = (json.dumps(dict(zip(keys, request, strict=True))) for request in sorted(requests))
    path.write_text("\n".join(lines) + "\n")
    return len(requests)
