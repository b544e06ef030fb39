"""The official Python clients through the router, to modelled engines and to real ones."""

import base64
import socket
import threading
from types import SimpleNamespace

import anthropic
import openai
import pytest
from openai.types.responses import ResponseFailedEvent
from support.batches import BatchClient, chat_line, jsonl
from support.wait import wait_for, wait_until_equal

QUESTION = [{"role": "user", "content": "Name three colours."}]


@pytest.fixture(params=["modelled", "vllm"])
def engines(request, start_engine):
    if request.param == "vllm":
        return request.getfixturevalue("vllms").pair
    return [start_engine(), start_engine()]


@pytest.fixture
def model(engines):
    return engines[0].model


@pytest.fixture
def url(start_router, engines, model):
    """The router is told only the engines' addresses. Round robin makes it work for its state."""
    backends = ",".join(engine.url for engine in engines)
    router = start_router("--static-backends", backends, "--routing-logic", "roundrobin")
    router.wait_for_engines(len(engines))
    router.wait_for_models(model)
    return router.url


def openai_client(url):
    return openai.OpenAI(base_url=url + "/v1", api_key="unused", max_retries=0)


@pytest.fixture
def client(url):
    with openai_client(url) as opened:
        yield opened


def test_openai_lists_the_model(client, model):
    [card] = client.models.list()
    assert card.id == model and card.max_model_len > 0
    assert client.models.retrieve(model).max_model_len == card.max_model_len


def test_openai_streams_the_chat_that_it_would_get_whole(client, model):
    request = {"model": model, "messages": QUESTION, "max_tokens": 8, "temperature": 0}
    whole = client.chat.completions.create(**request)
    *chunks, last = client.chat.completions.create(
        **request, stream=True, stream_options={"include_usage": True}
    )
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text and text == whole.choices[0].message.content
    assert last.usage.total_tokens == whole.usage.total_tokens


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_openai_completes_a_batch_of_token_ids(client, model):
    reply = client.completions.create(model=model, prompt=[[50, 60], [70]], max_tokens=2)
    assert (len(reply.choices), reply.usage.prompt_tokens) == (2, 3)


def test_openai_continues_and_retrieves_a_streamed_response(client, model):
    with client.responses.stream(model=model, input="Hello", max_output_tokens=4) as stream:
        latest = first = stream.get_final_response()
    for _ in range(3):
        earlier = latest
        latest = client.responses.create(
            model=model, input="Go on", previous_response_id=earlier.id, max_output_tokens=4
        )
        assert latest.usage.input_tokens > earlier.usage.input_tokens
    assert client.responses.retrieve(first.id).output_text == first.output_text


def test_openai_raises_its_own_errors(client, model):
    with pytest.raises(openai.NotFoundError) as raised:
        client.chat.completions.create(model="absent", messages=QUESTION)
    assert "'absent' not found" in str(raised.value)
    assert (raised.value.type, raised.value.code) == ("invalid_request_error", "404")
    assert raised.value.request_id
    with pytest.raises(openai.BadRequestError):
        client.chat.completions.create(model=model, messages=QUESTION, max_tokens=10**7)


def test_openai_embeds_and_transcribes(start_router, start_engine):
    with openai_client(start_router(backends=[start_engine()]).url) as client:
        vectors = client.embeddings.create(model="m", input=["one", "two"]).data
        transcript = client.audio.transcriptions.create(model="m", file=("a.wav", b"RIFF"))
    assert [sum(x * x for x in each.embedding) for each in vectors] == pytest.approx([1, 1])
    assert transcript.text


def test_anthropic_counts_creates_and_streams(url, model):
    request = {"model": model, "system": "Be brief.", "messages": QUESTION}
    greedy = {"max_tokens": 8, "extra_body": {"temperature": 0}}
    with anthropic.Anthropic(base_url=url, api_key="unused", max_retries=0) as client:
        counted = client.messages.count_tokens(**request)
        whole = client.messages.create(**request, **greedy)
        with client.messages.stream(**request, **greedy) as stream:
            streamed = stream.get_final_message()
    assert whole._request_id
    assert streamed.content[0].text == whole.content[0].text != ""
    through_cache = whole.usage.cache_read_input_tokens + whole.usage.cache_creation_input_tokens
    assert counted.input_tokens == whole.usage.input_tokens + through_cache


def test_usage_is_read_from_the_further_routes_of_vllm(vllms, start_router):
    engine = vllms.pair[0]
    router = start_router(backends=[engine])
    chat = {"model": engine.model, "messages": QUESTION, "max_tokens": 2}
    prompt_tokens = 0
    for path, body in [
        ("/inference/v1/generate", router.post("/v1/chat/completions/render", chat).json()),
        ("/v1/chat/completions/batch", {"messages": [QUESTION, QUESTION], "max_tokens": 2}),
        ("/generative_scoring", {"query": "Is", "items": [" it"], "label_token_ids": [50, 60]}),
        ("/invocations", chat),
    ]:
        reply = router.post(path, body | {"model": engine.model})
        assert reply.status == 200, (path, reply)
        prompt_tokens += reply.json()["usage"]["prompt_tokens"]
    assert router.metrics().total("vllm:input_tokens_total") == prompt_tokens > 0


