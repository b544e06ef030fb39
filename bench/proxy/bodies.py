"""Request bodies made of real prose and source code, with the escapes that JSON gives them."""

import json
import sysconfig
from collections.abc import Iterator
from functools import cache
from itertools import cycle, islice
from pathlib import Path

STAMP = "@" * 12  # the load program puts a new number here at each pass over the bodies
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


def chat_line(messages: list[dict[str, str]]) -> str:
    return json.dumps({"messages": messages, "model": "m", "max_tokens": 256, "temperature": 0.7})


def texts_of(size_bytes: int) -> Iterator[str]:
    """Consecutive parts of the corpus, each of that size as JSON."""
    text, start = corpus(), 0
    while start + size_bytes < len(text):
        length = size_bytes**2 // len(json.dumps(text[start : start + size_bytes]))
        yield text[start : start + length]
        start += length


def write_new_chats(path: Path) -> Path:
    """Thousands of first turns of 1 KiB, all of whose text is new to a cache."""
    texts = islice(texts_of(900), 8192)
    lines = (chat_line([{"role": "user", "content": STAMP + text}]) for text in texts)
    path.write_text("\n".join(lines))
    return path


def write_next_turns(
    path: Path, message_bytes: int = 480, messages: int = 119, conversations: int = CONVERSATIONS
) -> Path:
    """Long chats, taken in turn, by default of 64 KiB on average. Each request adds an answer and
    a question."""
    texts = cycle(texts_of(message_bytes))

    def message(number: int, opening: str = "") -> dict[str, str]:
        return {"role": ("user", "assistant")[number % 2], "content": opening + next(texts)}

    chats = [[message(number) for number in range(messages)] for _ in range(conversations)]
    with path.open("w") as file:
        for _ in range(8):
            for chat in chats:
                chat += [message(1, STAMP), message(0, STAMP)]
                print(chat_line(chat), file=file)
    return path
