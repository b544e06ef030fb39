"""Measures tokenizing: new text, the next turn of a long chat, and what others feel meanwhile."""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from common.targets import Targets
from support.client import CHAT, chat_body
from support.process import BINARY, ROOT, Router, SimEngine
from support.tokenizer_files import real_chat_templates, tiny_files, write_files

HERE = Path(__file__).resolve().parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT_BYTES = 16 << 10
CHATS = 8  # taken in turn, so that no chat is left in the processor's caches
TURNS = 6
MESSAGES = 200
CHAT_TOKENS = 100_000
TURN_TOKENS = 600
LOADED_MODELS = 15
LONG_PROMPTS = 60
MAX_PROBE_S = 60

Row = dict[str, float]


class Corpus:
    """Python's manual and its library's source. It never hands out a text twice."""

    def __init__(self) -> None:
        library = Path(sysconfig.get_path("stdlib"))
        sources = sorted([*library.glob("*.py"), *library.glob("[a-r]*/*.py")])
        texts = [*topics.values(), *(path.read_text(errors="replace") for path in sources)]
        self.text = "".join(dict.fromkeys(texts))
        self._taken = 0

    def take(self, length: int) -> str:
        self._taken += length
        assert self._taken <= len(self.text), "this Python's library is too small"
        return self.text[self._taken - length : self._taken]


def run_rows(command: Sequence[object], bodies: Sequence[Any]) -> list[Row]:
    lines = "".join(json.dumps(body, ensure_ascii=False) + "\n" for body in bodies)
    environment = os.environ | {"TOKENIZERS_PARALLELISM": "false"}
    output = subprocess.check_output(list(map(str, command)), input=lines.encode(), env=environment)
    return [json.loads(line) for line in output.splitlines()]


def run_ours(folder: Path, path: str, bodies: Sequence[Any]) -> list[Row]:
    return run_rows([BINARY.parent / "bench" / "tokens_bench", folder, path], bodies)


def median(rows: Sequence[Row], *keys: str) -> float:
    return statistics.median(sum(row[key] for key in keys) for row in rows)


def fetch_tokenizer(folder: Path, model: str = MODEL) -> Path:
    environment = os.environ | {"HF_HUB_CACHE": str(folder.with_name("hub"))}
    subprocess.run([BINARY, "tokenize", model], input=b"", env=environment, check=True)
    (snapshot,) = folder.with_name("hub").glob("*/snapshots/*")
    return Path(shutil.copytree(snapshot, folder))


def new_text(folder: Path, targets: Targets) -> None:
    corpus = Corpus()
    bodies = [{"model": "m", "prompt": corpus.take(TEXT_BYTES)} for _ in range(200)]
    venv = subprocess.check_output([ROOT / "scripts/venv", HERE / "requirements.txt"], text=True)
    theirs = run_rows([f"{venv.strip()}/bin/python", HERE / "reference.py", folder], bodies)
    ours = run_ours(folder, "/v1/completions", bodies)
    assert [row["tokens"] for row in ours] == [row["tokens"] for row in theirs]
    our_s, their_s = median(ours, "tokenize_s"), median(theirs, "tokenize_s")
    print(f"16 KiB of new text: {our_s * 1e3:.3f} ms; tokenizers 0.23 {their_s * 1e3:.2f} ms")
    targets.at_most("time, as a share of the reference's", 100 * our_s / their_s, 10, "%")


