"""Routes and keys in front of real vLLMs, through OpenAI's client."""

import json

import openai
import pytest
from support.tenants import read_records, write_keys
from support.wait import wait_until_equal

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def router(start_router, vllms, backend, tmp_path):
    keys = write_keys(tmp_path / "keys.json", a={"models": ["prod"]}, b={})
    routes = {"prod": {"targets": [vllms.pair[0].model], "fallbacks": [backend.model]}}
    flags = ("--client-keys-file", keys, "--request-log", tmp_path / "log")
    return start_router(*flags, "--routes", json.dumps(routes), backends=[*vllms.pair, backend])


def client(router, name):
    return openai.OpenAI(base_url=f"{router.url}/v1", api_key=f"sk-{name}", max_retries=0)


def test_a_stream_is_charged_exactly_and_gets_no_event_that_it_did_not_ask_for(router, tmp_path):
    options = {"max_tokens": 7, "n": 2, "stream": True, "extra_body": {"ignore_eos": True}}
    chunks = list(
        client(router, "a").chat.completions.create(model="prod", messages=HELLO, **options)
    )
    assert all(chunk.choices and chunk.usage is None for chunk in chunks)
    (record,) = read_records(tmp_path / "log", 1)
    assert (record["output_tokens"], record["estimated"]) == (14, False)


def test_a_prompt_that_is_too_long_goes_to_the_fallback(router):
    long = [{"role": "user", "content": "word " * 50_000}]
    reply = client(router, "a").chat.completions.with_raw_response.create(
        model="prod", messages=long
    )
    assert reply.headers["X-Warmroute-Target"] == "m"


def test_a_background_response_is_charged_and_kept_from_other_keys(router):
    own = client(router, "a").responses
    made = own.create(model="prod", input="Hello", max_output_tokens=16, background=True)
    wait_until_equal(lambda: router.metrics().value("warmroute_key_open_requests", name="a"), 0)
    charged = router.metrics().value("warmroute_key_tokens_total", name="a")
    assert charged == own.retrieve(made.id).usage.total_tokens
    with pytest.raises(openai.NotFoundError):
        client(router, "b").responses.retrieve(made.id)
    assert own.create(
        model="prod", input="More", max_output_tokens=4, previous_response_id=made.id
    ).usage
