"""A real adapter is loaded into real vLLMs through the router."""

import json

import pytest
import torch
from safetensors.torch import save_file
from support.adapters import LOAD, load, results, unload
from support.vllm import TimedVllm, Vllm

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HIDDEN_SIZE, LAYERS, RANK = 576, 30, 8


@pytest.fixture
def adapter(tmp_path):
    """Random weights, large enough to change what the model says."""
    config = {"peft_type": "LORA", "r": RANK, "lora_alpha": RANK, "target_modules": ["o_proj"]}
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    torch.manual_seed(0)
    weights = {
        f"base_model.model.model.layers.{layer}.self_attn.o_proj.{name}.weight": torch.randn(shape)
        for layer in range(LAYERS)
        for name, shape in (("lora_A", (RANK, HIDDEN_SIZE)), ("lora_B", (HIDDEN_SIZE, RANK)))
    }
    save_file(weights, tmp_path / "adapter_model.safetensors")
    return str(tmp_path)


@pytest.fixture
def engines(own):
    """The first runs the model. The second only keeps the adapter's name."""
    flags = "--enable-lora", "--max-model-len", 512
    pair = [own(Vllm(MODEL, 32, *flags)), own(TimedVllm(MODEL, *flags))]
    for engine in pair:
        engine.wait_until_ready()
    return pair


def test_an_adapter_is_served_from_its_load_to_its_unload(engines, start_router, adapter):
    router = start_router("--static-refresh-interval=0", backends=engines)
    real = f"?id={router.engine_ids()[0]}"

    def complete(model):
        body = {"model": model, "prompt": "One, two,", "max_tokens": 4, "temperature": 0}
        return router.post(f"/v1/completions{real}", body)

    reply = load(router, query=real, lora_path=adapter + "/missing")
    assert (reply.status // 100, results(reply)) == (4, ["failed"]), reply.text
    body = {"lora_name": "sql", "lora_path": adapter}
    assert router.post(LOAD, body, {"Content-Type": "text/plain"}).status == 400

    assert results(load(router, query=real, lora_path=adapter)) == ["changed"]
    texts = [complete(model).json()["choices"][0]["text"] for model in ("sql", MODEL)]
    assert texts[0] != texts[1]
    assert results(load(router, lora_path=adapter)) == ["unchanged", "changed"]
    assert results(load(router, lora_path=adapter, load_inplace=True)) == ["changed"] * 2
    assert [server.models() for server in (router, *engines)] == [[MODEL, "sql"]] * 3

    assert results(unload(router)) == ["changed"] * 2
    assert complete("sql").status == 404
    assert [server.models() for server in (router, *engines)] == [[MODEL]] * 3
    assert unload(router).status == 404
