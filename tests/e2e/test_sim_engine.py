"""The modelled engine answers as vLLM does."""

import base64
import io
import json
import re
import signal
import struct
import wave

import pytest
from support.client import CHAT, Client, chat_body, multipart
from support.process import run_warmroute
from support.wait import wait_for, wait_until_equal

DOCUMENT = " abc" * 1000  # a thousand tokens
ENDLESS = 200_000


@pytest.fixture
def engine(start_engine):
    return start_engine("--speedup", 100)


def content(reply):
    return reply.json()["choices"][0]["message"]["content"]


def cached_tokens(engine, prompt=DOCUMENT, headers=(), **members):
    reply = engine.post("/v1/completions", {"prompt": prompt, "max_tokens": 1, **members}, headers)
    return reply.json()["usage"]["prompt_tokens_details"]["cached_tokens"]


def running(engine):
    return engine.metrics().total("vllm:num_requests_running")


def test_a_stream_carries_the_same_answer_one_token_an_event(engine):
    whole = engine.chat(max_tokens=5)
    *events, done = engine.open_stream(
        max_tokens=5, stream_options={"include_usage": True}
    ).events()
    role, *tokens, usage = map(json.loads, events)
    assert role["choices"][0]["delta"] == {"role": "assistant", "content": ""}
    assert "".join(chunk["choices"][0]["delta"]["content"] for chunk in tokens) == content(whole)
    assert [chunk["choices"][0]["finish_reason"] for chunk in tokens] == [None] * 4 + ["length"]
    assert (usage["choices"], usage["usage"], done) == ([], whole.json()["usage"], "[DONE]")


def test_the_three_chat_apis_give_one_answer(engine):
    expected = content(engine.chat(max_tokens=6))
    message = engine.post("/v1/messages", chat_body(max_tokens=6)).json()
    response = engine.post("/v1/responses", {"input": "Hello", "max_output_tokens": 6}).json()
    assert message["content"][0]["text"] == response["output"][0]["content"][0]["text"] == expected


def test_returned_ids_resume_an_answer(engine):
    whole = engine.chat(max_tokens=8, return_token_ids=True).json()
    prompt, output = whole["prompt_token_ids"], whole["choices"][0]["token_ids"]
    assert engine.post("/tokenize", chat_body()).json()["tokens"] == prompt
    assert engine.post(CHAT + "/render", chat_body()).json()["token_ids"] == prompt
    rest = engine.post("/v1/completions", {"prompt": prompt + output[:3], "max_tokens": 5})
    assert engine.post("/detokenize", {"tokens": output[3:]}).json() == {
        "prompt": rest.json()["choices"][0]["text"]
    }


def test_a_batch_has_n_choices_for_each_prompt(engine):
    reply = engine.post("/v1/completions", {"prompt": ["a", [7, 8]], "n": 2, "max_tokens": 3})
    assert [choice["index"] for choice in reply.json()["choices"]] == [0, 1, 2, 3]
    assert reply.json()["usage"]["total_tokens"] == 3 + 4 * 3


def test_the_cache_holds_full_blocks_until_it_is_reset(engine):
    assert [cached_tokens(engine), cached_tokens(engine)] == [0, 992]
    assert engine.metrics().total("vllm:prefix_cache_hits_total") == 992
    assert cached_tokens(engine, cache_salt="other") == 0
    assert engine.post("/reset_prefix_cache").json() == {"success": True}
    assert cached_tokens(engine) == 0


def test_a_full_cache_evicts_the_oldest_prompt(start_engine):
    engine = start_engine("--speedup", 100, "--kv-tokens", 2048)
    for word in (" abc", " def", " ghi"):
        cached_tokens(engine, word * 1000)
    assert cached_tokens(engine, " ghi" * 1000) == 992
    assert cached_tokens(engine, " abc" * 1000) < 100


def test_each_rank_has_its_own_cache(start_engine):
    engine = start_engine("--speedup", 100, "--data-parallel-size", 2)
    hits = [cached_tokens(engine, headers={"X-data-parallel-rank": rank}) for rank in "101"]
    assert hits == [0, 0, 992]
    assert engine.chat(headers={"X-data-parallel-rank": "2"}).status == 400


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_aborts_the_request(start_engine, stream):
    engine = start_engine()
    connection = engine.send(CHAT, chat_body(max_tokens=ENDLESS, stream=stream))
    wait_until_equal(lambda: running(engine), 1)
    connection.close()
    wait_until_equal(lambda: running(engine), 0)
    assert engine.metrics().value("vllm:request_success_total", finished_reason="abort") == 1


def test_an_adapter_shares_the_tokenizer_but_not_the_cache(engine):
    adapter = {"lora_name": "tuned", "lora_path": "/adapters/tuned"}
    assert engine.post("/v1/load_lora_adapter", adapter).status == 200
    card = engine.get("/v1/models").json()["data"][1]
    assert (card["id"], card["root"], card["parent"]) == ("tuned", "/adapters/tuned", "m")
    assert content(engine.chat(model="tuned")) == content(engine.chat())
    assert [cached_tokens(engine), cached_tokens(engine, model="tuned")] == [0, 0]
    assert engine.post("/v1/unload_lora_adapter", adapter).status == 200
    assert engine.chat(model="tuned").status == 404


def test_a_stored_response_continues_only_on_its_own_engine(engine, start_engine):
    first = engine.post("/v1/responses", {"input": DOCUMENT}).json()
    assert engine.get(f"/v1/responses/{first['id']}").json() == first
    follow_up = {"input": "More", "previous_response_id": first["id"]}
    usage = engine.post("/v1/responses", follow_up).json()["usage"]
    assert usage["input_tokens_details"]["cached_tokens"] > first["usage"]["input_tokens"]
    assert start_engine().post("/v1/responses", follow_up).status == 404
    assert engine.post(f"/v1/responses/{first['id']}/cancel").status == 400


