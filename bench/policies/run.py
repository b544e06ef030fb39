"""What it costs to read and place a request, and whether the prefix index stays in its bound."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common.processes import BUILD, resident_bytes
from common.routers import Router, Setup, start_router
from common.targets import Targets
from proxy.bodies import STAMP
from proxy.measure import OTHER_CORE, ROUTER_CORE, stub_engines
from support.client import Client

MIB = 1 << 20
INDEX_MIB = 16
MAX_ROUNDS = 60
PROMPT_BYTES = 4096


def time_steps() -> None:
    print("Without HTTP, for each request or event", flush=True)
    for line in subprocess.check_output([BUILD / "bench/policies_bench"], text=True).splitlines():
        name, measured_us = line.split("\t")
        print(f"  {name}: {measured_us} µs")


def send_new_prompts(router: Router, round_number: int, seconds: float) -> int:
    """Returns how many were answered."""
    prompt = f"{round_number} {STAMP}".ljust(PROMPT_BYTES, ".")
    with tempfile.TemporaryDirectory() as folder:
        bodies = Path(folder, "bodies")
        bodies.write_text(json.dumps({"model": "m", "prompt": prompt}))
        flags = [f"--url={router.url}/v1/completions", f"--bodies={bodies}", "--rate=25000"]
        flags += ["--warm-up=0", f"--duration={seconds}"]
        command = ["taskset", "-c", str(OTHER_CORE), str(BUILD / "bench/load"), *flags]
        report = subprocess.check_output(command, text=True, timeout=seconds + 60)
    return int(json.loads(report.splitlines()[-1])["answered"])


def engines_of(router: Router, numbers: range) -> dict[int, str]:
    client = Client(router.url)
    return {
        number: client.chat(f"known {number}".ljust(PROMPT_BYTES)).headers["X-Warmroute-Engine"]
        for number in numbers
    }


def fill_index(targets: Targets, requests: int) -> None:
    print(f"\n{requests:,} distinct 4 KiB prompts, prefixaware, 64 engines", flush=True)
    answered, resident_mib = 0, []
    with stub_engines(64) as engines:
        setup = Setup(engines, "prefixaware", flags=[f"--prefix-index-bytes={INDEX_MIB * MIB}"])
        with start_router("warmroute", setup, ROUTER_CORE) as router:
            for round_number in range(MAX_ROUNDS):
                answered += send_new_prompts(router, round_number, 4)
                resident_mib.append(resident_bytes(router.pids) / MIB)
                print(f"  {answered:9,} answered, {resident_mib[-1]:.1f} MiB resident", flush=True)
                if answered >= requests:
                    break
            first = engines_of(router, range(200))
            between = send_new_prompts(router, MAX_ROUNDS, 0.4)
            again = engines_of(router, range(199, -1, -1))
    targets.at_most("requests not sent", max(0, requests - answered), 0, "")
    half = len(resident_mib) // 2
    growth_mib = resident_mib[-1] - max(resident_mib[: half + 1])
    targets.at_most("growth over the second half", growth_mib, 2, " MiB")
    moved = sum(first[number] != again[number] for number in first)
    targets.at_most(f"of 200 prompts, forgotten after {between:,} others", moved, 0, "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    options = parser.parse_args()
    targets = Targets()
    time_steps()
    fill_index(targets, options.requests)
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
