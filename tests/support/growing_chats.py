"""Checks that a chat's ids do not depend on the turns that the router has seen before it."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from support.tokenizer_files import tokenize

Chat = dict[str, Any]
TOOLS = [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {}}}]


def exact_files(template: str, added: list[str]) -> dict[str, str]:
    """A tokenizer with an id for each ASCII character, so that any change of text shows."""
    vocabulary = {chr(code): code for code in range(128)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokens = [
        {"id": 128 + n, "content": text, "special": True} | flags for n, text in enumerate(added)
    ]
    model = {"type": "BPE", "vocab": vocabulary, "merges": [], "unk_token": "?"}
    config = {"chat_template": template, "bos_token": "<s>", "eos_token": "</s>"}
    return {
        "tokenizer.json": json.dumps({"version": "1.0", "added_tokens": tokens, "model": model}),
        "tokenizer_config.json": json.dumps(config),
    }


def growing_chat(seed: int, *, uses_tools: bool) -> Iterator[Chat]:
    """Turn after turn, with thoughts, and now and then an earlier message or an option changed."""
    draw = random.Random(seed)

    def says(role: str, **more: object) -> dict[str, Any]:
        text = f"{role} {draw.random()} " * draw.randrange(1, 6)
        if role == "assistant" and draw.random() < 0.5:
            text = f"<think>\nhm {draw.random()}\n</think>\n\n{text}"
        return {"role": role, "content": text, **more}

    messages = [says("system")] * (seed % 2) + [says("user")]
    options: Chat = {"tools": TOOLS} if uses_tools else {}
    for turn in range(24):
        yield {"messages": list(messages), **options}
        if uses_tools and draw.random() < 0.7:
            call = {"id": "abcdefghi", "type": "function"}
            function = {"name": "f", "arguments": json.dumps({"n": turn})}
            messages += [says("assistant", tool_calls=[call | {"function": function}])]
            messages += [says("tool", tool_call_id=call["id"]) for _ in range(draw.randint(1, 2))]
        else:
            messages += [says("assistant"), says("user")]
        if turn % 7 == 6:
            at = draw.randrange(len(messages))
            messages[at] = messages[at] | {"content": f"edited {turn}"}
        if turn == 17:
            options["chat_template_kwargs"] = {"enable_thinking": False}


def compare_with_whole_texts(folder: Path) -> int:
    """Gives the number of turns that the template accepts."""
    chats = [chat for seed in range(4) for chat in growing_chat(seed, uses_tools=seed > 1)]
    texts = tokenize(folder, chats, "--render")
    prompts = [{"prompt": each.get("text", ""), "add_special_tokens": False} for each in texts]
    expected = tokenize(folder, prompts, "--api=completions")
    for number, answer in enumerate(tokenize(folder, chats)):
        if "text" in texts[number]:
            assert answer == expected[number], f"turn {number}"
    return sum("text" in each for each in texts)
