"""The highest load on 4 prefill and 12 decode engines: `auto` beside other routers' rules."""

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
PLACEMENTS = [rival for rival in RIVALS if rival != "dualmap"]


def best_of_rule(traffic: Sequence[object], variants: Sequence[str]) -> tuple[float, str]:
    best, name = 0.0, "none"
    for variant in variants:
        for policy in PLACEMENTS:
            arguments = [*traffic, *FLEET, *variant.split()]
            if meets_goal(arguments, policy, best + STEP):
                best, name = max((best, name), (highest_speedup(arguments, policy), policy))
    return best, name


def compare(title: str, traffic: Sequence[object], pool: Executor, targets: Targets) -> None:
    print(f"\n{title}: the highest speed-up with 90% in the SLO", flush=True)
    ours = pool.submit(highest_speedup, [*traffic, *FLEET], "auto")
    rivals = list(pool.map(partial(best_of_rule, traffic), RULES.values()))
    print(f"    auto: {ours.result():.2f}")
    for rule, (speedup, placement) in zip(RULES, rivals, strict=True):
        print(f"    {rule}: {speedup:.2f}, with {placement}")
    targets.at_least("auto over the best of them", ours.result() / max(rivals)[0], 1.15, "x")