def growing_chats(folder: Path) -> list[dict[str, Any]]:
    """Each chat's first request, then each one's second, and so on."""
    corpus = Corpus()

    def take(tokens: int, messages: int) -> list[dict[str, str]]:
        text = corpus.take(tokens * 3)
        for _ in range(100):
            (row,) = run_ours(folder, "/v1/completions", [{"model": "m", "prompt": text}])
            if row["tokens"] >= tokens:
                break
            text += corpus.take(int(tokens - row["tokens"]) * 3 + 30)
        cuts = [len(text) * index // messages for index in range(messages + 1)]
        return [
            {"role": ("assistant", "user")[index % 2], "content": text[start:end]}
            for index, (start, end) in enumerate(zip(cuts, cuts[1:], strict=False))
        ]

    chats = [take(CHAT_TOKENS, MESSAGES) for _ in range(CHATS)]
    bodies = []
    for _ in range(TURNS):
        for chat in chats:
            chat[0]["role"] = "system"
            bodies.append({"model": "m", "messages": list(chat)})
            chat += take(TURN_TOKENS, 2)
    return bodies


def next_turn(folder: Path, targets: Targets) -> None:
    bodies = growing_chats(folder)
    with_qwen = shutil.copytree(folder, folder.with_name("qwen3"))
    write_files(with_qwen, {"chat_template.jinja": real_chat_templates()["qwen3"]})
    for name, files in [("SmolLM2's", folder), ("Qwen 3's", with_qwen)]:
        rows = run_ours(files, CHAT, bodies)[CHATS:]
        assert all(row["matched"] >= CHAT_TOKENS for row in rows)
        print(
            f"The next turn with {name} template: {median(rows, 'tokens'):.0f} tokens,"
            f" {median(rows, 'new_bytes'):.0f} bytes tokenized"
        )
        total_ms = median(rows, "view_s", "tokenize_s", "lookup_s") * 1e3
        targets.at_most("from the body to the lookup's end", total_ms, 0.25, " ms")


def probe(name: str, router: Router, disturb: Callable[[], object], targets: Targets) -> None:
    """Times /health and the small model's chats, in turn, for as long as `disturb` runs."""
    requests = {
        "/health": ("GET", "/health", None),
        "another model's chats": ("POST", CHAT, chat_body("a a a", "small", max_tokens=1)),
    }
    times: dict[str, list[float]] = {kind: [] for kind in requests}
    deadline = time.monotonic() + MAX_PROBE_S
    with ThreadPoolExecutor(1) as pool, router.connect() as connection:
        disturbance = pool.submit(disturb)
        while not disturbance.done() and time.monotonic() < deadline:
            for kind, request in requests.items():
                start = time.perf_counter()
                assert connection.request(*request).status == 200
                times[kind].append(time.perf_counter() - start)
            time.sleep(0.001)
        disturbance.result()
    print(f"While {name}")
    for kind, taken in times.items():
        p99_s = statistics.quantiles(taken, n=100, method="inclusive")[98]
        targets.at_most(f"{kind}, p99 of {len(taken)}", p99_s * 1e3, 5, " ms")


def neighbours(folder: Path, targets: Targets) -> None:
    names = [f"large-{number}" for number in range(LOADED_MODELS)]
    flags = [f"--tokenizer={n}={shutil.copytree(folder, folder.with_name(n))}" for n in names]
    flags += [f"--tokenizer=small={write_files(folder.with_name('small'), tiny_files({'a': 1}))}"]
    # The modelled engine has a tokenizer of its own, so a check would switch to that.
    flags += ["--routing-logic=kvaware", "--session-key=x-user", "--tokenizer-check-every=0"]
    config = folder.with_name("router.json")
    text = Corpus().text
    prompts = [text[start * 50_000 :][: 1 << 20] for start in range(LONG_PROMPTS)]
    bodies = [json.dumps(chat_body(prompt, names[0])).encode() for prompt in prompts]

    with SimEngine("--speedup=1e6", model="small") as small, SimEngine(model=names[0]) as large:

        def serve(count: int) -> None:
            backends, models = [small.url] + [large.url] * count, ["small", *names[:count]]
            fleet = {"static_backends": ",".join(backends), "static_models": ",".join(models)}
            config.write_text(json.dumps(fleet))

        def load_all() -> None:
            serve(LOADED_MODELS)
            router.signal(signal.SIGHUP)
            for name in names:
                router.wait_for_log(f"Loaded the tokenizer of {name} ")

        def send_long_prompts() -> None:
            for body in bodies:
                router.post(CHAT, body)

        serve(0)
        with Router(*flags, f"--dynamic-config-json={config}") as router:
            router.wait_for_log("Loaded the tokenizer of small ")
            probe("tokenizers load", router, load_all, targets)
            probe("1 MB prompts are tokenized", router, send_long_prompts, targets)
            tokenized = router.metrics().total("warmroute_tokenized_bytes_total", model=names[0])
            assert tokenized >= LONG_PROMPTS << 20


def main() -> int:
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        folder = fetch_tokenizer(Path(scratch) / "model")
        for measure in (new_text, next_turn, neighbours):
            measure(folder, targets)
    return targets.exit_code()


if __name__ == "__main__":
    sys.exit(main())
