"""A fleet behind a router, and the things that go wrong with it."""

import json
import os
import random
import signal
import time
from contextlib import ExitStack
from pathlib import Path

from common.engines import MortalEngine
from common.processes import free_port
from support.backend import Backend
from support.process import Router
from support.scripted_server import Request

ENGINES = 4
POLICIES = ["auto", "auto", "roundrobin", "prefixaware", "kvaware"]
BROKEN_HTTP = [
    b"\x00\xffnot HTTP\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{",
]


class Chaos:
    def __init__(self, stack: ExitStack, folder: Path, chance: random.Random) -> None:
        self._chance = chance
        self._config = folder / "router.json"
        self._event_ports = [free_port() for _ in range(ENGINES)]
        self._engines = [
            stack.enter_context(MortalEngine("--speedup", 0.5, "--kv-events-port", port))
            for port in self._event_ports
        ]
        self._rogue = Backend(self._answer_in_broken_http)
        stack.callback(self._rogue.stop)
        self._write_config("auto", ENGINES, with_rogue=False)
        self.router = stack.enter_context(
            Router(
                *("--dynamic-config-json", self._config, "--resume-streams", "--no-access-log"),
                *("--stream-silence-timeout", 3, "--reply-timeout", 6),
                *("--engine-stats-interval", 2, "--lmcache-controller-port", 0),
                *("--grpc-port", 0, "--memory-limit", "256MiB", "--request-log", os.devnull),
                *("--enable-console", "--tenant-header", "Content-Type"),
            )
        )

    def strike(self) -> str:
        """Does one thing, undoes what would last, and names it."""
        engine = self._chance.choice(self._engines)
        kind = self._chance.choice(
            ["kill", "freeze", "reload", "stall", "reset", "garbage", "status"]
        )
        if kind == "kill":
            engine.kill()
            time.sleep(self._chance.uniform(0, 1))
            engine.restart()
        elif kind == "freeze":
            engine.process.signal(signal.SIGSTOP)
            time.sleep(self._chance.uniform(0, 4))
            engine.process.signal(signal.SIGCONT)
        elif kind == "reload":
            self._reload()
        else:
            fault = {"kind": kind, "count": 2, "path": "/v1/"}
            if self._chance.random() < 0.8:
                fault["after_tokens"] = self._chance.randrange(16)
            engine.process.request("DELETE", "/sim/faults")
            assert engine.process.post("/sim/faults", fault).status == 200
        return kind

    def calm_down(self) -> None:
        """Back to the state at the start."""
        for engine in self._engines:
            engine.process.request("DELETE", "/sim/faults")
        self._write_config("auto", ENGINES, with_rogue=False)
        self.router.signal(signal.SIGHUP)

    def _reload(self) -> None:
        if self._chance.random() < 0.2:
            self._config.write_text('{"static_backends": ')
        else:
            count = self._chance.randint(ENGINES - 1, ENGINES)
            self._write_config(self._chance.choice(POLICIES), count, self._chance.random() < 0.2)
        self.router.signal(signal.SIGHUP)

    def _write_config(self, policy: str, count: int, with_rogue: bool) -> None:
        urls = [engine.url for engine in self._engines[:count]] + [self._rogue.url] * with_rogue
        feeds = [f"tcp://127.0.0.1:{port}" for port in self._event_ports[:count]] + [
            "none"
        ] * with_rogue
        config = {
            "service_discovery": "static",
            "routing_logic": policy,
            "routes": {"m": {"targets": ["m"]}},
            "static_backends": ",".join(urls),
            "static_models": ",".join("m" for _ in urls),
            "static_kv_events": ",".join(feeds),
        }
        self._config.write_text(json.dumps(config))

    def _answer_in_broken_http(self, request: Request) -> None:
        self._rogue.requests.clear()
        request.send_raw(self._chance.choice(BROKEN_HTTP))
        request.close()