def test_a_background_response_can_be_cancelled(start_engine):
    engine = start_engine()
    body = {"input": "Hello", "background": True, "max_output_tokens": ENDLESS}
    path = "/v1/responses/" + engine.post("/v1/responses", body).json()["id"]
    wait_until_equal(lambda: running(engine), 1)
    assert engine.post(path + "/cancel").json()["status"] == "cancelled"
    wait_until_equal(lambda: running(engine), 0)


def test_sleep_aborts_requests_and_holds_new_ones_until_waking(start_engine):
    engine = start_engine()
    stream = engine.open_stream(max_tokens=ENDLESS)
    stream.read_until(b"data:")
    engine.post("/sleep?level=1")
    assert json.loads(list(stream.events())[-2])["choices"][0]["finish_reason"] == "abort"
    held = engine.send(CHAT, chat_body())
    assert engine.get("/is_sleeping").json() == {"is_sleeping": True}
    assert engine.get("/load").json() == {"server_load": 0}
    engine.post("/wake_up")
    assert held.read_reply().status == 200


def test_a_prefill_gives_transfer_parameters(engine):
    reply = engine.chat(DOCUMENT, max_tokens=1, kv_transfer_params={"do_remote_decode": True})
    parameters = reply.json()["kv_transfer_params"]
    assert parameters["do_remote_prefill"] and parameters["remote_port"] == engine.port
    assert engine.chat().json()["kv_transfer_params"] is None


def test_pooling_routes_rank_texts_by_shared_words(engine):
    query, documents = " red fox", [" old oak", " red fox", " red sun"]
    ranked = engine.post("/rerank", {"query": query, "documents": documents, "top_n": 2}).json()
    assert [result["document"]["text"] for result in ranked["results"]] == documents[1:]
    scores = engine.post("/score", {"text_1": query, "text_2": documents}).json()["data"]
    assert scores[1]["score"] == pytest.approx(1)
    assert sum(engine.post("/classify", {"input": query}).json()["data"][0]["probs"]) == (
        pytest.approx(1)
    )
    floats = engine.post("/pooling", {"input": query}).json()["data"][0]["data"]
    packed = engine.post("/v1/embeddings", {"input": query, "encoding_format": "base64"}).json()
    unpacked = struct.unpack("<32f", base64.b64decode(packed["data"][0]["embedding"]))
    assert list(unpacked) == pytest.approx(floats)


def test_media_routes_give_real_files(engine):
    with wave.open(io.BytesIO(engine.post("/v1/audio/speech", {"input": "Hi"}).body)) as speech:
        assert len(speech.readframes(10_000)) == 3200
    form = multipart([("model", "m"), ("file", b"sound"), ("response_format", "srt")])
    assert " --> " in engine.post("/v1/audio/transcriptions", *form).text
    image = engine.post("/v1/images/generations", {"prompt": "Grey"}).json()["data"][0]
    assert base64.b64decode(image["b64_json"]).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        (CHAT, "{", "JSON"),
        (CHAT, {"messages": []}, "messages"),
        (CHAT, chat_body(max_tokens=0), "at least 1"),
        (CHAT, chat_body(max_tokens=2**62), "maximum context length"),
        (CHAT, chat_body(n=-1), "sequences"),
        (CHAT, chat_body(n=2000, max_tokens=ENDLESS), "tokens in all"),
        ("/v1/completions", {"prompt": ""}, "empty"),
        ("/v1/completions", {"prompt": [-1]}, "token ids"),
        ("/v1/messages", chat_body(), "max_tokens"),
        ("/v1/embeddings", {}, "input"),
        ("/sim/faults", {"kind": "melt"}, "stall"),
        ("/sim/faults", {"kind": "slow", "factor": 0}, "factor"),
        ("/sim/faults", {"kind": "stall", "cuont": 1}, "cuont"),
    ],
)
def test_a_bad_request_is_told_its_mistake(engine, path, body, cause):
    reply = engine.post(path, body)
    assert reply.status == 400
    assert cause in reply.json()["error"]["message"]


def test_the_key_guards_only_v1(start_engine):
    engine = start_engine("--api-key", "secret")
    assert engine.get("/v1/models").json() == {"error": "Unauthorized"}
    assert engine.get("/v1/models", {"Authorization": "Bearer secret"}).status == 200
    assert engine.get("/health").status == 200


def test_an_idle_connection_is_closed(start_engine):
    connection = start_engine("--keep-alive", "50ms").connect()
    assert connection.request("GET", "/health").status == 200
    assert connection.is_closed_by_peer()


def test_sigterm_lets_a_stream_finish(start_engine):
    engine = start_engine()
    stream = engine.open_stream(max_tokens=50)
    engine.signal(signal.SIGTERM)
    assert list(stream.events())[-1] == "[DONE]"
    assert engine.wait_for_exit() == 0


@pytest.mark.parametrize("layout", [[], ["--one-port"]])
def test_one_process_hosts_many_engines(start_engine, layout):
    process = start_engine("--engines", 3, "--speedup", 100, *layout)
    wait_for(lambda: process.logs.count("Listening on") == 3)
    engines = [Client(url) for url in re.findall(r"Listening on (http://[\d.:]+)", process.logs)]
    assert len({engine.port for engine in engines}) == (1 if layout else 3)
    assert [cached_tokens(engine) for engine in engines] == [0, 0, 0]


def test_a_port_in_use_is_named(engine):
    result = run_warmroute("sim-engine", "--port", engine.port)
    assert result.returncode == 1
    assert f"127.0.0.1:{engine.port}" in result.stderr
