"""The endpoint picker behind a real Envoy: its CPU, the latency that it adds, and its placement."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean, median

from common.processes import BUILD, free_port
from common.routers import Router, Setup, start_router
from common.targets import Targets
from proxy.bodies import write_new_chats, write_next_turns
from proxy.defaults import MODEL, default_setup, untokenized
from proxy.measure import OTHER_CORE, ROUTER_CORE, Load, measure, stub_engines
from replicas.chats import write_chats
from support.envoy import DUPLEX, Envoy

from placement import over_http

BODIES = {"off": "NONE", "on": DUPLEX}
ROUNDS = 5


@contextmanager
def envoy_before(port: int | None, setup: Setup, bodies: str, pins: bool = True) -> Iterator[Envoy]:
    with Envoy(port, setup.engines, response_body_mode=BODIES[bodies]) as envoy:
        for thread in os.listdir(f"/proc/{envoy.pid}/task") if pins else []:
            os.sched_setaffinity(int(thread), {OTHER_CORE})
        yield envoy


@contextmanager
def picker_behind_envoy(
    setup: Setup, bodies: str, pins: bool = True
) -> Iterator[tuple[Router, Router]]:
    """Gives the picker at the gateway's URL, and at its own."""
    port = free_port()
    setup = replace(setup, flags=[*setup.flags, "--grpc-port", str(port)])
    with (
        start_router("warmroute", setup, ROUTER_CORE if pins else None) as picker,
        envoy_before(port, setup, bodies, pins) as envoy,
    ):
        yield replace(picker, url=envoy.url), picker


def count_tokens(messages: list[dict[str, str]]) -> int:
    text = json.dumps({"messages": messages})
    ids = subprocess.check_output([BUILD / "warmroute", "tokenize", MODEL], input=text, text=True)
    return len(json.loads(ids)["tokens"])


def measure_cpu(scratch: Path, targets: Targets) -> None:
    path = write_next_turns(scratch / "long", message_bytes=1380, messages=245, conversations=24)
    path.write_text(
        path.read_text().replace('"max_tokens": 256', '"max_tokens": 1000, "stream": true')
    )
    chats = [json.loads(line)["messages"] for line in path.read_text().splitlines()[::7]]
    whole, old = (mean(count_tokens(chat[:end]) for chat in chats) for end in (None, -2))
    print(f"Chats of {whole:.0f} tokens on average, {whole - old:.0f} of them new")
    # Two cores cannot carry 100,000 separate events a second. With bodies off the picker sees none
    # of them, so they go in bursts. With bodies on each goes alone, at a tenth of the rate.
    for bodies, rate, events_per_write in [("off", 100, 100), ("on", 10, 1)]:
        pace = ["--events=1000", f"--events-per-write={events_per_write}"]
        with (
            stub_engines(100, 0.004, *pace) as engines,
            picker_behind_envoy(default_setup(engines), bodies) as (gateway, picker),
        ):
            measure(gateway, Load(path, 10, 1, warm_up_s=4))
            missed_before = untokenized(picker)
            result = measure(gateway, Load(path, rate, 10, warm_up_s=5))
            missed = untokenized(picker) - missed_before
        cores = result.cpu_us * 100 / 1e6
        print(
            f"Bodies {bodies}, {rate} requests a second: {result.cpu_us / 1000:.2f} ms a request, "
            f"or {cores:.2f} cores at 100 a second; {result.resident_bytes >> 20} MiB"
        )
        targets.at_most("failed or not tokenized", result.failed + missed, 0, "")
        if bodies == "off":
            targets.under("CPU with bodies off", cores, 0.5, " cores")


def measure_latency(scratch: Path, targets: Targets) -> None:
    load = Load(write_new_chats(scratch / "short"), 1000, 2)
    with stub_engines(8) as engines:
        setup = default_setup(engines)
        with (
            envoy_before(None, setup, "off") as envoy,
            picker_behind_envoy(setup, "off") as (off, _),
            picker_behind_envoy(setup, "on") as (on, _),
        ):
            ways = {"Envoy alone": replace(off, url=envoy.url), "bodies off": off, "bodies on": on}
            rounds = [
                {name: measure(way, load) for name, way in ways.items()} for _ in range(ROUNDS)
            ]
    p99_us = {name: median(each[name].p99_us for each in rounds) for name in ways}
    for name in ways:
        p50_us = median(each[name].p50_us for each in rounds)
        print(f"1 KiB chats, {name}: p50 {p50_us:.0f} µs, p99 {p99_us[name]:.0f} µs")
    for name in ("bodies off", "bodies on"):
        targets.under(f"added p99, {name}", (p99_us[name] - p99_us["Envoy alone"]) / 1000, 1, " ms")
    targets.at_most("failed", sum(r.failed for each in rounds for r in each.values()), 0, "")


def measure_placement(scratch: Path, targets: Targets) -> None:
    count = write_chats(scratch / "chats", duration_s=40, seed=1)
    requests = over_http.read_requests(scratch / "chats", count, 1)
    figures = {"proxy": over_http.run_live("warmroute", requests)}
    for bodies in BODIES:
        with over_http.modelled_engines() as engines:
            setup = over_http.auto_with_events(engines)
            with picker_behind_envoy(setup, bodies, pins=False) as (gateway, _):
                figures[f"bodies {bodies}"] = over_http.measure(bodies, [gateway.url], requests)
    proxy = figures["proxy"]
    for name, own in figures.items():
        print(
            f"{count} turns, {name}: first token {own.ttft_mean_s:.3f} s, hits {own.hit_rate:.1%}"
        )
        if own is not proxy:
            targets.at_most("first token", own.ttft_mean_s / proxy.ttft_mean_s, 1.05, "x")
            targets.at_least("cache hits", own.hit_rate / proxy.hit_rate, 0.95, "x")
            targets.at_most("failed", own.rejected, 0, "")


def main() -> int:
    parts = {"cpu": measure_cpu, "latency": measure_latency, "placement": measure_placement}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts, action="append")
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="warmroute-picker-") as scratch:
        for name in parser.parse_known_args()[0].part or parts:
            parts[name](Path(scratch), targets)
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
