"""Chats that vLLM does not render as its template alone would."""

import json

import pytest
from support.client import CHAT, chat_body
from support.dialects import page
from support.tokenizer_files import TINY_TEMPLATE, tiny_files, tokenize, write_files
from support.tokenizing import kv_flags, needs_local_tokenizers, outcomes, serve_tokenize
from support.wait import wait_for

HARMONY_START = 200006
STRICT_TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'system' and not loop.first %}"
    "{{ raise_exception('System message must be at the beginning.') }}{% endif %}"
    "{{ m.content }} {% endfor %}"
)
LATE_SYSTEM = {
    "model": "m",
    "max_tokens": 9,
    "system": "a ",
    "messages": [
        {"role": role, "content": text} for role, text in [("user", "b"), ("system", "c")]
    ],
}


def questions(backend):
    return [probe.json() for probe in backend.probes if probe.path == "/tokenize"]


@pytest.fixture
def gpt_oss(tmp_path):
    files = tiny_files({"x": 1}) | {"config.json": json.dumps({"model_type": "gpt_oss"})}
    return f"--tokenizer=m={write_files(tmp_path, files)}"


@needs_local_tokenizers
def test_gpt_oss_gets_the_render_routes_tokens(start_router, backend, gpt_oss):
    backend.routes[f"{CHAT}/render"] = page({"token_ids": [HARMONY_START] * 64})
    router = start_router(*kv_flags("auto"), gpt_oss, backends=[backend])
    router.chat("x " * 500)
    assert outcomes(router) == {"engine": 1}
    assert router.metrics().total("warmroute_kv_blocks") == 4
    assert "approximate" not in router.logs


@pytest.mark.parametrize("is_local", [pytest.param(True, marks=needs_local_tokenizers), False])
def test_without_that_route_it_is_matched_by_text(start_router, start_backend, gpt_oss, is_local):
    backends = [start_backend() for _ in range(3)]
    for backend in backends:
        serve_tokenize(backend, {"start": HARMONY_START})
    router = start_router(*kv_flags("auto"), *[gpt_oss] * is_local, backends=backends)
    for topic in "abc":
        turns = [router.chat("start " + f"{topic} " * words) for words in (1500, 1600, 1700)]
        assert len({turn.headers["X-Backend"] for turn in turns}) == 1
    router.wait_for_log("only approximate.*--enable-scale-out")
    assert router.metrics().total("warmroute_kv_blocks") == 0
    assert router.metrics().total("warmroute_tokenizer_checks_total", result="match") == 0


def test_the_engine_is_asked_with_the_thoughts_under_both_names(start_router, backend):
    serve_tokenize(backend, {})
    thought = {"role": "assistant", "content": "a", "reasoning_content": "why"}
    router = start_router(*kv_flags(), backends=[backend])
    router.post(CHAT, chat_body() | {"messages": [thought]})
    assert questions(backend)[0]["messages"] == [thought | {"reasoning": "why"}]


@needs_local_tokenizers
@pytest.mark.parametrize(
    ("template", "ids"), [(STRICT_TEMPLATE, [1, 3, 2]), (TINY_TEMPLATE, [1, 2, 3])]
)
def test_a_late_system_message_is_folded_if_the_template_refuses_it(
    start_router, backend, tmp_path, template, ids
):
    vocabulary = {"a": 1, "b": 2, "c": 3}
    folder = write_files(tmp_path, tiny_files(vocabulary, template))
    assert tokenize(folder, [LATE_SYSTEM], "--api=messages")[0]["tokens"] == ids
    backend.routes["/v1/messages/render"] = page({"token_ids": ids})
    router = start_router(*kv_flags(), f"--tokenizer=m={folder}", backends=[backend])
    router.post("/v1/messages", LATE_SYSTEM)
    wait_for(lambda: router.metrics().total("warmroute_tokenizer_checks_total", result="match"))
    assert outcomes(router) == {"local": 1}


def test_without_a_template_the_engine_is_asked_whether_it_refuses(start_router, backend):
    def strictly(request):
        roles = [message["role"] for message in request.json()["messages"]]
        request.reply({"tokens": [1]}, 400 if "system" in roles[1:] else 200)

    backend.routes["/tokenize"] = strictly
    router = start_router(*kv_flags(), backends=[backend])
    router.post("/v1/messages", LATE_SYSTEM)
    assert [each["content"] for each in questions(backend)[-1]["messages"]] == ["a c", "b"]
    assert outcomes(router) == {"engine": 1}
