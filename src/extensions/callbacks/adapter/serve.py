"""Serves one Python handler as a webhook on loopback, for the router that started this process.

On the channel it says {"port": N} or {"error": TEXT}, and then gives signs of life. It exits when
the router closes the channel.
"""

import asyncio
import contextlib
import hmac
import json
import logging
import os
import select
import signal
import socket
import sys
import threading
import time

from .handler import Handler, Json, Refusal
from .handler_log import Loggers
from .stand_ins import install

_POLL_INTERVAL_S = 0.05
_BEAT_INTERVAL_S = 0.2
# For a handler that is stuck when the router is gone, and so cannot end it.
_EXIT_TIMEOUT_S = 30
_MAX_ERROR_CHARACTERS = 300
_BACKLOG = 4096


def _has_hung_up(descriptor: int) -> bool:
    poller = select.poll()
    poller.register(descriptor, select.POLLRDHUP)
    return bool(poller.poll(0))


class _Server:
    def __init__(
        self, handler: Handler, token: str, channel: socket.socket, log: logging.Logger
    ) -> None:
        self._handler = handler
        self._authorization = f"Bearer {token}".encode()
        self._channel = channel
        self._log = log
        self._beaten_at = 0.0
        self._open_calls = 0

    async def run(self) -> None:
        server = await asyncio.start_server(self._accept, "127.0.0.1", 0, backlog=_BACKLOG)
        _say(self._channel, {"port": server.sockets[0].getsockname()[1]})
        while not _has_hung_up(self._channel.fileno()):
            self._beat()
            await asyncio.sleep(_POLL_INTERVAL_S)
        server.close()
        while self._open_calls > 0:
            await asyncio.sleep(_POLL_INTERVAL_S)

    def _beat(self) -> None:
        if time.monotonic() - self._beaten_at < _BEAT_INTERVAL_S:
            return
        self._beaten_at = time.monotonic()
        with contextlib.suppress(OSError):
            self._channel.send(b".", socket.MSG_DONTWAIT)

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ends = (OSError, EOFError, ValueError, asyncio.LimitOverrunError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*ends):
            while await self._exchange(reader, writer):
                await writer.drain()

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        lines = (await reader.readuntil(b"\r\n\r\n")).split(b"\r\n")
        parts = (line.partition(b":") for line in lines[1:])
        fields = {name.lower(): value.strip() for name, _, value in parts}
        if not hmac.compare_digest(fields.get(b"authorization", b""), self._authorization):
            _reply(writer, 401, {})
            return False
        message = json.loads(await reader.readexactly(int(fields.get(b"content-length", b""))))
        # A backlog would never clear if it held calls that nobody waits for any more.
        is_abandoned = writer.is_closing() or _has_hung_up(writer.get_extra_info("socket").fileno())
        if is_abandoned and message["event"] == "pre_request":
            return False
        _reply(writer, *await self._answer(message))
        return True

    async def _answer(self, message: Json) -> tuple[int, Json]:
        self._open_calls += 1
        try:
            return 200, await self._handler.call(message)
        except (Exception, SystemExit) as error:
            self._log.error(
                "%s failed for request %r: %r",
                message["event"],
                message["request"]["id"],
                error,
                exc_info=not isinstance(error, Refusal),
            )
            return 500, {}
        finally:
            self._open_calls -= 1
            # A busy loop is late for its timers, and is not stuck.
            self._beat()


def _reply(writer: asyncio.StreamWriter, status: int, verdict: Json) -> None:
    body = json.dumps(verdict).encode()
    writer.write(b"HTTP/1.1 %d \r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body))


def _say(channel: socket.socket, greeting: Json) -> None:
    channel.sendall(json.dumps(greeting).encode() + b"\n")


def _exit_after_router(channel: socket.socket) -> None:
    with contextlib.suppress(OSError):
        channel.recv(1)
    time.sleep(_EXIT_TIMEOUT_S)
    os._exit(1)


def main(order: Json, descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    channel = socket.socket(fileno=descriptor)
    threading.Thread(target=_exit_after_router, args=[channel], daemon=True).start()
    # systemd signals every process of a service, and the router needs this one for its drain.
    signal.signal(signal.SIGTERM, lambda *_: None)
    loggers = Loggers(order["log_level"], order["log_json"])
    log = loggers.init_logger("warmroute.callbacks")
    # A module may ask for the loop as it is imported, or run one of its own.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    stood_in = install(loggers.init_logger)
    try:
        handler = Handler(order["handler"])
    except Exception as error:
        cause = str(error)
        if not isinstance(error, Refusal):
            log.exception("The handler could not be imported")
            cause = f"{type(error).__name__}: {cause}"
        if isinstance(error, ImportError) and (error.name or "").partition(".")[0] in stood_in:
            cause += f"; this needs the real {error.name} in {sys.executable}"
        _say(channel, {"error": cause[:_MAX_ERROR_CHARACTERS]})
        return
    loop.run_until_complete(_Server(handler, order["token"], channel, log).run())
    unfinished = asyncio.all_tasks(loop)
    for task in unfinished:
        task.cancel()
    if unfinished:
        loop.run_until_complete(asyncio.wait(unfinished))
