"""Prefill and decode under `auto`, and the handshakes that send both legs at once."""

import json
import random

import pytest
from support.client import CHAT, chat_body
from support.dialects import as_sglang, page
from support.kv import complete, token_ids
from support.process import run_warmroute
from support.wait import wait_for, wait_until_equal

LONG = "word " * 8000
ROLES = "--prefill-model-labels=p", "--decode-model-labels=d"
ORCHESTRATED = "--routing-logic=disaggregated_prefill_orchestrated"


def usage(cached):
    return {"prompt_tokens": 900, "prompt_tokens_details": {"cached_tokens": cached}}


def prefilled(request):
    params = {"do_remote_prefill": True, "remote_host": "10.1.2.3"}
    request.reply({"choices": [{"text": "x"}], "usage": usage(48), "kv_transfer_params": params})


def failed(request):
    request.reply({"error": {"message": "It broke"}}, 500)


def open_requests(router):
    return router.metrics().total("warmroute_engine_in_flight")


@pytest.fixture
def start(start_router):
    def start(prefills, decodes, *flags):
        urls = ",".join(each.url for each in prefills + decodes)
        labels = ",".join("p" * len(prefills) + "d" * len(decodes))
        router = start_router(
            "--static-backends", urls, "--static-model-labels", labels, *ROLES, *flags
        )
        router.wait_for_engines(len(prefills + decodes))
        return router

    return start


@pytest.fixture
def prefill(start_backend):
    return start_backend(prefilled)


@pytest.fixture
def decode(start_backend):
    return start_backend()


@pytest.fixture(params=["mooncake", "sglang"])
def start_concurrent(request, start, start_backend):
    def start_concurrent(prefills, decodes, *flags):
        if request.param == "sglang":
            for role, backends in [("prefill", prefills), ("decode", decodes)]:
                for backend in backends:
                    as_sglang(backend, disaggregation_mode=role)
            return start(prefills, decodes, *flags)
        bootstrap = start_backend(page({"0": {"engine_id": "e"}}))
        mooncake = "--kv-connector=mooncake", f"--kv-mooncake-port={bootstrap.port}"
        return start(prefills, decodes, *mooncake, *flags)

    return start_concurrent


def meeting_place(request):
    body = request.json()
    return body.get("bootstrap_room") or body["kv_transfer_params"]["transfer_id"]


def test_a_long_prompt_is_split_and_its_next_turn_is_not(start, start_engine):
    prefill, *decodes = (start_engine("--speedup", 10) for _ in range(3))
    router = start([prefill], decodes)

    def prefills():
        return prefill.metrics().total("vllm:request_success_total")

    assert complete(router, token_ids(5, 20)).status == 200
    assert prefills() == 0
    first = complete(router, token_ids(100, 20000))
    assert first.json()["usage"]["prompt_tokens_details"]["cached_tokens"] == 0
    assert prefills() == 1
    second = complete(router, token_ids(100, 20300))
    assert second.headers["X-Warmroute-Engine"] == first.headers["X-Warmroute-Engine"]
    assert second.json()["usage"]["prompt_tokens_details"]["cached_tokens"] == 20000
    assert prefills() == 1


@pytest.mark.parametrize("flags", [[], [ORCHESTRATED]])
@pytest.mark.parametrize(
    "members",
    [{"prompt": [LONG, "b"]}, {"n": 2}, {"n": "2"}, {"best_of": 2}, {"use_beam_search": True}],
    ids=lambda members: next(iter(members)),
)
def test_several_sequences_go_whole_to_a_decode_engine(start, prefill, decode, flags, members):
    body = {"model": "m", "prompt": LONG} | members
    assert start([prefill], [decode], *flags).post("/v1/completions", body).status == 200
    assert ([each.json() for each in decode.requests], prefill.requests) == ([body], [])


def test_a_list_of_one_prompt_is_split_and_keeps_the_ranks_own_host(start, prefill, decode):
    start([prefill], [decode]).post("/v1/completions", {"model": "m", "prompt": [LONG], "n": 1})
    assert decode.requests[0].json()["kv_transfer_params"]["remote_host"] == "10.1.2.3"


