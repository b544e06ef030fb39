"""warmroute with no flags, and each rival in its strongest modes."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager

from common.routers import Router, Setup, start_router
from live.engines import KV_TOKENS, MODEL, STEP_US
from support.vllm import TimedVllm

RIVALS = ("vllm-router-programs", "vllm-router-kv", "smg")
# It takes so much CPU that it would slow down a run beside it.
HUNGRY = ("vllm-router-kv",)


def program_flags() -> list[str]:
    """The scheduler is told the engines' true memory and timing."""
    step, prefill, decode, pair, context = (us / 1e6 for us in STEP_US)
    config = {
        "program_scheduling_enable_key": "auto",
        "global_queue": True,
        "token_capacity_per_dp_rank": KV_TOKENS,
        "prefill_cost_model": {
            "intercept_seconds": step,
            "linear_seconds_per_1k_tokens": prefill * 1e3,
            "quadratic_seconds_per_1k_tokens_squared": pair * 1e6 / 2,
            "decode_throughput_alpha": 0.15,
        },
        "decode_throughput_model": {
            "fixed_step_seconds": step,
            "batch_step_seconds_per_request": decode,
            "context_step_seconds_per_token": context,
        },
    }
    return [
        *("--policy", "consistent_hash", "--enable-program-scheduling"),
        *("--program-scheduling-config-json", json.dumps(config)),
    ]


def start(name: str, engines: Sequence[TimedVllm]) -> AbstractContextManager[Router]:
    flags = []
    if name == "vllm-router-programs":
        flags = program_flags()
    elif name == "vllm-router-kv":
        flags = ["--policy", "kv_aware", "--kv-event-model", MODEL]
        flags += [f"--kv-event-source={one.url}={one.events_endpoint}" for one in engines]
    setup = Setup([engine.url for engine in engines], "auto", MODEL, rust_flags=flags)
    return start_router("vllm-router" if flags else name, setup)
