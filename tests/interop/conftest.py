"""Real vLLMs and a real control plane, which start once and only if a test asks for them."""

import contextlib
import itertools
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.control_plane import ControlPlane
from support.vllm import Vllm

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OTHER_MODEL = "distilbert/distilgpt2"
TOOL_TEMPLATE = Path(__file__).with_name("tool_template.jinja")

os.environ.update(LMCACHE_TRACK_USAGE="false", VLLM_NO_USAGE_STATS="1")


@pytest.fixture(scope="session")
def vllms():
    """Two engines of a chat model, and one with another tokenizer, template and block size."""
    with contextlib.ExitStack() as stack:
        pair = [stack.enter_context(Vllm(CHAT_MODEL, 32, "--max-model-len", 4096)) for _ in "ab"]
        other = stack.enter_context(Vllm(OTHER_MODEL, 64, "--chat-template", TOOL_TEMPLATE))
        for engine in [*pair, other]:
            engine.wait_until_ready()
        yield SimpleNamespace(pair=pair, other=other, other_template=TOOL_TEMPLATE)


@pytest.fixture(scope="module")
def shared_control_plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("kubernetes"))
    yield plane
    plane.stop()


@pytest.fixture
def plane(shared_control_plane):
    yield shared_control_plane
    for plural in ["pods", "services", "endpoints"]:
        shared_control_plane.delete(plural)


@pytest.fixture
def local_engine(start_engine):
    """What the service named localhost leads to. Every pod uses its port."""
    return start_engine("--speedup", "10")


@pytest.fixture
def add_pod(plane, local_engine, start_engine):
    numbers = itertools.count(1)

    def add(name, **labels):
        address = ("--host", f"127.0.1.{next(numbers)}", "--port", local_engine.port)
        engine = start_engine("--speedup", "10", *address)
        plane.add_pod(name, engine.host, **labels)
        return engine

    return add