def test_a_thinking_budget_is_left_out_of_the_prefill(start, prefill, decode):
    body = chat_body(max_tokens=2000, thinking={"type": "enabled", "budget_tokens": 1024})
    start([prefill], [decode], "--routing-logic=disaggregated_prefill").post("/v1/messages", body)
    assert "thinking" not in prefill.requests[0].json()
    assert decode.requests[0].json() == body


@pytest.mark.parametrize("role", ["prefill", "decode"])
def test_when_a_role_is_gone_the_other_serves_whole_requests(start, decode, start_backend, role):
    gone = start_backend(prefilled)
    router = start(*([[gone], [decode]] if role == "prefill" else [[decode], [gone]]))
    gone.refuse()
    for number in range(5):
        assert router.chat(f"{number} {LONG}").json()["choices"][0]["message"]
        assert decode.requests[-1].json() == chat_body(f"{number} {LONG}")
    wait_until_equal(lambda: open_requests(router), 0)


def test_a_failed_decode_leg_gets_a_new_prefill(start, prefill, decode, start_backend):
    broken = start_backend(failed)
    router = start([prefill], [broken, decode])
    for number in range(4):
        assert router.chat(f"{number} {LONG}").status == 200
    assert broken.requests
    assert len(prefill.requests) == len(broken.requests) + len(decode.requests)


def test_the_client_sees_the_prefill_engines_own_refusal(start, start_backend, decode):
    refusal = {"error": {"message": "The prompt is too long"}}
    reply = start([start_backend(page(refusal, 400))], [decode]).chat(LONG, stream=True)
    assert (reply.status, reply.json(), decode.requests) == (400, refusal, [])


def test_the_legs_wait_for_each_other(start_concurrent, start_backend, decode):
    def prefill_with_its_peer(request):
        decode.wait_for_requests()
        prefilled(request)

    prefill = start_backend(prefill_with_its_peer)
    router = start_concurrent([prefill], [decode])
    assert list(router.chat(LONG, stream=True).events())[-1] == "[DONE]"
    assert meeting_place(prefill.wait_for_requests()[0]) == meeting_place(decode.requests[0])
    wait_until_equal(lambda: open_requests(router), 0)


@pytest.mark.parametrize("flags", [[], [ORCHESTRATED]])
@pytest.mark.parametrize("role", ["prefill", "decode"])
def test_a_failed_leg_closes_the_other(start_concurrent, start_backend, role, flags):
    """The first pair of legs meets and one fails. The second pair succeeds."""
    legs = {"prefill": [], "decode": []}

    def handler_of(own):
        def handle(request):
            legs[own].append(request)
            if len(legs[own]) > 1:
                prefilled(request)
            elif own == role:
                wait_for(lambda: all(legs.values()))
                failed(request)
            else:
                request.stall()

        return handle

    teams = {own: [start_backend(handler_of(own)) for _ in "ab"] for own in legs}
    router = start_concurrent(teams["prefill"], teams["decode"], *flags)
    assert router.chat(LONG).status == 200
    waiting = legs["decode" if role == "prefill" else "prefill"][0]
    wait_until_equal(lambda: waiting.hung_up, True)
    wait_until_equal(lambda: len(legs["prefill"]), 2)
    first, second = (
        {meeting_place(each) for each in pair} for pair in zip(*legs.values(), strict=True)
    )
    assert len(first) == len(second) == 1 and first != second
    wait_until_equal(lambda: open_requests(router), 0)
    assert router.logs.count("failed on") == 1


def test_a_client_that_leaves_closes_both(start_concurrent, start_backend):
    backends = [start_backend(lambda request: request.stall()) for _ in range(2)]
    router = start_concurrent(backends[:1], backends[1:])
    connection = router.send(CHAT, chat_body(LONG))
    legs = [each.wait_for_requests()[0] for each in backends]
    connection.close()
    wait_until_equal(lambda: [leg.hung_up for leg in legs], [True, True])
    wait_until_equal(lambda: open_requests(router), 0)


def messages_usage(cached):
    return {"input_tokens": 900 - cached, "cache_read_input_tokens": cached}


