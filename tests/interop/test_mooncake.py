"""Mooncake's handshake, judged by vLLM's own bootstrap server, request classes and scheduler side.

The transfer itself needs Mooncake's engine and a GPU, and is not run.
"""

import socket
from unittest.mock import MagicMock

import pytest
from support.client import CHAT, Client, chat_body
from vllm.distributed.kv_transfer.kv_connector.v1.mooncake.mooncake_connector import (
    MooncakeConnectorScheduler,
)
from vllm.distributed.kv_transfer.kv_connector.v1.mooncake.mooncake_utils import (
    MooncakeBootstrapServer,
)
from vllm.entrypoints.anthropic.protocol import AnthropicMessagesRequest
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest

THINKING = {"type": "enabled", "budget_tokens": 1024}
APIS = {
    CHAT: (ChatCompletionRequest, chat_body(stop="\n")),
    "/v1/completions": (CompletionRequest, {"model": "m", "prompt": "Hello", "min_tokens": 5}),
    "/v1/responses": (ResponsesRequest, {"model": "m", "input": "Hello"}),
    "/v1/messages": (AnthropicMessagesRequest, chat_body(max_tokens=2000, thinking=THINKING)),
}


@pytest.fixture(scope="module")
def bootstrap_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = MooncakeBootstrapServer("127.0.0.1", port)
    server.start()
    worker = {"engine_id": "prefill-0", "dp_rank": 0, "tp_rank": 0, "pp_rank": 0, "addr": "tcp://"}
    assert Client(f"http://127.0.0.1:{port}").post("/register", worker).status == 200
    yield port
    server.shutdown()


def transfers_of(request_class, leg, is_prefill):
    """What the connector's scheduler tells its workers, once it has seen this leg."""
    params = request_class.model_validate(leg.json()).kv_transfer_params
    scheduler = MagicMock(is_kv_producer=is_prefill, is_kv_consumer=not is_prefill)
    scheduler._reqs_need_recv, scheduler._reqs_need_send = {}, {}
    request = MagicMock(request_id="r", kv_transfer_params=params)
    MooncakeConnectorScheduler.update_state_after_alloc(scheduler, request, MagicMock(), 16)
    return MooncakeConnectorScheduler.build_connector_meta(scheduler, MagicMock())


@pytest.mark.parametrize("path", APIS)
def test_the_legs_name_one_transfer(start_router, start_backend, bootstrap_port, path):
    prefill, decode = start_backend(), start_backend()
    router = start_router(
        *("--routing-logic=disaggregated_prefill_orchestrated", "--kv-connector=mooncake"),
        *("--static-backends", f"{prefill.url},{decode.url}", "--static-model-labels=p,d"),
        *("--prefill-model-labels=p", "--decode-model-labels=d"),
        *("--kv-mooncake-port", bootstrap_port),
    )
    router.wait_for_engines(2)
    request_class, body = APIS[path]
    assert router.post(path, body).status == 200

    pushes = transfers_of(request_class, prefill.wait_for_requests()[0], True).reqs_to_send
    pull = transfers_of(request_class, decode.requests[0], False).reqs_to_recv["prefill-0"]["r"]
    assert pushes == {"r": (pull.transfer_id, [])}
    assert pull.remote_bootstrap_addr == f"http://127.0.0.1:{bootstrap_port}"
