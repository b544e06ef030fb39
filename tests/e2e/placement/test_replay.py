"""`warmroute replay`, and the traces that the router records for it."""

import json
import re

import pytest
from support.client import CHAT
from support.process import run_warmroute
from support.wait import wait_for

KEYS = "policy ttft_mean_s ttft_p50_s ttft_p99_s e2e_mean_s hit_rate rejected in_slo"
KEYS += " ttft_max_s per_second adapter_loads"


def write_trace(path, count=20):
    lines = [
        {"timestamp": 1000 * i, "input_length": 1500, "output_length": 9, "hash_ids": [0, 1, 2 + i]}
        for i in range(count)
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_json_has_one_object_for_each_policy_and_progress_stays_out_of_it(tmp_path):
    trace = write_trace(tmp_path / "t.jsonl")
    done = run_warmroute(
        "replay", trace, "--engines", 4, "--routing-logic", "roundrobin,sglang", "--json"
    )
    rows = json.loads(done.stdout)
    assert [list(row) for row in rows] == [KEYS.split()] * 2
    assert [(row["policy"], round(row["hit_rate"] * 20 * 1500 / 1024)) for row in rows] == [
        ("roundrobin", 16),
        ("sglang", 19),
    ]
    assert "sglang (2 of 2)" in done.stderr


def test_the_report_has_plots_and_shows_a_file_name_as_text(tmp_path):
    trace, report = write_trace(tmp_path / "<b>.jsonl"), tmp_path / "report.html"
    done = run_warmroute("replay", trace, "--routing-logic", "auto,rivals", "--html", report)
    names = [line.split()[0] for line in done.stdout.splitlines()[3:]]
    assert names == ["auto", "sglang", "dynamo", "llm-d", "sticky", "lmetric", "dualmap"]
    page = report.read_text()
    assert page.count("<polyline") == 4 * 7
    assert "<b>" not in page and "nan," not in page


def test_a_run_that_serves_nothing_still_gives_valid_json(tmp_path):
    trace = write_trace(tmp_path / "t.jsonl")
    flags = ("--engine-kv-tokens", 1000, "--json", "--html", tmp_path / "report.html")
    row = json.loads(run_warmroute("replay", trace, *flags).stdout)[0]
    assert (row["rejected"], row["ttft_mean_s"], row["in_slo"]) == (20, None, 0)


def test_a_fault_costs_no_request_and_its_engines_share_is_reported(tmp_path):
    flags = (write_trace(tmp_path / "t.jsonl", 400), "--engines", 4, "--speedup", 10)
    flags += ("--fault", 500, "--fault-engine", 2, "--fault-from", 5)
    rows = json.loads(run_warmroute("replay", *flags, "--json").stdout)
    assert [row["rejected"] for row in rows] == [0, 0, 0]
    assert 0 < max(row["faulty_share"] for row in rows) < 0.03
    assert "Faulty share" in run_warmroute("replay", *flags).stdout


def test_mistakes_are_named(tmp_path):
    trace = write_trace(tmp_path / "t.jsonl")
    broken = tmp_path / "broken.jsonl"
    broken.write_text(trace.read_text() + '{"timestamp": 5}\n')
    for arguments, message in [
        ([broken], 'broken.jsonl:21: "input_length" is missing'),
        ([tmp_path / "absent"], "absent"),
        ([], "give one trace file"),
        ([trace, "--routing-logic", "auot"], "Did you mean 'auto'?"),
        ([trace, "--routing-logic", "disaggregated_prefill"], "give --prefill-engines"),
        ([trace, "--engine-speeds", "1,0"], "--engine-speeds"),
        ([trace, "--fault", "frezee"], "Did you mean 'freeze'?"),
        ([trace, "--fault-engine", 16], "--fault-engine must be below --engines"),
        ([trace, "--fault-from", 200], "--fault-until must be after --fault-from"),
        ([trace, "--html", tmp_path], "cannot write"),
    ]:
        done = run_warmroute("replay", *arguments)
        assert done.returncode != 0 and message in done.stderr


def test_a_recorded_trace_has_lengths_and_sharing_but_no_text(start_router, start_engine, tmp_path):
    path, engine = tmp_path / "recorded.jsonl", start_engine("--speedup", 100)
    history = [{"role": "user", "content": "secret words " * 700}]
    longer = [*history, {"role": "assistant", "content": "Yes."}, history[0]]
    with start_router("--record-trace", path, backends=[engine]) as router:
        usage = router.chat(messages=history, max_tokens=7).json()["usage"]
        router.chat(
            messages=longer, max_tokens=3, stream=True, stream_options={"include_usage": True}
        )
        router.chat("other text " * 700, max_tokens=1)
        assert router.chat(model="unknown").status == 404
    first, second, other = map(json.loads, path.read_text().splitlines())
    assert (first["input_length"], first["output_length"]) == (usage["prompt_tokens"], 7)
    assert (first["stream"], second["stream"], second["output_length"]) == (False, True, 3)
    whole_blocks = first["input_length"] // 512
    assert second["hash_ids"][:whole_blocks] == first["hash_ids"][:whole_blocks]
    assert len(set(second["hash_ids"]) & set(first["hash_ids"])) == whole_blocks
    assert not set(other["hash_ids"]) & set(first["hash_ids"] + second["hash_ids"])
    assert "secret" not in path.read_text()

    with start_router("--record-trace", path, backends=[engine]) as router:
        router.chat()
    assert "4 requests" in run_warmroute("replay", path).stdout


def test_a_trace_that_cannot_be_written_stops_the_router_from_starting(tmp_path, backend):
    done = run_warmroute(
        *("--host", "127.0.0.1", "--port", 0, "--record-trace", tmp_path),
        *("--static-backends", backend.url, "--static-models", "m"),
    )
    assert done.returncode == 1 and "--record-trace: cannot write" in done.stdout + done.stderr


def test_the_report_shows_rejections_and_settings_and_never_replaces_the_trace(tmp_path):
    trace, report = write_trace(tmp_path / "t.jsonl"), tmp_path / "report.html"
    with trace.open("a") as file:
        huge = {"timestamp": 0, "input_length": 9000, "output_length": 1, "hash_ids": []}
        file.write(f"{json.dumps(huge)}\n" * 40)
    flags = "--engine-kv-tokens", 4000, "--routing-logic", "auto"
    run_warmroute("replay", trace, *flags, "--html", report)
    page = report.read_text()
    assert "Rejections through the run" in page and "--engine-kv-tokens 4000" in page
    assert re.findall(r'"end">(\d+)<', page.split("</figure>")[0])[-1] == "40"

    before = trace.read_text()
    (tmp_path / "link").symlink_to(trace)
    done = run_warmroute("replay", trace, "--html", tmp_path / "link")
    assert (done.returncode, "would overwrite" in done.stderr) == (1, True)
    assert trace.read_text() == before


def test_it_finds_the_fewest_engines_that_meet_the_goal(tmp_path):
    def replay(*more):
        flags = "--limit", 400, "--speedup", 40, "--routing-logic", "auto", "--json"
        return json.loads(run_warmroute("replay", trace, *flags, *more).stdout)[0]

    trace = tmp_path / "t.jsonl"
    line = {"input_length": 6000, "output_length": 50, "hash_ids": []}
    trace.write_text("".join(json.dumps(line | {"timestamp": 1000 * i}) + "\n" for i in range(400)))
    fewest = replay("--find-engines", "--html", tmp_path / "r.html")["engines"]
    assert replay("--engines", fewest - 1)["in_slo"] < 0.9 <= replay("--engines", fewest)["in_slo"]
    assert "Engines needed" in (tmp_path / "r.html").read_text()
    assert replay("--find-engines", "--goal-per-token", "10ms")["engines"] > fewest
    assert replay("--find-engines", "--goal-first-token", "1ms", "--limit", 9)["engines"] is None


def test_a_recorded_turn_follows_the_one_that_it_continues(start_router, backend, tmp_path):
    trace = tmp_path / "t.jsonl"
    router = start_router("--record-trace", trace, backends=[backend])
    first = [{"role": "user", "content": "Hello"}]
    second = [*first, {"role": "assistant", "content": "Hi"}, {"role": "user", "content": "And?"}]
    for count, messages in enumerate([first, second, first], 1):
        router.post(CHAT, {"model": "m", "messages": messages})
        wait_for(lambda count=count: trace.read_text().count("\n") == count)
    lines = [json.loads(line) for line in trace.read_text().splitlines()]
    assert [line.get("follows") for line in lines] == [None, lines[0]["turn_id"], None]
    assert 0 <= lines[1]["pause"] <= lines[1]["timestamp"] - lines[0]["timestamp"]
    assert json.loads(run_warmroute("replay", trace, "--json").stdout)[0]["rejected"] == 0


def test_the_timing_can_come_from_a_routers_metrics(tmp_path):
    trace, page = write_trace(tmp_path / "t.jsonl"), tmp_path / "metrics.txt"
    seconds = {"request": 0.5, "step": 0.1, "context_token": 0, "prefill_token": 0}
    learnt = {f"{name}_seconds": value for name, value in seconds.items()}
    learnt |= {"prefill_pair_seconds": 0, "kv_tokens": 50_000}
    text = "".join(f'warmroute_learned_{name}{{model="m"}} {x}\r\n' for name, x in learnt.items())
    page.write_text(text)
    flags = "--engine-timing", page, "--json", "--speedup", 0.1
    row = json.loads(run_warmroute("replay", trace, *flags).stdout)[0]
    assert (row["ttft_mean_s"], row["e2e_mean_s"]) == pytest.approx((0.6, 1.4))
    for wrong, cause in [("up 1\n", "Save /metrics"), (text * 2, "several models")]:
        page.write_text(wrong)
        assert cause in run_warmroute("replay", trace, *flags).stderr


def test_likely_mistakes_are_pointed_out(tmp_path):
    trace = tmp_path / "t.jsonl"
    line = {"timestamp": 1798712621.3, "input_length": 900, "output_length": 1, "hash_ids": []}
    trace.write_text(json.dumps(line))
    done = run_warmroute("replay", trace, "--engine-kv-tokens", 500)
    assert done.returncode == 0
    assert "like Unix seconds" in done.stderr and "larger than an engine's 500" in done.stderr
    done = run_warmroute("replay", trace, "--find-engines", "--count-from", 9)
    assert (done.returncode, "no request arrives" in done.stderr) == (1, True)
