"""Pictures, priorities, mixed context lengths and adapters, under the default policy."""

import base64
import json
import random

import pytest
from support.backend import model_card
from support.busy import TOKENS_FROM_ENGINE
from support.client import CHAT, chat_body
from support.process import policy_names
from support.wait import wait_for

ENGINE = "X-Warmroute-Engine"


def picture_message(seed, size, text=""):
    data = base64.b64encode(random.Random(seed).randbytes(size)).decode()
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    return {"role": "user", "content": [picture, {"type": "text", "text": text}]}


def explain(router, body, query=""):
    return router.post(f"/explain{query}", body).json()


def term(explanation, name):
    names = [each["name"] for each in explanation["score"]["terms"]]
    return explanation["candidates"][0]["terms"][names.index(name)]


@pytest.mark.parametrize("size", [3000, 4_000_000])
def test_a_chat_that_opens_with_a_picture_stays_on_its_engine(start_router, start_backend, size):
    backends = [start_backend() for _ in range(4)]
    for backend in backends:
        backend.routes["/tokenize"] = lambda request: request.reply({"tokens": [1, 2, 3]})
    router = start_router(*TOKENS_FROM_ENGINE, backends=backends)
    chats = [[picture_message(0, size, f"Chat {number}. " * 3000)] for number in range(3)]
    engines = []
    for _ in range(3):
        replies = [router.post(CHAT, {"model": "m", "messages": chat}) for chat in chats]
        engines.append([reply.headers[ENGINE] for reply in replies])
        for chat in chats:
            chat += [{"role": "assistant", "content": "Yes"}, {"role": "user", "content": "And?"}]
    assert engines[0] == engines[1] == engines[2]


def test_a_picture_is_not_priced_by_its_bytes(start_router, backend):
    router = start_router("--enable-console", backends=[backend])
    costs = [
        term(explain(router, {"model": "m", "messages": [picture_message(1, size)]}), "prefill")
        for size in (10_000, 1_500_000)
    ]
    assert costs[0] == costs[1] < term(explain(router, chat_body("word " * 2000)), "prefill")


def test_a_request_is_priced_as_all_of_its_prompts(start_router, start_engine):
    router = start_router("--enable-console", *TOKENS_FROM_ENGINE, backends=[start_engine()])
    one, eight = (
        term(explain(router, {"model": "m", "prompt": ["word " * 400] * count}), "prefill")
        for count in (1, 8)
    )
    assert eight == pytest.approx(8 * one, rel=0.02)


@pytest.mark.parametrize("policy", ["auto", "priority"])
@pytest.mark.parametrize("path", [CHAT, "/v1/messages"])
def test_a_priority_reaches_the_engine_in_its_header(start_router, backend, policy, path):
    router = start_router("--routing-logic", policy, backends=[backend])
    router.post(path, chat_body(), {"x-request-priority": "-100", "X-Vllm-Priority": "5"})
    assert backend.requests[0].headers.all("x-vllm-priority") == ["-100"]
    assert ("priority" in backend.requests[0].json()) == (policy == "priority")


def test_the_engines_own_priority_header_passes_if_the_router_has_none(router, backend):
    router.chat(headers={"X-Vllm-Priority": "5"})
    router.chat()
    assert [each.headers.all("x-vllm-priority") for each in backend.requests] == [["5"], []]


@pytest.mark.parametrize("policy", [p for p in policy_names() if "disaggregated" not in p])
def test_a_long_prompt_goes_to_an_engine_that_can_fit_it(start_router, start_engine, policy):
    engines = [start_engine("--max-model-len", n, "--speedup", 1000) for n in (2048, 32768, 2048)]
    flags = "--routing-logic", policy, "--session-key", "x-user", "--lmcache-controller-port", 0
    router = start_router(*flags, *TOKENS_FROM_ENGINE, backends=engines)
    wait_for(lambda: "max_model_len" in router.get("/v1/models").text)
    wait_for(lambda: len(router.metrics().select("vllm:gpu_prefix_cache_hit_rate")) == 3)
    long = [router.chat(f"{number:04}" * 3000, max_tokens=1) for number in range(6)]
    long += [router.chat(f"Hi {number}", max_tokens=2500) for number in range(3)]
    assert {reply.status for reply in long} == {200}
    if policy == "roundrobin":
        assert len({router.chat("Hi", max_tokens=1).headers[ENGINE] for _ in range(3)}) == 3
    assert "32768" in router.chat("word" * 40_000, max_tokens=1).text


def test_adapters_stay_in_their_slots(start_router, start_engine):
    engines = [start_engine("--max-loras", 2, "--speedup", 50) for _ in range(2)]
    names = ["a", "b", "c", "d"]
    for engine in engines:
        for name in names:
            engine.post("/v1/load_lora_adapter", {"lora_name": name, "lora_path": name})
    router = start_router(backends=engines)
    router.wait_for_models("m", *names)
    wait_for(lambda: len(router.metrics().select("vllm:gpu_prefix_cache_hit_rate")) == 2)
    for number, name in enumerate(names + random.Random(1).choices(names, k=44)):
        assert router.chat(f"Hi {number}", model=name, max_tokens=4).status == 200
    assert sum(engine.metrics().total("sim_adapter_loads_total") for engine in engines) == 4


def test_an_empty_list_of_tokens_is_a_failure_and_text_takes_over(start_router, start_backend):
    backends = [start_backend() for _ in range(3)]
    for backend in backends:
        backend.cards = [model_card("m", owned_by="llamacpp")]
        backend.routes["/tokenize"] = lambda request: request.reply({"tokens": []})
    router = start_router(*TOKENS_FROM_ENGINE, backends=backends)
    assert len({router.chat("word " * 2000).headers[ENGINE] for _ in range(6)}) == 1
    router.wait_for_log("do not tokenize .*no token ids")


def test_the_queues_gauge_names_the_model_of_unlabelled_engines(router):
    assert router.metrics().value("vllm:num_requests_waiting", server="router", model="m") == 0


def test_the_latency_goal_comes_from_the_route_or_else_the_flag(start_router, backend):
    routes = json.dumps({"chat": {"targets": ["m"], "goal_first_token": "100ms"}})
    flags = "--enable-console", "--routes", routes
    usual = start_router(*flags, backends=[backend])
    strict = start_router(*flags, "--goal-first-token", 0.2, backends=[backend])

    def price_of_a_miss(router, model):
        return term(explain(router, chat_body("word " * 10_000, model)), "goals")

    assert price_of_a_miss(usual, "m") == 0
    assert price_of_a_miss(strict, "m") == pytest.approx(2 * price_of_a_miss(strict, "chat"))
    assert price_of_a_miss(usual, "chat") == price_of_a_miss(strict, "chat") > 0
