"""How tenants share a full fleet of modelled engines."""

import argparse
import asyncio
import resource
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from common.targets import Targets
from support.process import HUB_ENVIRONMENT, Router, SimEngine
from support.tenants import write_keys
from tenants.traffic import Tenant, Traffic

BUSY_SHARE = 0.8
LIGHT_SHARE = 0.1
FLOOD = 10


def p99(tenant: Tenant) -> float:
    return quantiles(tenant.first_token_s, n=100, method="inclusive")[-1]


def describe(title: str, tenant: Tenant) -> None:
    waits = tenant.first_token_s
    print(
        f"  {title:38} p50 {median(waits):6.3f} s  p99 {p99(tenant):6.3f} s  of {len(waits)}",
        flush=True,
    )


def measure(options: argparse.Namespace, engines: list[str], keys: Path, targets: Targets) -> None:
    def run(*tenants: Tenant, seconds: float = options.seconds) -> None:
        flags = (
            "--client-keys-file",
            keys,
            "--static-backends",
            ",".join(engines),
            "--no-access-log",
        )
        with Router(*flags, env=HUB_ENVIRONMENT if options.engines else None) as router:
            traffic = Traffic(router.url, options.model, options.warm_up, seconds, options.scale)
            asyncio.run(traffic.run(*tenants))

    probe = Tenant("flood", options.probe_rate)
    run(Tenant("light", 1), probe, seconds=20)
    capacity = probe.answers / 20 + 1
    print(f"The fleet answers {capacity:.1f} requests a second", flush=True)

    calm, beside = (Tenant("light", LIGHT_SHARE * capacity) for _ in range(2))
    run(calm, Tenant("flood", (BUSY_SHARE - LIGHT_SHARE) * capacity))
    describe(f"light, on a fleet {BUSY_SHARE:.0%} busy", calm)
    flood = Tenant("flood", FLOOD * capacity)
    run(beside, flood)
    describe(f"light, beside {FLOOD} times the capacity", beside)
    share = (flood.answers + beside.answers) / options.seconds / capacity
    print(f"  the fleet then did {share:.0%} of its capacity")
    targets.at_most("the light tenant's p99", p99(beside) / p99(calm), 2, "x")
    targets.at_most("its unanswered requests", beside.sent - len(beside.first_token_s), 0, "")

    heavy, other = Tenant("heavy", FLOOD / 2 * capacity), Tenant("flood", FLOOD / 2 * capacity)
    run(heavy, other)
    ratio = heavy.tokens / other.tokens
    targets.at_most(
        f"weights of 3 to 1 gave {ratio:.2f} to 1, off by", 100 * abs(ratio / 3 - 1), 10, "%"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--warm-up", type=float, default=15)
    parser.add_argument("--engines", help="URLs of running engines, in place of two modelled ones")
    parser.add_argument("--engine-flags", default="", help="for the modelled engines")
    parser.add_argument("--model", default="m")
    parser.add_argument("--scale", type=float, default=1, help="of the prompts' lengths")
    parser.add_argument(
        "--probe-rate", type=float, default=100, help="more than the fleet can take"
    )
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    targets = Targets()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        keys = write_keys(folder / "keys.json", light={}, flood={}, heavy={"weight": 3})
        if options.engines:
            engines = options.engines.split(",")
        else:
            flags = options.engine_flags.split()
            engines = [stack.enter_context(SimEngine(*flags)).url for _ in range(2)]
        measure(options, engines, keys, targets)
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