def test_anthropic_reads_the_routers_errors(start_router, start_engine, tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text("keys: [{name: a, key: sk-a, requests_per_minute: 1}]")
    router = start_router("--client-keys-file", keys, backends=[start_engine()])
    for key, error, kind, words in [
        ("wrong", anthropic.AuthenticationError, "authentication_error", "valid key"),
        ("sk-a", anthropic.NotFoundError, "not_found_error", "'absent' not found"),
        ("sk-a", anthropic.RateLimitError, "rate_limit_error", "This key"),
    ]:
        with (
            anthropic.Anthropic(base_url=router.url, api_key=key, max_retries=0) as client,
            pytest.raises(error) as raised,
        ):
            client.messages.create(model="absent", messages=QUESTION, max_tokens=1)
        assert (raised.value.type, words in raised.value.api_message) == (kind, True)
        assert words in str(raised.value) and raised.value.request_id


def test_openai_learns_why_a_streamed_response_broke_off(start_router, start_engine):
    engine = start_engine()
    engine.sicken("reset", after_tokens=3)
    events = []
    with (
        openai_client(start_router(backends=[engine]).url) as client,
        client.responses.with_streaming_response.create(
            model="m", input="Hello", max_output_tokens=20, stream=True
        ) as reply,
        pytest.raises(Exception, match="incomplete"),
    ):
        for line in reply.iter_lines():
            events += [line.removeprefix("data: ")] if line.startswith("data: ") else []
    failed = ResponseFailedEvent.model_validate_json(events[-1])
    assert failed.sequence_number == len(events) - 1
    assert failed.response.id in events[0]
    assert "The answer is incomplete" in failed.response.error.message


def test_openai_raises_when_a_streamed_response_breaks_off(start_router, start_engine):
    engine = start_engine()
    engine.sicken("reset", after_tokens=3)
    with (
        openai_client(start_router(backends=[engine]).url) as client,
        pytest.raises(openai.APIError, match="The answer is incomplete"),
        client.responses.stream(model="m", input="Hello", max_output_tokens=20) as stream,
    ):
        stream.get_final_response()


def test_openai_does_not_repeat_a_response_that_may_have_acted(start_router, start_backend):
    backend = start_backend(lambda request: request.reset())
    with (
        openai_client(start_router(backends=[backend]).url) as client,
        pytest.raises(openai.InternalServerError),
    ):
        client.with_options(max_retries=2).responses.create(model="m", input="Hi", background=True)
    assert len(backend.requests) == 1


def test_openai_reads_a_batchs_model(start_router, start_engine, tmp_path):
    flags = ("--enable-batch-api", "--file-storage-path", tmp_path / "files")
    with BatchClient(start_router(*flags, backends=[start_engine("--speedup", 1000)])) as client:
        assert client.wait_for_end(client.start(jsonl([chat_line("a")]))).model == "m"


@pytest.fixture
def realtime_url():
    """vLLM's own /v1/realtime under uvicorn, with a model that says a word for each sound."""
    import fastapi
    import uvicorn
    from vllm.entrypoints.speech_to_text.realtime.api_router import router

    async def generate(prompt, **_):
        async for _audio in prompt:
            word = SimpleNamespace(text="la ", token_ids=[1, 2])
            yield SimpleNamespace(outputs=[word], prompt_token_ids=[0] * 5)

    async def abort(_request_id):
        pass

    app = fastapi.FastAPI()
    app.include_router(router)
    app.state.openai_serving_realtime = SimpleNamespace(
        _is_model_supported=lambda model: model == "m",
        transcribe_realtime=lambda audio, _tokens: audio,
        model_cls=SimpleNamespace(realtime_max_tokens=8),
        engine_client=SimpleNamespace(generate=generate, abort=abort),
    )
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        wait_for(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


def test_openai_transcribes_in_real_time_under_an_alias(realtime_url, start_router):
    router = start_router("--static-aliases", "ears:m", backends=[realtime_url])
    audio = {"type": "input_audio_buffer.append", "audio": base64.b64encode(bytes(3200)).decode()}
    commit = {"type": "input_audio_buffer.commit"}
    with openai_client(router.url) as client, client.realtime.connect(model="ears") as session:
        assert session.recv().type == "session.created"
        session.send({"type": "session.update", "model": "ears"})
        for _ in range(2):
            for event in [commit, audio, audio, commit | {"final": True}]:
                session.send(event)
            *deltas, done = (session.recv() for _ in range(3))
            assert [each.type for each in deltas] == ["transcription.delta"] * 2
            assert (done.type, done.text) == ("transcription.done", "la la ")
    wait_until_equal(lambda: router.metrics().total("vllm:input_tokens_total"), 10)
    assert router.metrics().total("vllm:output_tokens_total") == 8
