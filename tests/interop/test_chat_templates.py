"""The router's renderings against Python's Jinja, as `transformers` and vLLM set it up."""

import copy
import json
import re
from pydoc_data.topics import topics

import pytest
from support.growing_chats import compare_with_whole_texts, exact_files
from support.tokenizer_files import real_chat_templates, tiny_files, tokenize, write_files

TEMPLATES = real_chat_templates()
SPECIAL_TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
UNICODE = "  naïve 日本語 👩‍👩‍👧 \"quoted\" 'single' <b>&amp;</b> \\ \u00a0\u2028 {{ x }}\n\n"
PROSE = topics["types"]

PARAMETERS = {
    "type": "object",
    "properties": {
        "zone": {"type": "string", "description": "Où? <here>", "enum": ["a", "b's"]},
        "days": {"type": "number", "description": "How many", "minimum": 1e-07, "default": 1.0},
        "tags": {"type": "array", "description": "Labels", "items": {"type": "string"}},
    },
    "required": ["zone"],
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": text, "parameters": PARAMETERS}}
    for name, text in [("weather", "Gets the wéather."), ("time", "Gets the time.")]
]
ARGUMENTS = {"zone": "Zürich", "days": 2.5, "tags": ["x", "it's"], "more": {"a": None, "b": True}}
CALL = {
    "id": "abcdefghi",
    "function": {"arguments": json.dumps(ARGUMENTS), "name": "weather"},
    "type": "function",
}


def says(role, content, **more):
    return {"role": role, "content": content, **more}


def turns(*texts):
    return [says(("user", "assistant")[index % 2], text) for index, text in enumerate(texts)]


CHATS = {
    "one message": {"messages": turns("Hello")},
    "system": {"messages": [says("system", "Be brief."), *turns("a", "b", "c")]},
    "unicode": {"messages": turns(UNICODE, UNICODE, UNICODE)},
    "long": {"messages": turns(*(PROSE[i * 100 : i * 100 + 100] for i in range(201)))},
    "tools": {"messages": [says("system", "Help."), *turns("Weather?")], "tools": TOOLS},
    "tool call": {
        "messages": [
            says("user", "Weather?"),
            says("assistant", "", tool_calls=[CALL]),
            says("tool", '{"sky": "clear"}', tool_call_id=CALL["id"]),
            says("assistant", "Clear."),
            says("user", "Thanks"),
        ],
        "tools": TOOLS,
    },
    "thoughts in the text": {"messages": turns("a", "<think>\nhm\n</think>\n\nb", "c")},
    "reasoning": {
        "messages": [
            says("user", "a"),
            says("assistant", "b", reasoning="hm", reasoning_content="hm"),
        ],
        "add_generation_prompt": False,
    },
    "arguments": {"messages": turns("a"), "chat_template_kwargs": {"enable_thinking": False}},
    "continued": {
        "messages": turns("a", "It is "),
        "add_generation_prompt": False,
        "continue_final_message": True,
    },
}


def reference_text(template, chat):
    """None if the template refuses the chat."""
    from transformers.utils.chat_template_utils import render_jinja_template
    from vllm.renderers.hf import _detect_content_format

    messages = copy.deepcopy(chat["messages"])
    takes_parts = _detect_content_format(template, default="string") == "openai"
    for message in messages:
        if takes_parts and message["role"] != "tool":
            message["content"] = [{"type": "text", "text": message["content"]}]
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = ARGUMENTS
    try:
        texts, _ = render_jinja_template(
            [messages],
            tools=chat.get("tools"),
            chat_template=template,
            add_generation_prompt=chat.get("add_generation_prompt", True),
            continue_final_message=chat.get("continue_final_message", False),
            **SPECIAL_TOKENS | chat.get("chat_template_kwargs", {}),
        )
    except Exception:
        return None
    return texts[0]


def test_the_best_known_families_are_covered():
    assert {"llama3_1", "qwen3", "mistral", "gemma3", "deepseekv3", "phi4"} <= TEMPLATES.keys()


@pytest.mark.parametrize("name", sorted(TEMPLATES))
def test_renders_as_jinja_does(name, tmp_path):
    config = json.dumps({"chat_template": TEMPLATES[name], **SPECIAL_TOKENS})
    write_files(tmp_path, tiny_files({}) | {"tokenizer_config.json": config})
    answers = tokenize(tmp_path, list(CHATS.values()), "--render")
    compared = 0
    for (case, chat), answer in zip(CHATS.items(), answers, strict=True):
        if (expected := reference_text(TEMPLATES[name], chat)) is not None:
            assert answer.get("text", answer) == expected, case
            compared += 1
    assert compared >= 3


@pytest.mark.parametrize("name", sorted(TEMPLATES))
def test_later_turns_have_the_ids_of_their_whole_texts(name, tmp_path):
    added = {*re.findall(r"<[^<>\s\"']{2,30}>|\[/?[A-Z_]{3,20}\]", TEMPLATES[name]), "<s>", "</s>"}
    write_files(tmp_path, exact_files(TEMPLATES[name], sorted(added)))
    assert compare_with_whole_texts(tmp_path) >= 24
