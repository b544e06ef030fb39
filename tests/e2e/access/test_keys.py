import hashlib
import json

import pytest
from support.client import multipart
from support.process import run_warmroute
from support.wait import wait_until_equal

KEYS = f"""\
keys:
  - name: operator
    key: sk-admin
    admin: true
  - name: team
    key_sha256: {hashlib.sha256(b"sk-team").hexdigest()}
    models: [m]
  - name: slow
    key: sk-slow
    requests_per_minute: 2
  - name: thrifty
    key: sk-thrifty
    tokens_per_minute: 100
"""


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture
def keys_file(tmp_path):
    path = tmp_path / "keys.yaml"
    path.write_text(KEYS)
    return path


@pytest.fixture
def start_keyed(start_router, keys_file):
    def start(*backends, flags=()):
        return start_router(
            *("--client-keys-file", keys_file, "--log-level", "debug", *flags),
            backends=backends,
            env={"VLLM_API_KEY": "sk-engine"},
        )

    return start


def test_only_health_and_metrics_are_open(start_keyed, backend):
    router = start_keyed(backend)
    assert [router.get(path).status for path in ("/health", "/metrics")] == [200, 200]
    for path in ("/v1/models", "/version", "/engines", "/is_sleeping", "/v1/responses/resp_1"):
        assert router.get(path).status == 401, path
    for headers in ({}, bearer(""), bearer("sk-tea"), {"Authorization": "sk-team"}):
        reply = router.chat(headers=headers)
        assert (reply.status, reply.json()["error"]["type"]) == (401, "authentication_error")
    assert not backend.requests


@pytest.mark.parametrize(
    "headers", [bearer("sk-team"), {"x-api-key": "sk-team"}, {"api-key": "sk-team"}]
)
def test_the_engine_gets_its_own_key_and_never_the_clients(start_keyed, backend, headers):
    router = start_keyed(backend)
    assert router.chat(headers=headers).status == 200
    router.get("/v1/responses/resp_unknown", headers)
    for request in backend.requests:
        assert request.headers["Authorization"] == "Bearer sk-engine"
        assert "x-api-key" not in request.headers
        assert "api-key" not in request.headers
    router.wait_for_log("GET /v1/responses")
    assert "sk-" not in router.logs + router.get("/metrics").text


def test_operator_routes_need_an_admin_key(start_keyed, backend):
    router = start_keyed(backend)
    for method, path in (("GET", "/engines"), ("POST", "/sleep"), ("POST", "/wake_up")):
        assert router.request(method, path, headers=bearer("sk-team")).status == 403
        assert router.request(method, path, headers=bearer("sk-admin")).status in (200, 400)


def test_a_key_sees_and_uses_only_its_models(start_keyed, backend, start_backend):
    other = start_backend(model="other")
    router = start_keyed(backend, other, flags=("--static-aliases", "fast:other,mine:m"))
    team = bearer("sk-team")
    assert [card["id"] for card in router.get("/v1/models", team).json()["data"]] == ["m"]
    assert router.chat(model="mine", headers=team).status == 200
    for model in ("other", "fast", "unknown"):
        assert router.chat(model=model, headers=team).status == 403
    twice = '{"model":"m","mod\\u0065l":"other","messages":[]}'
    assert router.post("/v1/chat/completions", twice, team).status == 403
    form, form_headers = multipart([("model", "other"), ("file", b"x")])
    assert router.post("/v1/audio/transcriptions", form, form_headers | team).status == 403
    assert not other.requests


def test_the_request_rate_is_per_key_and_survives_a_reload(start_keyed, backend, keys_file):
    router = start_keyed(backend)
    replies = [router.chat(headers=bearer("sk-slow")) for _ in range(3)]
    assert [reply.status for reply in replies] == [200, 200, 429]
    assert 1 <= int(replies[2].headers["Retry-After"]) <= 30
    assert "requests_per_minute" in replies[2].text
    assert router.chat(headers=bearer("sk-team")).status == 200
    keys_file.write_text(KEYS.replace("sk-slow", "sk-rotated"))
    wait_until_equal(lambda: router.chat(headers=bearer("sk-rotated")).status, 429)
    assert router.chat(headers=bearer("sk-slow")).status == 401


