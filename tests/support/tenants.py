"""Keys files, and the request log."""

import json
from pathlib import Path
from typing import Any

from support.wait import wait_for


def bearer(name: str) -> dict[str, str]:
    return {"Authorization": f"Bearer sk-{name}"}


def write_keys(path: Path, **keys: dict[str, Any]) -> Path:
    """Each name's key is the one that bearer() sends."""
    entries = [{"name": name, "key": f"sk-{name}", **fields} for name, fields in keys.items()]
    path.write_text(json.dumps({"keys": entries}))
    return path


def read_records(path: Path, count: int) -> list[dict[str, Any]]:
    """Waits until the request log has this many whole lines."""
    wait_for(lambda: path.exists() and path.read_text().count("\n") >= count, f"{count} records")
    return [json.loads(line) for line in path.read_text().splitlines()]
