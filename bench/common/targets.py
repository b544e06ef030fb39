"""Prints figures beside their targets."""


class Targets:
    def __init__(self) -> None:
        self.missed = 0

    def at_most(self, what: str, figure: float, limit: float, unit: str) -> None:
        self._report(figure <= limit, f"{what}: {figure:.2f}{unit} (at most {limit:.2f}{unit})")

    def at_least(self, what: str, figure: float, limit: float, unit: str) -> None:
        self._report(figure >= limit, f"{what}: {figure:.2f}{unit} (at least {limit:.2f}{unit})")

    def under(self, what: str, figure: float, limit: float, unit: str) -> None:
        self._report(figure < limit, f"{what}: {figure:.2f}{unit} (under {limit:.2f}{unit})")

    def _report(self, met: bool, line: str) -> None:
        self.missed += not met
        print(f"  {'ok    ' if met else 'MISSED'} {line}", flush=True)

    def exit_code(self) -> int:
        return 1 if self.missed else 0
