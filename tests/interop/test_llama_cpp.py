"""The router with default flags in front of real llama.cpp servers."""

import contextlib
import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pydoc_data.topics import topics

import openai
import pytest
from support.client import CHAT, chat_body
from support.kv import predicted_and_reported
from support.llama_cpp import LlamaCpp, write_model
from support.process import run_warmroute
from support.tokenizing import outcomes
from support.wait import wait_for

TEXTS = [" ".join(text.split()) for text in topics.values() if len(text) > 2800]


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    """The last one has no metrics."""
    weights = write_model(tmp_path_factory.mktemp("llama") / "tiny.gguf")
    with contextlib.ExitStack() as stack:
        flags = [["--metrics"], ["--metrics"], []]
        yield [stack.enter_context(LlamaCpp(weights, *each)) for each in flags]


@pytest.fixture
def router(start_router, engines):
    router = start_router("--static-backends", ",".join(each.url for each in engines))
    router.wait_for_engines(len(engines))
    return router


def test_check_recognises_it_and_finds_its_slots(engines):
    done = run_warmroute("check", "--static-backends", engines[0].url + "," + engines[2].url)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("is of the kind llama.cpp") == done.stdout.count("has 2 slots") == 2


def test_only_what_it_reports_is_shown(start_router, engines):
    router = start_router("--enable-console", backends=engines)

    def reports():
        found = [each["report"] for each in router.get("/console/state").json()["engines"]]
        return all(found) and found[0]["running"] is not None and found

    seen = [(each["running"], each["kv_usage"]) for each in wait_for(reports)]
    assert seen == [(0, None), (0, None), (None, None)]
    assert not router.metrics().select("vllm:gpu_prefix_cache_hit_rate")


@pytest.mark.parametrize("path", [CHAT, "/v1/completions"])
def test_its_own_tokens_predict_the_hit(router, path):
    def body(text):
        prompt = chat_body(text, "tiny") if path == CHAT else {"model": "tiny", "prompt": text}
        return prompt | {"max_tokens": 1}

    text = TEXTS[path == CHAT][:1500]
    predicted_and_reported(router, path, body(text))
    _, predicted, cached = predicted_and_reported(router, path, body(text[:1200] + " Why?"))
    assert cached > 1100
    assert 0 <= cached - predicted < 16
    assert outcomes(router, "tiny") == {"engine": 2}


@pytest.mark.parametrize("stream", [True, False])
def test_later_turns_stay_on_their_engine(router, stream):
    """Twelve chats share six slots, so the engines are full and some turns wait."""
    client = openai.OpenAI(base_url=router.url + "/v1", api_key="none", max_retries=0)

    def converse(number):
        draws = random.Random(number)
        text, messages, places = TEXTS[2 + number + 12 * stream], [], []
        time.sleep(draws.uniform(0, 1))
        for start, end in itertools.pairwise([0, *range(1200, 2700, 150)]):
            messages.append({"role": "user", "content": text[start:end]})
            raw = client.chat.completions.with_raw_response.create(
                model="tiny", messages=messages, max_tokens=30, stream=stream
            )
            if stream:
                answer = "".join(each.choices[0].delta.content or "" for each in raw.parse())
            else:
                answer = raw.parse().choices[0].message.content
            messages.append({"role": "assistant", "content": answer})
            places.append(raw.headers["X-Warmroute-Engine"])
            time.sleep(draws.uniform(0, 0.2))
        return places

    with ThreadPoolExecutor(12) as pool:
        chats = list(pool.map(converse, range(12)))
    stays = [before == after for chat in chats for before, after in itertools.pairwise(chat)]
    print(f"\n{sum(stays)} of {len(stays)} later turns stayed")
    assert sum(stays) > 0.95 * len(stays)
    assert len({chat[-1] for chat in chats}) == 3


def test_connections_that_it_closes_cost_no_request(start_router, engines):
    """It closes one after 100 requests."""
    router = start_router(backends=engines[:1])
    assert {router.chat(model="tiny", max_tokens=1).status for _ in range(250)} == {200}
    assert router.metrics().total("warmroute_retries_total") == 0


def test_a_pool_may_mix_it_with_vllm(start_router, start_engine, engines):
    vllm = start_engine("--speedup", 10, model="tiny")
    router = start_router("--resume-streams", backends=[engines[0], vllm])
    places = set()
    for text in TEXTS[-8:]:
        turns = [router.chat(text[:end], "tiny", max_tokens=4, stream=True) for end in (900, 1000)]
        assert [list(turn.events())[-1] for turn in turns] == ["[DONE]"] * 2
        [place] = {turn.headers["X-Warmroute-Engine"] for turn in turns}
        places.add(place)
    assert len(places) == 2
