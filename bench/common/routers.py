"""Starts warmroute and its rivals alike: on loopback, with one worker thread."""

import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from common.processes import BUILD, ROOT, family, free_port, running

RUST_ROUTERS = ("vllm-router", "smg")
# By default, haproxy lets the kernel hold a stream's events back for up to 200 ms.
PROMPT_HAPROXY = "haproxy-no-delay"
LOAD_KEY = "none"  # what the load program sends
Command = list[str | Path]


@dataclass(frozen=True)
class NginxTuning:
    """Text to add to three places in the config."""

    upstream: str = ""
    each_server: str = ""
    location: str = ""


@dataclass(frozen=True)
class Setup:
    engines: Sequence[str]
    policy: str = (
        "roundrobin"  # by warmroute's name; for any other the Rust routers use cache_aware
    )
    model: str = "m"
    logging: bool = False
    streaming: bool = False
    flags: Sequence[str] = ()  # for warmroute alone
    program: Path = BUILD / "warmroute"
    rust_flags: Sequence[str] = ()  # these come last, so they can replace the policy
    nginx: NginxTuning = NginxTuning()


@dataclass(frozen=True)
class Router:
    url: str
    pids: list[int]
    first_answer_s: float
    log: Path = Path(os.devnull)


@cache
def rust_router_folder() -> Path:
    command = [ROOT / "scripts/venv", ROOT / "bench/requirements-rivals.txt"]
    return Path(subprocess.check_output(command, text=True).strip()) / "bin"


def most_connections() -> int:
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 20_000) - 2_000


def warmroute_command(setup: Setup, port: int) -> Command:
    return [
        setup.program,
        *("--host", "127.0.0.1", "--port", str(port), "--threads", "1"),
        *("--static-backends", ",".join(setup.engines)),
        *("--static-models", ",".join([setup.model] * len(setup.engines))),
        *("--routing-logic", setup.policy, "--log-level", "info" if setup.logging else "warning"),
        *setup.flags,
    ]


def nginx_command(setup: Setup, port: int, folder: Path) -> Command:
    servers = "".join(
        f"server {url.removeprefix('http://')} {setup.nginx.each_server};" for url in setup.engines
    )
    temporary = "".join(
        f"{kind}_temp_path {folder}/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(f"""
        daemon off; worker_processes 1; pid {folder}/pid; error_log stderr warn;
        events {{ worker_connections {most_connections()}; }}
        http {{
          access_log {folder / "access.log" if setup.logging else "off"}; {temporary}
          keepalive_requests 1000000; client_body_buffer_size 128k;
          upstream engines {{
            {setup.nginx.upstream} {servers} keepalive 2048; keepalive_requests 1000000;
          }}
          server {{
            listen 127.0.0.1:{port} backlog=8192;
            location / {{
              proxy_pass http://engines; proxy_http_version 1.1; proxy_set_header Connection "";
              proxy_buffering {"off" if setup.streaming else "on"}; {setup.nginx.location}
            }}
          }}
        }}""")
    return ["/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]


def haproxy_command(name: str, setup: Setup, port: int, folder: Path) -> Command:
    lines = [
        *("global", "nbthread 1", f"maxconn {most_connections() // 2}"),
        *("defaults", "mode http", "timeout connect 5s", "timeout client 5m", "timeout server 5m"),
        *("listen router", f"bind 127.0.0.1:{port}", "balance roundrobin", "http-reuse always"),
        *(["option http-no-delay"] if name == PROMPT_HAPROXY else []),
        *(["log stdout format raw local0", "option httplog"] if setup.logging else []),
        *(f"server e{i} {url.removeprefix('http://')}" for i, url in enumerate(setup.engines)),
    ]
    (folder / "haproxy.cfg").write_text("\n".join(lines) + "\n")
    return ["/usr/sbin/haproxy", "-db", "-f", folder / "haproxy.cfg"]


def rust_command(name: str, setup: Setup, port: int) -> Command:
    return [
        rust_router_folder() / name,
        *(["launch", "--disable-tokenizer-autoload"] if name == "smg" else []),
        *("--host", "127.0.0.1", "--port", str(port)),
        *("--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())),
        *("--worker-urls", *setup.engines, "--worker-startup-check-interval", "1"),
        *("--policy", "round_robin" if setup.policy == "roundrobin" else "cache_aware"),
        *("--log-level", "info" if setup.logging else "error"),
        *setup.rust_flags,
    ]


def answers(port: int, setup: Setup) -> bool:
    body = {"model": setup.model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        with suppress(OSError, HTTPException):
            connection.request(
                "POST",
                "/v1/chat/completions",
                json.dumps({**body, "stream": setup.streaming}),
                {"Content-Type": "application/json", "Authorization": f"Bearer {LOAD_KEY}"},
            )
            return connection.getresponse().status == 200
        return False
    finally:
        connection.close()


@contextmanager
def start_router(name: str, setup: Setup, core: int | None = None) -> Iterator[Router]:
    """Runs "warmroute", "nginx", "haproxy" or one of RUST_ROUTERS, once it has answered a chat."""
    port = free_port()
    with tempfile.TemporaryDirectory() as temporary, open(f"{temporary}/log", "w+") as log:
        folder = Path(temporary)
        folder.chmod(0o755)
        if name == "warmroute":
            command = warmroute_command(setup, port)
        elif name == "nginx":
            command = nginx_command(setup, port, folder)
        elif name in ("haproxy", PROMPT_HAPROXY):
            command = haproxy_command(name, setup, port, folder)
        else:
            command = rust_command(name, setup, port)
        env = {"TOKIO_WORKER_THREADS": "1", "HF_HUB_OFFLINE": "1"}
        started = time.monotonic()
        with running(command, core=core, env=env, output=log) as process:
            while not answers(port, setup):
                waited_s = time.monotonic() - started
                if process.poll() is not None or waited_s > 60:
                    log.seek(0)
                    raise RuntimeError(f"{name} did not answer:\n{log.read()[-2000:]}")
                time.sleep(0.001 if waited_s < 0.2 else 0.05)
            first_answer_s = time.monotonic() - started
            yield Router(
                f"http://127.0.0.1:{port}", family(process.pid), first_answer_s, folder / "log"
            )
