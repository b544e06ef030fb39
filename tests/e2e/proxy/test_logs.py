"""The log lines that people and scripts read."""

import json
import re
import time

from support.client import CHAT, chat_body

TIMESTAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}"
ROUTING = (
    r"Routing request (\S+) with session id (\S+) to (\S+) at ([\d.]+), process time = \d+\.\d{4}"
)


def test_each_request_has_a_routing_line_and_an_access_line(router, backend):
    router.chat(headers={"X-Request-Id": "r1"})
    line = router.wait_for_log(rf"^\[{TIMESTAMP}\] INFO: {ROUTING} \(\S+:\d+:\S+\)$")
    assert line.groups()[:3] == ("r1", "None", backend.url)
    assert abs(float(line[4]) - time.time()) < 600
    router.wait_for_log(rf'127\.0\.0\.1:\d+ - "POST {CHAT} HTTP/1\.1" 200')
    router.get("/unknown")
    router.wait_for_log(r'"GET /unknown HTTP/1\.1" 404')
    assert len(re.findall(ROUTING, router.stdout)) == 1


def test_the_routing_line_shows_the_session(start_router, backend):
    flags = ("--routing-logic", "session", "--session-key", "x-user-id")
    router = start_router(*flags, backends=[backend])
    router.chat(headers={"X-User-Id": "alice"})
    assert router.wait_for_log(ROUTING)[2] == "alice"


def test_json_logs_are_one_object_a_line_and_warnings_go_to_stderr(start_router, backend):
    router = start_router("--log-format", "json", backends=[backend])
    router.chat(headers={"X-Request-Id": 'quote"\xff'})
    backend.refuse()
    router.chat()
    router.stop()
    out, err = (
        [json.loads(line) for line in text.splitlines()] for text in (router.stdout, router.stderr)
    )
    assert {line["level"] for line in out} == {"INFO"}
    assert err and {line["level"] for line in err} <= {"WARNING", "ERROR"}
    for line in out + err:
        assert set(line) >= {"timestamp", "level", "logger", "message", "filename", "lineno"}
        assert re.fullmatch(TIMESTAMP, line["timestamp"])


def test_a_client_can_neither_forge_a_line_nor_flood_the_log(start_router, backend):
    flags = ("--routing-logic", "session", "--session-key", "user", "--log-level", "debug")
    router = start_router(*flags, backends=[backend])
    for text in ["a\nforged\x1b[2J", "x" * 1_000_000]:
        router.chat(user=text)
        router.chat(model=text)
    router.stop()
    assert "\nforged" not in router.logs and "\x1b" not in router.logs
    assert len(router.logs) < 100_000


def test_no_credential_is_logged_even_at_debug(start_router, backend):
    router = start_router(
        "--log-level", "debug", backends=[backend], env={"VLLM_API_KEY": "secret"}
    )
    names = ["Authorization", "Cookie", "Api-Key", "X-Api-Key", "X-Auth-Token", "Access-Token"]
    headers = dict.fromkeys(names, "Bearer secret")
    router.post(CHAT, chat_body(), headers)
    backend.refuse()
    router.post(CHAT, chat_body(), headers)
    router.stop()
    assert "Routing request" in router.logs and "secret" not in router.logs


def test_stats_are_logged_on_request(start_router, backend):
    router = start_router("--log-stats", "--log-stats-interval", "0.1", backends=[backend])
    router.chat()
    router.wait_for_log(rf"{backend.url}.*QPS")
