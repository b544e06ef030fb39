import json

import openai
import pytest
from support.batches import chat_line, jsonl, numbered_ids
from support.client import CHAT
from support.wait import wait_for, wait_until_equal


def test_upload_create_poll_and_download(start, backend):
    router, api = start()
    ids = ['quote " é\n', *numbered_ids(30)]
    content = jsonl([*map(chat_line, ids), chat_line("lost", model="absent")])
    policy = {"anchor": "created_at", "seconds": 3600}
    batch_id = api.start(content, metadata={"run": "<7>"}, output_expires_after=policy)
    outputs, errors = api.results(batch_id)

    assert {key: line["response"]["body"]["echo"] for key, line in outputs.items()} == {
        key: key for key in ids
    }
    assert {(line["response"]["status_code"], line["error"]) for line in outputs.values()} == {
        (200, None)
    }
    assert {line["response"]["request_id"] for line in outputs.values()} == {
        request.headers["x-request-id"] for request in backend.requests
    }
    assert list(errors) == ["lost"] and errors["lost"]["response"]["status_code"] == 404
    batch = api.batches.retrieve(batch_id)
    assert (batch.status, batch.metadata, batch.errors) == ("completed", {"run": "<7>"}, None)
    assert batch.created_at <= batch.in_progress_at <= batch.finalizing_at <= batch.completed_at
    assert batch.model is None
    assert batch.expires_at == batch.created_at + 86400
    assert (batch.usage.input_tokens, batch.usage.total_tokens) == (7 * 31, 9 * 31)
    assert (batch.total_requests, batch.completed_requests, batch.failed_requests) == (32, 31, 1)
    output = api.files.retrieve(batch.output_file_id)
    assert (output.purpose, output.expires_at) == ("batch_output", output.created_at + 3600)
    assert router.metrics().value("warmroute_batch_lines_total", outcome="completed") == 31
    with pytest.raises(openai.BadRequestError, match="Cannot cancel a batch with status"):
        api.batches.cancel(batch_id)


def test_a_batch_names_the_model_of_its_lines(start):
    _, api = start()
    assert api.wait_for_end(api.start(jsonl(map(chat_line, "ab")))).model == "m"


def test_each_endpoint_reaches_an_engine(start, start_engine):
    _, api = start(backends=[start_engine("--speedup", 1000)])
    for endpoint, body, kind in [
        (CHAT, {"messages": [{"role": "user", "content": "a"}]}, "chat.completion"),
        ("/v1/completions", {"prompt": "a"}, "text_completion"),
        ("/v1/embeddings", {"input": "a"}, "list"),
        ("/v1/responses", {"input": "a"}, "response"),
    ]:
        line = {"custom_id": "a", "method": "POST", "url": endpoint, "body": {"model": "m"} | body}
        outputs, _ = api.results(api.start(jsonl([line]), endpoint=endpoint))
        assert outputs["a"]["response"]["body"]["object"] == kind


def test_a_bom_crlf_and_blank_lines_change_nothing(start, backend):
    _, api = start("--batch-concurrency", 1)
    plain = jsonl(map(chat_line, "abc"))
    for content in plain, b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n \r\n"), plain.strip():
        outputs, errors = api.results(api.start(content))
        assert (list(outputs), errors) == (["a", "b", "c"], {})
    bodies = [request.body for request in backend.requests]
    assert bodies == [json.dumps(chat_line(key)["body"]).encode() for key in "abc"] * 3


def test_bad_lines_are_reported_by_number_and_nothing_runs(start, backend):
    _, api = start()
    good = jsonl([chat_line("a")])
    content = good + b"\r\n" + good[:-9] + b"\n" + good + jsonl([chat_line("b") | {"url": "/x"}])
    batch = api.wait_for_end(api.start(content))
    assert (batch.status, batch.output_file_id) == ("failed", None) and batch.failed_at
    assert [(error.line, error.code, error.param) for error in batch.errors.data] == [
        (3, "invalid_json_line", None),
        (4, "duplicate_custom_id", "custom_id"),
        (5, "mismatched_url", "url"),
    ]
    nan = api.wait_for_end(api.start(jsonl([chat_line("a") | {"weight": float("nan")}])))
    assert '"weight": NaN' in nan.errors.data[0].message
    many = api.wait_for_end(api.start(b"nonsense\n" * 5000))
    assert [error.line for error in many.errors.data] == list(range(1, 101))
    assert backend.requests == []


def test_bad_requests_for_batches(start):
    router, api = start()
    good = {"input_file_id": api.upload(b""), "endpoint": CHAT}
    for body, status, cause in [
        ({"endpoint": CHAT}, 400, "Missing required parameter 'input_file_id'"),
        ({"input_file_id": "x"}, 400, "Missing required parameter 'endpoint'"),
        (good | {"input_file_id": "file-0"}, 404, "File file-0 not found"),
        (good | {"endpoint": "/v1/audio/speech"}, 400, "/v1/embeddings"),
        *((good | {"completion_window": each}, 400, "window") for each in ("", "0s", "31d", 24)),
        (good | {"metadata": []}, 400, "'metadata'"),
        (good | {"metadata": {"a": "x" * 20_000}}, 400, "'metadata'"),
        (good | {"output_expires_after": {"seconds": 5}}, 400, "output_expires_after"),
        (b'{"metadata": {,}}', 400, "JSON object"),
    ]:
        reply = router.post("/v1/batches", body)
        assert reply.status == status and cause in reply.text, reply
    for method, tail in ("GET", ""), ("DELETE", ""), ("POST", "/cancel"):
        reply = router.request(method, f"/v1/batches/batch_0{tail}")
        assert (reply.status, reply.json()) == (404, {"error": "Batch batch_0 not found"})
    for query in "limit=0", "limit=x", "after=17", "order=up":
        assert router.get(f"/v1/batches?{query}").status == 400
    created = router.post("/v1/batches", good).json()
    assert (created["completion_window"], created["metadata"]) == ("24h", {})
    assert api.wait_for_end(created["id"]).errors.data[0].code == "empty_file"


