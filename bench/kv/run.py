"""Measures the KV index with 256 engines, on one core."""

import json
import statistics
import subprocess
import sys

from common.processes import BUILD
from common.targets import Targets

ROUNDS = 3


def measure(part: str) -> dict[str, float]:
    """The median of each figure."""
    command = [str(BUILD / "bench/kv_index"), part]
    results = [json.loads(subprocess.check_output(command)) for _ in range(ROUNDS)]
    return {name: statistics.median(result[name] for result in results) for name in results[0]}


def main() -> int:
    targets = Targets()
    print("Lookup of 2,000 block hashes while events stream in")
    for part, holders in ("lookup-some", "a prefix of any length"), ("lookup-all", "all of them"):
        lookup = measure(part)
        what = f"each engine holds {holders} (p50 {lookup['p50_us']:.1f} µs), p99"
        targets.at_most(what, lookup["p99_us"], 50, " µs")

    print("Events, until drained")
    frames = measure("frames")
    for path, rates in ("from frames", frames), ("from ZeroMQ sockets", measure("sockets")):
        stored, removed = rates["stored_per_s"] / 1e6, rates["removed_per_s"] / 1e6
        what = f"{path} ({stored:.1f} million stored and {removed:.1f} removed a second)"
        targets.at_most(f"{what}, 2 million blocks", 2 / (stored + removed), 1, " s")

    print("Memory, after each cache has been filled twice over")
    targets.at_most("per block and engine", frames["bytes_per_block"], 100, " bytes")

    print("Hashing, looking up and remembering 100,000 tokens")
    targets.at_most("blocks", measure("prompt")["p50_us"], 200, " µs")
    targets.at_most("with LMCache's chunks", measure("prompt-lmcache")["p50_us"], 200, " µs")
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
