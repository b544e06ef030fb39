"""The endpoint picker between a real Envoy and real vLLMs, and on a real API server."""

import base64
import random
import signal

import openai
import pytest
from support import kubernetes
from support.control_plane import OPERATOR_ROLE
from support.envoy import DUPLEX, Envoy, grpc_port_of
from support.kubernetes import inference_pool, model_rewrite, objective
from support.process import HUB_ENVIRONMENT
from support.tenants import read_records
from support.vllm import TimedVllm
from support.wait import wait_for, wait_until_equal

FORMS = pytest.mark.parametrize("by_metadata", [False, True])
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Room for one of the queue test's prompts at a time.
SMALL_MEMORY = ("--num-gpu-blocks-override", 260, "--max-model-len", 4096)
GREEDY = {"temperature": 0, "max_tokens": 8}


@pytest.fixture
def start_picker(start_router, vllms):
    def start(*flags):
        picker = start_router("--grpc-port", 0, *flags, backends=vllms.pair, env=HUB_ENVIRONMENT)
        wait_until_equal(lambda: picker.metrics().total("warmroute_kv_feed_state", state="live"), 2)
        return picker

    return start


def client_of(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0, timeout=120)


def stream_chat(server, model, messages, **options):
    """Gives the text, the usage and the reply's headers."""
    usage = {"stream_options": {"include_usage": True}}
    stream = client_of(server).chat.completions.create(
        model=model, messages=messages, stream=True, **usage, **GREEDY | options
    )
    *chunks, last = stream
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    return text, last.usage, stream.response.headers


def user(text):
    return {"role": "user", "content": text}


@FORMS
@pytest.mark.parametrize("bodies", [DUPLEX, "NONE"])
def test_a_streamed_chat_stays_on_its_engine_and_hits_its_cache(
    start_picker, vllms, own, tmp_path, by_metadata, bodies
):
    picker = start_picker("--request-log", tmp_path / "log")
    envoy = own(Envoy(picker, vllms.pair if by_metadata else (), response_body_mode=bodies))
    model = vllms.pair[0].model
    messages = [user(f"Story {random.random()}: " + "The fox ran over the hill. " * 40)]
    engines, prompt_tokens = set(), 0
    for _ in range(3):
        text, usage, headers = stream_chat(envoy, model, messages)
        assert text and usage.prompt_tokens_details.cached_tokens >= prompt_tokens - 32
        engines.add(headers["x-warmroute-engine"])
        prompt_tokens = usage.prompt_tokens
        messages += [{"role": "assistant", "content": text}, user("Go on.")]
    assert len(engines) == 1
    record = read_records(tmp_path / "log", 3)[-1]
    assert (record["status"], record["blame"], record["prompt_tokens"]) == (
        200,
        "none",
        prompt_tokens,
    )
    assert (record["ttft_s"] is None) == (bodies == "NONE")


@FORMS
def test_a_body_of_5_mb_arrives_whole(start_picker, vllms, own, by_metadata):
    envoy = own(Envoy(start_picker(), vllms.pair if by_metadata else ()))
    model, messages = vllms.pair[0].model, [user("Count to five.")]
    # The messages come after the padding, which the engine reads and ignores.
    padding = base64.b64encode(random.randbytes(3_800_000)).decode()
    body = {"user": padding, "model": model, "messages": messages, **GREEDY}
    reply = client_of(envoy).post("/chat/completions", body=body, cast_to=object)
    assert (
        reply["choices"][0]["message"]["content"] == stream_chat(vllms.pair[0], model, messages)[0]
    )


@FORMS
def test_a_stream_without_bodies_outlives_a_restart_of_the_picker(
    start_picker, vllms, own, by_metadata
):
    picker = start_picker()
    envoy = own(Envoy(picker, vllms.pair if by_metadata else (), response_body_mode="NONE"))
    model = vllms.pair[0].model
    stream = client_of(envoy).completions.create(
        model=model, prompt="Once", max_tokens=60, stream=True, extra_body={"ignore_eos": True}
    )
    next(stream)
    picker.signal(signal.SIGTERM)
    assert picker.wait_for_exit() == 0
    assert list(stream)[-1].choices[0].finish_reason == "length"
    with pytest.raises(openai.InternalServerError):
        stream_chat(envoy, model, [user("Hello")])

    start_picker("--grpc-port", grpc_port_of(picker))
    wait_until_equal(lambda: envoy.get("/v1/models").status, 200)
    assert stream_chat(envoy, model, [user("Hello")])[0]


