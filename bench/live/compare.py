"""Real routers in front of real vLLMs that have a timer in place of the GPU."""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from queue import Queue
from statistics import mean, quantiles
from urllib.request import urlopen

from common.processes import machine_busy_seconds
from common.targets import Targets
from live import contenders
from live.clients import Run, Sample, front_end_us
from live.engines import ENGINES, KV_TOKENS, STEP_TOKENS, STEP_US, Fleet, timed_fleet
from live.workloads import BLOCK_TOKENS, WORKLOADS, Workload, write_trace
from placement.replays import Figures, replay

MOST_BUSY_PERCENT = 80


def summarize(name: str, workload: Workload, samples: Sequence[Sample]) -> Figures:
    """Times are of the requests that were sent in the window, however late they ended."""
    start_s, end_s = workload.warm_up_s, workload.warm_up_s + workload.seconds
    counted = [one for one in samples if start_s <= one.sent_s < end_s]
    wholes = [one.ended_s - one.sent_s for one in counted if one.ended_s]
    firsts = [one.first_token_s - one.sent_s for one in counted if one.first_token_s]
    percentiles = quantiles(firsts, n=100, method="inclusive")
    answers = sum(start_s <= (one.ended_s or 0) < end_s for one in samples)
    return Figures(
        policy=name,
        ttft_mean_s=mean(firsts),
        ttft_p50_s=percentiles[49],
        ttft_p99_s=percentiles[98],
        ttft_max_s=max(firsts),
        e2e_mean_s=mean(wholes),
        hit_rate=sum(o.cached_tokens for o in counted) / sum(o.prompt_tokens for o in counted),
        rejected=len(counted) - len(wholes),
        per_second=answers / workload.seconds,
    )


def show(figures: Figures) -> None:
    print(
        f"  {figures.policy:<24} {figures.per_second:5.2f} turns/s, first token"
        f" {figures.ttft_mean_s:5.2f} s, p99 {figures.ttft_p99_s:5.1f}, longest"
        f" {figures.ttft_max_s:5.1f}, whole {figures.e2e_mean_s:5.2f} s,"
        f" hits {figures.hit_rate:3.0%}, failed {figures.rejected}",
        flush=True,
    )


