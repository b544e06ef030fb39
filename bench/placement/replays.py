"""Runs `warmroute replay`."""

import json
import resource
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

from common.processes import BUILD

RIVALS = ("sglang", "dynamo", "llm-d", "sticky", "lmetric", "dualmap")


@dataclass
class Figures:
    policy: str
    ttft_mean_s: float
    ttft_p50_s: float
    ttft_p99_s: float
    e2e_mean_s: float
    hit_rate: float
    rejected: int
    in_slo: float = nan
    ttft_max_s: float = nan
    per_second: float = nan
    adapter_loads: int = 0
    splits: int = 0
    faulty_share: float = nan

    def __str__(self) -> str:
        return (
            f"{self.policy:<24} first token {self.ttft_mean_s:6.3f} s,"
            f" p99 {self.ttft_p99_s:5.1f} s, whole {self.e2e_mean_s:5.2f} s,"
            f" hits {self.hit_rate:5.1%}, in SLO {self.in_slo:5.1%}, rejected {self.rejected}"
        )


def replay(arguments: Sequence[object], policies: Sequence[str]) -> list[Figures]:
    command = [BUILD / "warmroute", "replay", *arguments, "--routing-logic", ",".join(policies)]
    done = subprocess.run([*map(str, command), "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return [Figures(**row) for row in json.loads(done.stdout)]


def cpu_s(arguments: Sequence[object]) -> float:
    """The CPU time of one replay under `auto`. No other child may end meanwhile."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    replay(arguments, ["auto"])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def best_of(rivals: Sequence[Figures]) -> Figures:
    """The best figure in each column, whichever rival has it."""
    return Figures(
        "best rival, by column",
        min(rival.ttft_mean_s for rival in rivals),
        min(rival.ttft_p50_s for rival in rivals),
        min(rival.ttft_p99_s for rival in rivals),
        min(rival.e2e_mean_s for rival in rivals),
        max(rival.hit_rate for rival in rivals),
        min(rival.rejected for rival in rivals),
        max(rival.in_slo for rival in rivals),
    )


def meets_goal(arguments: Sequence[object], policy: str, speedup: float) -> bool:
    (figures,) = replay([*arguments, "--speedup", speedup], [policy])
    return figures.in_slo >= 0.9


def highest_speedup(
    arguments: Sequence[object], policy: str, low: float = 0, high: float = 12.8
) -> float:
    """The highest speed-up that keeps 90% of requests in the SLO, to within 0.05."""
    while high - low > 0.051:
        middle = (low + high) / 2
        low, high = (middle, high) if meets_goal(arguments, policy, middle) else (low, middle)
    return low
