"""The set-up that users get: `auto`, with a real tokenizer."""

import subprocess
from collections.abc import Sequence
from functools import cache
from urllib.request import urlopen

from common.processes import BUILD
from common.routers import Router, Setup
from support.metrics import Metrics

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONNECTIONS = 64


@cache
def download_tokenizer() -> None:
    subprocess.run([BUILD / "warmroute", "tokenize", MODEL], input=b"", check=True)


def default_setup(engines: Sequence[str], *, streaming: bool = False) -> Setup:
    """A stub engine names no model of the Hub, so a flag does."""
    download_tokenizer()
    return Setup(engines, "auto", streaming=streaming, flags=("--tokenizer", f"m={MODEL}"))


def untokenized(router: Router) -> float:
    """The requests that it placed without tokenizing them."""
    with urlopen(f"{router.url}/metrics", timeout=10) as page:
        metrics = Metrics(page.read().decode())
    name = "warmroute_tokenize_requests_total"
    assert metrics.total(name, outcome="local") > 0
    return metrics.total(name) - metrics.total(name, outcome="local")