class Comparison:
    def __init__(self, name: str, seed: int, folder: Path, targets: Targets) -> None:
        self.name, self.workload = name, WORKLOADS[name]
        self.seed, self.targets = seed, targets
        self.trace, self.learnt = folder / f"{name}.jsonl", folder / f"{name}.metrics"

    def measure(self, name: str, fleets: Queue[Fleet]) -> tuple[Figures, float]:
        """Also gives how busy the machine was, in percent."""
        fleet = fleets.get()
        try:
            fleet.reset(self.workload.is_rough)
            return self.measure_on(name, fleet)
        finally:
            fleets.put(fleet)

    def measure_on(self, name: str, fleet: Fleet) -> tuple[Figures, float]:
        with contenders.start(name, fleet.engines) as router:
            time.sleep(2)  # every engine has then been registered and subscribed to
            run = Run(router.url, self.workload, self.seed)
            busy_s = machine_busy_seconds()
            samples = asyncio.run(run.play())
            busy = 100 * (machine_busy_seconds() - busy_s) / run.now_s() / (os.cpu_count() or 1)
            if name == "warmroute":
                with urlopen(f"{router.url}/metrics", timeout=10) as page:
                    self.learnt.write_bytes(page.read())
        return summarize(name, self.workload, samples), busy

    def report(self, results: Sequence[tuple[Figures, float]], front_end: Sequence[float]) -> None:
        print(f"\n{self.name}")
        for figures, _ in results:
            show(figures)
        busiest = max(busy for _, busy in results)
        self.targets.at_most("the machine's CPU", busiest, MOST_BUSY_PERCENT, "%")
        rivals = {figures.policy: figures for figures, _ in results}
        ours = rivals.pop("warmroute", None)
        if ours and rivals:
            self.judge(ours, list(rivals.values()))
        if ours:
            self.check_replay(ours, front_end)

    def judge(self, ours: Figures, rivals: Sequence[Figures]) -> None:
        targets = self.targets
        targets.at_most("failed", ours.rejected, 0, "")
        best = max(rivals, key=lambda rival: rival.per_second)
        lead = ours.per_second / best.per_second
        if self.name == "agents-overload":
            targets.at_least("turns a second over the best rival's", lead, 1.35, "x")
            targets.at_most("p99 first token", ours.ttft_p99_s, best.ttft_p99_s, " s")
            targets.at_most("longest first token", ours.ttft_max_s, best.ttft_max_s, " s")
            return
        targets.at_least("turns a second over the best rival's", lead, 0.97, "x")
        whole = ours.e2e_mean_s / min(rival.e2e_mean_s for rival in rivals)
        targets.at_most("whole request over the best rival's", whole, 1.05, "x")
        if self.workload.turns > 1:
            first = ours.ttft_mean_s / min(rival.ttft_mean_s for rival in rivals)
            targets.under("first token over the best rival's", first, 1, "x")

    def check_replay(self, ours: Figures, front_end: Sequence[float]) -> None:
        """Replay has no rough engines, so for those it has only what the router learnt."""
        workload = self.workload
        write_trace(self.trace, workload, self.seed)
        timings = {}
        if not workload.is_rough:
            timings["true"] = ["--engine-step-us", ",".join(map(str, STEP_US))]
            timings["true"] += ["--engine-front-end-us", ",".join(map(str, front_end))]
        if "warmroute_learned_step_seconds{" in self.learnt.read_text():
            timings["learnt"] = ["--engine-timing", str(self.learnt)]
        for kind, flags in timings.items():
            (figures,) = replay([self.trace, *replay_flags(workload), *flags], ["auto"])
            figures.policy = f"replay, {kind} timing"
            show(figures)
            for what, key in (("throughput", "per_second"), ("first token", "ttft_mean_s")):
                gap = abs(getattr(figures, key) / getattr(ours, key) - 1)
                if kind == "true":
                    self.targets.at_most(f"replay's {what} is off by", 100 * gap, 15, "%")


def replay_flags(workload: Workload) -> list[object]:
    return [
        *("--engines", ENGINES, "--block-tokens", BLOCK_TOKENS, "--no-kv-events"),
        *("--engine-kv-tokens", KV_TOKENS, "--engine-max-num-batched-tokens", STEP_TOKENS),
        *("--engine-max-num-seqs", workload.max_num_seqs),
        *("--count-from", workload.warm_up_s),
        *("--count-until", workload.warm_up_s + workload.seconds),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    routers = ["warmroute", *contenders.RIVALS]
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--routers", nargs="+", choices=routers, default=routers)
    parser.add_argument("--together", type=int, default=2, help="fleets, of 7 GB each, at once")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the traces and the learnt timings")
    options = parser.parse_args()
    targets = Targets()
    for limit, names in groupby(options.workloads, lambda name: WORKLOADS[name].max_num_seqs):
        with ExitStack() as stack:
            folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            comparisons = [Comparison(name, options.seed, folder, targets) for name in names]
            # Starting a fleet takes longer than one short run.
            together = options.together if len(comparisons) > 1 else 1
            fleets: Queue[Fleet] = Queue()
            for _ in range(together):
                fleets.put(stack.enter_context(timed_fleet(limit)))
            front_end = front_end_us(fleets.queue[0].engines[0].url)
            print(f"The front end takes {front_end[0]:.0f} µs, and {front_end[1]:.1f} a token")
            pool = stack.enter_context(ThreadPoolExecutor(together))
            alone = [router for router in options.routers if router in contenders.HUNGRY]
            runs = [
                [pool.submit(one.measure, r, fleets) for r in options.routers if r not in alone]
                for one in comparisons
            ]
            results = [[future.result() for future in futures] for futures in runs]
            for one, shared in zip(comparisons, results, strict=True):
                one.report([*shared, *(one.measure(router, fleets) for router in alone)], front_end)
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
