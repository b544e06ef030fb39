"""Breaks a stream after every event, in front of engines that make text of tokens as vLLM does."""

import itertools

import pytest
from support import wire
from support.backend import Backend
from support.client import CHAT, chat_body
from support.streams import read_stream
from support.wait import wait_for

PROMPT = [b"<user>", b"Hi", b"<assistant>"]
# The emoji takes three tokens, and the token before it ends inside it.
ANSWER = [b"So", b" caf", b"\xc3", b"\xa9 \xf0", b"\x9f\x98", b"\x80", b" a", b" a", b" EN", b"D."]
VOCABULARY = PROMPT + ANSWER
PROMPT_IDS = list(range(len(PROMPT)))
STREAM = {"stream": True, "stream_options": {"include_usage": True}}
TOOLS = [{"type": "function", "function": {"name": "f"}}]


def decode(ids):
    return b"".join(VOCABULARY[each] for each in ids).decode(errors="replace")


def generate(body, prompt, step):
    """Gives the text, the tokens and the stop reason of each chunk."""
    stops = body.get("stop", [])
    kept = body.get("include_stop_str_in_output", False)
    held = 0 if kept else max(map(len, stops), default=1) - 1
    ids = list(range(len(prompt), len(VOCABULARY)))[: body.get("max_tokens")]
    assert not decode(prompt).endswith("\ufffd"), "vLLM would send the whole prompt as text"
    text, sent, new = "", 0, []
    for count, token in enumerate(ids, 1):
        new.append(token)
        if not decode(ids[:count]).endswith("\ufffd"):
            text = decode(ids[:count])
        if stop := next((each for each in stops if each in text), None):
            yield text[sent : text.index(stop) + kept * len(stop)], new, ("stop", stop)
            return
        if count == len(ids):
            yield text[sent:], new, ("length", None)
        elif len(new) == step:
            end = max(sent, len(text) - held)
            yield text[sent:end], new, (None, None)
            sent, new = end, []


class Engines:
    """Two engines. The next reply of either breaks off halfway through event number `cut`."""

    def __init__(self, own):
        self.step = 1
        self.cut = None
        self.takes_chat_tokens = True
        self.extra_delta = {}
        self.serial = itertools.count()
        self.backends = [own(Backend(self.answer)) for _ in "ab"]
        for backend in self.backends:
            backend.cards[0]["max_model_len"] = len(VOCABULARY)

    def events(self, body, is_chat):
        prompt = body.get("prompt", PROMPT_IDS)
        if self.takes_chat_tokens and "kv_transfer_params" in body:
            prompt = body["kv_transfer_params"]["prompt_token_ids"]
        common = {"id": f"id-{next(self.serial)}", "object": "chat" if is_chat else "text"}
        shows_ids = body.get("return_token_ids")
        opening = {"prompt_token_ids": prompt if shows_ids else None}
        if is_chat:
            yield common | opening | {"choices": [{"delta": {"role": "assistant", "content": ""}}]}
            opening = {}
        count = 0
        for text, ids, (finish, stop) in generate(body, prompt, self.step):
            choice = {"delta": {"content": text} | self.extra_delta} if is_chat else {"text": text}
            choice |= opening | {"finish_reason": finish, "stop_reason": stop}
            yield common | {"choices": [choice | {"token_ids": ids if shows_ids else None}]}
            count, opening = count + len(ids), {}
        usage = {"prompt_tokens": len(prompt), "completion_tokens": count}
        yield common | {"choices": [], "usage": usage | {"total_tokens": len(prompt) + count}}
        yield "[DONE]"

    def answer(self, request):
        if request.path == "/detokenize":
            request.reply({"prompt": decode(request.json()["tokens"])})
            return
        cut, self.cut = self.cut, None
        request.start_stream()
        for number, event in enumerate(list(self.events(request.json(), request.path == CHAT))):
            if number == cut:
                self.step = 1
                request.send_chunk(wire.sse_event(event)[:12])
                request.close()
            request.send_event(event)
        request.end_stream()


@pytest.fixture
def engines(own):
    return Engines(own)


@pytest.fixture
def router(start_router, engines):
    return start_router(
        "--resume-streams", "--routing-logic", "roundrobin", backends=engines.backends
    )


def stream(server, body):
    return read_stream(server.send(CHAT, body).read_reply())


