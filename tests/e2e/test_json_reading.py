"""The router reads a body as Python's json does, which is how an engine will."""

import json
import random

from support.client import CHAT

KEYS = ['"model"', '"model"', r'"mod\u0065l"', r'"\u006Dodel"', '"Model"', r'"model\u0000"', '""']
NAMES = ['"a"', '"b"', r'"\u0061"', r'"\u0062"']
SCALARS = ["null", "true", "-0.5E+3", "10", "NaN", "-Infinity", r'"\ud800"', '"\udc00é"']
STRING_PARTS = [r"\\", r"\"", "}", "]", "{", "[", ",", "x" * 29, r"\",\"model\":\"b"]
# Damage that stays outside strings and nested values, which are the engine's to judge.
DAMAGE = [",", ":", "}", "0", "-", ".", "e", "x", " 1", "\f", "\ufeff", "\u00a0", "\0"]


def value(rng, depth=0):
    kind = rng.randrange(6 if depth < 3 else 4)
    if kind < 2:
        return rng.choice(NAMES)
    if kind == 2:
        return rng.choice(SCALARS)
    if kind == 3:
        return '"' + "".join(rng.choices(STRING_PARTS, k=rng.randrange(30))) + '"'
    items = [value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 4:
        return "[" + ",".join(items) + "]"
    return "{" + ",".join(f"{rng.choice(KEYS)}:{item}" for item in items) + "}"


def document(rng):
    tokens = []
    for _ in range(rng.randrange(1, 5)):
        tokens += [",", rng.choice(KEYS), ":", value(rng)]
    tokens = ["{", *tokens[1:], "}"]
    if rng.random() < 0.3:
        at = rng.randrange(len(tokens) + 1)
        tokens[at : at + rng.randrange(2)] = rng.choices(DAMAGE, k=rng.randrange(2))
    spaced = "".join(token + rng.choice(["", "", " ", "\r\n\t"]) for token in tokens)
    return spaced.encode(errors="surrogatepass")


def pythons_reading(body):
    try:
        parsed = json.loads(body)
    except ValueError:
        return 400, "valid JSON"
    model = parsed.get("model")
    if not isinstance(model, str):
        return 400, "missing 'model'"
    return (200, f'"model": "{model}"') if model in ("a", "b") else (404, "not found")


def test_generated_bodies_are_routed_or_refused_as_python_reads_them(start_router, start_backend):
    router = start_router(backends=[start_backend(model=name) for name in "ab"])
    connection = router.connect()
    rng = random.Random(1)
    outcomes = set()
    for _ in range(3000):
        body = document(rng)
        status, words = pythons_reading(body)
        reply = connection.request("POST", CHAT, body)
        assert reply.status == status, body
        assert words in reply.text, body
        outcomes.add(words)
    assert len(outcomes) == 5
