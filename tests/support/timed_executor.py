"""A vLLM executor with no model. Each step sleeps as long as a GPU would take, and samples a word.

The API server, tokenizer, scheduler, prefix cache and metrics stay vLLM's own.
"""

import time
from concurrent.futures import Future

import torch
from vllm.tokenizers.registry import get_tokenizer
from vllm.v1.executor.abstract import Executor
from vllm.v1.kv_cache_interface import FullAttentionSpec
from vllm.v1.outputs import ModelRunnerOutput

STEP_US = 5753
PREFILL_TOKEN_US = 17.25
PREFILL_PAIR_US = 0.0009  # for each pair of a prefill token and an earlier token
DECODE_US = 6
DECODE_CONTEXT_TOKEN_US = 0.05
WORDS = " the cache holds many blocks and every engine answers in turn"


def cost_us(tokens, computed):
    if tokens == 1:
        return DECODE_US + DECODE_CONTEXT_TOKEN_US * computed
    return tokens * (PREFILL_TOKEN_US + PREFILL_PAIR_US * (computed + tokens / 2))


class TimedExecutor(Executor):
    def _init_executor(self):
        tokenizer = get_tokenizer(self.model_config.tokenizer)
        self.words = tokenizer.encode(WORDS, add_special_tokens=False)
        self.prompt_lengths = {}

    def check_health(self):
        pass

    def collective_rpc(self, method, timeout=None, args=(), kwargs=None, non_block=False):
        if method == "get_kv_cache_spec":
            size = self.cache_config.block_size
            layer = FullAttentionSpec(
                block_size=size, num_kv_heads=1, head_size=64, dtype=torch.float16
            )
            return [{"layer": layer}]
        answers = {
            "determine_available_memory": [1 << 34],
            "get_supported_tasks": [("generate",)],
            "get_supported_kv_cache_layouts": [["LBHNC"]],
            "compile_or_warm_up_model": [],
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

        names, sampled, step_us = list(step.num_scheduled_tokens), [], STEP_US
        for name in names:
            tokens, (computed, produced) = step.num_scheduled_tokens[name], progress[name]
            step_us += cost_us(tokens, computed)
            is_due = computed + tokens >= self.prompt_lengths[name] + produced
            sampled.append([self.words[produced % len(self.words)]] if is_due else [])
        if names:
            time.sleep(max(0, began + step_us / 1e6 - time.monotonic()))
        output = ModelRunnerOutput(names, {name: i for i, name in enumerate(names)}, sampled)
        if not non_block:
            return output
        future = Future()
        future.set_result(output)
        return future
