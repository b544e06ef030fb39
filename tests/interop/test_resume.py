"""--resume-streams between real vLLMs."""

import pytest
from support.client import CHAT, chat_body
from support.streams import read_stream
from support.vllm import Vllm

QUESTION = "Count from one to twenty in words."
GREEDY = {
    "stream": True,
    "temperature": 0,
    "max_tokens": 24,
    "stream_options": {"include_usage": True},
}
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]


def start_resuming(start_router, *engines):
    return start_router("--resume-streams", "--routing-logic", "roundrobin", backends=engines)


def test_a_killed_engine_leaves_the_greedy_text_unchanged(vllms, start_router, own):
    survivor = vllms.pair[0]
    victim = own(Vllm(survivor.model, survivor.block_size, "--max-model-len", 4096))
    victim.wait_until_ready()
    body = chat_body(QUESTION, survivor.model, **GREEDY | {"max_tokens": 48, "ignore_eos": True})
    expected = read_stream(survivor.send(CHAT, body).read_reply())

    router = start_resuming(start_router, victim, survivor)
    victim_id = router.engine_ids()[0]
    while (reply := router.send(CHAT, body).read_reply()).headers[
        "x-warmroute-engine"
    ] != victim_id:
        assert read_stream(reply) == expected
    for _ in zip(range(8), reply.events(), strict=False):
        pass
    victim.kill()

    assert read_stream(reply) == expected
    assert router.metrics().total("warmroute_resume_attempts_total") == 1


class Breakers:
    """Two addresses of one engine. The first stream through either is cut after `events` events."""

    def __init__(self, start_backend, engine, events):
        self.engine = engine
        self.cuts = iter([events])
        self.backends = [start_backend(self.relay, model=engine.model) for _ in "ab"]

    def relay(self, request):
        reply = self.engine.send(request.path, request.body).read_reply()
        if not request.json().get("stream") or reply.status != 200:
            request.reply(reply.body, reply.status)
            return
        cut = next(self.cuts, None)
        request.start_stream()
        for number, event in enumerate(reply.events()):
            if number == cut:
                reply.close()
                request.close()
            request.send_event(event)
        request.end_stream()


@pytest.mark.parametrize(
    ("path", "members", "events"),
    [
        ("/v1/completions", {"prompt": "One, two, three,", "logprobs": 0, "max_tokens": 12}, 5),
        ("/v1/completions", {"prompt": "One, two, three, four,", "stop": ", six, seven"}, 3),
        ("/v1/completions", {"prompt": "😀😀😀😀😀😀", "max_tokens": 9}, 4),
        (CHAT, {"stop": ["never said"], "max_tokens": 16}, 9),
        (CHAT, {"tools": TOOLS, "max_tokens": 12}, 5),
        (CHAT, {"logprobs": True, "max_tokens": 12}, 5),
        (CHAT, chat_body("What is the capital of France?") | {"max_tokens": None}, 3),
    ],
    ids=["completion", "stop", "half a character", "held text", "tools", "logprobs", "no limit"],
)
def test_a_cut_stream_equals_a_whole_one(vllms, start_router, start_backend, path, members, events):
    engine = vllms.pair[0]
    body = (
        (chat_body(QUESTION) if path == CHAT else {}) | GREEDY | members | {"model": engine.model}
    )
    expected = read_stream(engine.send(path, body).read_reply())
    router = start_resuming(start_router, *Breakers(start_backend, engine, events).backends)

    assert expected.is_whole
    assert read_stream(router.send(path, body).read_reply()) == expected
    assert router.metrics().total("warmroute_resume_attempts_total") == 1
