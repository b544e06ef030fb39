"""`warmroute demo`, as a newcomer runs it."""

import json
import re
import shlex
import signal

import pytest
from support.client import Client
from support.process import BINARY, Process, run_warmroute
from support.wait import wait_for


def test_the_curl_line_works_and_ctrl_c_ends_it_quietly(own):
    demo = own(Process([BINARY, "demo"]))
    curl = shlex.split(demo.wait_for_log(r"curl (?:.*\\\n)*.*'\n")[0].replace("\\\n", ""))
    origin, path = re.fullmatch(r"(http://127\.0\.0\.1:\d+)(/.*)", curl[2]).groups()
    reply = Client(origin).post(path, json.loads(curl[-1]))
    assert reply.json()["choices"][0]["message"]["content"]
    demo.signal(signal.SIGINT)
    assert demo.wait_for_exit() == 0
    assert demo.stderr == ""


def test_the_router_finds_more_in_cache_than_round_robin(own):
    demo = own(Process([BINARY, "demo"]))
    # Both fleets are well past the first turns once they have served a hundred requests.
    row = r", by \w+ +\d{3,} .* (\d+)% .*\n"
    table = demo.wait_for_log(rf"((?:  engine .*\n)+)\n  all{row}  twin{row}", timeout_s=120)
    assert table[1].count("engine") == 4
    assert int(table[2]) > int(table[3])


def test_it_stops_after_its_duration_with_a_table_that_fits_a_terminal():
    result = run_warmroute("demo", "--duration", 1, "--engines", 2)
    assert (result.returncode, result.stderr) == (0, "")
    assert "twin, by roundrobin" in result.stdout
    assert "\x1b" not in result.stdout
    assert max(map(len, result.stdout.splitlines())) < 80


def test_an_unknown_policy_is_named():
    result = run_warmroute("demo", "--routing-logic", "roundrobbin")
    assert result.returncode == 2
    assert "roundrobbin" in result.stderr


@pytest.mark.parametrize("harm", [{"sickness": "errors"}, {"alive": False}])
def test_no_request_fails_when_the_canary_does(own, harm):
    process = own(Process([BINARY, "demo", "--users", 12]))
    demo = Client(process.wait_for_log(r"(http://127\.0\.0\.1:\d+)/console$")[1])

    def requests(query):
        return demo.get("/console/requests?limit=200&" + query).json()["requests"]

    canary = wait_for(lambda: requests("find=demo@canary"))[0]["engine"]
    assert demo.post("/console/demo", {"engine": canary} | harm).status == 200
    wait_for(lambda: sum(each["is_fallback"] for each in requests("find=demo@stable")) >= 5)
    assert demo.get("/console/demo").json()["routed"]["failed"] == 0
    assert requests("list=failed") == []
    tenants = demo.get("/console/state").json()["tenants"]
    assert [tenant["name"] for tenant in tenants] == ["agents", "search", "support"]
