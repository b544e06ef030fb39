"""Whether the router stays within its memory while every heavy load comes at once."""

import argparse
import json
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from common.processes import free_port, resident_bytes
from common.targets import Targets
from memory import loads
from proxy.measure import stub_engines
from support.backend import Backend
from support.client import Connection
from support.metrics import Metrics
from support.process import Router
from tokens.run import fetch_tokenizer

MIB = 1 << 20
SECONDS = 25
EMBEDDERS = [f"embedder-{number}" for number in range(4)]
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
MAX_CONNECTIONS = 1000


def copy_embedders(folder: Path) -> list[str]:
    """Without config.json, by which the router would know to load none."""
    tokenizer = fetch_tokenizer(folder / "original", XLM_ROBERTA) / "tokenizer.json"
    for name in EMBEDDERS:
        (folder / name).mkdir()
        shutil.copy(tokenizer, folder / name)
    return [f"--tokenizer={name}={folder / name}" for name in EMBEDDERS]


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def most_by_part(connection: Connection, stop: threading.Event) -> Counter[str]:
    most: Counter[str] = Counter()
    while not stop.wait(0.5):
        metrics = Metrics(connection.request("GET", "/metrics").text)
        parts = metrics.select("warmroute_memory_used_bytes")
        most |= Counter({part.labels["part"]: round(part.value / MIB) for part in parts})
    return most


def run(limit_mib: int, tokenizer_flags: list[str], targets: Targets) -> None:
    print(f"\n--memory-limit {limit_mib}MiB", flush=True)
    with ExitStack() as stack:
        stub, fed = stack.enter_context(stub_engines(2))
        stuck = Backend(lambda request: request.stall(), model="busy")
        stack.callback(stuck.stop)
        events_port = free_port()
        engines = {"small": stub, "long": stub, "fed": fed, "busy": stuck.url}
        engines |= dict.fromkeys(EMBEDDERS, stub)
        feeds = [f"tcp://127.0.0.1:{events_port}" if name == "fed" else "none" for name in engines]
        router = stack.enter_context(
            Router(
                *(f"--memory-limit={limit_mib}MiB", f"--max-connections={MAX_CONNECTIONS}"),
                *("--static-backends", ",".join(engines.values())),
                *("--static-models", ",".join(engines), "--static-kv-events", ",".join(feeds)),
                *("--log-level=info", "--no-access-log", *tokenizer_flags),
            )
        )
        probe, watcher = router.connect(), router.connect()
        stop = threading.Event()
        timer = threading.Timer(SECONDS, stop.set)
        timer.start()
        with ThreadPoolExecutor(8) as pool:
            futures = {
                "small requests": pool.submit(loads.small_requests, probe, stop),
                "most MiB by part": pool.submit(most_by_part, watcher, stop),
                "DNA": pool.submit(loads.unbroken_prompts, router, "ACGGTCA", stop),
                "Chinese": pool.submit(loads.unbroken_prompts, router, "天地玄黄宇宙洪荒", stop),
                "the busy model": pool.submit(loads.backlog, router, stop),
                "connections": pool.submit(loads.connections, router, MAX_CONNECTIONS, stop),
                "offloaded blocks": pool.submit(loads.offloaded_blocks, events_port, stop),
            }
            replies: dict[str, Counter[str]] = {k: each.result() for k, each in futures.items()}
        for name, counts in replies.items():
            print(f"  {name}: {json.dumps(counts)}")
        time.sleep(5)

        print(f"  5 s later: {resident_bytes([router.pid]) / MIB:.0f} MiB")
        if limit_mib:
            targets.under("peak resident memory", peak_mib(router.pid), limit_mib, " MiB")
        else:
            print(f"  peak resident memory: {peak_mib(router.pid):.0f} MiB")
        small, crowd = replies["small requests"], replies["connections"]
        targets.at_most("small requests not served", small.total() - small["200"], 0, "")
        unanswered = crowd.total() - crowd["200"] - crowd["503"]
        targets.at_most("connections without a reply", unanswered, 0, "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limits", type=int, nargs="+", default=[1000, 256, 0], help="in MiB")
    options = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        chat = fetch_tokenizer(Path(folder, "chat", "model"))
        tokenizer_flags = [f"--tokenizer={name}={chat}" for name in ("small", "long", "busy")]
        tokenizer_flags += copy_embedders(Path(folder))
        for limit_mib in options.limits:
            run(limit_mib, tokenizer_flags, targets)
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
