"""External providers, over HTTPS."""

import gzip
import json

import openai
import pytest
import yaml
from support.backend import model_card
from support.client import CHAT, multipart
from support.process import run_warmroute
from support.wait import wait_for

PROVIDER_KEY = "sk-of-the-operator"
CLIENT_KEY = "sk-of-the-client"
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def tls(authority):
    return authority.server_context()


@pytest.fixture
def provider(start_backend, tls):
    return start_backend(model="big", tls=tls)


@pytest.fixture
def write_file(tmp_path, provider):
    def write(**keys):
        entry = {"name": "cloud", "type": "openai", "api_base": provider.url}
        entry["models"] = [{"id": "big", "aliases": ["smart"]}]
        path = tmp_path / "providers.yaml"
        path.write_text(yaml.safe_dump({"external_providers": [entry | keys]}))
        return path

    return write


@pytest.fixture
def start(start_router, write_file, authority):
    def start(*flags, backends=(), **keys):
        return start_router(
            *("--external-providers-config", write_file(**keys), *flags),
            backends=backends,
            env={"OPENAI_API_KEY": PROVIDER_KEY, "SSL_CERT_FILE": authority.certificate},
        )

    return start


def in_turn(*handlers):
    remaining = iter(handlers)
    return lambda request: next(remaining)(request)


def test_the_official_client_lists_chats_and_streams(start, provider):
    router = start()
    with openai.OpenAI(base_url=router.url + "/v1", api_key=CLIENT_KEY, max_retries=0) as client:
        listed = [(model.id, model.owned_by) for model in client.models.list()]
        assert listed == [("big", "cloud"), ("smart", "cloud")]
        answer = client.chat.completions.create(model="smart", messages=HELLO)
        assert answer.choices[0].message.content == "Hi there"

        provider.gate.shut()
        chunks = client.chat.completions.create(model="big", messages=HELLO, stream=True)
        assert next(chunks).choices[0].delta.content == "Hi"
        provider.gate.open()
        assert [chunk.choices[0].delta.content for chunk in chunks] == [" there"]
        with pytest.raises(openai.NotFoundError):
            client.chat.completions.create(model="other", messages=HELLO)
    assert router.get("/health").status == 200
    assert router.get("/engines").json() == []
    metrics = router.metrics()
    assert metrics.value("vllm:num_incoming_requests_total", model="big") == 2
    assert metrics.value("vllm:input_tokens_total", server="cloud", model="big") == 7


def test_a_provider_gets_the_body_and_nothing_else_of_the_clients(start, provider):
    router = start("--log-level", "debug", custom_headers={"X-Team": "red"})
    names = ("Authorization", "X-Api-Key", "Api-Key", "Cookie", "X-Request-Id", "X-Anything")
    body = '{"z": 1.50, "model": "smart",  "messages": []}'
    reply = router.post(f"{CHAT}?key={CLIENT_KEY}", body, dict.fromkeys(names, CLIENT_KEY + "x"))
    assert (reply.status, reply.headers["X-Warmroute-Engine"]) == (200, "cloud")
    [seen] = provider.requests
    assert (seen.target, seen.body.decode()) == (CHAT, body.replace("smart", "big"))
    assert seen.headers["Authorization"] == f"Bearer {PROVIDER_KEY}"
    assert seen.headers["X-Team"] == "red"
    assert CLIENT_KEY not in repr(seen)
    router.wait_for_log(f"Routing request .* to {provider.url} ")
    assert PROVIDER_KEY not in router.logs


def test_providers_win_over_the_fleet_and_leave_it_the_rest(start, provider, start_backend):
    local, shadowed = start_backend(), start_backend(model="big")
    router = start("--static-aliases", "best:big", backends=[local, shadowed])
    assert router.models() == ["m", "big", "smart"]
    reached = [router.chat(model=model).headers["X-Backend"] for model in ("m", "big", "best")]
    assert reached == [local.url, provider.url, provider.url]


