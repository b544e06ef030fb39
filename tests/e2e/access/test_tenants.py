"""What keys are charged, and the caps that they are held to."""

import base64
import json

import pytest
from support.backend import model_card
from support.busy import SMALL_AND_SLOW, TOKENS_FROM_ENGINE, Busy
from support.client import CHAT, chat_body, multipart
from support.process import policy_names, run_warmroute
from support.redis import Redis
from support.tenants import bearer, write_keys
from support.wait import wait_for, wait_until_equal

A, B = bearer("a"), bearer("b")
RESPONSES = "/v1/responses"


@pytest.fixture
def start_keyed(start_router, tmp_path):
    def start(backends, *flags, state="state", **keys):
        path = write_keys(tmp_path / "keys.json", **keys)
        env = {"XDG_STATE_HOME": tmp_path / state}
        return start_router("--client-keys-file", path, *flags, backends=backends, env=env)

    return start


def used(router, kind="output"):
    return router.metrics().total("warmroute_usage_tokens_total", key="a", kind=kind)


def open_requests(router):
    return router.metrics().value("warmroute_key_open_requests", name="a")


@pytest.mark.parametrize("policy", [name for name in policy_names() if "disagg" not in name])
def test_max_concurrent_holds_under_every_policy(start_keyed, backend, policy):
    flags = ("--routing-logic", policy, "--session-key", "x-user")
    router = start_keyed([backend], *flags, a={"max_concurrent": 2}, b={})
    backend.gate.shut()
    streams = [router.open_stream(headers=A) for _ in range(2)]
    refused = router.chat(headers=A)
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert "max_concurrent" in refused.text
    assert router.open_stream(headers=B).status == 200
    streams[0].close()
    wait_until_equal(lambda: open_requests(router), 1)
    assert router.open_stream(headers=A).status == 200


def test_replies_carry_the_limits(start_keyed, backend):
    router = start_keyed([backend], a={"requests_per_minute": 2, "tokens_per_minute": 6000}, b={})
    first, _, refused = (router.chat(headers=A).headers for _ in range(3))
    names = [f"x-ratelimit-{part}-requests" for part in ("limit", "remaining", "reset")]
    assert [first[name] for name in names] == ["2", "1", "30s"]
    assert (refused[names[1]], first["x-ratelimit-limit-tokens"]) == ("0", "6000")
    assert 5950 < int(first["x-ratelimit-remaining-tokens"]) < 6000
    assert names[0] not in router.chat(headers=B).headers


def spend_all(router):
    """Each of these costs 9 tokens."""
    statuses = [router.chat(headers=A).status for _ in range(4)]
    return statuses.count(200)


def test_a_daily_budget_survives_a_restart(start_keyed, backend):
    router = start_keyed([backend], a={"tokens_per_day": 20})
    assert spend_all(router) == 3
    refused = router.chat(headers=A)
    assert (refused.status, refused.headers["x-ratelimit-remaining-tokens"]) == (429, "0")
    assert "tokens_per_day" in refused.text
    router.stop()
    assert spend_all(start_keyed([backend], a={"tokens_per_day": 30})) == 1


def test_replicas_share_a_daily_budget_and_repair_a_store_that_lost_it(start_keyed, backend, own):
    redis = own(Redis())

    def start(name):
        return start_keyed(
            [backend], "--state-url", redis.url, state=name, a={"tokens_per_day": 20}
        )

    def wait_for_total(router):
        wait_until_equal(lambda: router.metrics().value("warmroute_key_tokens_today"), 27)

    first, second = start("1"), start("2")
    assert [each.chat(headers=A).status for each in (first, second, second)] == [200] * 3
    wait_for_total(first)
    assert spend_all(first) == 0
    redis.cli("FLUSHALL")
    wait_for(lambda: "budgets" in redis.cli("KEYS", "*"), "the store to be repaired")
    first.stop()
    second.stop()
    wait_for_total(start("3"))


