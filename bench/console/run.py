"""The console's memory, and what it adds to the CPU time, unread and while a page polls it."""

import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from common.processes import BUILD, cpu_seconds
from common.routers import Router, Setup, start_router
from common.targets import Targets
from proxy.bodies import write_bodies
from proxy.measure import ROUTER_CORE, Load, Result, measure, stub_engines

RATE = 5000
SECONDS = 3
ROUNDS = 3
REPEATS = 100
MODES = ("off", "unread", "read")


def poll(url: str, query: str) -> str:
    """As the page does. Gives the query for the next poll."""
    with urlopen(f"{url}/console/state?{query}", timeout=10) as reply:
        state = json.load(reply)
    urlopen(f"{url}/console/requests?limit=6", timeout=10).read()
    seen = [f"{name}={state[name]['last']}" for name in ("samples", "decisions")]
    return "&".join([f"instance={state['instance']}", *seen])


@contextmanager
def open_page(url: str, engines: int) -> Iterator[None]:
    done = threading.Event()

    def keep_polling() -> None:
        query = poll(url, "")
        while not done.wait(max(1, engines // 300)):
            query = poll(url, query)

    thread = threading.Thread(target=keep_polling)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def settled_router(engines: list[str], mode: str) -> Iterator[Router]:
    flags = [] if mode == "off" else ["--enable-console"]
    with start_router("warmroute", Setup(engines, flags=flags), ROUTER_CORE) as router:
        time.sleep(0.5)  # for the first scrapes
        yield router


def report_unit_costs(engines: list[str]) -> None:
    with settled_router(engines, "read") as router:
        query = poll(router.url, "")
        explain = partial(urlopen, router.url + "/explain", b'{"model":"m","prompt":"Hi"}', 10)
        acts: dict[str, Callable[[], object]] = {
            "a poll": lambda: poll(router.url, query),
            "an /explain": lambda: explain().read(),
        }
        for name, act in acts.items():
            before_s = cpu_seconds(router.pids)
            for _ in range(REPEATS):
                act()
            print(f"  {name}: {1e3 * (cpu_seconds(router.pids) - before_s) / REPEATS:.2f} ms")


def under_load(engines: list[str], mode: str, bodies: Path) -> Result:
    with (
        settled_router(engines, mode) as router,
        open_page(router.url, len(engines)) if mode == "read" else nullcontext(),
    ):
        return measure(router, Load(bodies, RATE, SECONDS))


def report_load(engines: list[str], bodies: Path, targets: Targets) -> None:
    rounds = [{mode: under_load(engines, mode, bodies) for mode in MODES} for _ in range(ROUNDS)]
    medians = {mode: statistics.median(each[mode].cpu_us for each in rounds) for mode in MODES}
    for mode in MODES:
        print(f"  {mode}, µs a request:", *(f"{each[mode].cpu_us:.1f}" for each in rounds))
        targets.at_most("failed", sum(each[mode].failed for each in rounds), 0, "")
    for mode, limit in [("unread", 10), ("read", 15)]:
        added = 100 * (medians[mode] / medians["off"] - 1)
        targets.at_most(f"added while {mode}", added, limit, "%")


def report_records(targets: Targets) -> None:
    program = BUILD / "bench/console_records"
    usual, worst = (json.loads(subprocess.check_output([program, x])) for x in ("usual", "worst"))
    print("The records of requests to 1,000 engines, from 100 tenants")
    targets.at_most("a record, while the store fills", usual["filling_us"], 1, " µs")
    targets.at_most("a record, once it is full", usual["full_us"], 1, " µs")
    targets.at_most("a search by id", usual["search_ms"], 20, " ms")
    targets.at_most("memory when full", usual["full_mib"], 32, " MiB")
    targets.at_most("memory when full of the largest records", worst["full_mib"], 128, " MiB")


def main() -> int:
    targets = Targets()
    report_records(targets)
    with tempfile.TemporaryDirectory() as folder:
        bodies = Path(folder) / "bodies"
        write_bodies(bodies, 1024)
        for count in (8, 1000):
            print(f"The router's CPU time with {count} engines")
            with stub_engines(count) as engines:
                report_unit_costs(engines)
                report_load(engines, bodies, targets)
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
