"""Runs an instrumented router under mixed traffic, and writes the profile that builds use."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

from common.processes import ROOT
from common.routers import Setup, start_router
from proxy.bodies import write_bodies
from proxy.features import with_features
from proxy.measure import Load, measure, stub_engines

PROGRAM = ROOT / "build-profile/warmroute"
POLICIES = ("roundrobin", "prefixaware", "auto")


def exercise(setup: Setup, loads: list[Load]) -> None:
    with start_router("warmroute", setup) as router:
        for load in loads:
            measure(router, load)
        # The counts are written on a clean exit.
        os.kill(router.pids[0], signal.SIGTERM)
        os.waitid(os.P_PID, router.pids[0], os.WEXITED | os.WNOWAIT)


def record(folder: Path) -> None:
    def bodies(size_kib: int, *, chat: bool = True, stream: bool = False) -> Path:
        path = folder / f"{size_kib}-{chat}-{stream}"
        write_bodies(path, size_kib << 10, chat=chat, stream=stream)
        return path

    whole = [
        Load(bodies(1), 4000, 1),
        Load(bodies(16, chat=False), 500, 0.2, "/v1/completions"),
        Load(bodies(64), 200, 0.2),
    ]
    streams = [Load(bodies(4, stream=True), 1000, 0.5, streams=300)]
    for policy in POLICIES:
        for loads in (whole, streams):
            streaming = loads is streams
            with stub_engines(16, event_interval_s=0.05 if streaming else 0) as engines:
                setup = Setup(
                    engines,
                    policy,
                    logging=policy != "roundrobin",
                    streaming=streaming,
                    flags=("--drain-delay", "0"),
                    program=PROGRAM,
                )
                exercise(setup, loads)
                if policy == "auto":
                    exercise(with_features(setup, folder), loads[:1])
    # The demo adds tokens, KV events and engines that take time.
    subprocess.run([PROGRAM, "demo", "--duration", "5"], stdout=subprocess.DEVNULL, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["LLVM_PROFILE_FILE"] = f"{temporary}/%p.profraw"
        record(Path(temporary))
        # Sparse, so that code which never ran here is not taken for cold.
        merge = ["llvm-profdata-19", "merge", "--sparse", f"-o={ROOT}/cmake/warmroute.profdata"]
        subprocess.run([*merge, *Path(temporary).glob("*.profraw")], check=True)


if __name__ == "__main__":
    main()
