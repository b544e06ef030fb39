"""A vLLM executor with no model. Each step sleeps as long as a GPU would take, and samples a word.

The API server, tokenizer, scheduler, prefix cache and metrics stay vLLM's own.

TIMED_STEP_US replaces the five costs below. While the file that TIMED_ROUGH_SWITCH names exists,
the engine has what the router's timing formula lacks: noise, steps that jump with the size of the
batch, and one to three tokens a step.

TIMED_LAYOUT names the layers of the KV cache. An offloading connector's transfers take no time.
"""

import os
import random
import time
from concurrent.futures import Future

import torch
from vllm.distributed.kv_transfer.kv_connector.v1.offloading.common import OffloadingWorkerMetadata
from vllm.tokenizers.registry import get_tokenizer
from vllm.v1.executor.abstract import Executor
from vllm.v1.kv_cache_interface import FullAttentionSpec, MambaSpec, SlidingWindowSpec
from vllm.v1.outputs import KVConnectorOutput, ModelRunnerOutput

# A pair is a prefill token and an earlier token.
STEP_US, PREFILL_TOKEN_US, DECODE_US, PREFILL_PAIR_US, DECODE_CONTEXT_TOKEN_US = map(
    float, os.environ.get("TIMED_STEP_US", "5753,17.25,6,0.0009,0.05").split(",")
)
ROUGH_SWITCH = os.environ.get("TIMED_ROUGH_SWITCH", "")
LAYOUT = os.environ.get("TIMED_LAYOUT", "full")
MOST_TOKENS_A_STEP = 3
WORDS = " the cache holds many blocks and every engine answers in turn"


def cost_us(tokens, computed):
    if tokens <= MOST_TOKENS_A_STEP:
        return tokens * DECODE_US + DECODE_CONTEXT_TOKEN_US * computed
    return tokens * (PREFILL_TOKEN_US + PREFILL_PAIR_US * (computed + tokens / 2))


def roughened(step_us, batch):
    """A GPU pads a batch to the next size for which it has a graph."""
    return (step_us + STEP_US / 4 * (batch // 4)) * random.lognormvariate(-0.03, 0.25)


def layers_of(layout, size):
    shape = {"block_size": size, "num_kv_heads": 1, "head_size": 64, "dtype": torch.float16}
    full = FullAttentionSpec(**shape)
    mamba = MambaSpec(
        block_size=size,
        shapes=((64,),),
        dtypes=(torch.float16,),
        page_size_padded=full.page_size_bytes,
        mamba_cache_mode="align",
    )
    return {
        "full": [full],
        "gpt-oss": [SlidingWindowSpec(**shape, sliding_window=128), full],
        "gemma-3": [*[SlidingWindowSpec(**shape, sliding_window=1024)] * 5, full],
        "qwen-3.5": [*[mamba] * 3, full],
    }[layout]


def completed_transfers(jobs):
    if jobs is None:
        return None
    done = dict.fromkeys([*jobs.load_jobs, *jobs.store_jobs], 1)
    return KVConnectorOutput(
        finished_recving={job.req_id for job in jobs.load_jobs.values()},
        kv_connector_worker_meta=OffloadingWorkerMetadata(done) if done else None,
    )


class TimedExecutor(Executor):
    def _init_executor(self):
        tokenizer = get_tokenizer(self.model_config.tokenizer)
        self.words = tokenizer.encode(WORDS, add_special_tokens=False)
        self.prompt_lengths = {}

    def check_health(self):
        pass

    def collective_rpc(self, method, timeout=None, args=(), kwargs=None, non_block=False):
        if method == "get_kv_cache_spec":
            layers = layers_of(LAYOUT, self.cache_config.block_size)
            if any(isinstance(layer, MambaSpec) for layer in layers):
                self.cache_config.mamba_cache_mode = "align"
            return [{f"layers.{number}": layer for number, layer in enumerate(layers)}]
        answers = {
            "determine_available_memory": [1 << 34],
            "get_supported_tasks": [("generate",)],
            "get_supported_kv_cache_layouts": [["LBHNC"]],
            "compile_or_warm_up_model": [],
            "get_kv_connector_handshake_metadata": [],
        }
        return answers.get(method, [None])

    def execute_model(self, step, non_block=False):
        began = time.monotonic()
        for name in step.finished_req_ids:
            self.prompt_lengths.pop(name, None)
        progress = {}
        for new in step.scheduled_new_reqs:
            self.prompt_lengths[new.req_id] = len(new.prompt_token_ids)
            progress[new.req_id] = (new.num_computed_tokens, 0)
        old = step.scheduled_cached_reqs
        for index, name in enumerate(old.req_ids):
            progress[name] = (old.num_computed_tokens[index], old.num_output_tokens[index])

        is_rough = os.path.exists(ROUGH_SWITCH)
        names, sampled, step_us = list(step.num_scheduled_tokens), [], STEP_US
        for name in names:
            tokens, (computed, produced) = step.num_scheduled_tokens[name], progress[name]
            step_us += cost_us(tokens, computed)
            is_due = computed + tokens >= self.prompt_lengths[name] + produced
            count = random.randint(1, MOST_TOKENS_A_STEP) if is_rough else 1
            count *= is_due
            sampled.append([self.words[(produced + i) % len(self.words)] for i in range(count)])
        if is_rough:
            step_us = roughened(step_us, len(names))
        if names:
            time.sleep(max(0, began + step_us / 1e6 - time.monotonic()))
        output = ModelRunnerOutput(names, {name: i for i, name in enumerate(names)}, sampled)
        output.kv_connector_output = completed_transfers(step.kv_connector_metadata)
        if not non_block:
            return output
        future = Future()
        future.set_result(output)
        return future
