"""--resume-streams in front of modelled engines."""

import pytest
from support.client import CHAT, chat_body
from support.streams import read_stream
from support.wait import wait_until_equal

COMPLETIONS = "/v1/completions"
USAGE = {"stream": True, "max_tokens": 12, "stream_options": {"include_usage": True}}
TOOLS = [{"type": "function", "function": {"name": "f"}}]


class Fleet:
    """A router whose requests go round its engines in order."""

    def __init__(self, start_engine, start_router, *flags, count=2):
        self.engines = [start_engine("--speedup", 1000) for _ in range(count)]
        self.router = start_router(
            "--resume-streams", "--routing-logic", "roundrobin", *flags, backends=self.engines
        )

    def arm(self, path=CHAT, **fault):
        for engine in self.engines:
            assert engine.post("/sim/faults", {"path": path, "count": 1} | fault).status == 200

    def stream(self, body, path=CHAT):
        return read_stream(self.router.send(path, body).read_reply())

    def uninterrupted(self, body, path=CHAT):
        return read_stream(self.engines[0].send(path, body).read_reply())

    def count(self, name, **labels):
        return self.router.metrics().total(f"warmroute_{name}", **labels)


@pytest.fixture
def start_fleet(start_engine, start_router):
    return lambda *flags, **options: Fleet(start_engine, start_router, *flags, **options)


@pytest.mark.parametrize("kind", ["reset", "status", "garbage", "stall"])
def test_a_broken_chat_equals_an_uninterrupted_one(start_fleet, kind):
    fleet = start_fleet("--stream-silence-timeout", 2)
    body = chat_body(**USAGE)
    expected = fleet.uninterrupted(body)
    fleet.arm(kind=kind, after_tokens=5)

    assert expected.is_whole and expected.roles == 1
    assert fleet.stream(body) == expected
    assert fleet.count("streams_resumed_total") == 1
    wait_until_equal(lambda: fleet.count("resume_kept_bytes"), 0)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (COMPLETIONS, {"model": "m", "prompt": "Once", **USAGE}),
        (COMPLETIONS, {"model": "m", "prompt": "Once", "stream": True}),
        (CHAT, chat_body(**USAGE, tools=TOOLS)),
        (CHAT, chat_body(**USAGE, return_token_ids=True)),
        (CHAT, chat_body(stream=True, max_completion_tokens=9)),
    ],
    ids=["completion", "default limit", "tools", "token ids", "no usage"],
)
def test_a_stream_is_continued_whatever_it_asks_for(start_fleet, path, body):
    fleet = start_fleet(count=3)
    expected = fleet.uninterrupted(body, path)
    for engine in fleet.engines:
        for route in CHAT, COMPLETIONS:
            engine.post("/sim/faults", {"kind": "status", "path": route, "after_tokens": 6})

    assert fleet.stream(body, path) == expected
    assert fleet.count("resume_attempts_total") >= 1


def test_an_alias_is_continued_under_its_model(start_fleet):
    fleet = start_fleet("--static-aliases", "other:m")
    expected = fleet.uninterrupted(chat_body(**USAGE))
    fleet.arm(kind="status", after_tokens=3)
    assert fleet.stream(chat_body(model="other", **USAGE)) == expected


def test_a_lone_engine_is_tried_again(start_fleet):
    fleet = start_fleet(count=1)
    expected = fleet.uninterrupted(chat_body(**USAGE))
    fleet.arm(kind="status", after_tokens=3)
    assert fleet.stream(chat_body(**USAGE)) == expected


def test_a_whole_stream_shows_nothing_that_the_router_asked_for(start_fleet):
    fleet = start_fleet()
    headers = {"X-Request-Id": "one"}
    through, direct = (
        server.post(CHAT, chat_body(**USAGE), headers).text
        for server in (fleet.router, fleet.engines[0])
    )
    assert "token_ids" not in through
    assert len(through.split("\n\n")) == len(direct.split("\n\n"))


@pytest.mark.parametrize(
    ("members", "reason", "words"),
    [
        ({"n": 2}, "several_choices", "more than one choice"),
        ({"response_format": {"type": "json_object"}}, "structured_output", "structured output"),
        ({"seed": 1}, "sampler_state", "seed"),
    ],
)
def test_what_cannot_be_continued_ends_in_an_error_event(start_fleet, members, reason, words):
    fleet = start_fleet()
    fleet.arm(kind="status", after_tokens=3)
    stream = fleet.stream(chat_body(**USAGE, **members))

    [error] = stream.errors
    assert words in error and "This fault was asked for" in error
    assert len(stream.text.split()) == 3 and not stream.dones and not stream.terminated
    assert fleet.count("streams_lost_total", reason=reason) == 1
    assert fleet.count("resume_attempts_total") == 0


def test_attempts_are_bounded(start_fleet):
    fleet = start_fleet("--resume-max-attempts", 2, count=4)
    fleet.arm(path="/v1/c", kind="status", after_tokens=2)
    stream = fleet.stream(chat_body(**USAGE))

    assert "--resume-max-attempts" in stream.errors[0]
    assert len(stream.text.split()) == 6
    assert fleet.count("resume_attempts_total") == 2


def test_a_stream_past_the_memory_bound_is_served_but_not_continued(start_fleet):
    fleet = start_fleet("--resume-max-memory", 1000)
    for words in 150, 1000:  # the tokens pass the bound, then the body does
        body = chat_body(" abc" * words, **USAGE)
        assert fleet.stream(body) == fleet.uninterrupted(body)
    fleet.arm(kind="status", after_tokens=3)
    assert "--resume-max-memory" in fleet.stream(body).errors[0]
    wait_until_equal(lambda: fleet.count("resume_kept_bytes"), 0)


def test_refusals_and_whole_replies_pass_as_they_are(start_fleet):
    fleet = start_fleet()
    assert fleet.router.chat(stream=True, max_tokens=10**9).status == 400
    assert fleet.router.chat(model="unknown", stream=True).status == 404
    assert "token_ids" not in fleet.router.chat().text


def test_a_client_that_leaves_is_not_resumed(start_fleet):
    fleet = start_fleet()
    fleet.arm(kind="stall", after_tokens=2)
    reply = fleet.router.open_stream(max_tokens=9)
    next(reply.events())
    assert fleet.count("resume_kept_bytes") > 0
    reply.close()

    wait_until_equal(lambda: fleet.count("resume_kept_bytes"), 0)
    assert fleet.count("resume_attempts_total") == fleet.count("streams_lost_total") == 0


def test_without_the_flag_the_engine_gets_the_body_as_it_is(router, backend):
    router.chat(stream=True)
    assert backend.requests[0].json() == chat_body(stream=True)
    assert "resume" not in router.metrics().text
