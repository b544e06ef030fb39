"""Runs the real binary."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any, Self

from support.client import Client
from support.sickness import SimControl
from support.wait import PATIENCE_S, wait_for, wait_until_equal

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("WARMROUTE_BINARY") or ROOT / "build" / "warmroute")

Environment = Mapping[str, object] | None

# A developer's own keys and cluster must never reach a test, nor a test reach the Hub.
_PRIVATE_PREFIXES = (
    *("VLLM_", "OPENAI_", "KUBE", "HF_", "LOADAWARE_", "OTEL_", "SENTRY_"),
    # LMCache's tests set this, and vLLMs that share the folder report each other's counters.
    "PROMETHEUS_MULTIPROC_DIR",
)
# A developer's proxy stays in use for downloads, but must not stand between a test's own clients
# and servers. Python's clients take no ranges, so they need the single addresses too.
_LOOPBACK = "localhost,127.0.0.1,::1,127.0.0.0/8"
_DIRECT = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")  # noqa: SIM112
os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, [_LOOPBACK, _DIRECT]))  # noqa: SIM112
_PROXIES = {name: text for name, text in os.environ.items() if name.lower().endswith("_proxy")}
_HUB_HOME = tempfile.TemporaryDirectory(prefix="warmroute-hub-")
_BASE_ENVIRONMENT = {"HF_HUB_OFFLINE": "1", "HF_HOME": _HUB_HOME.name, "KUBECONFIG": os.devnull}
# For a process that needs a real model.
HUB_ENVIRONMENT = {
    "HF_HUB_OFFLINE": "0",
    "HF_HOME": str(Path.home() / ".cache" / "huggingface"),
    **_PROXIES,
} | {name: value for name, value in os.environ.items() if name.startswith("HF_")}


def _environment(extra: Environment) -> dict[str, str]:
    kept = {
        key: text
        for key, text in os.environ.items()
        if not key.startswith(_PRIVATE_PREFIXES) and key not in _PROXIES
    }
    return kept | _BASE_ENVIRONMENT | {key: str(value) for key, value in (extra or {}).items()}


def run_warmroute(*arguments: object, env: Environment = None) -> subprocess.CompletedProcess[str]:
    """For a command that ends by itself."""
    return subprocess.run(
        [BINARY, *map(str, arguments)],
        env=_environment(env),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )


def output_of(script: str, *arguments: object) -> str:
    """Runs one of scripts/, such as those that install a tool and print where."""
    command = [str(ROOT / "scripts" / script), *map(str, arguments)]
    return subprocess.check_output(command, text=True).strip()


@cache
def is_sanitized() -> bool:
    """A sanitizer takes much memory, and holds on to what is freed."""
    return b"__sanitizer" in BINARY.read_bytes()


def policy_names() -> list[str]:
    refusal = run_warmroute("--routing-logic", "?").stderr
    listed = re.search(r"auto, [\w, ]+", refusal)
    names = re.findall(r"\w+", listed[0].replace(" or ", " ")) if listed else []
    assert {"roundrobin", "session", "prefixaware", "priority"} <= set(names), refusal
    return names


class Process:
    """A child process whose output is kept. As a context manager it stops on exit."""

    def __init__(self, command: Sequence[object], env: Environment = None) -> None:
        self.command = [str(word) for word in command]
        self._stdout, self._stderr = (tempfile.TemporaryFile() for _ in range(2))  # noqa: SIM115
        self._killed = False
        self.popen = subprocess.Popen(
            self.command,
            env=_environment(env),
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            stderr=self._stderr,
        )
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return _read_whole(self._stdout)

    @property
    def stderr(self) -> str:
        return _read_whole(self._stderr)

    @property
    def logs(self) -> str:
        return self.stdout + self.stderr

    def wait_for_log(self, pattern: str, timeout_s: float = PATIENCE_S) -> re.Match[str]:
        """Waits for a regular expression to match on either stream."""

        def search() -> re.Match[str] | None:
            status = self.popen.poll()
            match = re.search(pattern, self.logs, re.MULTILINE)
            assert match or status is None, f"exit {status} before {pattern!r}:\n{self.logs}"
            return match

        return wait_for(search, f"a log line matching {pattern!r}", timeout_s)

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def wait_for_exit(self) -> int:
        return self.popen.wait(PATIENCE_S)

    def kill(self) -> None:
        """Ends it as a crash would. The test does not fail for that."""
        self._killed = True
        self.popen.kill()
        self.popen.wait()

    def stop(self) -> None:
        """Sends SIGTERM. Fails unless the process exits, or has exited, with 0."""
        self.signal(signal.SIGTERM)
        try:
            status = self.wait_for_exit()
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"{self.command} ignored SIGTERM:\n{self.logs[-4000:]}") from None
        assert self._killed or status == 0, f"{self.command} exited {status}:\n{self.logs[-4000:]}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Server(Process, Client):
    """A subcommand that serves HTTP. It is listening once this is made."""

    def __init__(self, arguments: Sequence[object], env: Environment = None) -> None:
        Process.__init__(self, [BINARY, *arguments], env)
        try:
            url = self.wait_for_log(r"Listening on (https?://\S+:\d+)\D")[1]
        except BaseException:
            self.kill()
            raise
        Client.__init__(self, url)

    def stop(self) -> None:
        self.hang_up()
        super().stop()


class Router(Server):
    """`flags` come last, so they replace the harness's own. `backends` are URLs, or anything with
    a `url` and a `model`."""

    def __init__(
        self, *flags: object, backends: Sequence[Any] = (), env: Environment = None
    ) -> None:
        arguments = ["--host", "127.0.0.1", "--port", "0", "--threads", "2", "--drain-delay", "0"]
        if backends:
            arguments += [
                f"--static-backends={','.join(getattr(each, 'url', each) for each in backends)}",
                f"--static-models={','.join(getattr(each, 'model', 'm') for each in backends)}",
            ]
        super().__init__([*arguments, *flags], env)

    def engine_ids(self) -> list[str]:
        return [engine["engine_id"] for engine in self.get("/engines").json()]

    def wait_for_engines(self, count: int) -> None:
        wait_until_equal(lambda: len(self.engine_ids()), count)

    def wait_for_models(self, *names: str) -> None:
        wait_until_equal(lambda: sorted(self.models()), sorted(names))


class SimEngine(Server, SimControl):
    def __init__(self, *flags: object, model: str = "m", env: Environment = None) -> None:
        self.model = model
        own = ["sim-engine", "--host", "127.0.0.1", "--port", "0", "--model", model]
        super().__init__([*own, *flags], env)


def _read_whole(file: IO[bytes]) -> str:
    # The child shares this file's offset, so reading must not move it.
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="replace")
