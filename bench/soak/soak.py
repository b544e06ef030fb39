"""Mixed traffic under engine kills, stalls, garbage replies, reloads and clients that leave."""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from common.processes import resident_bytes
from common.targets import Targets
from soak.chaos import Chaos
from soak.clients import LEFT, REFUSED, WHOLE, Judge, Violation, choose_call, leave_early
from support.client import CHAT, Connection
from support.envoy import Envoy, envoy_config, over_http2
from support.process import Router, SimEngine

CLIENTS = 8
CONSOLE_REQUESTS = 100_000
FAILED = "FAILED"
BY_GATEWAY = "sent through Envoy"
# Long enough for idle connections to engines to close, and for every feed to reconnect.
SETTLING_S = 10
LOAD_GAUGES = [
    "vllm:num_requests_running",
    "vllm:num_requests_waiting",
    "vllm:num_prefill_requests",
    "vllm:num_decoding_requests",
    "warmroute_buffered_bytes",
    "warmroute_client_streams",
    "warmroute_engine_in_flight",
    "warmroute_engines_ejected",
    "warmroute_queue_bytes",
    "warmroute_resume_kept_bytes",
]


def run_client(router: Router, judge: Judge, chance: random.Random, until: float) -> Counter[str]:
    endings: Counter[str] = Counter()
    connection = None
    while time.monotonic() < until:
        call = choose_call(chance)
        connection = connection or Connection(router.host, router.port)
        try:
            if chance.random() < 0.1:
                ending = leave_early(call, connection, chance)
            else:
                call.send(connection)
                ending = judge.verdict(call, connection.read_reply())
        except (Violation, AssertionError, OSError, ValueError) as error:
            print(f"  {time.strftime('%T')} {call.path} {call.body[-90:]!r}: {error!r}", flush=True)
            ending = FAILED
        endings[ending] += 1
        if ending not in (WHOLE, REFUSED) or chance.random() < 0.1:
            connection.close()
            connection = None
        time.sleep(chance.uniform(0, 0.3))
    if connection:
        connection.close()
    return endings


def run_gateway_client(envoy: Envoy, chance: random.Random, until: float) -> Counter[str]:
    """A gateway hides no fault, so only what these leave behind in the router is judged."""
    endings: Counter[str] = Counter()
    while time.monotonic() < until:
        call = choose_call(chance)
        with Connection(envoy.host, envoy.port) as connection, suppress(OSError, AssertionError):
            connection.socket.settimeout(5)
            endings[BY_GATEWAY] += 1
            if chance.random() < 0.1:
                leave_early(call, connection, chance)
            else:
                call.send(connection)
                _ = connection.read_reply().body
        time.sleep(chance.uniform(0, 0.3))
    return endings


def start_gateways(stack: ExitStack, router: Router) -> list[Envoy]:
    """Two that ask the picker, with bodies and without, and one that calls it over HTTP/2."""
    in_front = envoy_config(None, [router], tls=False, modes={})
    over_http2(in_front["static_resources"]["clusters"][0])
    envoys = [Envoy(router), Envoy(router, response_body_mode="NONE"), Envoy(None, config=in_front)]
    return [stack.enter_context(each) for each in envoys]


def fill_console(router: Router) -> int:
    """Gives the bytes that it took. The soak's own traffic would fill the console's list of
    requests only after an hour, which would look like a leak."""
    before = resident_bytes([router.pid])
    with router.connect() as connection:
        for _ in range(CONSOLE_REQUESTS):
            assert connection.request("POST", CHAT, b"not JSON").status == 400
    return resident_bytes([router.pid]) - before


def idle_descriptors(router: Router) -> int:
    """The fewest over a few seconds, since a scrape opens some."""
    time.sleep(SETTLING_S)
    counts = []
    for _ in range(25):
        counts.append(len(os.listdir(f"/proc/{router.pid}/fd")))
        time.sleep(0.2)
    return min(counts)


def soak(chaos: Chaos, judge: Judge, seconds: float, seed: int) -> tuple[Counter[str], list[int]]:
    """Gives how the requests ended, and the router's memory over time."""
    router, until = chaos.router, time.monotonic() + seconds
    strikes: Counter[str] = Counter()
    resident = []
    with ExitStack() as stack:
        gateways = start_gateways(stack, router)
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS + len(gateways)))
        clients = [
            pool.submit(run_client, router, judge, random.Random(f"{seed}/{number}"), until)
            for number in range(CLIENTS)
        ] + [
            pool.submit(run_gateway_client, envoy, random.Random(f"{seed}/g{number}"), until)
            for number, envoy in enumerate(gateways)
        ]
        while time.monotonic() < until:
            strikes[chaos.strike()] += 1
            router.metrics()
            resident.append(resident_bytes([router.pid]))
            time.sleep(1)
    chaos.calm_down()
    print("  faults:", ", ".join(f"{count} {kind}" for kind, count in strikes.most_common()))
    return sum((client.result() for client in clients), Counter()), resident


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"Soaking for {options.minutes:g} minutes, on modelled engines", flush=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        chaos = Chaos(stack, folder, random.Random(options.seed))
        judge = Judge(stack.enter_context(SimEngine("--speedup", 1000)))
        console_bytes = fill_console(chaos.router)
        descriptors = idle_descriptors(chaos.router)
        endings, resident = soak(chaos, judge, options.minutes * 60, options.seed)
        leaked = idle_descriptors(chaos.router) - descriptors
        metrics = chaos.router.metrics()

    for ending, count in endings.most_common():
        print(f"  {count:7} {ending}")
    print(f"  {metrics.total('warmroute_streams_resumed_total'):.0f} streams were resumed")
    del endings[BY_GATEWAY]
    assert endings[WHOLE] > endings.total() / 2 > endings[LEFT], "too few answers to show anything"
    # The first quarter fills the caches.
    quarter = max(1, len(resident) // 4)
    early, late = (
        statistics.mean(part) - console_bytes
        for part in (resident[quarter:][:quarter], resident[-quarter:])
    )
    print(
        f"  memory: {early / 2**20:.1f} MiB in the second quarter, {late / 2**20:.1f} in the last,"
        f" besides the console's {console_bytes / 2**20:.1f}"
    )

    targets = Targets()
    targets.at_most("requests with no whole answer and no clear error", endings[FAILED], 0, "")
    for gauge in LOAD_GAUGES:
        assert gauge in metrics.types, f"{gauge} is missing"
        targets.at_most(gauge, sum(abs(sample.value) for sample in metrics.select(gauge)), 0, "")
    connections = metrics.total("warmroute_client_connections")
    targets.at_most("client connections besides the one that asks", connections - 1, 0, "")
    targets.at_most("growth of memory", (late / early - 1) * 100, 5, "%")
    targets.at_most("descriptors left open", leaked, 0, "")
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
