"""Steady streaming load that remembers every request that failed."""

import threading
import time
from typing import Self

from support.client import CHAT, Connection, chat_body
from support.process import Router

STREAMS = 32
OUTPUT_TOKENS = 40
LONGEST_RUN_S = 300
MOST_REQUESTS_PER_STREAM = 5000


class StreamLoad:
    """Keeps STREAMS chats open, each on its own connection, for the length of a `with` block."""

    def __init__(self, router: Router) -> None:
        self.answered_by: list[str] = []
        self.failures: list[str] = []
        self._router = router
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._chat, args=[n]) for n in range(STREAMS)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _chat(self, stream: int) -> None:
        ends_at = time.monotonic() + LONGEST_RUN_S
        connection = self._router.connect()
        for turn in range(MOST_REQUESTS_PER_STREAM):
            if self._stop.is_set() or time.monotonic() > ends_at:
                break
            try:
                self.answered_by.append(_stream_once(connection, f"{stream} {turn}: tell me more"))
            except (OSError, AssertionError) as failure:
                self.failures.append(repr(failure))
                connection.close()
                connection = self._router.connect()
        if not self._stop.is_set():
            self.failures.append("the load ended before the run did")


def _stream_once(connection: Connection, text: str) -> str:
    body = chat_body(text, stream=True, max_tokens=OUTPUT_TOKENS, ignore_eos=True)
    reply = connection.request("POST", CHAT, body)
    events = list(reply.events())
    assert reply.status == 200 and len(events) > 1 and events[-1] == "[DONE]", reply
    assert '"length"' in events[-2], events[-2]
    return reply.headers["x-warmroute-engine"]