def test_a_place_for_the_budgets_that_cannot_be_written_is_reported(start_keyed, backend, tmp_path):
    (tmp_path / "state").write_text("not a folder")
    router = start_keyed([backend], a={"tokens_per_day": 20})
    assert "will not survive a restart" in router.get("/health").text
    assert spend_all(router) == 3
    flags = ("--host", "127.0.0.1", "--port", 0, "--static-backends", backend.url)
    files = ("--client-keys-file", tmp_path / "keys.json", "--key-usage-file", tmp_path / "state")
    result = run_warmroute(*flags, *files)
    assert (result.returncode, "--key-usage-file: cannot keep" in result.stderr) == (1, True)


@pytest.mark.parametrize("flags", [(), ("--resume-streams",)])
@pytest.mark.parametrize("options", [None, {"include_usage": False}, {"include_usage": True}])
def test_a_stream_is_charged_its_usage_and_shows_it_only_if_asked(
    start_keyed, start_engine, options, flags
):
    router = start_keyed([start_engine("--speedup", 20)], *flags, a={})
    reply = router.open_stream(
        headers=A, max_tokens=9, ignore_eos=True, n=2, stream_options=options
    )
    *events, done = reply.events()
    without_choices = [event for event in events if not json.loads(event)["choices"]]
    assert (len(without_choices), done) == (options == {"include_usage": True}, "[DONE]")
    wait_until_equal(lambda: used(router), 18)


def test_events_of_several_tokens_count_as_such_when_the_client_leaves(start_keyed, start_backend):
    def speculate(request):
        request.start_stream()
        for _ in range(20):
            request.send_event({"choices": [{"delta": {"content": " one two six ten sky"}}]})
        request.send_event({"choices": [{"delta": {"content": " the end of it all .."}}]})
        request.stall()

    router = start_keyed([start_backend(speculate)], a={})
    stream = router.open_stream(headers=A)
    stream.read_until(b"..")
    stream.close()
    assert 100 <= wait_for(lambda: used(router), "the charge") <= 110


def test_a_client_that_leaves_a_whole_answer_is_charged_for_its_time(start_keyed, start_engine):
    engine = start_engine()
    router = start_keyed([engine], a={})
    connection = router.send(CHAT, chat_body(max_tokens=50_000, ignore_eos=True), A)
    wait_for(lambda: engine.metrics().total("vllm:generation_tokens_total") > 30, "some output")
    connection.close()
    wait_for(lambda: used(router) > 0, "the charge")


def test_a_picture_counts_as_a_bounded_guess(start_keyed, backend):
    router = start_keyed([backend], a={"tokens_per_minute": 100_000})
    url = "data:image/png;base64," + base64.b64encode(bytes(750_000)).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}]
    assert router.chat(content, headers=A, stream=True).status == 200
    assert 1500 <= wait_for(lambda: used(router, "input"), "the charge") < 1600
    assert router.chat(headers=A).status == 200


def test_a_transcription_without_usage_is_charged_for_its_text(start_keyed, start_backend):
    engine = start_backend(
        lambda request: request.reply("word" * 50, headers={"Content-Type": "text/plain"})
    )
    router = start_keyed([engine], a={})
    body, headers = multipart([("model", "m"), ("file", b"audio")])
    assert (
        router.post(
            "/v1/audio/transcriptions", body, headers | A | {"Accept-Encoding": "gzip"}
        ).status
        == 200
    )
    wait_until_equal(lambda: used(router), 50)
    assert "accept-encoding" not in engine.requests[0].headers


def test_a_background_response_is_charged_when_it_ends(start_keyed, start_engine):
    router = start_keyed([start_engine()], a={})
    body = {
        "model": "m",
        "input": "Hi",
        "background": True,
        "max_output_tokens": 40,
        "ignore_eos": True,
    }
    made = router.post(RESPONSES, body, A).json()
    assert made["status"] == "queued"
    wait_until_equal(lambda: (used(router), open_requests(router)), (40, 0))
    usage = router.get(f"{RESPONSES}/{made['id']}", A).json()["usage"]
    assert router.metrics().value("warmroute_key_tokens_total") == usage["total_tokens"]


