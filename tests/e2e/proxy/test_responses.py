"""Stored responses stay with the engine that made them."""

import itertools
import json

import pytest
from support import wire

RESPONSES = "/v1/responses"


@pytest.fixture
def backends(start_backend):
    numbers = itertools.count(1)

    def start():
        stored = set()

        def handle(request):
            creates = request.path == RESPONSES
            body = request.json() if creates else {}
            wanted = body.get("previous_response_id") if creates else request.path.split("/")[3]
            if wanted and wanted not in stored:
                request.reply({"error": {"message": f"no response {wanted}"}}, 404)
                return
            made = {"id": f"resp_{next(numbers)}" if creates else wanted, "object": "response"}
            stored.add(made["id"])
            if not body.get("stream"):
                request.reply(made)
                return
            request.start_stream()
            created = wire.sse_event({"type": "response.created", "response": made})
            request.send_chunk(b"event: response.created\n" + created[:-30])
            request.send_chunk(created[-30:])
            if body["input"] != "Think first":
                request.send_chunk(wire.sse_event({"type": "response.output_item.added"}))
            request.stall()

        return start_backend(handle)

    return [start() for _ in range(3)]


@pytest.fixture
def router(start_router, backends):
    return start_router("--routing-logic", "roundrobin", backends=backends)


def create(router, **members):
    """The new response's id and engine. A stream is left open."""
    reply = router.send(RESPONSES, {"model": "m", "input": "Hello", **members}).read_reply()
    assert reply.status == 200, reply.text
    made = json.loads(next(reply.events()))["response"] if members.get("stream") else reply.json()
    return made["id"], reply.headers["x-warmroute-engine"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_chain_stays_on_one_engine(router, stream):
    previous, engine = create(router, stream=stream)
    for _ in range(4):
        previous, again = create(router, stream=stream, previous_response_id=previous)
        assert again == engine


def test_the_id_of_a_response_does_not_wait_for_ever_for_its_first_output(router):
    assert create(router, stream=True, input="Think first")[0] == "resp_1"


def test_get_and_cancel_reach_only_the_engine_that_made_the_response(router, backends):
    made = [create(router, stream=True) for _ in backends]
    for response, engine in reversed(made):
        read = router.get(f"{RESPONSES}/{response}?starting_after=3")
        cancelled = router.post(f"{RESPONSES}/{response}/cancel")
        for reply in (read, cancelled):
            assert (reply.json()["id"], reply.headers["x-warmroute-engine"]) == (response, engine)
    for backend in backends:
        _, read, cancelled = backend.requests
        assert (read.method, read.query) == ("GET", {"starting_after": "3"})
        assert (cancelled.method, cancelled.path) == ("POST", read.path + "/cancel")


def test_another_replica_finds_a_response(router, start_router, backends):
    made = [create(router) for _ in backends]
    replica = start_router("--routing-logic", "roundrobin", backends=backends)
    for response, engine in reversed(made):
        assert replica.get(f"{RESPONSES}/{response}").headers["x-warmroute-engine"] == engine
        assert create(replica, previous_response_id=response)[1] == engine


def test_an_unknown_response_is_not_found(router):
    for reply in [
        router.get(f"{RESPONSES}/resp_0"),
        router.post(f"{RESPONSES}/resp_0/cancel"),
        router.post(RESPONSES, {"model": "m", "input": "Hi", "previous_response_id": "resp_0"}),
    ]:
        assert (reply.status, "resp_0" in reply.json()["error"]["message"]) == (404, True)


def test_a_response_id_cannot_name_another_route_of_the_engine(router, backends):
    for odd in ["..", "../../sleep", "%2e%2e%2f%2e%2e%2fsleep", "a/b"]:
        assert router.get(f"{RESPONSES}/{odd}").status == 404
        assert router.post(f"{RESPONSES}/{odd}/cancel").status == 404
    assert not any(backend.requests for backend in backends)
