"""Reads a streamed chat or completion as its client would."""

import json
from dataclasses import dataclass, field
from typing import Any

from support.client import Reply


@dataclass
class Transcript:
    """What must be the same whether or not a stream was interrupted."""

    text: str = ""
    roles: int = 0
    identities: int = 0  # distinct sets of id, object, creation time and model
    finishes: list[tuple[str, Any]] = field(default_factory=list)
    usage: list[tuple[int, int, int]] = field(default_factory=list)
    token_ids: list[int] = field(default_factory=list)
    prompt_token_ids: list[int] = field(default_factory=list)
    logprobs: int = 0
    errors: list[str] = field(default_factory=list)
    dones: int = 0
    terminated: bool = True

    @property
    def is_whole(self) -> bool:
        return self.terminated and self.dones == 1 and bool(self.finishes) and not self.errors

    def add_choice(self, choice: dict[str, Any]) -> None:
        delta = choice.get("delta", {})
        self.text += delta.get("content") or choice.get("text") or ""
        self.roles += "role" in delta
        self.token_ids += choice.get("token_ids") or []
        self.prompt_token_ids += choice.get("prompt_token_ids") or []
        logprobs = choice.get("logprobs") or {}
        self.logprobs += len(logprobs.get("content") or logprobs.get("tokens") or [])
        if choice.get("finish_reason"):
            self.finishes.append((choice["finish_reason"], choice.get("stop_reason")))


def transcribe(body: bytes, terminated: bool = True) -> Transcript:
    """Fails on a partial event, or on one that follows [DONE]."""
    transcript = Transcript(terminated=terminated)
    identities = set()
    *events, partial = body.decode().split("\n\n")
    assert not partial, f"a partial event: {partial!r}"
    for event in events:
        if event.startswith(":"):
            continue
        assert not transcript.dones, f"an event after [DONE]: {event!r}"
        if event == "data: [DONE]":
            transcript.dones += 1
            continue
        chunk = json.loads(event.removeprefix("data: "))
        if "error" in chunk:
            transcript.errors.append(chunk["error"]["message"])
            continue
        identities.add(tuple(chunk.get(key) for key in ("id", "object", "created", "model")))
        transcript.prompt_token_ids += chunk.get("prompt_token_ids") or []
        for choice in chunk["choices"]:
            transcript.add_choice(choice)
        if usage := chunk.get("usage"):
            counts = usage["prompt_tokens"], usage["completion_tokens"], usage["total_tokens"]
            transcript.usage.append(counts)
    transcript.identities = len(identities)
    return transcript


def read_stream(reply: Reply) -> Transcript:
    """Reads to the end, or to the break, and closes the connection."""
    assert reply.status == 200, (reply, reply.body)
    try:
        while reply.read_piece():
            pass
        return transcribe(reply.received)
    except ConnectionError:
        return transcribe(reply.received, terminated=False)
    finally:
        reply.close()
