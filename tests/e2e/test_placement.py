"""Which engine gets each request."""

from collections import Counter

import pytest
from support.client import CHAT, chat_body
from support.process import is_sanitized
from support.wait import wait_until_equal

SYSTEM_PROMPT = "Answer as the manual says. " * 304


@pytest.fixture
def backends(start_backend):
    return sorted((start_backend() for _ in range(4)), key=lambda backend: backend.url)


def conversation(*texts):
    messages = [{"role": "user", "content": text} for text in texts]
    return {"model": "m", "messages": messages}


def served_by(reply):
    assert reply.status == 200, reply
    return reply.headers["X-Backend"]


def place_at_once(router, backends, requests):
    """Where each (body, headers) went, when none ends before all have arrived."""

    def arrived():
        return sum(len(backend.requests) for backend in backends)

    def running():
        return router.metrics().total("vllm:num_requests_running")

    wanted, running_before = arrived() + len(requests), running()
    for backend in backends:
        backend.gate.shut()
    connections = [router.send(CHAT, body, headers) for body, headers in requests]
    wait_until_equal(arrived, wanted)
    for backend in backends:
        backend.gate.open()
    urls = [served_by(connection.read_reply()) for connection in connections]
    wait_until_equal(running, running_before)
    return urls


def test_roundrobin_takes_the_engines_in_the_order_of_their_urls(start_router, backends):
    router = start_router("--routing-logic=roundrobin", backends=backends[::-1])
    assert [served_by(router.chat()) for _ in range(8)] == [each.url for each in backends] * 2


def test_chats_that_share_a_system_prompt_spread_and_then_stay(start_router, backends):
    router = start_router("--routing-logic=prefixaware", backends=backends)
    openings = [[SYSTEM_PROMPT, f"Question {i}"] for i in range(200)]
    homes = place_at_once(router, backends, [(conversation(*each), {}) for each in openings])
    assert max(Counter(homes).values()) <= 70

    for texts, home in reversed(list(zip(openings, homes, strict=True))):
        for turn in range(2):
            texts += [f"Answer {turn}", "And then?"]
            assert served_by(router.post(CHAT, conversation(*texts))) == home


@pytest.mark.parametrize("policy", ["prefixaware", "session"])
def test_unmatched_requests_avoid_an_engine_with_long_streams(start_router, backends, policy):
    busy, *idle = backends[:3]
    router = start_router(f"--routing-logic={policy}", "--session-key=u", backends=backends[:3])
    busy.gate.shut()
    pinned = f"{CHAT}?id={router.engine_ids()[0]}"
    for _ in range(8):
        assert served_by(router.send(pinned, chat_body(stream=True)).read_reply()) == busy.url

    wait_until_equal(lambda: router.metrics().total("vllm:num_requests_running"), 8)
    urls = place_at_once(router, idle, [(chat_body(f"Topic {i}"), {}) for i in range(10)])
    assert Counter(urls) == {idle[0].url: 5, idle[1].url: 5}


def test_sessions_agree_across_replicas_and_keyless_requests_spread(start_router, backends):
    flags = ["--routing-logic=session", "--session-key=X-User"]
    first = start_router(*flags, backends=backends)
    second = start_router(*flags, backends=backends[::-1])
    keyless = place_at_once(first, backends, [(chat_body(), {})] * 100)
    assert set(Counter(keyless).values()) == {25}

    in_header = [(chat_body(), {"x-user": f"user-{i}"}) for i in range(100)]
    in_body = [(chat_body(**{"X-User": f"user-{i}"}), {}) for i in range(100)]
    homes = place_at_once(first, backends, in_header)
    assert len(set(homes)) == 4
    assert place_at_once(second, backends, in_body) == homes
    first.stop()
    assert place_at_once(start_router(*flags, backends=backends), backends, in_header) == homes


def test_priority_is_written_into_the_body_unless_the_request_is_pinned(start_router, backend):
    router = start_router("--routing-logic=priority", "--priority-default=5", backends=[backend])
    router.chat()
    router.chat(priority="2")
    router.chat(priority=2, headers={"X-Request-Priority": "-1"})
    router.post(f"{CHAT}?id={router.engine_ids()[0]}", chat_body())
    wanted = [*(chat_body(priority=value) for value in (5, 2, -1)), chat_body()]
    assert [request.json() for request in backend.requests] == wanted


def resident_kib(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon"))


def test_a_full_prefix_index_stops_growing_and_still_knows_recent_prompts(start_router, backends):
    flags = ["--routing-logic=prefixaware", "--prefix-index-bytes=262144"]
    router = start_router(*flags, backends=backends)
    connection = router.connect()

    def place(numbers):
        bodies = (chat_body(f"{number:08}" * 512) for number in numbers)
        return [served_by(connection.request("POST", CHAT, body)) for body in bodies]

    oldest = place(range(2000))[:40]
    full_kib = resident_kib(router)
    recent = place(range(2000, 6000))[-40:]
    if not is_sanitized():
        assert resident_kib(router) - full_kib < 512
    assert place(range(5999, 5959, -1)) == recent[::-1]
    assert place(range(39, -1, -1)) != oldest[::-1]
