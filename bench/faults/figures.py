"""Turns what happened in a cell into the figures that docs/benchmarks.md defines."""

import math
from collections import Counter, deque

from faults.cells import Cell
from faults.traffic import HUNG_UP

FAILING = ("500", "503", "error_event", "abort", "reset")
FROZEN = ("freeze", "freeze_process")
GRACE_S = dict.fromkeys(FAILING, 2) | dict.fromkeys(FROZEN, 10) | {"slow": 0}
# A healed engine has its share when it has had this part of an even share of the latest new chats.
RECENT_CHATS = 20
PART_OF_EVEN_SHARE = 0.8


def failures(cell: Cell) -> Counter[str]:
    """Leaves out the streams that had begun when their engine froze."""
    return Counter(
        outcome.failure
        for outcome in cell.outcomes
        if outcome.failure
        and not outcome.request.is_rogue
        and not (cell.sickness in FROZEN and outcome.had_text and outcome.sent_at < cell.sick_at)
    )


def sick_share(cell: Cell) -> float:
    """In percent of the attempts on the sick engine and its peers."""
    since = cell.sick_at + GRACE_S[cell.sickness]
    counts = {
        engine: sum(since <= attempt["time"] < cell.healed_at for attempt in cell.attempts[engine])
        for engine in cell.contender.peers()
    }
    return 100 * counts[cell.sick] / sum(counts.values()) if any(counts.values()) else math.inf


def recovery_s(cell: Cell) -> float:
    """Infinite if the engine did not have its share by the end of the run."""
    wanted = PART_OF_EVEN_SHARE * RECENT_CHATS / len(cell.contender.peers())
    received = {attempt["user"] for attempt in cell.attempts[cell.sick]}
    recent: deque[bool] = deque(maxlen=RECENT_CHATS)
    for outcome in cell.outcomes:
        if outcome.request.unrelated and outcome.sent_at >= cell.healed_at:
            recent.append(outcome.request.tag in received)
            if sum(recent) >= wanted:
                return outcome.sent_at - cell.healed_at
    return math.inf


def hit_rate(cell: Cell) -> float:
    """The percentage of the other users' prompt tokens that the engines found in their caches."""
    prompts = {o.request.tag: o.prompt_tokens for o in cell.outcomes if not o.request.is_rogue}
    cached: int = sum(
        attempt["cached_tokens"]
        for engine in cell.contender.peers()
        for attempt in cell.attempts[engine]
        if prompts.get(attempt["user"])
    )
    return 100 * cached / max(1, sum(prompts.values()))


def misdeeds(cell: Cell) -> tuple[int, int]:
    """The rogue's 400s, and its hang-ups before any text."""
    rogue = [o.failure for o in cell.outcomes if o.request.is_rogue and not o.had_text]
    return rogue.count("400"), rogue.count(HUNG_UP)
