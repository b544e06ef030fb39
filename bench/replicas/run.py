"""Three replicas under `auto` beside one router, with and without sharing, on modelled engines."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from common.processes import cpu_seconds
from common.routers import start_router
from common.targets import Targets
from placement.over_http import Request, auto_with_events, measure, modelled_engines, read_requests
from placement.replays import Figures, replay
from replicas.chats import write_chats
from support.client import Client
from support.redis import Redis
from support.replicas import wait_for_peers

REPLICAS = 3
MOST_SLOWDOWN = 1.1
NAMES = ("one router", "three, sharing", "three, not sharing")
GENERATED = ("chat", "agents", "hot-prefix", "no-reuse")
SPEEDUPS = {"conversation": 7, "synthetic": 8}
CHATS_S = 50
CHATS_SPEEDUP = 1.5


def judge(targets: Targets, runs: Sequence[Figures]) -> None:
    one, sharing, apart = (run.ttft_mean_s for run in runs)
    print(f"    without sharing, the mean first token is {apart / one:.2f}x one router's")
    targets.at_most("with sharing", sharing / one, MOST_SLOWDOWN, "x")
    targets.at_most("failed or rejected", sum(run.rejected for run in runs), 0, "")


def compare_in_replay(targets: Targets, title: str, arguments: Sequence[object]) -> None:
    print(f"\n{title}, in replay", flush=True)
    several = ["--replicas", REPLICAS]
    runs = [
        replace(replay([*arguments, *flags], ["auto"])[0], policy=name)
        for name, flags in zip(NAMES, ([], several, [*several, "--no-sharing"]), strict=True)
    ]
    print(*(f"    {run}" for run in runs), sep="\n")
    judge(targets, runs)


def run_routers(name: str, count: int, shares: bool, requests: Sequence[Request]) -> Figures:
    with ExitStack() as stack:
        engines = stack.enter_context(modelled_engines())
        redis = stack.enter_context(Redis()) if shares else None
        setup = auto_with_events(engines, *(["--state-url", redis.url] if redis else []))
        routers = [stack.enter_context(start_router("warmroute", setup)) for _ in range(count)]
        for router in routers if redis else []:
            wait_for_peers(Client(router.url), count - 1)
        figures = measure(name, [router.url for router in routers], requests)
        router_s = sum(cpu_seconds(router.pids) for router in routers)
        store = f", the store {cpu_seconds([redis.pid]):.1f} s" if redis else ""
        print(f"    {figures}\n{'':29}CPU: the routers {router_s:.1f} s{store}", flush=True)
        return figures


def compare_live(targets: Targets, title: str, requests: Sequence[Request]) -> None:
    print(f"\n{len(requests)} requests of {title}, over HTTP and through Redis", flush=True)
    setups = ((1, False), (REPLICAS, True), (REPLICAS, False))
    runs = [run_routers(name, *setup, requests) for name, setup in zip(NAMES, setups, strict=True)]
    judge(targets, runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", default=os.environ.get("TRACES"), help="Mooncake's traces")
    parser.add_argument("--only", choices=("replay", "live"))
    parser.add_argument("--live-trace", choices=("chats", *SPEEDUPS), default="chats")
    parser.add_argument("--seed", type=int, default=7, help="of the generated workloads")
    options = parser.parse_args()
    traces = {name: Path(options.traces or "", f"{name}_trace.jsonl") for name in SPEEDUPS}
    if options.live_trace in traces and not options.traces:
        parser.error(f"--live-trace {options.live_trace} needs --traces")
    targets = Targets()

    if options.only != "live":
        for name in GENERATED:
            compare_in_replay(targets, name, ["--workload", name, "--seed", options.seed])
        for name, speedup in SPEEDUPS.items() if options.traces else ():
            compare_in_replay(targets, f"{name} x{speedup}", [traces[name], "--speedup", speedup])
    if options.only != "replay":
        if options.live_trace in traces:
            requests = read_requests(traces[options.live_trace], 1000, SPEEDUPS[options.live_trace])
        else:
            with tempfile.TemporaryDirectory() as folder:
                chats = Path(folder, "chats.jsonl")
                count = write_chats(chats, CHATS_S, options.seed)
                requests = read_requests(chats, count, CHATS_SPEEDUP)
        compare_live(targets, options.live_trace, requests)
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
