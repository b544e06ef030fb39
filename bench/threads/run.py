"""What more threads cost: CPU for each request, and the time in and before each lock."""

import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from common.processes import BUILD
from common.routers import start_router
from common.targets import Targets
from proxy.bodies import write_new_chats
from proxy.defaults import CONNECTIONS, default_setup
from proxy.measure import Load, measure, stub_engines

THREADS = (1, 2, 4, 8)
LOCKS = ("pool", "index, reading", "index, writing")
ENGINES = 128
ROUNDS = 3


def lock_times(*arguments: object) -> dict[str, dict[str, float]]:
    """The median of each figure, by lock."""
    command = [str(BUILD / "bench/locks"), *map(str, arguments)]
    rounds = [subprocess.check_output(command).splitlines() for _ in range(ROUNDS)]
    rows = [[json.loads(line) for line in lines] for lines in zip(*rounds, strict=True)]
    return {
        lock: {key: median(one[key] for one in row) for key in row[0]}
        for lock, row in zip(LOCKS, rows, strict=True)
    }


def cpu(folder: Path) -> None:
    print(f"CPU for a new 1 KiB chat, with the default set-up and {ENGINES} engines", flush=True)
    load = Load(write_new_chats(folder / "chats"), 0, 1, connections=CONNECTIONS)
    with stub_engines(ENGINES) as engines:
        setup = default_setup(engines)
        for threads in THREADS:
            flags = (*setup.flags, "--threads", str(threads))
            with start_router("warmroute", replace(setup, flags=flags)) as router:
                cpu_us = median(measure(router, load).cpu_us for _ in range(ROUNDS))
            print(f"  {threads} threads: {cpu_us:.1f} µs", flush=True)


def main() -> int:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        cpu(Path(folder))
    print(f"\nµs that a request holds and waits for each lock, with {ENGINES} engines")
    for threads in THREADS:
        times = lock_times(threads)
        cells = (f"{k} {t['held_us']:.2f} and {t['waited_us']:.2f}" for k, t in times.items())
        print(f"  {threads} threads:", "; ".join(cells), flush=True)
        if threads == 1:
            # The two locks are never held together, so the slower one sets the ceiling.
            pool_us, index_us = times["pool"]["held_us"], times["index, writing"]["held_us"]
    print(f"  ceiling: {1e6 / pool_us:,.0f} requests/s a model, {1e6 / index_us:,.0f} in all")
    targets.at_most("one model's serial section", pool_us, 5, " µs")

    print("\nOne thread, beside a million blocks of events a second, and caches being cleared")
    times = lock_times(1, "events")
    print(f"  the feed's longest hold: {times['index, writing']['feed_hold_us']:.0f} µs")
    longest_us = max(lock["longest_wait_us"] for lock in times.values())
    targets.under("the longest wait for a lock", longest_us, 1000, " µs")
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
