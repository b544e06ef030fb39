"""Comments keep a silent stream from looking idle to a load balancer."""

import json

import pytest
from support.client import CHAT, chat_body
from support.scripted_server import Gate

COMMENT = b": keep-alive\n\n"
OFTEN = "--sse-keep-alive-interval=0.1"


@pytest.fixture
def gate():
    gate = Gate()
    gate.shut()
    return gate


def test_a_silent_stream_gets_comments_between_events_only(start_router, backend, gate):
    second = Gate()
    second.shut()

    def slow(request):
        request.start_stream()
        request.wait(gate)
        request.send_chunk(b'data: {"choices":[{"text":"a"}]}\n\ndata: {"choices":')
        request.wait(second)
        request.send_chunk(b'[{"text":"b"}]}\n\n')
        request.end_stream()

    backend.handler = slow
    router = start_router(OFTEN, backends=[backend])
    reply = router.open_stream()
    reply.read_until(COMMENT * 2)
    gate.open()
    reply.read_until(b'\n\ndata: {"choices":')
    backend.handler = backend.answer
    backend.gate.shut()
    router.open_stream().read_until(COMMENT * 2)
    second.open()
    assert [json.loads(event)["choices"][0]["text"] for event in reply.events() if event] == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("status", [200, 400])
def test_a_stream_that_waits_for_its_head_gets_one_only_if_asked(
    start_router, backend, gate, status
):
    def late(request):
        request.wait(gate)
        if status == 200:
            return backend.answer(request)
        return request.reply({"error": {"message": "No", "code": 400}}, 400)

    backend.handler = late
    plain = start_router(OFTEN, backends=[backend]).send(CHAT, chat_body(stream=True))
    early = start_router(OFTEN, "--keep-alive-in-queue", backends=[backend]).open_stream()
    early.read_until(COMMENT * 2)
    gate.open()
    assert (early.status, plain.read_reply().status) == (200, status)
    assert ("there" if status == 200 else 'data: {"error": {"message": "No"') in early.text


def test_keep_alive_in_the_queue_without_an_interval_gets_a_warning(start_router, backend):
    flags = "--keep-alive-in-queue", "--sse-keep-alive-interval=0"
    start_router(*flags, backends=[backend]).wait_for_log("--keep-alive-in-queue has no effect")