def test_batches_take_turns_within_the_bound_and_can_be_cancelled(start, backend):
    router, api = start("--batch-concurrency", 3)
    backend.gate.shut()
    first, second, third = (api.start([f"{name}{n}" for n in range(8)]) for name in "abc")
    wait_until_equal(lambda: api.batches.retrieve(third).status, "in_progress")
    backend.wait_for_requests(3)
    assert [batch.id for batch in api.batches.list(limit=2)] == [third, second, first]

    assert router.request("DELETE", f"/v1/batches/{second}").json()["status"] == "cancelling"
    assert len(api.results(second)[1]) == 8
    prompts = sorted(request.json()["messages"][0]["content"] for request in backend.requests)
    assert prompts == ["a0", "a1", "a2"]

    assert api.batches.cancel(first).cancelling_at
    outputs, errors = api.results(first)
    assert not outputs and {line["error"]["code"] for line in errors.values()} == {
        "batch_cancelled"
    }
    assert api.batches.cancel(first).status == "cancelled"
    wait_for(lambda: all(request.hung_up for request in backend.requests[:3]))
    api.files.delete(api.batches.retrieve(third).input_file_id)
    backend.gate.open()
    assert len(api.results(third)[0]) == 8


def test_long_lines_run_fewer_at_a_time(start, backend):
    _, api = start("--max-buffered-size", "1MiB", "--max-body-size", "512KiB")
    # A quarter of the buffer holds two of the shorter lines, and not even one of the longest.
    sizes = {"a": 100_000, "b": 100_000, "c": 100_000, "longest": 270_000, "d": 1}
    content = jsonl(chat_line(key, "x" * size) for key, size in sizes.items())
    backend.gate.shut()
    cancelled = api.start(content)
    backend.wait_for_requests(2)
    following = api.start(content)
    wait_for(lambda: api.batches.retrieve(following).in_progress_at)
    assert len(backend.requests) == 2
    api.batches.cancel(cancelled)
    assert len(api.results(cancelled)[1]) == len(sizes)
    backend.gate.open()
    assert sorted(api.results(following)[0]) == sorted(sizes)


def test_a_batch_that_is_cancelled_at_once_still_accounts_for_each_line(start, backend):
    _, api = start()
    backend.gate.shut()
    batch_id = api.start(numbered_ids(1200))
    api.batches.cancel(batch_id)
    assert sorted(api.results(batch_id)[1]) == numbered_ids(1200)


def test_a_batch_expires_with_its_window(start, backend):
    _, api = start()
    backend.gate.shut()
    batch_id = api.start(["a", "b"], completion_window="1s")
    assert [line["error"]["code"] for line in api.results(batch_id)[1].values()] == [
        "batch_expired"
    ] * 2
    batch = api.batches.retrieve(batch_id)
    assert batch.status == "expired" and batch.expired_at >= batch.expires_at


def test_lines_have_a_low_priority(start, backend):
    router, api = start("--routing-logic", "priority")
    api.results(api.start(jsonl([{"custom_id": "a", "body": chat_line("a")["body"]}])))
    router.chat()
    line, chat = (request.json()["priority"] for request in backend.requests)
    assert line == 1_000_000 > chat


def test_lines_pass_the_screens(start, backend):
    _, api = start("--feature-gates", "PIIDetection=true")
    content = jsonl([chat_line("clean"), chat_line("leak", "Mail jo@example.com")])
    outputs, errors = api.results(api.start(content))
    assert list(outputs) == ["clean"] and len(backend.requests) == 1
    assert errors["leak"]["response"]["body"]["error"]["types"] == ["email"]


def test_what_is_tried_again(start, start_backend):
    scripts = {
        "busy": [503, 429, 503, 200],
        "flaky": [500, "cut", 200],
        "poison": [500, 500, 500],
        "wrong": [400],
    }

    def follow_script(request):
        step = scripts[request.json()["messages"][0]["content"]].pop(0)
        if step == "cut":
            request.reply(b"{", headers={"Content-Length": "9"})
            request.close()
        request.reply(b'{\n"a": 1}' if step == 200 else b"no\n", step)

    _, api = start(backends=[start_backend(follow_script)])
    outputs, errors = api.results(api.start(list(scripts)))
    assert sorted(outputs) == ["busy", "flaky"] and not any(scripts.values())
    assert {key: line["response"]["status_code"] for key, line in errors.items()} == {
        "poison": 500,
        "wrong": 400,
    }
    assert errors["wrong"]["response"]["body"] == "no\n"


def test_lines_wait_for_an_engine_that_is_down(start, backend):
    router, api = start()
    backend.refuse()
    batch_id = api.start(["a", "b"])
    router.wait_for_log(f"{batch_id} waits: a line got 503")
    backend.listen()
    assert sorted(api.results(batch_id)[0]) == ["a", "b"]
