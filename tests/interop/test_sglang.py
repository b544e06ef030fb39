"""The router with default flags, against SGLang's own classes. See sglang_engine.py."""

import json
import random
import sys
from pathlib import Path

import pytest
from support.client import CHAT, Client, chat_body
from support.kv import complete, predicted_and_reported, token_ids, wait_for_feeds
from support.process import ROOT, Process, output_of, run_warmroute
from support.wait import wait_for, wait_until_equal

HERE = Path(__file__).parent


class Sglang(Process, Client):
    model = "m"

    def __init__(self, packages, *flags, **arguments):
        command = [sys.executable, HERE / "sglang_engine.py", *flags]
        env = {"PYTHONPATH": f"{packages}:{ROOT / 'tests'}"}
        Process.__init__(self, [*command, "--arguments", json.dumps(arguments)], env)
        Client.__init__(self, self.wait_for_log(r"Listening on (\S+)", 300)[1])

    @property
    def seen(self):
        return self.get("/seen").json()["requests"]


@pytest.fixture(scope="module")
def packages():
    [folder] = Path(output_of("venv", HERE / "sglang-requirements.txt")).glob("lib/*/site-packages")
    return folder


@pytest.fixture
def start_sglang(own, packages):
    return lambda *flags, **arguments: own(Sglang(packages, *flags, **arguments))


@pytest.fixture
def route(start_router):
    def start(engines, *flags, feeds=1):
        router = start_router("--static-backends", ",".join(each.url for each in engines), *flags)
        wait_for_feeds(router, feeds)
        return router

    return start


def send_behind(router, engine, prompt, headers=(), **members):
    """So that only the events can tell the router."""
    name = "warmroute_kv_event_batches_total"
    before = router.metrics().total(name)
    body = {"model": "m", "prompt": prompt} | members
    assert engine.post("/v1/completions", body, headers).status == 200
    wait_for(lambda: router.metrics().total(name) > before, "the events")


@pytest.mark.parametrize(
    "flags", [[], ["--page-size", 16], ["--arrays"], ["--page-size", 4, "--eagle"]], ids=str
)
def test_its_events_predict_each_hit_while_it_evicts(start_sglang, route, flags):
    engine = start_sglang(*flags)
    router = route([engine])
    draws, prompts, hits = random.Random(1), [token_ids(100, 300)], 0
    for _ in range(25):
        earlier, salt = draws.choice(prompts), draws.choice([None, "a"])
        prompts.append(earlier[: draws.randint(200, 900)] + draws.choices(range(999), k=400))
        send_behind(router, engine, prompts[-1], cache_salt=salt)
        body = {"model": "m", "prompt": [*draws.choice(prompts), 1], "cache_salt": salt}
        before = router.metrics().total("warmroute_kv_event_batches_total")
        _, predicted, cached = predicted_and_reported(router, "/v1/completions", body)
        # With EAGLE a token is cached together with the next one.
        assert 0 <= predicted - cached <= (4 if "--eagle" in flags else 0)
        hits += cached > 0
        wait_until_equal(
            lambda: router.metrics().total("warmroute_kv_event_batches_total"), before + 1
        )
    assert hits > 15
    assert router.metrics().total("warmroute_kv_event_malformed_total") == 0


def test_ranks_priorities_adapters_and_tokens(start_sglang, route):
    engine = start_sglang("--ranks", 2, enable_priority_scheduling=True)
    router = route([engine], "--resume-streams", feeds=2)
    text = "A chat that the second rank has seen. " * 20
    send_behind(router, engine, f"<{text}>", {"X-Data-Parallel-Rank": "1"})
    for _ in range(2):
        _, predicted, cached = predicted_and_reported(router, CHAT, chat_body(text))
        assert (predicted, cached, engine.seen[-1]["rank"]) == (len(text) + 2, len(text) + 2, 1)
    assert engine.seen[-1]["priority"] == 0

    router.chat(model="sql", stream=True, headers={"X-Request-Priority": "-5"})
    seen = engine.seen[-1]
    assert (seen["adapter"], seen["priority"], seen["return_token_ids"]) == ("sql", 5, False)


@pytest.mark.parametrize("missing", ["/metrics", "/v1/loads"])
def test_either_report_gives_its_capacity(start_sglang, start_router, missing):
    engine = start_sglang("--ranks", 2, "--without", missing)
    found = run_warmroute("check", "--static-backends", engine.url).stdout
    assert "is of the kind sglang" in found
    assert "has a KV cache of 12000 tokens" in found
    router = start_router("--enable-console", backends=[engine])

    def running():
        return (router.get("/console/state").json()["engines"][0]["report"] or {}).get("running")

    wait_until_equal(running, 0 if missing == "/metrics" else 6)


def test_both_legs_of_every_api_meet_in_one_room(start_sglang, route):
    arguments = {"disaggregation_mode": "prefill", "disaggregation_bootstrap_port": 8998}
    prefill = start_sglang("--ranks", 2, **arguments)
    decode = start_sglang(disaggregation_mode="decode")
    router = route([prefill, decode], feeds=3)
    bodies = {
        CHAT: chat_body(),
        "/v1/messages": chat_body(max_tokens=9),
        "/v1/responses": {"model": "m", "input": "Hello"},
        "/v1/completions": {"model": "m", "prompt": [[1, 2], [3, 4]]},
    }
    for path, body in bodies.items():
        assert router.post(path, body).status == 200, path
        # Unlike a real one, this decode engine answers without waiting for its peer.
        wait_for(lambda: len(prefill.seen) == len(decode.seen), "the prefill leg")
        first, second = prefill.seen[-1], decode.seen[-1]
        assert (first["bootstrap_host"], first["bootstrap_port"]) == ("127.0.0.1", 8998)
        assert first["rooms"] == second["rooms"] is not None
    assert len(set(first["rooms"])) == 2
    assert len({each["bootstrap_room"] for each in decode.seen}) == len(bodies)

    send_behind(router, prefill, token_ids(5, 500), {"X-Data-Parallel-Rank": "1"})
    for _ in range(3):
        complete(router, token_ids(5, 500))
        assert decode.seen[-1]["bootstrap_room"] % 2 == 1
