"""A real vLLM on the CPU, with every port on loopback."""

import contextlib
import json
import sys
from collections.abc import Iterable

import psutil

from support.client import Client, Reply
from support.process import HUB_ENVIRONMENT, ROOT, Environment, Process

START_PATIENCE_S = 900.0

_ENVIRONMENT = HUB_ENVIRONMENT | {
    "VLLM_TARGET_DEVICE": "cpu",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_ENABLE_RESPONSES_API_STORE": "1",
    "VLLM_SERVER_DEV_MODE": "1",
    "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1",
    # One thread, no worker process and no compiler: several engines share a small machine.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
    "TORCHDYNAMO_DISABLE": "1",
    # For the timed executor.
    "PYTHONPATH": str(ROOT / "tests"),
}

# For "tcp://*:0" vLLM binds a free port of VLLM_HOST_IP.
_EVENTS = {"enable_kv_cache_events": True, "endpoint": "tcp://*:0"}

# The `vllm` command looks for a package of that name, which vllm-cpu is not.
_COMMAND = [
    *(sys.executable, "-m", "vllm.entrypoints.openai.api_server"),
    *("--host", "127.0.0.1", "--port", "0", "--enforce-eager"),
    *("--kv-cache-memory-bytes", "400000000", "--max-num-seqs", "4"),
    *("--enable-prompt-tokens-details", "--enable-scale-out"),
    *("--enable-auto-tool-choice", "--tool-call-parser", "hermes"),
    *("--kv-events-config", json.dumps(_EVENTS)),
]


class Vllm(Process, Client):
    """Starts in the background, so that several can start together. Call wait_until_ready()."""

    def __init__(
        self, model: str, block_size: int, *flags: object, env: Environment = None
    ) -> None:
        self.model, self.block_size = model, block_size
        command = [*_COMMAND, "--model", model, "--block-size", block_size, *flags]
        Process.__init__(self, command, {**_ENVIRONMENT, **(env or {})})

    def wait_until_ready(self) -> None:
        self.wait_for_log("Application startup complete", START_PATIENCE_S)
        sockets = psutil.Process(self.pid).net_connections("tcp")
        [port] = [each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN]
        Client.__init__(self, f"http://127.0.0.1:{port}")

    def kill(self) -> None:
        """Also ends the core, which would outlive the server."""
        children = psutil.Process(self.pid).children() if self.popen.poll() is None else []
        super().kill()
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()

    @property
    def events_endpoint(self) -> str:
        return str(self.get("/kv_event_sources").json()["0"]["endpoint"])

    @property
    def core(self) -> psutil.Process:
        """The child process that schedules and runs the model."""
        [core] = [each for each in psutil.Process(self.pid).children() if "Engine" in each.name()]
        return core


class TimedVllm(Vllm):
    """Has a timer in place of the model, so that it answers at a GPU's pace with little CPU."""

    def __init__(self, model: str, *flags: object, env: Environment = None) -> None:
        executor = "--distributed-executor-backend", "support.timed_executor.TimedExecutor"
        super().__init__(model, 16, *executor, "--num-gpu-blocks-override", 8192, *flags, env=env)


def empty_caches(engines: Iterable[Vllm]) -> None:
    for engine in engines:
        assert engine.post("/reset_prefix_cache").json() == {"success": True}
        # vLLM announces the reset only at the end of its next step.
        assert engine.post("/v1/completions", {"prompt": [1], "max_tokens": 1}).status == 200


def cached_tokens(reply: Reply) -> int:
    """From a whole reply of any of the generating APIs."""
    usage = reply.json()["usage"]
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    return int(details["cached_tokens"] if details else usage["cache_read_input_tokens"])
