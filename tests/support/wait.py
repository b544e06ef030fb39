"""Waiting on conditions."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only a failing test waits this long, so it can be generous to a loaded machine.
PATIENCE_S = 30.0


def wait_for(condition: Callable[[], T | None], what: str = "", timeout_s: float = PATIENCE_S) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s:g} s for {what or condition}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.05)
    return result


def wait_until_equal(read: Callable[[], T], wanted: T, timeout_s: float = PATIENCE_S) -> None:
    """Like wait_for, but a failure shows the last value read."""
    last: list[T] = []

    def matches() -> bool:
        last[:] = [read()]
        return last[0] == wanted

    try:
        wait_for(matches, repr(wanted), timeout_s)
    except AssertionError as error:
        error.add_note(f"last read: {last}")
        raise