@pytest.mark.parametrize("step", [1, 2, 3])
@pytest.mark.parametrize(
    "members",
    [
        {"max_tokens": 10},
        {"max_tokens": 7, "stop": ["never said"]},
        {"max_tokens": 10, "stop": ["a END"]},
        {"max_tokens": 10, "stop": ["\U0001f600 a a"], "include_stop_str_in_output": True},
        {"tools": TOOLS, "stop": ["END"]},
        {},
    ],
    ids=["plain", "held text", "stop", "kept stop", "tools", "no limit"],
)
def test_a_break_at_any_event_changes_nothing(router, engines, members, step):
    body = chat_body(**STREAM, **members)
    expected = stream(router, body)
    assert expected.is_whole and "café " in expected.text
    for cut in range(len(ANSWER) + 3):
        engines.step, engines.cut = step, cut
        assert stream(router, body) == expected, f"cut at event {cut}"


def test_a_client_that_is_shown_tokens_sees_each_once(router, engines):
    for cut in range(len(ANSWER) + 3):
        engines.cut = cut
        tokens = stream(router, chat_body(**STREAM, max_tokens=10, return_token_ids=True))
        assert tokens.prompt_token_ids + tokens.token_ids == list(range(len(VOCABULARY)))


def test_an_engine_that_takes_no_tokens_for_a_chat_gets_a_completion(router, engines):
    expected = stream(router, chat_body(**STREAM))
    engines.takes_chat_tokens, engines.cut = False, 3
    assert stream(router, chat_body(**STREAM)) == expected


def test_a_chat_with_tools_is_never_continued_from_other_tokens(router, engines):
    engines.takes_chat_tokens, engines.cut = False, 3
    broken = stream(router, chat_body(**STREAM, tools=TOOLS))
    assert broken.text == "So caf"
    assert "exactly the same tokens" in broken.errors[0]


@pytest.mark.parametrize(
    ("delta", "words"),
    [
        ({"tool_calls": [{"index": 0}]}, "a tool call had begun"),
        ({"content": None, "reasoning": "hm"}, "reasoning"),
    ],
)
def test_a_tool_call_or_reasoning_under_way_ends_in_an_error_event(router, engines, delta, words):
    engines.extra_delta, engines.cut = delta, 3
    assert words in stream(router, chat_body(**STREAM, max_tokens=10)).errors[0]


def test_an_engine_without_token_ids_is_not_continued(start_router, start_backend):
    def answer(request):
        request.start_stream()
        request.send_event({"choices": [{"delta": {"content": "Hi"}}]})
        request.close()

    router = start_router("--resume-streams", backends=[start_backend(answer)])
    assert "did not report token ids" in stream(router, chat_body(**STREAM)).errors[0]


@pytest.mark.parametrize(
    "fail", [lambda ask: ask.close(), lambda ask: ask.reply("<html>")], ids=["death", "garbage"]
)
def test_any_stream_starts_again_if_its_engine_gives_none(router, engines, fail):
    handlers = iter([fail])
    for backend in engines.backends:
        backend.handler = lambda ask: next(handlers, engines.answer)(ask)
    assert stream(router, chat_body(**STREAM, seed=1)).is_whole


def test_gpt_oss_is_never_continued_on_the_chat_route(start_router, engines):
    for backend in engines.backends:
        backend.cards[0]["root"] = "openai/gpt-oss-20b"
    router = start_router("--resume-streams", backends=engines.backends)
    wait_for(lambda: "gpt-oss" in router.get("/v1/models").text)
    expected = stream(router, chat_body(**STREAM))
    engines.cut = 3
    assert stream(router, chat_body(**STREAM)) == expected
    engines.cut = 3
    assert not stream(router, chat_body(**STREAM, tools=TOOLS)).is_whole
    assert router.metrics().value("warmroute_streams_lost_total", reason="parser_state") == 1
    sent = [request for backend in engines.backends for request in backend.requests]
    assert not any(b"continue_final_message" in request.body for request in sent)


@pytest.mark.parametrize("delta", [{}, {"tool_calls": [{"index": 0, "function": {"name": "f"}}]}])
def test_a_tool_parser_that_swallows_the_rest_is_no_success(router, engines, delta):
    whole = engines.events

    def misparsed(body, is_chat):
        for event in whole(body, is_chat):
            choices = event["choices"] if isinstance(event, dict) else []
            if body.get("continue_final_message") and choices and "token_ids" in choices[0]:
                choices[0]["delta"] = delta
            yield event

    engines.events, engines.cut = misparsed, 3
    assert not stream(router, chat_body(**STREAM, tools=TOOLS)).is_whole
    assert router.metrics().value("warmroute_streams_lost_total", reason="parser_state") == 1
