"""Makes one engine of four sick under each router and policy, and measures what clients see."""

import argparse
import gc
import math
import os
import random
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from statistics import quantiles

from common.processes import machine_busy_seconds
from common.targets import Targets
from faults.cells import Cell, run_together
from faults.contenders import CONTENDERS, Contender
from faults.figures import FAILING, FROZEN, failures, hit_rate, misdeeds, recovery_s, sick_share
from support.sickness import SICKNESSES

# A figure, and the cell that it comes from.
Worst = tuple[float, Cell]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = {
        "--routers": [contender.router for contender in CONTENDERS],
        "--policies": [contender.policy for contender in CONTENDERS],
        "--sicknesses": [*SICKNESSES, "rogue"],
        "--replies": ["streamed", "whole"],
    }
    for flag, names in choices.items():
        distinct = list(dict.fromkeys(names))
        parser.add_argument(flag, nargs="+", choices=distinct, default=distinct)
    parser.add_argument("--together", type=int, default=72, help="most cells to run side by side")
    parser.add_argument("--verbose", action="store_true", help="show attempts and router logs")
    arguments = parser.parse_known_args()[0]
    if arguments.together < 1 or not any(chosen_cells(arguments)):
        parser.error("these arguments leave no cell to run")
    return arguments


def chosen_cells(arguments: argparse.Namespace) -> Iterator[Cell]:
    for sickness in arguments.sicknesses:
        for contender in CONTENDERS:
            if contender.router not in arguments.routers:
                continue
            if contender.policy not in arguments.policies:
                continue
            if contender.by_load and sickness not in ("slow", "freeze"):
                continue
            # Only the prefill engines' caches matter.
            if sickness == "rogue" and contender.role == "decode":
                continue
            for reply in arguments.replies:
                for case in ("control", "rogue") if sickness == "rogue" else (sickness,):
                    yield Cell(contender, case, reply == "streamed")


def describe(cell: Cell) -> str:
    failed = failures(cell)
    causes = ", ".join(f"{count} {cause}" for cause, count in failed.most_common())
    line = (
        f"{cell}: {failed.total()} of {len(cell.outcomes)} failed" + bool(failed) * f" ({causes})"
    )
    if cell.sickness in SICKNESSES:
        return f"{line}, share {sick_share(cell):.1f}%, back in {recovery_s(cell):.1f} s"
    refused, abandoned = misdeeds(cell)
    return f"{line}, hits {hit_rate(cell):.2f}%, {refused} got 400, {abandoned} abandoned"


def print_details(cell: Cell) -> None:
    if cell.sickness in SICKNESSES:
        times = [each["time"] for each in cell.attempts[cell.sick]]
        during = [f"{t - cell.sick_at:.1f}" for t in times if cell.sick_at <= t < cell.healed_at]
        after = [f"{t - cell.healed_at:.1f}" for t in times if t >= cell.healed_at]
        failed = [f"{o.sent_at - cell.sick_at:.1f}" for o in cell.outcomes if o.failure]
        print("    seconds into the sickness of its attempts:", *during[:60])
        print("    and of the requests that failed:", *failed[:30])
        print("    seconds after healing of its attempts:", *after[:15])
    # The lines about single requests would crowd out the rest.
    for line in [each for each in cell.router_log.splitlines() if ": Request " not in each][:12]:
        print("   ", line[:240])


def run_waves(cells: Sequence[Cell], arguments: argparse.Namespace) -> None:
    waves = math.ceil(len(cells) / arguments.together)
    # Each wave gets a mix, because some kinds of cell need more CPU than others.
    mixed = random.Random(1).sample(range(len(cells)), len(cells))
    for first in range(waves):
        wave = [cells[index] for index in sorted(mixed[first::waves])]
        # A collection that walked every earlier outcome would hold up the clients.
        gc.freeze()
        started, busy_s = time.monotonic(), machine_busy_seconds()
        run_together(wave)
        took_s = time.monotonic() - started
        busy = (machine_busy_seconds() - busy_s) / took_s / (os.cpu_count() or 1)
        late_s = quantiles((o.late_s for cell in wave for o in cell.outcomes), n=100)[-1]
        print(
            f"{len(wave)} cells in {took_s:.0f} s. The machine was {busy:.0%} busy, and 99% of "
            f"requests were sent within {1000 * late_s:.0f} ms of their time."
        )
        for cell in wave:
            print(" ", describe(cell), flush=True)
            if arguments.verbose:
                print_details(cell)


def worst_figures(cells: Sequence[Cell]) -> dict[str, Worst]:
    """Of one contender's cells. A figure that none of them gives is left out."""
    controls = {cell.streamed: cell for cell in cells if cell.sickness == "control"}
    measures: dict[str, tuple[Sequence[str], Callable[[Cell], float]]] = {
        "failed requests": ([*SICKNESSES, "rogue", "control"], lambda c: failures(c).total()),
        "failing share": (FAILING, sick_share),
        "frozen share": (FROZEN, sick_share),
        "slow share": (["slow"], sick_share),
        "recovery": (list(SICKNESSES), recovery_s),
        "hits lost": (["rogue"], lambda cell: hit_rate(controls[cell.streamed]) - hit_rate(cell)),
    }
    worst = {}
    for name, (sicknesses, measure) in measures.items():
        if found := [(measure(cell), cell) for cell in cells if cell.sickness in sicknesses]:
            worst[name] = max(found, key=lambda each: each[0])
    return worst


def print_table(figures: dict[Contender, dict[str, Worst]]) -> None:
    formats = {"failed requests": "{:.0f}", "failing share": "{:.1f}%", "frozen share": "{:.1f}%"}
    formats |= {"slow share": "{:.1f}%", "recovery": "{:.1f} s", "hits lost": "{:.2f}"}
    print("\nThe worst cell of each:\n| Router and policy |", " | ".join(formats), "|")
    print("|---" * (1 + len(formats)) + "|")
    for contender, worst in figures.items():
        row = [
            form.format(worst[name][0]) if name in worst else "" for name, form in formats.items()
        ]
        print(f"| {contender} |", " | ".join(row), "|")


def check(figures: dict[Contender, dict[str, Worst]]) -> Targets:
    limits = {"failing share": (2, "%"), "frozen share": (2, "%"), "slow share": (5, "%")}
    limits |= {"recovery": (30, " s"), "hits lost": (1, " points")}
    targets = Targets()
    for contender, worst in figures.items():
        if contender.router != "warmroute":
            continue
        for name, (figure, cell) in worst.items():
            if name == "failed requests":
                targets.at_most(f"{name} ({cell})", figure, 0, "")
            elif name != "slow share" or contender.policy == "auto":
                targets.under(f"{name} ({cell})", figure, *limits[name])
    return targets


def main() -> int:
    arguments = parse_arguments()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    cells = list(chosen_cells(arguments))
    print(f"{len(cells)} cells, each with four modelled engines", flush=True)
    run_waves(cells, arguments)
    figures = {
        contender: worst_figures(own)
        for contender in CONTENDERS
        if (own := [cell for cell in cells if cell.contender == contender])
    }
    print_table(figures)
    return check(figures).exit_code()


if __name__ == "__main__":
    sys.exit(main())
