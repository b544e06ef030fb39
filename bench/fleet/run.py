"""Changes the fleet under load, against a real API server and modelled engines."""

import argparse
import contextlib
import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address
from pathlib import Path

from common.processes import cpu_seconds
from common.targets import Targets
from fleet.stream_load import StreamLoad
from support import kubernetes
from support.control_plane import CHART_PODS_ROLE, ControlPlane
from support.process import Router, SimEngine
from support.wait import wait_for, wait_until_equal

SMALL_FLEET = 8
LARGE_FLEET = 1000
RELOADS = 100
DELETIONS = 20
# Two of the longest period that the router has, that of scrapes.
IDLE_S = 60
FIRST_ADDRESS = IPv4Address("127.1.0.1")


def start_router(plane: ControlPlane, *flags: object) -> Router:
    account = plane.service_account(CHART_PODS_ROLE)
    return Router(*flags, *account.flags, env=account.env)


@contextlib.contextmanager
def running_fleet(plane: ControlPlane, size: int) -> Iterator[int]:
    """Pods named engine-N, all served by one process. Gives their port."""
    with SimEngine("--host", FIRST_ADDRESS, "--engines", size, "--one-port") as engines:
        with ThreadPoolExecutor(4) as pool:
            names = [f"engine-{number}" for number in range(size)]
            list(pool.map(plane.add_pod, names, [str(FIRST_ADDRESS + n) for n in range(size)]))
        yield engines.port


def report_failures(targets: Targets, what: str, load: StreamLoad) -> None:
    assert load.answered_by, load.failures[:1]
    for failure in load.failures[:3]:
        print(failure, file=sys.stderr)
    sent = len(load.failures) + len(load.answered_by)
    targets.at_most(f"failures in {sent} requests during {what}", len(load.failures), 0, "")


def rolling_replacement(plane: ControlPlane, _: Path, targets: Targets) -> None:
    with contextlib.ExitStack() as stack:
        engines: list[SimEngine] = []

        def add_engine() -> str:
            name, port = f"engine-{len(engines)}", engines[0].port if engines else 0
            engine = SimEngine("--host", FIRST_ADDRESS + len(engines), "--port", port)
            engines.append(stack.enter_context(engine))
            plane.add_pod(name, engine.host)
            return kubernetes.engine_id(name)

        first_ids = {add_engine() for _ in range(SMALL_FLEET)}
        flags = kubernetes.discovery_flags(engines[0].port)
        router = stack.enter_context(start_router(plane, *flags))
        router.wait_for_engines(SMALL_FLEET)
        with StreamLoad(router) as load:

            def await_traffic(ids: set[str]) -> None:
                wait_for(lambda: ids <= set(load.answered_by), "the new engines to get requests")

            await_traffic(first_ids)
            for old in range(SMALL_FLEET):
                await_traffic({add_engine()})
                # As a kubelet with no preStop hook does, this signals the engine at once.
                plane.delete(f"pods/engine-{old}", grace_s=30)
                engines[old].stop()
                plane.delete(f"pods/engine-{old}")
        report_failures(targets, f"a rolling replacement of {SMALL_FLEET} engines", load)


def config_for(reload: int, port: int) -> dict[str, object]:
    """Each differs from the last in its policy and in its engines or how they are found."""
    urls = [f"http://{FIRST_ADDRESS + (reload + n) % SMALL_FLEET}:{port}" for n in range(4)]
    listed = {"static_backends": urls, "static_models": ["m"] * len(urls)}
    selector = f"{kubernetes.SELECTOR},unused!={reload}"
    found = {
        "k8s_namespace": kubernetes.NAMESPACE,
        "k8s_port": port,
        "k8s_label_selector": selector,
    }
    return {
        "service_discovery": "static" if reload % 4 < 2 else "k8s",
        "routing_logic": ["roundrobin", "prefixaware", "session"][reload % 3],
        "session_key": f"key-{reload}",
        **(listed if reload % 4 < 2 else found),
    }


def config_reloads(plane: ControlPlane, folder: Path, targets: Targets) -> None:
    path = folder / "config.json"
    with running_fleet(plane, SMALL_FLEET) as port:
        path.write_text(json.dumps(config_for(0, port)))
        with start_router(plane, "--dynamic-config-json", path) as router:
            with StreamLoad(router) as load:
                for reload in range(1, RELOADS + 1):
                    (folder / "next").write_text(json.dumps(config_for(reload, port)))
                    os.replace(folder / "next", path)
                    router.signal(signal.SIGHUP)
                    wait_until_equal(
                        lambda: router.get("/health").json()["dynamic_config"]["session_key"],
                        f"key-{reload}",
                    )
                    time.sleep(0.2)
            report_failures(targets, f"{RELOADS} config reloads", load)


def seconds_to_lose_traffic(plane: ControlPlane, router: Router, name: str) -> float:
    """From before the DELETE is sent until a request pinned to the pod, whose engine runs on, is
    refused."""

    def pinned_status() -> int:
        target = f"/tokenize?id={kubernetes.engine_id(name)}"
        return router.post(target, {"model": "m", "prompt": "a"}).status

    assert pinned_status() == 200
    started = time.monotonic()
    plane.delete(f"pods/{name}", grace_s=30)
    wait_until_equal(pinned_status, 503)
    return time.monotonic() - started


def large_fleet(plane: ControlPlane, _: Path, targets: Targets) -> None:
    with (
        running_fleet(plane, LARGE_FLEET) as port,
        start_router(plane, *kubernetes.discovery_flags(port)) as router,
    ):
        router.wait_for_engines(LARGE_FLEET)
        before = cpu_seconds([router.pid])
        time.sleep(IDLE_S)
        share = (cpu_seconds([router.pid]) - before) / IDLE_S
        assert len(router.engine_ids()) == LARGE_FLEET
        targets.at_most(f"idle CPU with {LARGE_FLEET} engines", share * 100, 10, "% of a core")

        with StreamLoad(router):
            worst_s = max(
                seconds_to_lose_traffic(plane, router, f"engine-{n}") for n in range(DELETIONS)
            )
        targets.at_most(f"a deleted pod loses its traffic, worst of {DELETIONS}", worst_s, 1, " s")


SCENARIOS = {
    "rolling": rolling_replacement,
    "reloads": config_reloads,
    "large": large_fleet,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SCENARIOS, help="run one scenario")
    only = parser.parse_args().only

    targets = Targets()
    for scenario in [SCENARIOS[only]] if only else SCENARIOS.values():
        with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            plane = ControlPlane(Path(folder))
            stack.callback(plane.stop)
            scenario(plane, Path(folder), targets)
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
