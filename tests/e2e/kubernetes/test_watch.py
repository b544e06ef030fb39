"""The list and the watch, when the API server misbehaves."""

import json
import time

import pytest
from support.scripted_api_server import status_object
from support.wait import wait_for, wait_until_equal


def is_stale(router):
    return router.metrics().value("warmroute_kubernetes_watch_stale", resource="pods") == 1


def send_line(line):
    def handler(request):
        request.start_stream()
        request.send_chunk(line.encode() + b"\n")
        request.stall()

    return handler


BROKEN_WATCHES = {
    "410 event": send_line(json.dumps({"type": "ERROR", "object": status_object(410, "too old")})),
    "410": lambda request: request.reply(status_object(410, "too old"), 410),
    "504": lambda request: request.reply(status_object(504, "Too large resource version"), 504),
    "not JSON": send_line("<html>"),
    "reset": lambda request: (request.start_stream(), request.reset()),
    "no head": lambda request: request.stall(),
    "silent": send_line(""),
}


def test_a_long_list_is_read_in_pages(cluster):
    cluster.api.page_size = 2
    for number in range(5):
        cluster.add_pod(f"pod-{number}")
    cluster.start_router(engines=5)
    assert [each.query.get("continue") for each in cluster.api.lists] == [None, "from=2", "from=4"]


def test_the_selector_reaches_the_server_as_written(cluster):
    selector = "app in (prefill,decode),!canary,x=a&b"
    cluster.api.on_list = lambda request: request.reply({"metadata": {"resourceVersion": "7"}})
    cluster.start_router("--k8s-label-selector", selector, engines=0)
    assert cluster.api.lists[0].query["labelSelector"] == selector
    assert cluster.api.watches[0].query["labelSelector"] == selector
    assert cluster.api.watches[0].query["resourceVersion"] == "7"


@pytest.mark.parametrize("drop", ["end_watches", "drop_connections"])
def test_a_deletion_in_a_gap_of_the_watch_is_found(cluster, drop):
    cluster.add_pod("gone")
    staying = cluster.add_pod("staying")
    router = cluster.start_router(engines=2)
    cluster.api.delete("pods", "gone", announce=False)
    getattr(cluster.api, drop)()
    router.wait_for_engines(1)
    assert {router.chat().headers["x-backend"] for _ in range(4)} == {staying.url}


@pytest.mark.parametrize("broken", BROKEN_WATCHES.values(), ids=BROKEN_WATCHES)
def test_a_broken_watch_is_followed_by_a_list_while_known_pods_serve(cluster, broken):
    def break_once(request):
        cluster.api.on_watch = None
        cluster.add_pod("late")
        broken(request)

    cluster.add_pod("known")
    router = cluster.start_router("--k8s-watcher-timeout-seconds", "1", engines=1)
    cluster.api.on_watch = break_once
    cluster.api.end_watches()
    wait_for(lambda: router.chat().headers["x-backend"] and len(router.engine_ids()) == 2)
    latest = cluster.api.get("pods", "late")["metadata"]["resourceVersion"]
    wait_until_equal(lambda: cluster.api.watches[-1].query["resourceVersion"], latest)
    assert len(cluster.api.lists) >= 3


def test_a_watch_that_ran_its_time_resumes_from_its_bookmark_with_no_list(cluster):
    bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "900"}}}

    def bookmark_then_time_out(request):
        cluster.api.on_watch = None
        request.start_stream()
        request.send_chunk(json.dumps(bookmark).encode() + b"\n")
        time.sleep(int(request.query["timeoutSeconds"]))
        request.end_stream()

    cluster.api.on_watch = bookmark_then_time_out
    cluster.add_pod("a")
    router = cluster.start_router("--k8s-watcher-timeout-seconds", "2", engines=1)
    wait_for(lambda: len(cluster.api.watches) >= 2)
    assert cluster.api.watches[1].query["resourceVersion"] == "900"
    assert len(cluster.api.lists) == 1
    assert not is_stale(router)


BROKEN_LISTS = {
    "forbidden": (403, status_object(403, "pods is forbidden"), "status 403: pods is forbidden"),
    "another server": (200, {"hello": "world"}, "not a Kubernetes list"),
    "cut short": (200, '{"metadata":{"resourceVersion":"5"},"items":[', "not a Kubernetes list"),
}


@pytest.mark.parametrize(("status", "body", "cause"), BROKEN_LISTS.values(), ids=BROKEN_LISTS)
def test_a_stale_watch_shows_in_health_and_metrics_until_it_heals(cluster, status, body, cause):
    cluster.add_pod("a")
    router = cluster.start_router(engines=1)
    assert router.get("/health").json() == {"status": "healthy"}
    assert not is_stale(router)

    cluster.api.on_list = lambda request: request.reply(body, status)
    cluster.api.end_watches()
    wait_for(lambda: cause in router.get("/health").text)
    assert router.get("/health").status == 200
    assert is_stale(router)
    assert router.chat().status == 200

    cluster.api.on_list = None
    wait_until_equal(lambda: router.get("/health").json(), {"status": "healthy"})
    assert not is_stale(router)


def test_retries_back_off(cluster):
    asked_at = []
    cluster.api.on_list = lambda request: (asked_at.append(time.monotonic()), request.reset())
    cluster.start_router()
    wait_for(lambda: len(asked_at) >= 4)
    assert asked_at[3] - asked_at[0] > 0.6


def test_no_model_is_called_unknown_before_the_first_list(cluster):
    cluster.api.refuse()
    cluster.add_pod("a")
    router = cluster.start_router()
    assert router.chat().status == 503
    assert is_stale(router)
    cluster.api.listen()
    wait_until_equal(lambda: router.chat().status, 200)


def test_after_a_silent_watch_only_a_working_one_ends_the_staleness(cluster):
    cluster.api.on_watch = send_line("")
    router = cluster.start_router("--k8s-watcher-timeout-seconds", "1", engines=0)
    wait_for(lambda: is_stale(router))
    wait_for(lambda: len(cluster.api.watches) >= 3)
    assert router.logs.count("Watching") == 1
    cluster.api.on_watch = None
    wait_for(lambda: not is_stale(router))
