"""Four real vLLMs that have a timer in place of the GPU."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from support.vllm import TimedVllm, empty_caches
from support.wait import wait_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENGINES = 4
KV_TOKENS = 120_000
STEP_TOKENS = 2048
# A step, a prefill token, a decoding request, an attention pair and a token of context. These are
# slow enough for four engines to share two cores.
STEP_US = (35_000, 120, 40, 0.004, 0.25)


@dataclass(frozen=True)
class Fleet:
    engines: list[TimedVllm]
    rough_switch: Path  # see timed_executor.py

    def reset(self, is_rough: bool) -> None:
        for engine in self.engines:
            wait_for(partial(is_idle, engine), "an idle engine")
        empty_caches(self.engines)
        self.rough_switch.unlink(missing_ok=True)
        if is_rough:
            self.rough_switch.touch()


def is_idle(engine: TimedVllm) -> bool:
    return engine.metrics().value("vllm:num_requests_running") == 0


@contextmanager
def timed_fleet(max_num_seqs: int) -> Iterator[Fleet]:
    flags = (
        *("--max-model-len", 32768, "--num-gpu-blocks-override", KV_TOKENS // 16),
        *("--max-num-batched-tokens", STEP_TOKENS, "--max-num-seqs", max_num_seqs),
        # vllm-router's kv_aware needs this, and whole hashes.
        *("--prefix-caching-hash-algo", "sha256_cbor", "--disable-uvicorn-access-log"),
    )
    env = {
        "TIMED_STEP_US": ",".join(map(str, STEP_US)),
        "VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1",
        "VLLM_KV_EVENTS_USE_INT_BLOCK_HASHES": "0",
    }
    with ExitStack() as stack:
        switch = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "rough"
        env["TIMED_ROUGH_SWITCH"] = str(switch)
        engines = [TimedVllm(MODEL, *flags, env=env) for _ in range(ENGINES)]
        for engine in engines:
            stack.callback(engine.kill)
        for engine in engines:
            engine.wait_until_ready()
        yield Fleet(engines, switch)
