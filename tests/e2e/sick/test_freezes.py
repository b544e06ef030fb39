"""Engines that keep their connections open and say nothing."""

import itertools

import pytest
from support.client import CHAT, chat_body
from support.wait import wait_for, wait_until_equal

HEALTH_CHECKS = (
    "--static-backend-health-checks",
    "--static-backend-health-check-interval=0.05",
    "--static-backend-health-check-timeout-seconds=0.6",
    "--static-model-types=completion,completion",
)


def count_tokens(backend, values):
    backend.routes["/metrics"] = lambda request: request.reply(
        f"vllm:generation_tokens_total {next(values)}\n"
    )


def scrapes(backend):
    return sum(probe.path == "/metrics" for probe in backend.probes)


def hang(request):
    if request.json().get("stream"):
        request.start_stream()
        request.send_chunk(b": keep-alive\n\n")
    request.stall()


@pytest.mark.parametrize("evidence", ["its counters stand still", "its metrics cannot be read"])
def test_requests_leave_a_frozen_engine(start_ward, evidence):
    ward = start_ward(engines=2, prepare=lambda each: count_tokens(each, itertools.repeat(7)))
    ward.sicken(hang)
    if "cannot" in evidence:
        ward.sick.routes["/metrics"] = lambda request: request.stall()
    pinned = ward.router.send(f"{CHAT}?id={ward.router.engine_ids()[0]}", chat_body())
    waiting = [ward.router.send(CHAT, chat_body(stream=number > 3)) for number in range(8)]
    assert all("there" in connection.read_reply().text for connection in waiting)
    assert len(ward.sick.requests) == 5
    ward.router.wait_for_log(f"Engine {ward.sick.url} is ejected: it is frozen.*{evidence}")
    assert ward.router.metrics().value("vllm:num_requests_running", server=ward.sick.url) == 1

    pinned.close()
    ward.heal()
    count_tokens(ward.sick, itertools.count())
    wait_until_equal(ward.ejected, 0)


def test_requests_leave_an_engine_that_fell_asleep_and_it_serves_once_it_wakes(start_ward):
    def set_asleep(backend, asleep):
        backend.routes["/is_sleeping"] = lambda request: request.reply({"is_sleeping": asleep})

    def prepare(backend):
        count_tokens(backend, itertools.repeat(7))
        set_asleep(backend, False)

    ward = start_ward("--static-refresh-interval=0.05", engines=2, prepare=prepare)
    ward.sicken(hang)
    waiting = [ward.router.send(CHAT, chat_body()) for _ in range(2)]
    wait_for(lambda: ward.sick.requests)
    set_asleep(ward.sick, True)
    assert all("there" in connection.read_reply().text for connection in waiting)
    assert "is asleep" in ward.router.logs

    ward.heal()
    set_asleep(ward.sick, False)
    wait_for(lambda: ward.is_answered() and len(ward.sick.requests) > 1)
    assert "ejected" not in ward.router.logs


def test_a_long_silent_answer_is_never_cut(start_router, start_backend):
    working, without_counters, frozen_but_alone = backends = [
        start_backend(model=name) for name in ("a", "b", "c")
    ]
    count_tokens(working, itertools.count())
    count_tokens(frozen_but_alone, itertools.repeat(7))
    spares = [start_backend(model=name) for name in ("a", "b")]
    router = start_router("--routing-logic=roundrobin", backends=backends + spares)
    for backend in backends:
        backend.gate.shut()
    waiting = [router.send(CHAT, chat_body(model=name)) for name in "aabbc"]
    wait_for(lambda: scrapes(frozen_but_alone) >= 6)
    for backend in backends:
        backend.gate.open()
    assert [connection.read_reply().status for connection in waiting] == [200] * 5
    assert [len(backend.requests) for backend in backends + spares] == [1] * 5
    assert scrapes(without_counters) <= 3 and "ejected" not in router.logs
    router.wait_for_log(f"{frozen_but_alone.url} stays in as the last of its model, though it is")


def test_comments_are_relayed_but_do_not_end_a_silence(start_router, backend):
    def only_comments(request):
        request.start_stream()
        request.send_event({"choices": [{"delta": {"content": "Hi"}}]})
        for _ in range(100_000):
            request.send_chunk(b": keep-alive\n\n")
            router.get("/health")  # paces the comments

    backend.handler = only_comments
    router = start_router("--stream-silence-timeout=0.5", backends=[backend])
    assert b": keep-alive\n\n" in router.open_stream().read_until(b"The answer is incomplete")


def test_a_hang_up_counts_once_the_first_token_is_overdue(start_router, backend):
    backend.handler = hang
    router = start_router("--sse-keep-alive-interval=6", backends=[backend])
    reply = router.open_stream()
    reply.read_until(b": keep-alive\n\n" * 2)
    reply.close()
    router.wait_for_log("its client left while the first token was overdue")
    assert router.metrics().value("warmroute_attempts_total", verdict="engine_fault") == 1


def test_probes_that_time_out_never_hide_every_engine(start_ward):
    def stalls_probes(backend):
        backend.routes["/v1/completions"] = lambda request: request.stall()

    ward = start_ward(*HEALTH_CHECKS, engines=2, prepare=stalls_probes)
    wait_for(
        lambda: ward.router.metrics().value("warmroute_health_checks_total", result="failure") >= 4
    )
    assert len(ward.router.engine_ids()) == 1 and ward.is_answered()


def test_output_outweighs_a_probe_that_times_out(start_ward):
    ward = start_ward(*HEALTH_CHECKS, engines=2)
    ward.sick.routes["/v1/completions"] = lambda request: request.stall()

    def timeouts():
        assert ward.is_answered()
        return ward.router.metrics().value("warmroute_health_checks_total", result="failure")

    wait_for(lambda: timeouts() >= 2)
    assert len(ward.router.engine_ids()) == 2
