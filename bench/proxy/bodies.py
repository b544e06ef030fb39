"""Request bodies made of real prose and source code, with the escapes that JSON gives them."""

import json
import sysconfig
from functools import cache
from pathlib import Path

STAMP = "@" * 12  # the load program puts each request's number here
CONVERSATIONS = 128


@cache
def corpus() -> str:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("**/*.py"))
    text = ""
    for file in files:
        text += file.read_text(errors="replace").replace(STAMP, "")
        if len(text) > 9_000_000:
            break
    return text


def body_of(text: str, system: str, *, chat: bool, stream: bool) -> str:
    """The last quarter of the text follows the stamp, and so is new to a cache."""
    cut = len(text) * 3 // 4
    text = text[:cut] + STAMP + text[cut:]
    fields = {"model": "m", "max_tokens": 256, "temperature": 0.7, "stream": stream}
    if not chat:
        return json.dumps({"prompt": system + text, **fields})
    turns = 1 + 2 * (len(text) // 4000)
    size = -(-len(text) // turns)
    pieces = [text[i * size : (i + 1) * size] for i in range(turns)]
    if not any(STAMP in piece for piece in pieces):
        pieces[-1] += STAMP
    messages = [{"role": "system", "content": system}] + [
        {"role": ("user", "assistant")[i % 2], "content": piece} for i, piece in enumerate(pieces)
    ]
    return json.dumps({"messages": messages, **fields})


def write_bodies(path: Path, size_bytes: int, *, chat: bool = True, stream: bool = False) -> None:
    """Conversations of about `size_bytes` each, which share a system prompt and nothing else."""
    text = corpus()
    system = text[: size_bytes // 16]
    with path.open("w") as file:
        for number in range(CONVERSATIONS):
            start = (number + 1) * (len(text) - size_bytes) // CONVERSATIONS
            length = size_bytes
            for _ in range(3):
                body = body_of(text[start : start + length], system, chat=chat, stream=stream)
                length = length * size_bytes // len(body)
            print(body, file=file)
