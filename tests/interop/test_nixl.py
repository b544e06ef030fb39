"""Prefill and decode on two real vLLMs, which move the KV cache over NIXL on loopback."""

import contextlib
import json
import socket
from pydoc_data.topics import topics

import pytest
from support.client import CHAT, chat_body
from support.vllm import Vllm, cached_tokens

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GREEDY = {"max_tokens": 8, "temperature": 0}
ORCHESTRATED = "disaggregated_prefill_orchestrated"


def start_vllm(role):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = {"kv_connector": "NixlConnector", "kv_role": role, "kv_buffer_device": "cpu"}
    env = {"VLLM_NIXL_SIDE_CHANNEL_PORT": port, "UCX_NET_DEVICES": "lo", "UCX_TLS": "tcp,self"}
    flags = "--max-model-len", 4096, "--kv-transfer-config", json.dumps(config)
    thoughts = {"reasoning_start_str": "<think>", "reasoning_end_str": "</think>"}
    flags += "--reasoning-config", json.dumps(thoughts), "--max-num-batched-tokens", 128
    return Vllm(MODEL, 32, *flags, env=env)


@pytest.fixture(scope="module")
def engines():
    with contextlib.ExitStack() as stack:
        pair = [stack.enter_context(start_vllm(role)) for role in ("kv_producer", "kv_consumer")]
        for engine in pair:
            engine.wait_until_ready()
        yield pair


@pytest.fixture
def start(start_router, engines):
    roles = "--static-model-labels=p,d", "--prefill-model-labels=p", "--decode-model-labels=d"
    return lambda *flags: start_router(*roles, *flags, backends=engines)


def transfers(engine):
    return engine.metrics().total("vllm:nixl_xfer_time_seconds_count")


def requests(engine):
    return engine.metrics().total("vllm:request_success_total")


def answer(reply):
    assert reply.status == 200, reply
    return reply.json()["choices"][0]["message"]["content"]


def test_auto_splits_a_long_prompt_and_keeps_its_next_turn(start, engines):
    prefill, decode = engines
    router = start()
    body = chat_body(topics["comparisons"][:5000], MODEL, **GREEDY)
    before = transfers(decode)
    first = router.post(CHAT, body)
    assert (transfers(decode), cached_tokens(first)) == (before + 1, 0)
    assert answer(first) == answer(prefill.post(CHAT, body))

    body["messages"] += [
        {"role": "assistant", "content": answer(first)},
        {"role": "user", "content": "Go on."},
    ]
    before = requests(prefill)
    second = router.post(CHAT, body)
    assert requests(prefill) == before
    assert cached_tokens(second) > first.json()["usage"]["prompt_tokens"] - 32


def test_several_prompts_each_get_their_own_answer(start, engines):
    prefill, _ = engines
    prompts = ["The capital of France is", topics["while"][:500] + "\nOne, two, three, four,"]
    body = {"model": MODEL, "prompt": prompts, **GREEDY}

    def texts(server):
        return [choice["text"] for choice in server.post("/v1/completions", body).json()["choices"]]

    assert texts(start("--routing-logic", ORCHESTRATED)) == texts(prefill)


@pytest.mark.parametrize("policy", ["disaggregated_prefill", ORCHESTRATED])
def test_a_message_with_a_thinking_budget_is_served(start, policy):
    thinking = {"type": "enabled", "budget_tokens": 1024}
    body = chat_body("Say hi.", MODEL, max_tokens=1030, thinking=thinking, stop_sequences=[" "])
    reply = start("--routing-logic", policy).post("/v1/messages", body)
    assert reply.status == 200, reply
