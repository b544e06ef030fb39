"""What the data path costs, beside nginx, haproxy and the Rust routers."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import astuple, replace
from pathlib import Path
from statistics import median

from common.processes import BUILD, resident_bytes
from common.routers import PROMPT_HAPROXY, RUST_ROUTERS, Router, Setup, start_router
from common.targets import Targets
from proxy.bodies import write_bodies, write_new_chats, write_next_turns
from proxy.defaults import CONNECTIONS, default_setup, untokenized
from proxy.features import with_features
from proxy.measure import OTHER_CORE, ROUTER_CORE, Load, Result, measure, stub_engines
from tokens import run as tokens

KIB, MIB = 1 << 10, 1 << 20
ROUTERS = ("warmroute", "nginx", "haproxy", *RUST_ROUTERS)


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.routers: Sequence[str] = options.routers.split(",")
        self.rounds: int = options.rounds
        self.seconds: float = options.seconds
        self.program: Path = options.program
        self.folder = folder
        self.targets = Targets()

    def bodies(self, size_bytes: int, *, chat: bool = True, stream: bool = False) -> Path:
        path = self.folder / f"{size_bytes}-{chat}-{stream}"
        if not path.exists():
            write_bodies(path, size_bytes, chat=chat, stream=stream)
        return path

    def in_turn(
        self, routers: dict[str, Router], load: Load, repeats: int = 1
    ) -> dict[str, Result]:
        """Medians of rounds that take the routers in turn, so that drift hits all alike."""
        rounds = [
            {name: measure(router, load) for name, router in routers.items()}
            for _ in range(self.rounds * repeats)
        ]
        results = {}
        for name in routers:
            cpu, p50, p99, failed, resident = zip(*(astuple(r[name]) for r in rounds), strict=True)
            results[name] = Result(
                median(cpu), median(p50), median(p99), sum(failed), max(resident)
            )
        return results

    def compare(self, title: str, setup: Setup, load: Load, repeats: int = 1) -> dict[str, Result]:
        print(f"\n{title}", flush=True)
        setup = replace(setup, program=self.program)
        also = [PROMPT_HAPROXY] if load.streams and "haproxy" in self.routers else []
        with ExitStack() as stack:
            routers = {
                name: stack.enter_context(start_router(name, setup, ROUTER_CORE))
                for name in (*self.routers, *also)
            }
            if not load.streams and not load.connections:
                routers["direct"] = Router(setup.engines[0], [], 0)
            results = self.in_turn(routers, load, repeats)
            if "--tokenizer" in setup.flags:
                self.targets.at_most("not tokenized", untokenized(routers["warmroute"]), 0, "")
        direct = results.pop("direct", None)
        for name, result in results.items():
            line = f"  {name:16} {result.cpu_us:7.2f} µs CPU"
            if direct:
                line += f"   added p50 {result.p50_us - direct.p50_us:6.0f} µs"
                line += f"   added p99 {result.p99_us - direct.p99_us:6.0f} µs"
            print(line + (f"   {result.failed} failed" if result.failed else ""))
        self.targets.at_most("failed", results["warmroute"].failed, 0, "")
        return results

    def judge(self, results: dict[str, Result], nginx: float, rust: float | None = None) -> None:
        ours = results["warmroute"].cpu_us
        if "nginx" in results:
            self.targets.at_most("CPU against nginx", ours / results["nginx"].cpu_us, nginx, "x")
        rivals = [results[name].cpu_us for name in RUST_ROUTERS if name in results]
        if rust and rivals:
            self.targets.at_most("CPU against the best Rust router", ours / min(rivals), rust, "x")

    def new_chat(self) -> None:
        load = Load(write_new_chats(self.folder / "new"), 0, self.seconds, connections=CONNECTIONS)
        with stub_engines(8) as engines:
            title = "Default set-up: a new 1 KiB chat, 64 connections"
            self.judge(self.compare(title, default_setup(engines), load), nginx=2)

    def next_turn(self) -> None:
        bodies = write_next_turns(self.folder / "turns")
        load = Load(bodies, 0, self.seconds, connections=CONNECTIONS)
        with stub_engines(8) as engines:
            title = "Default set-up: the next turn (1 KiB) of a 64 KiB chat, 64 connections"
            self.judge(self.compare(title, default_setup(engines), load), nginx=3)

    def long_turn(self) -> None:
        print(flush=True)
        tokens.next_turn(tokens.fetch_tokenizer(self.folder / "model"), self.targets)

    def default_events(self) -> None:
        load = Load(self.bodies(KIB, stream=True), 2000, self.seconds, streams=2000)
        with stub_engines(8, event_interval_s=0.05) as engines:
            title = "Default set-up: each event of 2,000 streams, 20 events/s each"
            results = self.compare(title, default_setup(engines, streaming=True), load)
        if "haproxy" in results:
            for rival in ("haproxy", PROMPT_HAPROXY):
                ratio = results["warmroute"].cpu_us / results[rival].cpu_us
                self.targets.at_most(f"CPU against {rival}", ratio, 1, "x")

    def open_stream(self) -> None:
        """The growth from few streams to many, which leaves out what the first ones warm up."""
        print("\nDefault set-up: an open stream", flush=True)
        few, many = (
            Load(self.bodies(KIB, stream=True), 2500, 1, streams=count) for count in (500, 5000)
        )
        with stub_engines(8, event_interval_s=0.25) as engines:
            setup = replace(default_setup(engines, streaming=True), program=self.program)
            for name in self.routers:
                with start_router(name, setup, ROUTER_CORE) as router:
                    before, after = (measure(router, load).resident_bytes for load in (few, many))
                size = (after - before) / (many.streams - few.streams) / KIB
                print(f"  {name:16} {size:7.2f} KiB", flush=True)
                if name == "warmroute":
                    self.targets.at_most("each", size, 8, " KiB")

    def small(self) -> None:
        load = Load(self.bodies(KIB), 4000, self.seconds)
        with stub_engines(4) as engines:
            # The margin is within the noise of a few rounds.
            results = self.compare("1 KiB chat, roundrobin, 4,000/s", Setup(engines), load, 3)
        self.judge(results, nginx=1, rust=1 / 2)

    def logged(self) -> None:
        load = Load(self.bodies(KIB), 4000, self.seconds)
        with stub_engines(4) as engines:
            title = "1 KiB chat, roundrobin, 4,000/s, logging each request"
            self.judge(self.compare(title, Setup(engines, logging=True), load), 1.25, 1 / 2)

    def features(self) -> None:
        print(
            "\n1 KiB chat, roundrobin, 4,000/s, with a route, a key and the request log",
            flush=True,
        )
        with stub_engines(4) as engines, ExitStack() as stack:
            plain = Setup(engines)
            setups = {"plain": plain, "all on": with_features(plain, self.folder)}
            routers = {
                name: stack.enter_context(start_router("warmroute", setup, ROUTER_CORE))
                for name, setup in setups.items()
            }
            results = self.in_turn(routers, Load(self.bodies(KIB), 4000, self.seconds), 3)
        for name, result in results.items():
            print(f"  {name:16} {result.cpu_us:7.2f} µs CPU")
        self.targets.at_most("failed", results["all on"].failed, 0, "")
        self.targets.at_most(
            "CPU against plain", results["all on"].cpu_us / results["plain"].cpu_us, 1.25, "x"
        )

    def large(self) -> None:
        load = Load(self.bodies(64 * KIB), 1000, self.seconds)
        with stub_engines(4) as engines:
            results = self.compare("64 KiB chat, roundrobin, 1,000/s", Setup(engines), load)
        self.judge(results, nginx=1.5, rust=1 / 2)

    def prefix(self) -> None:
        for kind, path in (("chat", "/v1/chat/completions"), ("completion", "/v1/completions")):
            load = Load(self.bodies(64 * KIB, chat=kind == "chat"), 500, self.seconds, path)
            with stub_engines(64) as engines:
                title = f"64 KiB {kind}, prefixaware or cache_aware, 64 engines, 500/s"
                self.judge(self.compare(title, Setup(engines, "prefixaware"), load), 2, 1 / 3)

    def events(self) -> None:
        load = Load(self.bodies(KIB, stream=True), 2000, self.seconds, streams=2000)
        with stub_engines(4, event_interval_s=0.05) as engines:
            title = "Each event of 2,000 streams, 20 events/s each"
            self.judge(self.compare(title, Setup(engines, streaming=True), load), nginx=1.25)

    def footprint(self) -> None:
        print("\nStart and memory", flush=True)
        load = Load(self.bodies(64 * KIB, stream=True), 2500, 1, streams=5000)
        with stub_engines(4, event_interval_s=0.25) as engines:
            setup = Setup(engines, "prefixaware", streaming=True)
            with start_router("warmroute", setup, ROUTER_CORE) as router:
                idle = resident_bytes(router.pids)
                result = measure(router, load)
        self.targets.at_most("start to first answer", router.first_answer_s * 1e3, 100, " ms")
        self.targets.at_most("idle", idle / MIB, 30, " MiB")
        per_stream = (result.resident_bytes - idle) / load.streams / KIB
        self.targets.at_most("each of 5,000 streams of a 64 KiB chat", per_stream, 32, " KiB")
        self.targets.at_most("failed", result.failed, 0, "")

    def fleet(self) -> None:
        load = Load(self.bodies(KIB), 4000, self.seconds)
        for policy in ("roundrobin", "prefixaware", "auto"):
            print(f"\n1 KiB chat, {policy}, 4,000/s, by the number of engines", flush=True)
            with stub_engines(1000) as engines, ExitStack() as stack:
                routers = {
                    str(count): stack.enter_context(
                        start_router("warmroute", Setup(engines[:count], policy), ROUTER_CORE)
                    )
                    for count in (10, 1000)
                }
                results = self.in_turn(routers, load)
            for count, result in results.items():
                print(f"  {count:>5} engines {result.cpu_us:7.2f} µs CPU")
            ratio = results["1000"].cpu_us / results["10"].cpu_us
            self.targets.at_most("1,000 engines against 10", ratio, 1.5, "x")


def main() -> int:
    parts = ["new_chat", "next_turn", "long_turn", "default_events", "open_stream", "small"]
    parts += ["logged", "features", "large", "prefix", "events", "footprint", "fleet"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", default=",".join(parts))
    parser.add_argument("--routers", default=",".join(ROUTERS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--program", type=Path, default=BUILD / "warmroute")
    options = parser.parse_args()
    os.sched_setaffinity(0, {OTHER_CORE})
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        for part in options.parts.split(","):
            getattr(bench, part)()
    return bench.targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
