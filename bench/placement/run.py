"""How well `auto` places, beside six rival rules in replay and two rival routers over HTTP."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from common.processes import BUILD
from common.routers import RUST_ROUTERS
from common.targets import Targets
from placement.ablation import ablate
from placement.over_http import read_requests, run_live
from placement.replays import RIVALS, Figures, best_of, cpu_s, highest_speedup, replay

from placement import splitting

# The last speed-up of each overloads 16 engines.
SPEEDUPS = {"conversation": (4, 7, 8.5), "synthetic": (4, 8, 11)}
GENERATED = (
    "--workload agents",
    "--workload hot-prefix",
    "--workload no-reuse",
    "--workload no-reuse --speedup 1.3",
    "--workload long-answers",
    "--workload chat --engine-speeds 1.5,1,0.5,1",
    "--workload chat --engines 4",
    "--workload chat --engines 128 --limit 40000",
    "--workload chat --non-streaming 0.5",
    "--workload chat --non-streaming 1",
    "--workload chat --no-kv-events",
    "--workload chat --no-kv-events --no-tokenizer",
)
OVERLOAD = "--workload no-reuse --limit 8000 --speedup 8"
ADAPTERS = "--workload adapters --engines 4 --engine-max-loras 8 --count-from 60"
CAPACITY = {"conversation": 8.6, "synthetic": 12}
LIVE_REQUESTS = 1300
LIVE_SPEEDUP = 7


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.targets = Targets()
        self.pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))

    def trace(self, name: str) -> Path:
        return Path(self.options.traces) / f"{name}_trace.jsonl"

    def compare(
        self, title: str, arguments: Sequence[object], also: Sequence[str] = ()
    ) -> tuple[Figures, Figures]:
        print(f"\n{title}", flush=True)
        policies = ("auto", *also, *RIVALS)
        runs = list(self.pool.map(lambda policy: replay(arguments, [policy])[0], policies))
        best = best_of(runs[-len(RIVALS) :])
        for figures in (*runs, best):
            print(f"    {figures}")
        self.targets.at_most("rejected", runs[0].rejected, 0, "")
        return runs[0], best

    def ratio(self, what: str, ours: float, theirs: float, limit: float) -> None:
        self.targets.at_most(f"{what} over the best rival's", ours / theirs, limit, "x")

    def rows(self) -> None:
        for name, speedups in SPEEDUPS.items():
            for speedup in speedups:
                arguments = [self.trace(name), "--speedup", speedup]
                ours, best = self.compare(
                    f"{name} x{speedup}", arguments, ("roundrobin", "loadaware")
                )
                self.ratio("mean first token", ours.ttft_mean_s, best.ttft_mean_s, 1.03)
                self.ratio("mean whole request", ours.e2e_mean_s, best.e2e_mean_s, 1)
                if speedup == speedups[-1]:
                    self.ratio("p99 first token", ours.ttft_p99_s, best.ttft_p99_s, 1.5)
                    share = best.in_slo / ours.in_slo
                    self.targets.at_most(
                        "the best rival's share in the SLO over ours", share, 0.5, "x"
                    )

    def capacity(self) -> None:
        for name in SPEEDUPS:
            print(f"\n{name}: the highest speed-up with 90% in the SLO", flush=True)
            policies = ("auto", *RIVALS)
            highest = list(self.pool.map(partial(highest_speedup, [self.trace(name)]), policies))
            print("   ", ", ".join(f"{p} {x:.2f}" for p, x in zip(policies, highest, strict=True)))
            self.targets.at_most(
                "the best rival's plus 10%", 1.1 * max(highest[1:]), highest[0], "x"
            )
            self.targets.at_least("auto's", highest[0], CAPACITY[name], "x")

    def adapters(self) -> None:
        arguments = [*ADAPTERS.split(), "--seed", self.options.seed]
        ours, best = self.compare(ADAPTERS, arguments)
        (plain,) = replay(arguments, ["roundrobin"])
        print(f"    {ours.adapter_loads} loads, and {plain.adapter_loads} under roundrobin")
        share = ours.adapter_loads / plain.adapter_loads
        self.targets.at_most("loads over roundrobin's", share, 0.2, "x")
        self.ratio("mean first token", ours.ttft_mean_s, best.ttft_mean_s, 1)

    def ablation(self) -> None:
        print("\nThe largest effects of making each constant neutral", flush=True)
        idle = ablate(self.pool, Path(self.options.traces))
        self.targets.at_most("constants that move nothing", len(idle), 0, "")

    def generated(self) -> None:
        for flags in GENERATED:
            ours, best = self.compare(flags, [*flags.split(), "--seed", self.options.seed])
            self.ratio("mean first token", ours.ttft_mean_s, best.ttft_mean_s, 1.05)
            self.ratio("mean whole request", ours.e2e_mean_s, best.e2e_mean_s, 1.05)
            self.targets.at_most(
                "the best rival's share in the SLO over ours", best.in_slo / ours.in_slo, 1.05, "x"
            )

    def live(self) -> None:
        print(f"\nThe first {LIVE_REQUESTS} requests of conversation x{LIVE_SPEEDUP}", flush=True)
        trace = self.trace("conversation")
        arguments = [trace, "--speedup", LIVE_SPEEDUP, "--limit", LIVE_REQUESTS]
        replayed, sglang = replay(arguments, ["auto", "sglang"])
        print(f"    {replayed}\n    {sglang}")
        requests = read_requests(trace, LIVE_REQUESTS, LIVE_SPEEDUP)
        for router in self.options.routers.split(","):
            measured = run_live(router, requests)
            print(f"    {measured}", flush=True)
            if router != "warmroute":
                continue
            self.targets.at_most("failed", measured.rejected, 0, "")
            for key in (
                "ttft_mean_s",
                "ttft_p50_s",
                "ttft_p99_s",
                "e2e_mean_s",
                "hit_rate",
                "in_slo",
            ):
                gap = abs(getattr(replayed, key) / getattr(measured, key) - 1)
                self.targets.at_most(f"replay's {key} is off by", 100 * gap, 15, "%")

    def split(self) -> None:
        traffic: dict[str, list[object]] = {name: [self.trace(name)] for name in CAPACITY}
        traffic["agents"] = ["--workload", "agents", "--seed", self.options.seed]
        for title, arguments in traffic.items():
            splitting.compare(f"{title}, with roles", arguments, self.pool, self.targets)

    def decision(self) -> None:
        times = json.loads(subprocess.check_output([BUILD / "bench/decision"]))
        print("\nA decision among 256 engines")
        print(f"    p50 {times['p50_us']:.1f} us, p99 {times['p99_us']:.1f} us")
        self.targets.at_most("mean", times["mean_us"], 20, " us")

    def queue(self) -> None:
        print(f"\nThe CPU time of a replay with a full queue: {OVERLOAD}", flush=True)
        flags = OVERLOAD.split()
        rounds = [(cpu_s(flags), cpu_s([*flags, "--queue-max-requests", 0])) for _ in range(5)]
        queued, unqueued = map(statistics.median, zip(*rounds, strict=True))
        print(f"    {queued:.2f} s, and {unqueued:.2f} s with --queue-max-requests 0")
        self.targets.at_most("with the queue over without it", queued / unqueued, 3, "x")


def main() -> int:
    needs_traces = {
        "rows": True,
        "capacity": True,
        "split": True,
        "generated": False,
        "adapters": False,
        "ablation": True,
        "live": True,
        "decision": False,
        "queue": False,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", default=os.environ.get("TRACES"), help="Mooncake's traces")
    parser.add_argument("--parts", default=",".join(needs_traces))
    parser.add_argument("--routers", default=",".join(("warmroute", *RUST_ROUTERS)))
    parser.add_argument("--seed", type=int, default=7, help="of the generated workloads")
    options = parser.parse_args()
    bench = Bench(options)
    for part in options.parts.split(","):
        if part not in needs_traces:
            parser.error(f"--parts takes {', '.join(needs_traces)}")
        if needs_traces[part] and not options.traces:
            print(f"\nSkipped {part}: set TRACES to the folder of the traces (see docs/replay.md).")
        else:
            getattr(bench, part)()
    return bench.targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
