"""An engine that keeps failing leaves its pool, and real requests bring it back."""

import json

import pytest
from support.backend import model_card
from support.client import CHAT, chat_body
from support.wait import wait_for, wait_until_equal

CAUSES = {
    "500": "status 500",
    "error_event": "an error inside a reply",
    "abort": "an aborted answer",
    "reset": "its connections keep failing",
}


@pytest.mark.parametrize("sickness", CAUSES)
def test_it_is_ejected_with_the_cause_and_returns_when_a_real_request_succeeds(
    start_ward, sickness
):
    ward = start_ward()
    ward.sicken(sickness)
    assert all(ward.is_answered(stream=True) for _ in range(12))
    ward.router.wait_for_log(f"Engine {ward.sick.url} is ejected: .*{CAUSES[sickness]}")
    wait_until_equal(lambda: len(ward.router.engine_ids()), 2)
    ward.heal()
    wait_for(lambda: ward.is_answered() and ward.ejected() == 0)
    assert ward.router.metrics().value("warmroute_trials_total") >= 1
    before = len(ward.sick.requests)
    assert all(ward.is_answered() for _ in range(9))
    assert len(ward.sick.requests) - before == 3


@pytest.mark.parametrize("policy", ["roundrobin", "session"])
def test_it_is_ejected_when_no_retry_is_allowed(start_ward, policy):
    ward = start_ward("--max-instance-failover-reroute-attempts=0", policy=policy)
    ward.sicken("500")
    wait_for(lambda: ward.ask() and ward.ejected() == 1)


def test_two_sick_engines_of_three_are_both_ejected(start_ward):
    ward = start_ward(policy="prefixaware")
    ward.sicken("500", ward.backends[:2])
    failures = [not ward.is_answered() for _ in range(60)]
    assert sum(failures) <= 1
    wait_until_equal(ward.ejected, 2)


def test_an_ejected_engine_is_not_asked_to_tokenize(start_ward):
    def tokenizes(backend):
        backend.routes["/tokenize"] = lambda request: request.reply({"tokens": [1, 2], "count": 2})

    def questions():
        return [sum(p.path == "/tokenize" for p in backend.probes) for backend in ward.backends]

    ward = start_ward(policy="auto", prepare=tokenizes)
    ward.sicken("500")
    wait_for(lambda: ward.is_answered() and ward.ejected() == 1)
    before = questions()
    wait_for(lambda: ward.is_answered() and sum(questions()) > sum(before) + 10)
    assert questions()[0] == before[0]


def test_health_belongs_to_the_engine_whatever_adapter_was_asked_for(start_ward):
    adapters = [model_card(f"lora-{number}", parent="m") for number in range(100)]
    ward = start_ward(policy="auto", prepare=lambda backend: backend.cards.extend(adapters))
    wait_until_equal(lambda: ward.router.get("/engines").text.count("lora-99"), 3)
    ward.sicken("500")
    assert all(ward.is_answered(model=card["id"]) for card in adapters)
    assert len(ward.sick.requests) <= 5


def test_a_request_that_every_engine_fails_ejects_nobody(start_ward, policy):
    ward = start_ward(policy=policy, engines=4)
    ward.sicken("500", ward.backends)
    for number in range(30):
        before = ward.attempts()
        reply = ward.ask() if number % 2 else ward.router.chat("The same again")
        assert reply.status == 500 and ward.attempts() - before <= 2
    ward.heal()
    assert all(ward.is_answered() for _ in range(4))
    metrics = ward.router.metrics()
    assert (
        metrics.value("warmroute_ejections_total") == metrics.value("warmroute_trials_total") == 0
    )


@pytest.mark.parametrize("sickness", ["error_event", "abort", "reset"])
def test_a_request_that_breaks_in_every_engine_ejects_nobody(start_ward, sickness):
    ward = start_ward()
    ward.sicken(sickness, ward.backends)
    assert not any(ward.is_answered(stream=sickness != "reset") for _ in range(12))
    ward.heal()
    assert len({ward.ask().headers["x-backend"] for _ in range(3)}) == 3
    assert ward.router.metrics().value("warmroute_ejections_total") == 0


def test_two_engines_that_abort_are_ejected_when_a_third_serves(start_ward):
    ward = start_ward()
    ward.sicken("abort", ward.backends[:2])
    assert all(ward.is_answered() for _ in range(12))
    wait_until_equal(ward.ejected, 2)


def test_a_reload_that_leaves_only_an_ejected_engine_takes_it_back(
    start_router, start_backend, tmp_path
):
    sick, healthy = start_backend(), start_backend()
    sick.handler = lambda request: request.reply({}, 500)
    path = tmp_path / "config.json"
    path.write_text(json.dumps({"static_backends": f"{sick.url},{healthy.url}"}))
    router = start_router("--dynamic-config-json", path, "--routing-logic=roundrobin")
    wait_for(lambda: router.chat() and f"{sick.url} is ejected" in router.logs)
    path.write_text(json.dumps({"static_backends": sick.url}))
    router.wait_for_log(f"Engine {sick.url} stays in as the last of its model, though .*status 500")
    wait_until_equal(lambda: (router.models(), len(router.engine_ids())), (["m"], 1))


def test_a_busy_engine_shows_as_resting(start_ward):
    ward = start_ward()
    ward.sicken("503")
    assert all(ward.is_answered() for _ in range(3))
    assert (ward.router.metrics().value("warmroute_engines_resting"), ward.ejected()) == (1, 0)


def test_an_engine_that_refuses_everything_with_a_4xx_draws_no_more_than_its_share(start_ward):
    ward = start_ward(policy="auto", engines=2)
    ward.sicken(lambda request: request.reply({}, 404))
    assert sum(ward.ask().status == 404 for _ in range(20)) <= 12


@pytest.mark.parametrize("policy", ["auto", "prefixaware", "session"])
def test_one_clients_bad_requests_and_hang_ups_cost_others_nothing(start_ward, policy):
    ward = start_ward(policy=policy)
    text, user = "A long system prompt. " * 400, {"x-user": "good"}
    home = ward.router.chat(text, headers=user).headers["x-backend"]
    [backend] = [each for each in ward.backends if each.url == home]
    pinned = f"{CHAT}?id={ward.router.engine_ids()[ward.backends.index(backend)]}"
    for target in [CHAT, pinned] * 3:
        ward.sicken(lambda request: request.reply({}, 400), ward.backends)
        assert ward.router.post(target, chat_body(text), user).status == 400
        ward.sicken(lambda request: request.stall(), ward.backends)
        before = ward.attempts()
        with ward.router.send(target, chat_body(text, stream=True), user):
            wait_until_equal(ward.attempts, before + 1)
        wait_until_equal(lambda: ward.router.metrics().total("vllm:num_requests_running"), 0)
    ward.heal()
    assert ward.router.chat(text + " And more.", headers=user).headers["x-backend"] == home
    assert ward.router.metrics().total("warmroute_attempts_total", verdict="client_fault") == 12
