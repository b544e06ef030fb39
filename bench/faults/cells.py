"""A cell is one router, four engines and one sickness. This runs many side by side."""

import asyncio
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from common.routers import Router, start_router
from faults.contenders import ENGINES, Contender
from faults.traffic import Outcome, Schedule, play, schedule
from support.process import SimEngine
from support.sickness import SICKNESSES, SimControl
from support.wait import wait_for

HEALTHY_S, SICK_S, HEALED_S = 10, 35, 32
DURATION_S = HEALTHY_S + SICK_S + HEALED_S
# Every cell has the same traffic, so they start apart to keep their bursts apart.
STAGGER_S = 2
# Few, slow tokens make an answer last as long for less CPU.
ENGINE_SPEED = 0.5


@dataclass
class Cell:
    contender: Contender
    sickness: str  # or "rogue" or "control", in which every engine is healthy
    streamed: bool
    # What happened. Times are Unix times.
    outcomes: list[Outcome] = field(default_factory=list)
    attempts: list[list[dict[str, Any]]] = field(default_factory=list)  # by engine
    sick: int = 0
    sick_at: float = 0
    healed_at: float = 0
    router_log: str = ""

    def __str__(self) -> str:
        return f"{self.contender}, {self.sickness}, {'streamed' if self.streamed else 'whole'}"


async def sicken_and_heal(cell: Cell, engines: Sequence[SimControl], start: float) -> None:
    def sicken_busiest() -> None:
        cell.sick = max(cell.contender.peers(), key=lambda index: len(engines[index].attempts()))
        engines[cell.sick].sicken(cell.sickness)
        cell.sick_at = time.time()

    await asyncio.sleep(start + HEALTHY_S - time.time())
    await asyncio.to_thread(sicken_busiest)
    await asyncio.sleep(start + HEALTHY_S + SICK_S - time.time())
    cell.healed_at = time.time()
    await asyncio.to_thread(engines[cell.sick].heal)


async def run_cell(cell: Cell, router: Router, engines: Sequence[SimControl], start: float) -> None:
    async with asyncio.TaskGroup() as group:
        if cell.sickness in SICKNESSES:
            group.create_task(sicken_and_heal(cell, engines, start))
        cell.outcomes = await play(router.url, requests_of(cell), cell.streamed, start)


def requests_of(cell: Cell) -> Schedule:
    rogue = "" if cell.sickness in SICKNESSES else cell.sickness
    return schedule(DURATION_S, cell.streamed, rogue)


def start_engines(count: int, stack: ExitStack) -> list[SimControl]:
    flags = "--engines", count, "--speedup", ENGINE_SPEED, "--shutdown-timeout", 0
    process = stack.enter_context(SimEngine(*flags))

    def urls() -> list[str]:
        return re.findall(r"Listening on (\S+:\d+)\D", process.logs)

    wait_for(lambda: len(urls()) == count, f"{count} engines")
    return [SimControl(url) for url in urls()]


def run_together(cells: Sequence[Cell]) -> None:
    with ExitStack() as stack:
        engines = start_engines(ENGINES * len(cells), stack)
        fleets = [engines[first : first + ENGINES] for first in range(0, len(engines), ENGINES)]

        def start(cell: Cell, fleet: Sequence[SimControl]) -> Router:
            setup = cell.contender.setup([engine.url for engine in fleet], cell.streamed)
            return stack.enter_context(start_router(cell.contender.router, setup))

        with ThreadPoolExecutor(8) as pool:
            routers = list(pool.map(start, cells, fleets))
        for cell in cells:
            requests_of(cell)  # cached, so that the clock does not run while they are made

        async def run_all() -> None:
            # The second lets the last router finish finding its engines.
            first, apart_s = time.time() + 1, STAGGER_S / len(cells)
            starts = [first + number * apart_s for number in range(len(cells))]
            await asyncio.gather(*map(run_cell, cells, routers, fleets, starts))

        asyncio.run(run_all())
        for cell, router, fleet in zip(cells, routers, fleets, strict=True):
            cell.attempts = [engine.attempts() for engine in fleet]
            cell.router_log = router.log.read_text(errors="replace")
