"""The examples in the README and in the guides that it lists."""

import re
import textwrap
from pathlib import Path

from support.process import ROOT

README = ROOT / "README.md"
_LISTED = README.read_text().partition("**Guides**")[2].partition("**Reference**")[0]
GUIDES = [README, *(ROOT / path for path in re.findall(r"\((docs/\S+\.md)\)", _LISTED))]


def blocks(guide: Path, language: str) -> list[str]:
    fenced = re.findall(rf"```{language}\n(.*?)```", guide.read_text(), re.DOTALL)
    return [textwrap.dedent(block).strip() for block in fenced]


def files_of(guide: Path) -> dict[str, str]:
    """Each YAML example names its file in a comment on its first line."""
    return {block.split()[1]: block for block in blocks(guide, "yaml")}


def commands_of(program: str) -> list[tuple[Path, str]]:
    found = ((guide, block) for guide in GUIDES for block in blocks(guide, "sh"))
    return [
        (guide, block.replace("\\\n", "")) for guide, block in found if block.startswith(program)
    ]
