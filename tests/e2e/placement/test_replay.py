"""`warmroute replay`, and the traces that the router records for it."""

import json

from support.process import run_warmroute

KEYS = "policy ttft_mean_s ttft_p50_s ttft_p99_s e2e_mean_s hit_rate rejected in_slo"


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
        ([trace, "--routing-logic", "disaggregated_prefill"], "replay does not model"),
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
