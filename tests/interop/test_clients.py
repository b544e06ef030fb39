"""The official Python clients through the router, to modelled engines and to real ones."""

import anthropic
import openai
import pytest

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
    assert "'absent' not found" in raised.value.body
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
    assert streamed.content[0].text == whole.content[0].text != ""
    through_cache = whole.usage.cache_read_input_tokens + whole.usage.cache_creation_input_tokens
    assert counted.input_tokens == whole.usage.input_tokens + through_cache
