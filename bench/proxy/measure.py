"""One measurement of one router, which has a core to itself. Load and engines share another."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common.processes import BUILD, cpu_seconds, resident_bytes, running
from common.routers import Router

ROUTER_CORE, OTHER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Load:
    bodies: Path
    rate: int
    seconds: float
    path: str = "/v1/chat/completions"
    streams: int = 0
    connections: int = 0  # if given, each sends as fast as it is answered, and the rate is unused
    warm_up_s: float = 0.4


@dataclass(frozen=True)
class Result:
    cpu_us: float  # per request, or per event if the load is streams
    p50_us: float
    p99_us: float
    failed: int
    resident_bytes: int


@contextmanager
def stub_engines(count: int, event_interval_s: float = 0, *more: str) -> Iterator[list[str]]:
    flags = ["--engines", str(count), "--event-interval", str(event_interval_s), *more]
    with running([BUILD / "bench/stub_engine", *flags], core=OTHER_CORE) as process:
        assert process.stdout is not None
        yield [process.stdout.readline().strip() for _ in range(count)]


def measure(router: Router, load: Load) -> Result:
    flags = {
        "url": router.url + load.path,
        "bodies": load.bodies,
        "rate": load.rate,
        "streams": load.streams,
        "connections": load.connections,
        "warm-up": load.warm_up_s + (load.streams and load.streams / load.rate),
        "duration": load.seconds,
    }
    command = [str(BUILD / "bench/load"), *(f"--{name}={value}" for name, value in flags.items())]
    with running(command, core=OTHER_CORE) as process:
        assert process.stdout is not None
        process.stdout.readline()
        cpu_before_s, started = cpu_seconds(router.pids), time.monotonic()
        # Read shortly before the end, while every stream is still open.
        time.sleep(load.seconds - 0.05)
        cpu_share = (cpu_seconds(router.pids) - cpu_before_s) / (time.monotonic() - started)
        resident = resident_bytes(router.pids)
        report = json.loads(process.stdout.readline())
    per_second = report["events" if load.streams else "answered"] / load.seconds
    failed = report["failed"] + max(0, load.streams - report["opened"])
    cpu_us = 1e6 * cpu_share / max(per_second, 1)
    return Result(cpu_us, report["p50_us"], report["p99_us"], failed, resident)
