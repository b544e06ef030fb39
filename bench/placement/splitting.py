"""The highest load on 4 prefill and 12 decode engines: `auto` beside other routers' rules."""

import itertools
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

from common.targets import Targets
from placement.replays import RIVALS, highest_speedup, meets_goal

FLEET = ("--engines", 16, "--prefill-engines", 4)
STEP = 0.05
# Each rule runs with every rival's placement.
RULES = {
    "always": ["--split-rule always"],
    "llm-d's rule": ["--split-rule llm-d"],
    "Dynamo's rule": ["--split-rule dynamo"],
    "Dynamo's rule with its test of prefill load": [
        f"--split-rule dynamo --split-busy-tokens {tokens}" for tokens in (4096, 16384, 32768)
    ],
}
# dualmap holds requests by a model of whole engines.
PLACEMENTS = [rival for rival in reversed(RIVALS) if rival != "dualmap"]


def highest_load(arguments: Sequence[object], policy: str, least: float, most: float) -> float:
    """Searches from the top, since some rules also miss the goal on a nearly idle fleet. It gives 0
    if no speed-up above `least` meets the goal."""
    while most > max(least, 0.3):
        lower = max(0.75 * most, least + STEP)
        if meets_goal(arguments, policy, lower):
            return highest_speedup(arguments, policy, lower, most)
        most = lower if lower > least + STEP else least
    return 0


def best_of_rule(
    traffic: Sequence[object], most: float, variants: Sequence[str]
) -> tuple[float, str]:
    best = 0.0, "no placement"
    for variant, policy in itertools.product(variants, PLACEMENTS):
        if found := highest_load([*traffic, *FLEET, *variant.split()], policy, best[0], most):
            best = found, policy
    return best


def compare(title: str, traffic: Sequence[object], pool: Executor, targets: Targets) -> None:
    print(f"\n{title}: the highest speed-up with 90% in the SLO", flush=True)
    ours = highest_speedup([*traffic, *FLEET], "auto")
    rivals = list(pool.map(partial(best_of_rule, traffic, 1.2 * ours), RULES.values()))
    print(f"    auto: {ours:.2f}")
    for rule, (speedup, placement) in zip(RULES, rivals, strict=True):
        print(f"    {rule}: {speedup:.2f}, with {placement}")
    targets.at_least("auto over the best of them", ours / max(rivals)[0], 1.15, "x")