def test_a_stored_response_is_only_its_makers_and_the_admins(start_keyed, start_engine):
    engines = [start_engine(), start_engine()]
    keys = {"a": {}, "b": {}, "root": {"admin": True}}
    body = {"model": "m", "input": "Hi", "max_output_tokens": 2}
    maker = start_keyed(engines, **keys)
    made = maker.post(RESPONSES, body, A).json()["id"]
    for router in (maker, start_keyed(engines, **keys)):
        escaped = json.dumps(body | {"previous_response_id": made}).replace(
            "resp_w", "resp_\\u0077"
        )
        assert [
            router.get(f"{RESPONSES}/{made}", B).status,
            router.post(f"{RESPONSES}/{made}/cancel", b"", B).status,
            router.post(RESPONSES, body | {"previous_response_id": made}, B).status,
            router.post(RESPONSES, body | {"request_id": made}, B).status,
            router.post(RESPONSES, escaped, B).status,
        ] == [404] * 5
        for headers in (A, bearer("root")):
            assert router.get(f"{RESPONSES}/{made}", headers).status == 200
        assert router.post(RESPONSES, body | {"previous_response_id": made}, A).status == 200


def test_a_key_cannot_ask_an_engine_for_more_than_its_priority(start_keyed, backend):
    router = start_keyed([backend], a={"min_priority": 0}, b={})
    for headers, asked in ((A, -5), (A, "-1.0"), (A, 3), (B, -5)):
        router.chat(headers=headers | {"X-Vllm-Priority": str(asked)}, priority=asked)
    sent = [
        (each.json()["priority"], each.headers.all("x-vllm-priority")) for each in backend.requests
    ]
    assert sent == [(0, ["0"]), (0, ["0"]), (3, ["3"]), (-5, ["-5"])]


def test_models_takes_globs_and_a_base_models_adapters(start_keyed, start_backend):
    engine, other = start_backend(), start_backend(model="org/e5-small")
    engine.cards.append(model_card("sql", parent="m"))
    keys = {
        "a": {"models": ["m"]},
        "b": {"models": ["org/*"]},
        "c": {"models": ["m"], "adapters": False},
        "d": {},
    }
    router = start_keyed([engine, other], **keys)
    wait_for(lambda: "sql" in router.get("/v1/models", bearer("d")).text, "the adapter")
    names = ("m", "sql", "org/e5-small")
    allowed = {
        key: [m for m in names if router.chat(model=m, headers=bearer(key)).status == 200]
        for key in "abc"
    }
    assert allowed == {"a": ["m", "sql"], "b": ["org/e5-small"], "c": ["m"]}


@pytest.mark.parametrize("written", ["${TEAM_KEY}", "$TEAM_KEY", "$(TEAM_KEY)"])
def test_a_key_comes_from_the_environment_and_a_placeholder_is_never_one(
    start_router, backend, tmp_path, written
):
    path = write_keys(tmp_path / "keys.json", a={"key": written})
    flags = ("--client-keys-file", path, "--static-backends", backend.url)
    assert "environment variable that is not set" in run_warmroute("check", *flags).stderr
    router = start_router(*flags, env={"TEAM_KEY": "sk-a"})
    assert [router.chat(headers=each).status for each in (A, {"api-key": written})] == [200, 401]
    write_keys(path, a={"key": "sk-${TEAM_KEY}"})
    assert "looks like a placeholder" in run_warmroute("check", *flags).stderr


@pytest.mark.parametrize("by_key", [True, False])
def test_a_tenant_is_next_in_turn_behind_a_flood(start_router, start_engine, tmp_path, by_key):
    keys = ("--client-keys-file", write_keys(tmp_path / "keys.json", a={}, b={}))
    flags = keys if by_key else ("--tenant-header", "X-Team")
    a, b = (A, B) if by_key else ({"X-Team": "a"}, {"X-Team": "b"})
    engine = start_engine(*SMALL_AND_SLOW)
    busy = Busy(start_router(*TOKENS_FROM_ENGINE, *flags, backends=[engine]), a)
    for letter in "cdefghij":
        busy.hold(letter, a, user="a")
    light = busy.hold("b", b, user="b")
    busy.blocker.close()
    assert light.read_reply().status == 200
    assert [each["user"] for each in engine.attempts("/v1/completions")][1] == "b"