def test_client_keys_limit_a_providers_models(start, provider, tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text(f"keys:\n- {{name: team, key: {CLIENT_KEY}, models: [smart]}}\n")
    router = start("--client-keys-file", keys)
    bearer = {"Authorization": f"Bearer {CLIENT_KEY}"}
    assert [card["id"] for card in router.get("/v1/models", bearer).json()["data"]] == ["smart"]
    assert router.chat(model="smart").status == 401
    assert router.chat(model="big", headers=bearer).status == 403
    assert router.chat(model="smart", headers=bearer).status == 200
    assert len(provider.requests) == 1


def test_a_key_for_a_model_may_use_its_aliases(start, tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text(f"keys:\n- {{name: team, key: {CLIENT_KEY}, models: [big]}}\n")
    router = start("--client-keys-file", keys)
    bearer = {"Authorization": f"Bearer {CLIENT_KEY}"}
    listed = [card["id"] for card in router.get("/v1/models", bearer).json()["data"]]
    assert listed == ["big", "smart"]
    assert router.chat(model="smart", headers=bearer).status == 200


def test_a_callback_gets_the_model_behind_an_alias(start, start_backend):
    hook = start_backend(lambda request: request.reply())
    assert start("--callbacks", hook.url).chat(model="smart").status == 200
    assert hook.requests[0].json()["request"]["model"] == "big"


def test_a_body_names_only_the_allowed_model_and_nothing_of_the_caches(start, provider):
    router = start()
    body = '{"skip_cache":true,"model":"dear","model":"big","cache_similarity_threshold":1}'
    assert router.post(CHAT, body).status == 200
    form = multipart([("model", "dear"), ("model", "big"), ("file", b"sound")])
    assert router.post("/v1/audio/transcriptions", *form).status == 200
    assert provider.requests[0].body == b'{"model":"big","model":"big"}'
    assert b"dear" not in provider.requests[1].body


def test_check_knows_that_an_alias_may_point_to_a_provider(write_file, backend):
    result = run_warmroute(
        *("check", "--external-providers-config", write_file(), "--static-backends", backend.url),
        *("--static-aliases", "best:big,clever:smart", "--routing-logic", "roundrobin"),
        env={"OPENAI_API_KEY": PROVIDER_KEY},
    )
    assert result.returncode == 0, result.stdout
    assert "cloud is valid" in result.stdout and PROVIDER_KEY not in result.stdout


@pytest.mark.parametrize(
    ("status", "cards", "kept"),
    [
        (200, [model_card("big")], ["big"]),
        (200, [], ["big", "gone", "old"]),
        (401, [model_card("big")], ["big", "gone", "old"]),
    ],
)
def test_models_that_the_provider_does_not_list_are_dropped(start, provider, status, cards, kept):
    provider.routes["/base/v1/models"] = lambda request: request.reply({"data": cards}, status)
    models = [{"id": "big"}, {"id": "gone", "aliases": ["old"]}]
    router = start(api_base=provider.url + "/base/", models=models)
    assert router.models() == kept
    assert provider.probes[0].headers["Authorization"] == f"Bearer {PROVIDER_KEY}"
    assert router.chat(model="big").status == 200
    assert provider.requests[0].path == "/base" + CHAT


@pytest.mark.parametrize("stream", [False, True])
def test_a_status_is_relayed_and_never_retried(start, provider, stream):
    headers = {"Retry-After": "7", "Set-Cookie": "a=b", "OpenAI-Organization": "org", "Date": "x"}
    provider.handler = lambda request: request.reply({"error": "slow down"}, 429, headers)
    reply = start().chat(model="big", stream=stream)
    assert (reply.status, reply.json()) == (429, {"error": "slow down"})
    assert reply.headers["Retry-After"] == "7"
    assert reply.headers["Date"].endswith("GMT")
    assert "Set-Cookie" not in reply.headers and "OpenAI-Organization" not in reply.headers
    assert len(provider.requests) == 1


def test_a_compressed_reply_keeps_its_encoding_and_length(start, provider):
    packed = gzip.compress(b'{"id":"1"}')
    provider.handler = lambda request: request.reply(packed, headers={"Content-Encoding": "gzip"})
    reply = start().chat(model="big")
    assert (reply.headers["Content-Encoding"], reply.body) == ("gzip", packed)


def test_what_is_no_answer_is_retried(start, provider):
    def head_only(request):
        request.start_stream(headers={"Content-Type": "application/json"})
        request.close()

    provider.handler = in_turn(
        lambda request: request.reply("<html>", 502, {"Content-Type": "text/html"}),
        lambda request: request.reply("<html>"),
        head_only,
        provider.answer,
    )
    router = start()
    assert router.chat(model="big").json()["id"] == "chatcmpl-1"
    assert router.metrics().total("vllm:request_errors_total", server="cloud", model="big") == 3


def test_a_silent_provider_gives_502_after_its_retries(start, provider):
    provider.handler = lambda request: request.stall()
    router = start(timeout=0.3, max_retries=1)
    reply = router.chat(model="big", headers={"X-Request-Id": "r1"})
    assert (reply.status, reply.headers["X-Request-Id"]) == (502, "r1")
    assert reply.json()["detail"].startswith("External provider 'cloud' request failed: ")
    assert router.metrics().total("vllm:request_errors_total", server="cloud") == 2


def test_a_wrong_certificate_gets_no_key(start, start_backend, authority):
    impostor = start_backend(tls=authority.server_context("DNS:other.example"))
    reply = start(api_base=impostor.url).chat(model="big")
    assert reply.status == 502 and "certificate" in reply.json()["detail"]
    assert not impostor.requests and not impostor.probes


def test_a_stream_that_breaks_is_not_replayed_and_does_not_look_whole(start, provider):
    provider.gate.shut()
    reply = start().open_stream(model="big")
    events = reply.events()
    next(events)
    provider.drop_connections()
    assert "incomplete" in json.loads(next(events))["error"]["message"]
    with pytest.raises(ConnectionError):
        next(events)
    assert len(provider.requests) == 1


def test_a_client_that_leaves_stops_the_provider(start, provider):
    provider.gate.shut()
    connection = start().send(CHAT, {"model": "big"})
    [request] = provider.wait_for_requests()
    connection.close()
    wait_for(lambda: request.hung_up, "the hang-up")
    assert len(provider.requests) == 1


def test_audio_passes_both_ways(start, provider):
    provider.handler = lambda request: request.reply(b"\xff\x00", 200, {"Content-Type": "audio/x"})
    router = start()
    assert router.post("/v1/audio/speech", {"model": "big"}).body == b"\xff\x00"
    form, headers = multipart([("model", "smart"), ("file", b"\x00\x01")])
    assert router.post("/v1/audio/transcriptions", form, headers).status == 200
    assert provider.requests[1].body == form.replace(b"smart", b"big")
    assert provider.requests[1].headers["Content-Type"] == headers["Content-Type"]


@pytest.mark.parametrize("command", [[], ["check"]])
def test_start_up_names_what_is_missing(write_file, command):
    listener = ("--host", "127.0.0.1", "--port", "0")
    result = run_warmroute(*command, *listener, "--external-providers-config", write_file())
    assert result.returncode == 1 and "OPENAI_API_KEY is unset" in result.stderr
    result = run_warmroute(*command, *listener, "--service-discovery", "external-only")
    assert result.returncode == 1 and "needs --external-providers-config" in result.stderr


def test_a_providers_key_is_not_sent_with_split_requests(start, start_backend):
    engines = [start_backend(), start_backend()]
    router = start(
        "--routing-logic=disaggregated_prefill",
        "--static-model-labels=p,d",
        "--prefill-model-labels=p",
        "--decode-model-labels=d",
        backends=engines,
    )
    assert router.chat().status == 200
    assert [engine.requests[0].headers.get("authorization") for engine in engines] == [None, None]
