"""One of two real vLLMs refuses, freezes or drains, behind routers with default flags.

Each API, streamed and not, has a router of its own, so that each must find the sickness unaided.
"""

import contextlib
import json
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

import pytest
from support.client import CHAT
from support.vllm import TimedVllm
from support.wait import wait_for

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMPLETIONS, MESSAGES, RESPONSES = "/v1/completions", "/v1/messages", "/v1/responses"
# Each router gets this many at once, every second. Alone, all would go to the same idle engine.
BURST = 5
ANSWER_TOKENS = 8
# After a prompt that ends within a character, vLLM puts some of the prompt in the answer's text.
FULL_STOP = 30
# More than a freeze leaves waiting, because those all move to the engine that has this limit.
QUEUE_LIMIT = 256
# A router may try the sick engine once in 100 requests, so fewer cannot show a share under 2%.
MEASURED_S = 21


def make_body(path, streamed, draw):
    """No two prompts share a prefix, so the cache draws no request to either engine."""
    token_ids = draw.choices(range(1000, 9000), k=20)
    text, user = " ".join(map(str, token_ids)), {"role": "user", "content": "Hi"}
    prompts = {
        CHAT: {
            "messages": [{"role": "system", "content": text}, user],
            "max_tokens": ANSWER_TOKENS,
        },
        # A draining engine aborts this, and answers the others with 500.
        COMPLETIONS: {"prompt": [*token_ids, FULL_STOP], "max_tokens": ANSWER_TOKENS},
        MESSAGES: {"system": text, "messages": [user], "max_tokens": ANSWER_TOKENS},
        RESPONSES: {"instructions": text, "input": "Hi", "max_output_tokens": ANSWER_TOKENS},
    }
    return prompts[path] | {"model": MODEL, "stream": streamed}


def text_in(value):
    """The generated text of a reply or an event, in any of the APIs."""
    if isinstance(value, list):
        return "".join(map(text_in, value))
    if isinstance(value, dict):
        keys = "choices", "output", "message", "delta", "content", "text"
        return "" if value.get("type", "").endswith(".done") else text_in([*map(value.get, keys)])
    return value if isinstance(value, str) else ""


class Lane:
    """One router, and the one kind of request that it gets."""

    def __init__(self, router, path, streamed):
        self.router, self.path, self.streamed = router, path, streamed

    def __str__(self):
        return f"{self.path}, {'streamed' if self.streamed else 'whole'}"

    def ask(self, body):
        """Fails unless the answer has every token. Returns the seconds that it took."""
        started = time.monotonic()
        reply = self.router.post(self.path, body)
        assert reply.status == 200, (str(self), reply)
        events = reply.events() if self.streamed else [reply.text]
        parts = [json.loads(event) for event in events if event not in ("", "[DONE]")]
        assert not any(part.get("error") for part in parts), (str(self), reply.text)
        assert len(text_in(parts).split()) == ANSWER_TOKENS, (str(self), reply.text)
        return time.monotonic() - started

    def count_attempts(self, **labels):
        return self.router.metrics().total("warmroute_attempts_total", **labels)


class Traffic:
    def __init__(self, lanes, sick, pool):
        self.lanes, self.sick, self.pool = lanes, sick, pool
        self.draw = random.Random()
        self.answers = []

    def run(self, seconds):
        """Sends at a fixed rate. Returns each lane's share, in percent, of the attempts that ended
        on the sick engine meanwhile."""
        before, start = self.count_attempts(), time.monotonic()
        for number, lane in enumerate(self.lanes * seconds, start=1):
            for _ in range(BURST):
                body = make_body(lane.path, lane.streamed, self.draw)
                self.answers.append(self.pool.submit(lane.ask, body))
            time.sleep(max(0, start + number / len(self.lanes) - time.monotonic()))
        return {
            str(lane): 100 * (sick - sick_before) / max(1, total - total_before)
            for lane, (sick_before, total_before), (sick, total) in zip(
                self.lanes, before, self.count_attempts(), strict=True
            )
        }

    def count_attempts(self, **labels):
        return [
            (lane.count_attempts(server=self.sick.url, **labels), lane.count_attempts(**labels))
            for lane in self.lanes
        ]

    def count_verdicts(self, verdict):
        """On the sick engine, by lane."""
        return [int(sick) for sick, _ in self.count_attempts(verdict=verdict)]

    def expect_a_share(self):
        shares = self.run(4)
        print(f"\nHealthy, the engine had a share of {describe(shares)}.")
        assert mean(shares.values()) >= 25, shares

    def expect_no_share(self, grace_s):
        self.run(grace_s)
        shares = self.run(MEASURED_S)
        print(f"Sick, it had {describe(shares)} after the first {grace_s} s.")
        assert max(shares.values()) < 2, shares

    def expect_its_share_again(self):
        healed_at, waiting = time.monotonic(), {str(lane) for lane in self.lanes}
        while waiting and time.monotonic() - healed_at < 30:
            waiting -= {lane for lane, share in self.run(2).items() if share >= 25}
        took_s = time.monotonic() - healed_at
        assert not waiting and took_s < 30, (waiting, took_s)
        print(f"Healed, it had its share from every router within {took_s:.0f} s.")

    def expect_whole_answers(self):
        longest_s = max(answer.result() for answer in self.answers)
        print(f"All {len(self.answers)} answers were whole. The slowest took {longest_s:.1f} s.")