FORMS = {
    "chat": lambda cached: {"choices": [{"text": '"cached_tokens":1'}], "usage": usage(cached)},
    "responses": lambda cached: {
        "response": {"usage": {"input_tokens_details": {"cached_tokens": cached}}}
    },
    "messages": lambda cached: {
        "type": "message_start",
        "message": {"usage": messages_usage(cached)},
    },
}


@pytest.mark.parametrize(("form", "stream"), [("chat", False), *((form, True) for form in FORMS)])
def test_the_usage_has_the_prefill_engines_hit(
    start_concurrent, prefill, start_backend, form, stream
):
    def answer(request):
        wait_until_equal(lambda: open_requests(router), 1)
        if not stream:
            return request.reply(FORMS[form](896))
        request.start_stream()
        request.send_event({"choices": [{"index": 0, "delta": {"content": "Hi"}}]})
        event = f"data: {json.dumps(FORMS[form](896))}\n\n".encode()
        cut = random.Random(form).randrange(len(event))
        for piece in (event[: cut + 1], event[cut + 1 :] + b"data: [DONE]\n\n"):
            request.send_chunk(piece)
        return request.end_stream()

    router = start_concurrent([prefill], [start_backend(answer)])
    reply = router.chat(LONG, stream=stream)
    assert (json.loads(list(reply.events())[1]) if stream else reply.json()) == FORMS[form](48)


def test_sglangs_decode_engines_never_get_a_whole_request(start_router, start_backend):
    backend = as_sglang(start_backend(), disaggregation_mode="decode")
    router = start_router(f"--static-backends={backend.url}")
    router.wait_for_engines(1)
    reply = router.chat()
    assert (reply.status, backend.requests) == (503, [])
    assert "No prefill endpoints" in reply.text


def test_without_mooncakes_bootstrap_server_nothing_is_split(start, prefill, decode, start_backend):
    absent = start_backend(page({}, 404))
    router = start(
        [prefill], [decode], "--kv-connector=mooncake", f"--kv-mooncake-port={absent.port}"
    )
    assert router.chat(LONG).status == 200
    assert (decode.requests[0].json(), prefill.requests) == (chat_body(LONG), [])
    router.wait_for_log("cannot hand request .* over")
    wait_until_equal(lambda: open_requests(router), 0)


@pytest.mark.parametrize(
    ("path", "member"),
    [(CHAT, "messages"), ("/v1/messages", "messages"), ("/v1/responses", "input")],
)
def test_the_modelled_engine_hands_over_on_every_api(start, start_engine, path, member):
    router = start([start_engine("--speedup", 10)], [start_engine("--speedup", 10)])
    body = {"model": "m", member: [{"role": "user", "content": LONG}], "max_tokens": 2}
    assert router.post(path, body).status == 200
    assert router.metrics().value("warmroute_splits_total") == 1
    assert "gave no kv_transfer_params" not in router.logs


def test_a_repeated_prefill_does_not_report_its_own_work_as_a_hit(start, start_backend):
    hits, statuses = iter([48, 896]), iter([500, 200])

    def prefill(request):
        request.reply({"usage": usage(next(hits)), "kv_transfer_params": {"remote_port": 1}})

    def decode(request):
        request.reply({"choices": [{"text": "x"}], "usage": usage(900)}, next(statuses))

    router = start([start_backend(prefill)], [start_backend(decode) for _ in "ab"])
    assert router.chat(LONG).json()["usage"] == usage(48)


@pytest.mark.parametrize(
    ("flag", "line"),
    [
        ("--kv-connector=nixl", "ok    role       {url} prefills"),
        ("--kv-connector=mooncake", "its Mooncake bootstrap server does not answer"),
        ("--engine-kind=openai", "{url} has the prefill role, but"),
        ("--prefill-model-labels=pp", "No backend has the role label 'pp'"),
        ("--decode-model-labels=d,p", "'p' is in both"),
    ],
)
def test_check_names_roles_and_mistakes_in_them(prefill, decode, start_backend, flag, line):
    engines = f"--static-backends={prefill.url},{decode.url}", "--static-model-labels=p,d"
    absent = f"--kv-mooncake-port={start_backend(page({}, 404)).port}"
    found = run_warmroute("check", *engines, *ROLES, absent, flag).stdout
    assert line.format(url=prefill.url) in found
