"""A set-up with routes, keys and the request log all on."""

import json
from dataclasses import replace
from pathlib import Path

from common.routers import LOAD_KEY, Setup

CAPS = ("requests_per_minute", "tokens_per_minute", "tokens_per_day", "max_concurrent")


def with_features(setup: Setup, folder: Path) -> Setup:
    """The model's name becomes a route over two labels, each with a fallback."""
    key = {"name": "team", "key": LOAD_KEY, "models": [setup.model], "weight": 2}
    keys = folder / "keys.json"
    keys.write_text(json.dumps({"keys": [key | dict.fromkeys(CAPS, 10**12)]}))
    labels = ["old"] * (len(setup.engines) - 1) + ["new"]
    targets = [
        {"model": setup.model, "label": label, "weight": labels.count(label)}
        for label in ("old", "new")
    ]
    route = {"targets": targets, "fallbacks": [setup.model], "fall_back_after": "2s"}
    flags = (
        *("--static-model-labels", ",".join(labels), "--routes", json.dumps({setup.model: route})),
        *("--client-keys-file", str(keys), "--key-usage-file", str(folder / "usage.db")),
        *("--request-log", str(folder / "requests.jsonl")),
    )
    return replace(setup, flags=(*setup.flags, *flags))
