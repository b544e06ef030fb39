"""The record of each request."""

import json
import os
import signal
from datetime import UTC, datetime

import pytest
from support.busy import SMALL_AND_SLOW, TOKENS_FROM_ENGINE, Busy
from support.client import CHAT, chat_body
from support.process import run_warmroute
from support.tenants import bearer, read_records, write_keys
from support.wait import wait_for


@pytest.fixture
def log(tmp_path):
    return tmp_path / "requests.jsonl"


def test_a_record_has_every_field_and_no_text(start_router, start_backend, log):
    usage = {
        "prompt_tokens": 7,
        "completion_tokens": 2,
        "prompt_tokens_details": {"cached_tokens": 4},
    }
    engine = start_backend(
        lambda request: request.reply({"choices": [{"text": "private"}], "usage": usage})
    )
    flags = ("--request-log", log, "--tenant-header", "X-Team", "--static-aliases", "nick:m")
    router = start_router(*flags, backends=[engine])
    before = datetime.now(UTC)
    router.chat("private", "nick", {"X-Request-Id": "r1", "X-Team": "search"})
    (record,) = read_records(log, 1)
    assert before <= datetime.fromisoformat(record.pop("time")) <= datetime.now(UTC)
    assert 0 < record.pop("ttft_s") <= record.pop("total_s")
    assert record == {
        "id": "r1",
        "path": CHAT,
        "route": "nick",
        "model": "m",
        "target": "m",
        "fallback": False,
        "key": "search",
        "engine": engine.url,
        "status": 200,
        "blame": "none",
        "cause": None,
        "attempts": 1,
        "queue_s": 0,
        "prompt_tokens": 7,
        "cached_tokens": 4,
        "output_tokens": 2,
        "estimated": False,
    }
    samples = router.metrics().select("warmroute_usage_tokens_total", key="search", model="m")
    assert {s.labels["kind"]: s.value for s in samples} == {"input": 3, "cached": 4, "output": 2}


def test_refused_and_failed_requests_say_whose_fault_it_was(
    start_router, start_backend, log, tmp_path
):
    keys = write_keys(
        tmp_path / "keys", a={}, once={"requests_per_minute": 1}, other={"models": ["x"]}
    )
    engines = [start_backend(lambda request: request.reply({}, 500)) for _ in range(2)]
    flags = ("--request-log", log, "--client-keys-file", keys, "--expected-models", "idle")
    router = start_router(*flags, backends=engines)
    replies = [
        router.chat(),
        router.chat(headers=bearer("other")),
        router.post(CHAT, b"{private", bearer("a")),
        router.chat(model='x"\n\u00e9' * 999, headers=bearer("once")),
        router.chat(headers=bearer("once")),
        router.chat(model="idle", headers=bearer("a")),
        router.chat(headers=bearer("a")),
        router.get("/v1/responses/nothing", bearer("a")),
    ]
    records = {record["id"]: record for record in read_records(log, len(replies))}
    records = [records[reply.headers["X-Request-Id"]] for reply in replies]
    assert [(r["status"], r["blame"], r["key"], r["attempts"]) for r in records] == [
        (401, "client", None, 0),
        (403, "client", "other", 0),
        (400, "client", "a", 0),
        (404, "client", "once", 0),
        (429, "client", "once", 0),
        (503, "router", "a", 0),
        (500, "engine", "a", 2),
        (404, "client", "a", 0),
    ]
    assert records[4]["cause"] == "the key's requests_per_minute"
    assert len(records[3]["route"].encode()) <= 256
    assert {record["prompt_tokens"] for record in records} == {0}
    assert "private" not in log.read_text()
    assert "sk-" not in log.read_text()


def test_it_shows_the_time_in_the_queue_and_a_client_that_left(start_router, start_engine, log):
    flags = ("--request-log", log, *TOKENS_FROM_ENGINE)
    busy = Busy(start_router(*flags, backends=[start_engine(*SMALL_AND_SLOW)]))
    busy.hold("a").close()
    (left,) = read_records(log, 1)
    assert (left["status"], left["blame"], left["attempts"]) == (499, "client", 0)
    waiting = busy.hold("b")
    busy.blocker.close()
    assert waiting.read_reply().status == 200
    _, cut, served = read_records(log, 3)
    assert (cut["blame"], cut["estimated"], cut["output_tokens"] > 0) == ("client", True, True)
    assert 0 < served["queue_s"] < served["ttft_s"]


def test_sighup_reopens_the_file_and_no_line_is_lost(start_router, backend, log):
    router = start_router("--request-log", log, backends=[backend])
    router.chat()
    read_records(log, 1)
    rotated = log.rename(log.with_suffix(".1"))
    router.signal(signal.SIGHUP)
    router.wait_for_log("Reopened")
    router.chat()
    router.stop()
    assert [len(read_records(path, 1)) for path in (rotated, log)] == [1, 1]


def test_a_dash_is_standard_output_where_the_other_lines_stay(start_router, backend):
    router = start_router("--request-log", "-", backends=[backend])
    router.chat(headers={"X-Request-Id": "r1"})
    assert json.loads(router.wait_for_log(r"^\{.*\}$")[0])["id"] == "r1"
    router.wait_for_log("Routing request r1 with session id None")


def test_a_reader_that_has_stopped_holds_up_no_request(start_router, backend, log):
    os.mkfifo(log)
    with open(os.open(log, os.O_RDONLY | os.O_NONBLOCK), "rb"):
        router = start_router("--request-log", log, backends=[backend])
        connection = router.connect()
        for _ in range(300):
            assert connection.request("POST", CHAT, chat_body(model="x" * 200)).status == 404
        assert router.chat().status == 200


def test_a_file_that_cannot_be_written_is_reported(start_router, backend, tmp_path):
    flags = ("--host", "127.0.0.1", "--port", 0, "--static-backends", backend.url)
    result = run_warmroute(*flags, "--request-log", tmp_path / "no" / "log")
    assert (result.returncode, "--request-log: cannot open" in result.stderr) == (1, True)

    router = start_router("--request-log", "/dev/full", backends=[backend])
    assert router.chat().status == 200
    wait_for(lambda: router.metrics().value("warmroute_request_log_dropped_total") == 1, "a drop")
    assert "No space left" in router.get("/health").text


def test_check_names_a_log_that_cannot_be_opened_and_creates_none(backend, tmp_path):
    flags = "check", "--static-backends", backend.url, "--routing-logic", "roundrobin"
    result = run_warmroute(*flags, "--request-log", tmp_path / "missing/log")
    assert (result.returncode, "--request-log: cannot open" in result.stderr) == (1, True)
    assert run_warmroute(*flags, "--request-log", tmp_path / "log").returncode == 0
    assert not (tmp_path / "log").exists()


def test_a_request_that_a_drain_cuts_is_the_routers_fault(start_router, backend, tmp_path):
    log = tmp_path / "requests"
    router = start_router("--request-log", log, "--drain-timeout", 0.1, backends=[backend])
    backend.gate.shut()
    waiting = router.send("/v1/completions", {"model": "m"})
    backend.wait_for_requests()
    router.popen.terminate()
    assert waiting.read_reply().status == 503
    [record] = read_records(log, 1)
    assert (record["status"], record["blame"], record["cause"]) == (
        503,
        "router",
        "the router stopped",
    )
    router.wait_for_exit()