def test_a_client_that_leaves_the_queue_never_reaches_the_engine(start_router, own):
    with TimedVllm(SMALL_MODEL, "--served-model-name", "m", *SMALL_MEMORY) as engine:
        engine.wait_until_ready()
        engine.model = "m"
        picker = start_router("--grpc-port", 0, backends=[engine], env=HUB_ENVIRONMENT)
        wait_for(lambda: picker.metrics().select("vllm:gpu_prefix_cache_hit_rate"), "a scrape")

        def send(envoy, word, **members):
            body = {"model": "m", "prompt": f" {word}" * 2100, "max_tokens": 1, **members}
            return envoy.send("/v1/completions", body)

        def held():
            return picker.metrics().total("vllm:num_requests_waiting")

        forms = [own(Envoy(picker)), own(Envoy(picker, [engine]))]
        blocker = send(forms[0], "one", max_tokens=1900, ignore_eos=True, stream=True).read_reply()
        blocker.read_until(b"data:")
        for envoy in forms:
            leaver = send(envoy, "two")
            wait_until_equal(held, 1)
            leaver.close()
            wait_until_equal(held, 0)
        blocker.close()
        assert send(forms[1], "three").read_reply().status == 200
        assert picker.metrics().total("warmroute_queue_dropped_total", reason="client_left") == 2
        assert engine.metrics().total("vllm:prompt_tokens_total") == 4200


@pytest.mark.parametrize("group", ["inference.networking.x-k8s.io", "llm-d.ai"])
def test_the_picker_follows_a_pool_and_its_resources(
    plane, add_pod, local_engine, start_engine, start_router, own, group
):
    paths = {"InferencePool": plane.define("inferencepools")}
    for kind in ["InferenceObjective", "InferenceModelRewrite"]:
        paths[kind] = plane.define(kind.lower() + "s", group)

    def create(kind, manifest):
        version = "/".join(paths[kind].split("/")[2:4])
        plane.call(
            "POST",
            f"{paths[kind]}?fieldValidation=Strict",
            manifest | {"apiVersion": version, "kind": kind},
        )

    def answerers(**options):
        return {
            envoy.chat(max_tokens=1, **options).headers.get("x-warmroute-engine") for _ in range(6)
        }

    def ids(*names):
        return {kubernetes.engine_id(name) for name in names}

    port = local_engine.port
    second_port = start_engine("--host", add_pod("a").host).port
    add_pod("b", environment="other")
    groups = ["", "inference.networking.k8s.io", "inference.networking.x-k8s.io", "llm-d.ai"]
    resources = ["pods", "inferencepools", "inferenceobjectives", "inferencemodelrewrites"]
    account = plane.service_account(OPERATOR_ROLE | {"apiGroups": groups, "resources": resources})
    picker = start_router(
        *kubernetes.POOL_FLAGS, *account.flags, "--routing-logic=priority", env=account.env
    )
    envoy = own(Envoy(picker))
    assert envoy.chat().status == 503

    create("InferencePool", inference_pool([port, second_port]))
    wait_until_equal(answerers, ids(f"a:{port}", f"a:{second_port}"))
    create("InferenceModelRewrite", model_rewrite("rewrite", "prod", m=1))
    wait_until_equal(lambda: answerers(model="prod"), answerers())
    # Under this policy an urgent request goes to the least loaded engine, and not to each in turn.
    create("InferenceObjective", objective("urgent", 10))
    wait_until_equal(lambda: len(answerers(headers={"x-llm-d-inference-objective": "urgent"})), 1)

    change = {"spec": inference_pool([port], environment="other")["spec"]}
    plane.call("PATCH", f"{paths['InferencePool']}/pool", change)
    wait_until_equal(answerers, ids(f"b:{port}"))
    for path in paths.values():
        plane.call("DELETE", path)
    wait_until_equal(lambda: envoy.chat().status, 503)
