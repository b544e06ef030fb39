"""Prints figures beside their targets."""


class Targets:
    def __init__(self) -> None:
        self.missed = 0

    def at_most(self, what: str, figure: float, limit: float, unit: str) -> None:
        met = figure <= limit
        self.missed += not met
        verdict = "ok    " if met else "MISSED"
        print(f"  {verdict} {what}: {figure:.2f}{unit} (at most {limit:.2f}{unit})", flush=True)

    def exit_code(self) -> int:
        return 1 if self.missed else 0
