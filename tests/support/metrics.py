"""A strict reader of Prometheus's text format."""

import re
from typing import NamedTuple

_LABEL = r'([a-zA-Z_]\w*)="((?:[^"\\\n]|\\[\\"n])*)"'
_SAMPLE = re.compile(rf"(?P<name>[a-zA-Z_:][\w:]*)(?:\{{(?P<labels>(?:{_LABEL},?)*)\}})? (\S+)")


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


class Metrics:
    """One page. A malformed line, or a series that is written twice, fails the test."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.types: dict[str, str] = {}
        self.samples: list[Sample] = []
        for line in filter(None, text.split("\n")):
            if line.startswith("# TYPE "):
                name, kind = line.split()[2:]
                assert name not in self.types, f"{name} is declared twice"
                self.types[name] = kind
            elif not line.startswith("#"):
                self.samples.append(_parse_sample(line))
        series = {(name, frozenset(labels.items())) for name, labels, _ in self.samples}
        assert len(series) == len(self.samples), "a series is written twice"

    def select(self, name: str, /, **labels: str) -> list[Sample]:
        """The samples of that name which have at least these labels."""
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def value(self, name: str, /, **labels: str) -> float | None:
        """The one sample that matches, or None."""
        found = self.select(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None

    def total(self, name: str, /, **labels: str) -> float:
        return sum(sample.value for sample in self.select(name, **labels))


def _parse_sample(line: str) -> Sample:
    match = _SAMPLE.fullmatch(line)
    assert match, f"not a sample: {line!r}"
    labels = {
        name: re.sub(r"\\(.)", lambda escape: escape[1].replace("n", "\n"), value)
        for name, value in re.findall(_LABEL, match["labels"] or "")
    }
    return Sample(match["name"], labels, float(match.groups()[-1]))
