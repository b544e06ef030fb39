"""What each of `auto`'s constants is worth: replay with it neutral, against replay as shipped."""

import json
import tempfile
from collections.abc import Sequence
from concurrent.futures import Executor
from math import exp, log
from pathlib import Path
from statistics import mean, stdev

from live.workloads import BLOCK_TOKENS, WORKLOADS, write_trace
from placement.replays import Figures, replay

NEVER = 1e6
# The value at which a constant's rule does nothing. The others set how fast an estimate
# learns, or guard against what replay lacks: jitter in a reply's time, engines that no formula
# fits, speeds that drift, and hours of calm. splitting.py judges those for split requests.
NEUTRAL = {
    "prefill_weight": 0,
    "stall_weight": 0,
    "eviction_weight": 0,
    "own_decode_weight": 0,
    "others_decode_weight": 0,
    "backlog_weight": 1,
    "overdue_weight": 0,
    "slot_wait_weight": 1,
    "spread_per_request": 0,
    "spread_requests": NEVER,
    "popular_users": NEVER,
    "most_suspected_slowdown": 1,
    "crowd_weight": 0,
    "lead_steps": 0,
    "growth_reserved": 0,
    "full_batch_starts": NEVER,
    "most_price": 0,
    "price_step": 0,
    "price_halved_after_s": NEVER,
    "delay_weight": 1,
    "shortest_delay_paces": 0,
    "delay_growth": 1,
    "late_from": 1,
    "work_handicap": 0,
    "missed_handicap": 0,
    "reserve_after_s": NEVER,
    "keep_ratio": NEVER,
    "least_kept_share": 0,
    "rest_gaps": 1,
    "admit_memory": 1,
    "stay_share": 0,
    "longest_pause_s": NEVER,
    "rotation_share": NEVER,
    "swap_s": 0,
    "victim_weight": 0,
    "probe_rounds": NEVER,
    "alike_speeds": 1,
    "idle_holder_share": 1,
    "continued_share": 0,
    "engine_spread": 0,
    "late_factor": NEVER,
}
SLOW = "--workload chat --engines 4 --speedup 0.7 --fault slow"
SMALL_FLEET = (
    f"--block-tokens {BLOCK_TOKENS} --engines 4 --engine-kv-tokens 120000 --engine-speeds 0.15"
)
CASES = {
    "conversation": "{traces}/conversation_trace.jsonl --speedup 8.6",
    "synthetic": "{traces}/synthetic_trace.jsonl --speedup 12",
    "replicas": "{traces}/conversation_trace.jsonl --speedup 7 --replicas 8 --limit 6000",
    "mixed speeds": "--workload chat --engines 4 --engine-speeds 1.5,1,0.5,1",
    "light": "--workload chat --engines 4 --speedup 0.05 --limit 1000 --engine-speeds 1.1,1,0.5,1",
    "hot prefix": "--workload hot-prefix --engines 8 --limit 2000",
    "no reuse": "--workload no-reuse --engines 4 --speedup 1.3",
    "little memory": "--workload long-answers --engines 2 --engine-kv-tokens 40000 --limit 1000",
    "busy agents": "--workload busy-agents --engines 4 --count-from 60 --count-until 300",
    "agents and chats": f"{{mixed}} {SMALL_FLEET} --count-from 60 --count-until 180",
    "full batches": "--workload chat --engines 4 --engine-max-num-seqs 12",
    "agent batches": "--workload busy-agents --engines 4 --engine-max-num-seqs 4"
    " --engine-kv-tokens 2000000 --limit 2000",
    "adapters": "--workload adapters --engines 4 --engine-max-loras 8",
    "few slots": "--workload adapters --engines 4 --engine-max-loras 4",
    "slow": SLOW,
    "slow, light": f"{SLOW} --speedup 0.1 --limit 1000",
    "slow, silent": f"{SLOW} --non-streaming 1",
}
RESULTS = ("ttft_mean_s", "ttft_p99_s", "e2e_mean_s", "in_slo", "adapter_loads", "faulty_share")
# A replay is repeatable but chaotic. So the noise is how far a slight change of speed moves it.
JITTERS = (0.996, 0.998, 1, 1.002, 1.004, 1.006)
NOISE_DEVIATIONS = 4
LEAST_NOISE = 0.01

Results = dict[tuple[str, str], float]


def write_mixed(path: Path) -> None:
    """Agents that overload the memory, and beside them brief chats of five quick turns."""
    write_trace(path, WORKLOADS["agents-overload"], seed=1)
    with path.open("a") as trace:
        for chat in range(720):
            for turn in range(5):
                line = {"timestamp": 250 * chat + 2000 * turn, "output_length": 10}
                line["input_length"] = (5 + turn) * BLOCK_TOKENS
                print(json.dumps(line | {"hash_ids": [10**6 + chat] * (5 + turn)}), file=trace)


def measure(pool: Executor, paths: dict[str, Path], tuning: str, speed: float = 1) -> Results:
    """The logarithms of every case's results."""
    times = ",".join(str(us / speed) for us in (5753, 17.25, 6, 0.0009, 0.05))

    def run(flags: str) -> Figures:
        words = [word.format(**paths) for word in flags.split()]
        return replay([*words, "--engine-step-us", times, "--tune", tuning], ["auto"])[0]

    return {
        (case, key): log(getattr(figures, key))
        for case, figures in zip(CASES, pool.map(run, CASES.values()), strict=True)
        for key in RESULTS
        if getattr(figures, key) > 0
    }


def ablate(pool: Executor, traces: Path, names: Sequence[str] = tuple(NEUTRAL)) -> list[str]:
    """Prints each constant's largest effects, and gives those that have none past the noise."""
    with tempfile.TemporaryDirectory() as folder:
        write_mixed(mixed := Path(folder, "mixed.jsonl"))
        return compare(pool, {"traces": traces, "mixed": mixed}, names)


def compare(pool: Executor, paths: dict[str, Path], names: Sequence[str]) -> list[str]:
    runs = [measure(pool, paths, "", speed) for speed in JITTERS]
    shared = [key for key in runs[0] if all(key in run for run in runs)]
    usual = {key: mean(run[key] for run in runs) for key in shared}
    noise = {
        key: max(NOISE_DEVIATIONS * stdev(run[key] for run in runs), LEAST_NOISE) for key in usual
    }
    idle = []
    for name in names:
        results = measure(pool, paths, f"{name}={NEUTRAL[name]}")
        moves = {key: results[key] - usual[key] for key in usual if key in results}
        moved = [key for key in moves if abs(moves[key]) > noise[key]]
        moved.sort(key=lambda key: -abs(moves[key]) / noise[key])
        effects = (f"{case}: {key} x{exp(moves[case, key]):.2f}" for case, key in moved[:3])
        print(f"    {name}={NEUTRAL[name]:g}:", "; ".join(effects) or "nothing", flush=True)
        if not moved:
            idle.append(name)
    return idle
