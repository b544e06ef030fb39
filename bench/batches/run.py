"""Runs batches of 5,000 and 50,000 lines of 4 KB, and follows the router's memory."""

import argparse
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from common.processes import cpu_seconds, resident_bytes
from common.targets import Targets
from support.batches import ENDED, BatchClient, chat_line, jsonl, numbered_ids
from support.client import CHAT
from support.process import Router, SimEngine

LINE_BYTES = 4000
LONGEST_RUN_S = 600
# Lines, kills and policy. The first two show the batch's own memory: `auto` also fills its
# estimate of the engine's cache.
RUNS = [
    (5000, 0, "roundrobin"),
    (50_000, 0, "roundrobin"),
    (5000, 0, "auto"),
    (50_000, 0, "auto"),
    (50_000, 10, "auto"),
]
MIB = 1 << 20


@dataclass
class Run:
    peak_mib: float
    unanswered: int


def write_input(path: Path, ids: list[str]) -> None:
    with path.open("wb") as file:
        for custom_id in ids:
            line = chat_line(custom_id, "")
            line["body"]["max_tokens"] = 8
            room = LINE_BYTES - len(jsonl([line]))
            line["body"]["messages"][0]["content"] = (" word" * room + custom_id)[-room:]
            file.write(jsonl([line]))


def peak_mib(router: Router) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{router.pid}/status").read_text())
    assert found
    return int(found[1]) / 1024


def run(engine: SimEngine, scratch: Path, lines: int, kills: int, policy: str) -> Run:
    def start() -> tuple[Router, BatchClient]:
        flags = ["--enable-batch-api", "--file-storage-path", scratch / "storage"]
        started = Router(*flags, "--no-access-log", "--routing-logic", policy, backends=[engine])
        return started, BatchClient(started)

    ids = numbered_ids(lines)
    write_input(scratch / "input", ids)
    router, api = start()
    try:
        idle_mib = resident_bytes([router.pid]) / MIB
        began = time.monotonic()
        with (scratch / "input").open("rb") as file:
            file_id = api.upload(file)
        uploaded, cpu_before_s = time.monotonic(), cpu_seconds([router.pid])
        batch = api.batches.create(input_file_id=file_id, endpoint=CHAT, completion_window="24h")
        killed = 0
        at_fifths: list[str] = []
        while (batch := api.batches.retrieve(batch.id)).status not in ENDED:
            assert time.monotonic() - began < LONGEST_RUN_S and batch.request_counts
            share = batch.request_counts.completed / lines
            if share * 5 > len(at_fifths):
                at_fifths.append(f"{resident_bytes([router.pid]) / MIB:.1f}")
            if share * (kills + 1) > killed + 1 and killed < kills:
                router.kill()
                killed += 1
                router, api = start()
            time.sleep(0.05)
        run_s, cpu_s = time.monotonic() - uploaded, cpu_seconds([router.pid]) - cpu_before_s
        outputs, _ = api.results(batch.id)
        print(f"{lines} lines, {lines * LINE_BYTES / 1e6:.0f} MB, {policy}, {killed} kills")
        print(f"  upload {uploaded - began:.1f} s, batch {run_s:.1f} s", flush=True)
        if not kills:
            print(f"  {cpu_s / lines * 1e6:.0f} µs of the router's CPU a line")
            print(f"  MiB resident: {idle_mib:.1f} idle, {peak_mib(router):.1f} at the peak,")
            print(f"    {', '.join(at_fifths)} as each fifth of the lines begins")
            parts = router.metrics().select("warmroute_memory_used_bytes")
            print("   ", ", ".join(f"{p.labels['part']} {p.value / MIB:.1f}" for p in parts))
        assert killed == kills
        return Run(peak_mib(router), len(set(ids) ^ set(outputs)))
    finally:
        router.stop()


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_known_args()
    runs = []
    with SimEngine("--speedup", 1000) as engine:
        for lines, kills, policy in RUNS:
            with tempfile.TemporaryDirectory(prefix="warmroute-batches-") as scratch:
                runs.append(run(engine, Path(scratch), lines, kills, policy))
    targets = Targets()
    for policy, few, many in (("roundrobin", runs[0], runs[1]), ("auto", runs[2], runs[3])):
        growth_mib = many.peak_mib - few.peak_mib
        targets.at_most(f"more memory for ten times the lines, {policy}", growth_mib, 4, " MiB")
    targets.at_most("lines without exactly one answer", sum(r.unanswered for r in runs), 0, "")
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
