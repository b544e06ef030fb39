"""Kills an engine every second under 1,000 streams, and compares them with uninterrupted ones."""

import argparse
import random
import resource
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from common.engines import MortalEngine
from common.processes import cpu_seconds
from common.targets import Targets
from support.client import CHAT, Client, Reply, chat_body
from support.process import Router, SimEngine
from support.streams import Transcript, read_stream

STREAMS = 1000
ENGINES = 8
TOKENS = 100
LONGEST_RUN_S = 60
# At this speed an uninterrupted answer takes about 7 s.
SLOW = 0.1
RESUMING = ["--resume-streams", "--resume-max-attempts", "20"]


@dataclass
class Run:
    transcripts: list[Transcript]
    kills: int
    attempts: float
    router_cpu_s: float


def request(number: int) -> tuple[str, dict[str, Any]]:
    prompt = f"Story {number}." + " abc" * 10
    members = {"stream": True, "max_tokens": TOKENS, "stream_options": {"include_usage": True}}
    if number % 4 == 0:
        return "/v1/completions", {"model": "m", "prompt": prompt} | members
    return CHAT, chat_body(prompt) | members


def open_streams(server: Client) -> list[Reply]:
    """Each answer fits in its socket's buffer, so they all run while none is read."""
    connections = [server.send(*request(number)) for number in range(STREAMS)]
    return [connection.read_reply() for connection in connections]


def kill_every_second(engines: Sequence[MortalEngine], router: Router) -> int:
    choose = random.Random(1).choice
    started = time.monotonic()
    for kills in range(LONGEST_RUN_S):
        time.sleep(max(0, started + kills + 1 - time.monotonic()))
        if router.metrics().total("vllm:num_requests_running") == 0:
            return kills
        choose(engines).restart()
    return LONGEST_RUN_S


def run(flags: Sequence[str], speedup: float, kills: bool) -> Run:
    with ExitStack() as stack:
        engines = [stack.enter_context(MortalEngine("--speedup", speedup)) for _ in range(ENGINES)]
        router = stack.enter_context(Router("--no-access-log", *flags, backends=engines))
        replies = open_streams(router)
        killed = kill_every_second(engines, router) if kills else 0
        transcripts = [read_stream(reply) for reply in replies]
        attempts = router.metrics().total("warmroute_resume_attempts_total")
        return Run(transcripts, killed, attempts, cpu_seconds([router.pid]))


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_known_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    print(f"{STREAMS} streams of {TOKENS} tokens at once, on {ENGINES} modelled engines")
    with SimEngine("--speedup", 1000) as engine:
        expected = [read_stream(reply) for reply in open_streams(engine)]
    assert all(transcript.is_whole for transcript in expected)

    for name, flags in ("off", []), ("on", RESUMING):
        calm = run(flags, speedup=0.4, kills=False)
        cost_us = calm.router_cpu_s / STREAMS / TOKENS * 1e6
        print(f"  resuming {name}, no kills: {cost_us:.1f} µs of the router's CPU for each token")
    resumed = run(RESUMING, SLOW, kills=True)
    print(f"  {resumed.kills} engines killed, {resumed.attempts:.0f} attempts to resume")
    differing = sum(
        got != wanted for got, wanted in zip(resumed.transcripts, expected, strict=True)
    )
    targets = Targets()
    targets.at_most("streams that differ from uninterrupted ones", differing, 0, "")
    assert resumed.attempts > 0, "no stream was interrupted"
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
