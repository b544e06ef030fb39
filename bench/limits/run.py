"""Whether the router survives a flood of uploads, and grows no faster than its input."""

import os
import socket
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from common.processes import resident_bytes
from common.routers import Router, Setup, start_router
from common.targets import Targets
from proxy.bodies import write_bodies
from proxy.measure import OTHER_CORE, ROUTER_CORE, Load, measure, stub_engines

KIB, MIB = 1 << 10, 1 << 20
CLIENTS, UPLOAD_MIB = 200, 100
PIECE = b"word " * (MIB // 5)


def upload(router: Router, chunked: bool) -> str:
    """Sends a huge chat without waiting for leave to. Gives the status, or how it failed."""
    pieces = [
        b'{"model":"m","messages":[{"role":"user","content":"',
        *[PIECE] * UPLOAD_MIB,
        b'"}]}',
    ]
    length = sum(map(len, pieces))
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {length}"
    address = ("127.0.0.1", urlsplit(router.url).port or 80)
    try:
        with socket.create_connection(address, timeout=120) as client:
            with suppress(ConnectionError):
                client.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{framing}\r\n\r\n".encode())
                for piece in pieces:
                    for part in (b"%x\r\n" % len(piece), piece, b"\r\n") if chunked else (piece,):
                        client.sendall(part)
                client.sendall(b"0\r\n\r\n" if chunked else b"")
            return client.recv(12)[9:].decode() or "closed"
    except OSError as error:
        return type(error).__name__


def peak_mib(router: Router) -> float:
    status = Path(f"/proc/{router.pids[0]}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / KIB


def flood(targets: Targets) -> None:
    print(f"{CLIENTS} clients upload {UPLOAD_MIB} MiB each, half of them chunked", flush=True)
    with stub_engines(4) as engines, start_router("warmroute", Setup(engines, "auto")) as router:
        with ThreadPoolExecutor(CLIENTS) as pool:
            outcomes = Counter(pool.map(lambda n: upload(router, n % 2 == 1), range(CLIENTS)))
        print(f"  replies: {dict(outcomes)}")
        targets.at_most("without 200 or 503", CLIENTS - outcomes["200"] - outcomes["503"], 0, "")
        targets.at_most("peak memory", peak_mib(router), 1000, " MiB")
        time.sleep(1)
        targets.at_most("refused afterwards", upload(router, False) != "200", 0, "")


def cost(engines: int, load: Load) -> tuple[float, float]:
    """The µs of CPU for each request or event, and the MiB of memory above an idle router's."""
    interval_s = 0.1 if load.streams else 0
    with stub_engines(engines, interval_s) as urls:
        setup = Setup(urls, "prefixaware", streaming=load.streams > 0)
        with start_router("warmroute", setup, ROUTER_CORE) as router:
            idle = resident_bytes(router.pids)
            result = measure(router, load)
    assert result.failed == 0, f"{result.failed} requests failed"
    return result.cpu_us, (result.resident_bytes - idle) / MIB


def growth(targets: Targets, folder: Path) -> None:
    for name, size in (("usual", 64 * KIB), ("long", 640 * KIB)):
        write_bodies(folder / name, size)
    write_bodies(folder / "stream", KIB, stream=True)
    usual, long = (Load(folder / name, 300, 1.5) for name in ("usual", "long"))
    few, many = (Load(folder / "stream", 2500, 1.5, streams=count) for count in (500, 5000))
    base = cost(16, usual)
    for what, small, large, more_work in (
        ("prompts of 64 and 640 KiB", base, cost(16, long), 1),
        ("500 and 5,000 streams", cost(16, few), cost(16, many), 10),
        ("16 and 160 engines", base, cost(160, usual), 1),
    ):
        print(f"\n{what}: {small[0]:.1f} and {large[0]:.1f} µs each,", end=" ")
        print(f"{small[1]:.1f} and {large[1]:.1f} MiB", flush=True)
        # Ten times the input, with a quarter allowed for noise.
        targets.at_most("CPU grows", more_work * large[0] / small[0], 12.5, "x")
        targets.at_most("memory grows", large[1] / max(small[1], 1), 12.5, "x")


def main() -> int:
    targets = Targets()
    flood(targets)
    os.sched_setaffinity(0, {OTHER_CORE})
    with tempfile.TemporaryDirectory() as folder:
        growth(targets, Path(folder))
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
