"""KV events that need no flags, and the router's check of them."""

import random
import time

import pytest
from support.dialects import page
from support.kv import blocks, complete, token_ids, wait_for_blocks, wait_for_feeds
from support.process import run_warmroute
from support.wait import wait_for, wait_until_equal

HOST = "127.0.9.1"
EVENTS = ("--speedup", 100, "--kv-events-port", 0, "--kv-events-replay-port", 0)


def feeds(router):
    return {each.labels["source"] for each in router.metrics().select("warmroute_kv_feed_state")}


def publishing(endpoint):
    return {"enable_kv_cache_events": True, "endpoint": endpoint, "replay_endpoint": None}


def test_every_rank_is_followed_with_no_flag(start_router, start_engine):
    engine = start_engine(*EVENTS, "--data-parallel-size", 2)
    body = {"model": "m", "prompt": token_ids(1000, 641), "max_tokens": 1}
    engine.post("/v1/completions", body, {"X-data-parallel-rank": "1"})
    router = start_router(backends=[engine])
    wait_for_feeds(router, 2)
    wait_for_blocks(router, engine.url, 40)
    for _ in range(3):
        usage = router.post("/v1/completions", body).json()["usage"]
        assert usage["prompt_tokens_details"]["cached_tokens"] == 640


@pytest.fixture
def lone_backend(start_backend):
    """At an address of its own, so that no other test listens on the ports that it names."""
    return start_backend(host=HOST)


def test_a_later_range_of_ranks_and_new_ports_are_followed(start_router, lone_backend):
    ranks = {"10": publishing("tcp://*:5567"), "9": publishing("tcp://0.0.0.0:5566")}
    lone_backend.routes["/kv_event_sources"] = page(ranks)
    router = start_router("--static-refresh-interval=0.05", backends=[lone_backend])
    wait_until_equal(lambda: feeds(router), {f"tcp://{HOST}:5566", f"tcp://{HOST}:5567"})
    lone_backend.routes["/kv_event_sources"] = page({"0": publishing("tcp://localhost:5557")})
    wait_until_equal(lambda: feeds(router), {f"tcp://{HOST}:5557"})


def test_an_older_engines_ports_are_offset_by_its_ranks_labels(start_router, lone_backend):
    lines = [f'vllm:num_requests_running{{engine="{rank}"}} 0\n' for rank in (3, 2)]
    lone_backend.metrics_text = "".join(lines)
    router = start_router("--kv-events-port=5557", backends=[lone_backend])
    wait_until_equal(lambda: feeds(router), {f"tcp://{HOST}:5559", f"tcp://{HOST}:5560"})


@pytest.mark.parametrize("flag", ["--kv-events-discovery=off", "--static-kv-events=none"])
def test_a_flag_leaves_the_events_alone(start_router, start_engine, flag):
    engine = start_engine(*EVENTS)
    router = start_router(f"--static-backends={engine.url}", flag)
    router.wait_for_engines(1)
    complete(router, token_ids(1000, 641))
    assert blocks(router, engine.url, "estimate") == 40
    assert not feeds(router)


def test_another_engines_events_give_way_to_estimates(start_router, start_engine, start_backend):
    """The events are of an engine that is not in the fleet, so they confirm nothing."""
    stranger, backend = start_engine(*EVENTS), start_backend()
    backend.routes["/kv_event_sources"] = page(stranger.get("/kv_event_sources").json())
    router = start_router("--kv-estimate-lifetime=0.05", backends=[backend])
    wait_for_feeds(router, 1)
    draws = random.Random(1)

    def send_new_prompt():
        complete(router, draws.choices(range(1000), k=160))
        time.sleep(0.05)
        return "set aside" in router.logs

    wait_for(send_new_prompt, "the warning")
    router.wait_for_log("set aside for estimates, because they announce none of the prompts")
    wait_for_feeds(router, 1, "doubted")
    before = blocks(router, backend.url, "estimate")
    send_new_prompt()
    assert blocks(router, backend.url, "estimate") == before + 10


def test_check_warns_of_an_address_that_the_engine_does_not_state(start_engine):
    own, other = (start_engine("--kv-events-port", 0) for _ in "ab")
    address = other.get("/kv_event_sources").json()["0"]["endpoint"]
    found = run_warmroute("check", "--static-backends", own.url, "--static-kv-events", address)
    assert f"{own.url} says that it publishes on port" in found.stdout