@pytest.mark.parametrize("stream", [False, True])
def test_generated_tokens_count_against_the_token_rate(start_keyed, start_engine, stream):
    router = start_keyed(start_engine("--speedup", "100"))
    thrifty = bearer("sk-thrifty")
    assert (
        router.chat(headers=thrifty, max_tokens=200, stream=stream, ignore_eos=True).status == 200
    )
    wait_until_equal(
        lambda: router.metrics().total("warmroute_key_tokens_total", name="thrifty") >= 200, True
    )
    refused = router.chat(headers=thrifty)
    assert refused.status == 429
    assert "tokens_per_minute" in refused.text


def test_a_bad_file_leaves_the_old_keys_in_force(start_keyed, backend, keys_file):
    router = start_keyed(backend)
    keys_file.write_text("keys:\n  - name: a\n    key: [sk-secret\n")
    router.wait_for_log(r"Keeping the earlier .*keys\.yaml:\d")
    assert router.chat(headers=bearer("sk-team")).status == 200
    assert "sk-secret" not in router.logs
    wait_until_equal(lambda: "warnings" in router.get("/health").json(), True)
    as_saved = "\ufeff" + json.dumps({"keys": [{"name": "a", "key": "sk-new"}]}, indent=1)
    keys_file.write_bytes(as_saved.replace("\n", "\r\n").encode())
    wait_until_equal(lambda: router.chat(headers=bearer("sk-new")).status, 200)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{name: a}", "needs a name and a key"),
        ("{name: a, key: ''}", "key is empty"),
        ("{name: a, key: sk-x, models: []}", "at least one"),
        ("{name: a, key: sk-x, model: [m]}", "has only name"),
        ("{name: a, key: sk-x, admin: maybe}", "true or false"),
        ("{name: a, key: sk-x, requests_per_minute: many}", "must be a number"),
        ("sk-x", "must be a map"),
    ],
)
@pytest.mark.parametrize("command", [(), ("check",)])
def test_a_mistake_stops_start_up_and_names_its_line(keys_file, backend, command, entry, message):
    keys_file.write_text(f"keys:\n  - {entry}\n")
    done = run_warmroute(
        *command,
        *("--host", "127.0.0.1", "--port", "0", "--static-backends", backend.url),
        *("--client-keys-file", keys_file),
    )
    assert done.returncode == 1
    assert "keys.yaml:2" in done.stderr
    assert message in done.stderr
    assert "sk-x" not in done.stderr


def test_cors_is_off_until_origins_are_listed(start_keyed, start_router, start_backend):
    backend = start_backend(
        lambda request: request.reply({}, 200, {"Access-Control-Allow-Origin": "*"})
    )
    page = {"Origin": "https://app.example"}
    preflight = page | {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    closed = start_router(backends=[backend])
    assert closed.request("OPTIONS", "/v1/chat/completions", headers=preflight).status == 405
    assert "Access-Control-Allow-Origin" not in closed.chat(headers=page).headers

    router = start_keyed(backend, flags=("--cors-origins", "https://app.example"))
    allowed = router.request("OPTIONS", "/v1/chat/completions", headers=preflight)
    assert (allowed.status, allowed.headers["Access-Control-Allow-Headers"]) == (
        204,
        "authorization",
    )
    for reply in (
        allowed,
        router.chat(headers=page),
        router.chat(headers=page | bearer("sk-team")),
    ):
        assert reply.headers["Access-Control-Allow-Origin"] == "https://app.example"
    stranger = router.chat(headers={"Origin": "https://other.example"} | bearer("sk-team"))
    assert "Access-Control-Allow-Origin" not in stranger.headers
