"""The router's token ids against those that a real vLLM renders for the same request."""

import json

import pytest
from support.tokenizer_files import tokenize

PATHS = {
    "chat": "/v1/chat/completions",
    "completions": "/v1/completions",
    "responses": "/v1/responses",
    "messages": "/v1/messages",
}

SCHEMA = {"type": "object", "properties": {"zone": {"type": "string"}, "at": {"minimum": 1e-7}}}
FUNCTION = {"name": "weather", "description": "Météo <now> & 明日", "parameters": SCHEMA}
ARGUMENTS = {"zone": "Zürich", "at": 1.0}
CALL = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}
QUESTION = {"role": "user", "content": "Is it raining in Zürich? ☔"}


def parts(kind, *texts):
    return [{"type": kind, "text": text} for text in texts]


REQUESTS = {
    "chat": {"messages": [{"role": "system", "content": "Be brief."}, QUESTION]},
    "chat in parts": {"messages": [{"role": "user", "content": parts("text", "One", "two")}]},
    "chat from a developer": {"messages": [{"role": "developer", "content": "Rhyme."}, QUESTION]},
    "chat left open": {
        "messages": [QUESTION, {"role": "assistant", "content": "It is"}],
        "add_generation_prompt": False,
        "continue_final_message": True,
    },
    "chat with tools": {
        "tools": [
            {"type": "function", "function": FUNCTION},
            {"type": "function", "function": {"name": "bare"}},
        ],
        "messages": [
            QUESTION,
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "c1", "type": "function", "function": CALL}],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "Rain, 4 °C"},
        ],
    },
    "completions": {"prompt": " Grüße,\n\n  世界<|endoftext|>"},
    "responses": {"instructions": "Be brief.", "input": "Is it raining?"},
    "responses in items": {
        "input": [
            {"role": "developer", "content": "Rhyme."},
            {"role": "user", "content": parts("input_text", "One", "two")},
            {"role": "assistant", "content": "Three"},
            QUESTION,
        ]
    },
    "responses with tools": {
        "tools": [{"type": "function", **FUNCTION}],
        "input": [
            QUESTION,
            {"type": "function_call", "call_id": "c1", **CALL},
            {"type": "function_call_output", "call_id": "c1", "output": "Rain, 4 °C"},
        ],
    },
    "messages": {"system": "Be brief.", "messages": [QUESTION]},
    "messages in blocks": {
        "system": parts("text", "x-anthropic-billing-header: a=1", "Be brief.", "Be kind."),
        "messages": [{"role": "user", "content": parts("text", "One", "two")}],
    },
    "messages with tools": {
        "tools": [{"name": "weather", "description": "Météo", "input_schema": SCHEMA}],
        "messages": [
            QUESTION,
            {
                "role": "assistant",
                "content": [
                    *parts("text", "Let me look."),
                    {"type": "tool_use", "id": "c1", "name": "weather", "input": ARGUMENTS},
                ],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "c1", "content": "Rain, 4 °C"},
                    *parts("text", "And tomorrow?"),
                ],
            },
        ],
    },
}


@pytest.mark.parametrize("name", REQUESTS)
@pytest.mark.parametrize("own_template", [True, False], ids=["own template", "tool template"])
def test_ids_equal_vllms(vllms, own_template, name):
    engine = vllms.pair[0] if own_template else vllms.other
    flags = [] if own_template else ["--chat-template", vllms.other_template]
    api = name.split()[0]
    body = {"model": engine.model, "max_tokens": 1, **REQUESTS[name]}
    reply = engine.post(PATHS[api] + "/render", body)
    assert reply.status == 200, reply
    theirs = (reply.json()[0] if api == "completions" else reply.json())["token_ids"]
    [ours] = tokenize(engine.model, [body], "--api", api, *flags)

    def text(ids):
        return engine.post("/detokenize", {"tokens": ids}).json()["prompt"]

    assert text(ours["tokens"]) == text(theirs)
    assert ours["tokens"] == theirs
