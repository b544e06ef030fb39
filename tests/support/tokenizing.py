"""For tests that watch the router tokenize."""

from collections.abc import Mapping, Sequence

import pytest

from support.backend import Backend
from support.process import Router, run_warmroute
from support.scripted_server import Request

needs_local_tokenizers = pytest.mark.skipif(
    "without cargo" in run_warmroute("tokenize", "/").stderr, reason="built without cargo"
)


def kv_flags(policy: str = "kvaware") -> list[str]:
    """With a wait that no loaded machine runs out of."""
    return [f"--routing-logic={policy}", "--session-key=x-user", "--tokenize-timeout=60"]


def serve_tokenize(
    backend: Backend, vocabulary: Mapping[str, int], closing: Sequence[int] = ()
) -> None:
    """Makes the backend's /tokenize agree with `tiny_files(vocabulary)`."""

    def answer(request: Request) -> None:
        body = request.json()
        text = body.get("prompt") or " ".join(message["content"] for message in body["messages"])
        ids = [*(vocabulary.get(word, 0) for word in text.split()), *closing]
        request.reply({"count": len(ids), "tokens": ids})

    backend.routes["/tokenize"] = answer


def sources(router: Router) -> dict[str, str]:
    samples = router.metrics().select("warmroute_tokenizer_source")
    return {sample.labels["model"]: sample.labels["source"] for sample in samples}


def outcomes(router: Router, model: str = "m") -> dict[str, float]:
    samples = router.metrics().select("warmroute_tokenize_requests_total", model=model)
    return {sample.labels["outcome"]: sample.value for sample in samples if sample.value}