def describe(shares):
    return f"{mean(shares.values()):.1f}% (at most {max(shares.values()):.1f}% from one router)"


@pytest.fixture(scope="module")
def engines():
    limited = TimedVllm(MODEL, "--max-num-queued-reqs", QUEUE_LIMIT)
    with limited, TimedVllm(MODEL, "--shutdown-timeout", 120) as patient:
        for engine in limited, patient:
            engine.wait_until_ready()
            for path in CHAT, COMPLETIONS, MESSAGES, RESPONSES:
                # The first request of each kind is slow.
                Lane(engine, path, False).ask(make_body(path, False, random.Random()))
        yield limited, patient


@pytest.fixture
def start_traffic(engines, start_router):
    def start(sick):
        lanes = [
            Lane(start_router(backends=engines), path, streamed)
            for path in (CHAT, COMPLETIONS, MESSAGES, RESPONSES)
            for streamed in (False, True)
        ]
        traffic = Traffic(lanes, sick, pool)
        traffic.expect_a_share()
        return traffic

    with ThreadPoolExecutor(QUEUE_LIMIT) as pool:
        yield start


@contextlib.contextmanager
def occupied(engine, requests):
    """Keeps that many long requests on the engine, behind the routers' backs."""

    def count_held():
        metrics = engine.metrics()
        return sum(metrics.total(f"vllm:num_requests_{state}") for state in ("running", "waiting"))

    try:
        for _ in range(requests):
            engine.send(COMPLETIONS, {"prompt": [1], "max_tokens": 8000})
        wait_for(lambda: count_held() >= requests, f"{requests} requests on the engine")
        yield
    finally:
        engine.hang_up()


def test_a_full_engine_is_passed_over_and_not_called_broken(engines, start_traffic):
    sick = engines[0]
    traffic = start_traffic(sick)
    traffic.expect_whole_answers()
    with occupied(sick, QUEUE_LIMIT):
        traffic.expect_no_share(grace_s=2)
    traffic.expect_its_share_again()

    traffic.expect_whole_answers()
    assert all(traffic.count_verdicts("busy"))
    for lane in traffic.lanes:
        assert lane.router.metrics().value("warmroute_ejections_total") == 0, lane.router.logs


def test_an_engine_whose_core_is_stopped_loses_its_requests_until_it_goes_on(
    engines, start_traffic
):
    sick = engines[1]
    traffic = start_traffic(sick)
    traffic.expect_whole_answers()
    sick.core.send_signal(signal.SIGSTOP)
    try:
        traffic.expect_no_share(grace_s=10)
        assert sick.get("/health").status == 200
        traffic.expect_whole_answers()
        for lane in traffic.lanes:
            assert len(lane.router.engine_ids()) == 1, lane.router.logs
    finally:
        sick.core.send_signal(signal.SIGCONT)
    traffic.expect_its_share_again()

    traffic.expect_whole_answers()


# This ends the engine, so it comes last.
def test_a_draining_engine_is_ejected_while_it_still_answers_health(engines, start_traffic):
    sick = engines[1]
    traffic = start_traffic(sick)
    with occupied(sick, 1):
        sick.signal(signal.SIGTERM)
        traffic.expect_no_share(grace_s=2)
        assert sick.get("/health").status == 200
    traffic.run(3)
    sick.wait_for_log("shutting down FastAPI HTTP server")
    # vLLM never exits if it was asked /is_sleeping just as its core ended.
    sick.kill()
    traffic.run(3)

    traffic.expect_whole_answers()
    assert all(traffic.count_verdicts("engine_fault"))
