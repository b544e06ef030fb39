"""GET /console/requests."""

import time
from urllib.parse import urlencode

from support.wait import wait_for


def find(router, **query):
    return wait_for(lambda: router.get("/console/requests?" + urlencode(query)).json()["requests"])


def test_a_slow_and_a_refused_request_outlast_later_traffic(start_console, backend):
    router = start_console("--routing-logic=roundrobin", backends=[backend])
    backend.handler = lambda request: (time.sleep(1.1), backend.answer(request))
    reply = router.chat(headers={"X-Request-Id": "the slow one"})
    backend.handler = backend.answer
    refusal = router.chat(model="absent")
    for _ in range(300):
        router.chat()

    (slow,) = find(router, find="the slow one")
    assert slow in find(router, list="slow")
    assert (slow["status"], slow["ending"], slow["route"]) == (200, "served", "m")
    assert (slow["engine"], slow["engine_id"]) == (backend.url, reply.headers["X-Warmroute-Engine"])
    assert (slow["prompt_tokens"], slow["output_tokens"]) == (7, 2)
    (attempt,) = slow["attempts"]
    assert attempt["started_s"] + 1.1 <= attempt["ended_s"] <= slow["total_s"]
    assert [each["reason"] for each in slow["decisions"]] == ["round_robin"]

    (refused,) = find(router, find=refusal.headers["X-Request-Id"])
    assert find(router, list="refused") == [refused]
    assert (refused["status"], refused["route"], refused["attempts"]) == (404, "absent", [])


def test_a_retried_request_has_each_attempt_and_each_decision(start_console, start_backend):
    sick, well = sorted((start_backend() for _ in range(2)), key=lambda each: each.url)
    sick.handler = lambda request: request.reply({"error": "broken"}, 500)
    router = start_console("--routing-logic=roundrobin", backends=[sick, well])
    assert router.chat().status == 200
    (request,) = find(router, list="retried", find=sick.url)
    attempts = [
        (each["server"], each["status"], each["went_wrong"]) for each in request["attempts"]
    ]
    assert attempts == [(sick.url, 500, True), (well.url, 200, False)]
    assert [each["engine"] for each in request["decisions"]] == [sick.url, well.url]


def test_requests_that_share_an_id_keep_their_own_decisions(start_console, backend):
    router = start_console(backends=[backend])
    for _ in range(2):
        router.chat(headers={"X-Request-Id": "same"})
        time.sleep(0.2)
    assert [len(each["decisions"]) for each in find(router, find="same")] == [1, 1]


def test_a_bad_search_names_its_fault(start_console, backend):
    router = start_console(backends=[backend])
    for name, value in [("list", "odd"), ("limit", "0"), ("limit", "201"), ("limit", "x")]:
        reply = router.get(f"/console/requests?{name}={value}")
        assert reply.status == 400
        assert f"'{name}' must be" in reply.json()["error"]["message"]
