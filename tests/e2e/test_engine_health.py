"""Active health checks, and the ejection of engines whose connections fail."""

import base64
import email
import io
import struct
import wave

import pytest
from support.backend import model_card
from support.wait import wait_for, wait_until_equal

CHAT = "/v1/chat/completions"
HELLO = {"messages": [{"role": "user", "content": "Hello"}], "temperature": 0.0, "max_tokens": 3}


@pytest.fixture
def start_checking(start_router):
    def start(backends, *flags, model_type="completion", **options):
        return start_router(
            "--routing-logic=roundrobin",
            "--static-backend-health-checks",
            "--static-backend-health-check-interval=0.05",
            f"--static-model-types={','.join([model_type] * len(backends))}",
            *flags,
            backends=backends,
            **options,
        )

    return start


def backends_reached(router, model="m"):
    return {router.chat(model=model).headers.get("X-Backend") for _ in range(6)}


@pytest.mark.parametrize(
    ("model_type", "path", "members"),
    [
        ("chat", CHAT, HELLO),
        ("messages", "/v1/messages", HELLO),
        ("completion", "/v1/completions", {"prompt": "Hello", "max_tokens": 3}),
        ("embeddings", "/v1/embeddings", {"input": "Hello"}),
        ("rerank", "/v1/rerank", {"query": "Hello", "documents": ["Test"]}),
        ("score", "/v1/score", {"encoding_format": "float", "text_1": "Test", "text_2": "Test2"}),
    ],
)
def test_each_type_sends_its_own_request(start_checking, start_backend, model_type, path, members):
    backend = start_backend(model='m"é')
    router = start_checking([backend], model_type=model_type)
    check = backend.wait_for_requests()[0]
    assert (check.method, check.path, check.json()) == ("POST", path, {"model": 'm"é'} | members)
    wait_for(lambda: router.metrics().value("warmroute_health_checks_total", result="success"))


def test_a_vision_check_sends_a_small_picture(start_checking, backend):
    start_checking([backend], model_type="vision")
    check = backend.wait_for_requests()[0]
    text, image = check.json()["messages"][0]["content"]
    png = base64.b64decode(image["image_url"]["url"].removeprefix("data:image/png;base64,"))
    assert (check.path, text["type"]) == (CHAT, "text")
    assert png.startswith(b"\x89PNG") and struct.unpack(">II", png[16:24]) == (2, 2)


def test_a_transcription_check_sends_silence_and_takes_any_body(start_checking, start_backend):
    backend = start_backend(lambda request: request.reply("not JSON"))
    router = start_checking([backend], model_type="transcription")
    check = backend.wait_for_requests(2)[0]
    head = f"Content-Type: {check.headers['Content-Type']}\r\n\r\n".encode()
    model, file = email.message_from_bytes(head + check.body).get_payload()
    assert (check.path, model.get_payload()) == ("/v1/audio/transcriptions", "m")
    assert (file.get_filename(), file.get_content_type()) == ("empty.wav", "audio/wav")
    with wave.open(io.BytesIO(file.get_payload(decode=True))) as sound:
        assert sound.getparams()[:4] == (1, 2, 16000, 1600)
        assert sound.readframes(1600) == bytes(3200)
    assert router.models() == ["m"]


@pytest.mark.parametrize(
    "failure",
    [
        lambda request: request.reply({}, 500),
        lambda request: request.reply("<html>"),
        lambda request: request.reply(""),
        lambda request: request.reset(),
        lambda request: request.stall(),
    ],
    ids=["status", "html", "empty", "reset", "silence"],
)
def test_a_failed_check_hides_the_engine_until_one_passes(start_checking, start_backend, failure):
    sick, well = start_backend(), start_backend()
    sick.routes["/v1/completions"] = failure
    router = start_checking([sick, well], "--static-backend-health-check-timeout-seconds=1")
    router.wait_for_log(f"{sick.url} failed its health check")
    wait_until_equal(lambda: backends_reached(router), {well.url})
    del sick.routes["/v1/completions"]
    wait_until_equal(lambda: backends_reached(router), {sick.url, well.url})


def test_checks_run_side_by_side(start_checking, start_backend):
    stuck, well = start_backend(lambda request: request.stall()), start_backend()
    start_checking([stuck, well], "--static-backend-health-check-timeout-seconds=600")
    well.wait_for_requests(5)
    assert len(stuck.wait_for_requests()) == 1


def test_a_failure_hides_only_that_model_and_its_adapters(start_router, backend):
    failing = {"m"}
    backend.cards += [model_card("other"), model_card("sql", parent="m")]
    backend.routes["/v1/completions"] = lambda request: request.reply(
        {}, 500 if request.json()["model"] in failing else 200
    )
    router = start_router(
        f"--static-backends={backend.url}",
        "--static-model-types=completion",
        "--static-backend-health-checks",
        "--static-backend-health-check-interval=0.05",
    )
    router.wait_for_models("other")
    assert [router.chat(model=name).status for name in ("m", "sql", "other")] == [503, 503, 200]
    failing.clear()
    router.wait_for_models("m", "other", "sql")


def test_the_routers_own_calls_carry_the_key_and_no_key_is_logged(start_checking, backend):
    router = start_checking([backend], "--log-level=debug", env={"VLLM_API_KEY": "engine-secret"})
    wanted = {"/v1/models", "/metrics", "/is_sleeping", "/v1/completions"}
    wait_for(lambda: {call.path for call in backend.probes + backend.requests} >= wanted)
    keys = {call.headers["Authorization"] for call in backend.probes + backend.requests}
    assert keys == {"Bearer engine-secret"}
    assert router.chat(headers={"Authorization": "Bearer client-secret"}).status == 200
    router.wait_for_log("Routing request")
    assert "secret" not in router.logs


def ejected(router):
    return router.metrics().value("warmroute_engines_ejected")


def test_an_engine_that_refuses_is_ejected_and_probed_back_in(start_router, start_backend):
    down, up = start_backend(), start_backend()
    router = start_router("--routing-logic=roundrobin", backends=[down, up])
    ids = router.engine_ids()
    down.refuse()
    wait_for(lambda: backends_reached(router) == {up.url} and ejected(router))
    assert router.engine_ids() == ids[1:]
    down.listen()
    wait_until_equal(lambda: backends_reached(router), {down.url, up.url})
    assert router.engine_ids() == ids


def test_an_engine_that_resets_stays_out_while_its_health_fails(start_router, start_backend):
    dead, up = start_backend(lambda request: request.reset()), start_backend()
    dead.routes["/health"] = lambda request: request.reply("", 503)
    router = start_router("--routing-logic=roundrobin", backends=[dead, up])
    wait_for(lambda: backends_reached(router) and ejected(router))
    wait_for(lambda: sum(probe.path == "/health" for probe in dead.probes) >= 2)
    assert backends_reached(router) == {up.url}


@pytest.mark.parametrize("status", [400, 429, 503])
def test_a_refusal_never_ejects(start_router, start_backend, status):
    busy, other = start_backend(lambda request: request.reply({}, status)), start_backend()
    router = start_router("--routing-logic=roundrobin", backends=[busy, other])
    for _ in range(20):
        router.chat()
    assert (len(busy.requests) == 10) == (status == 400), "only a busy engine is spared"
    assert router.metrics().value("warmroute_ejections_total") == 0


def test_the_last_engine_is_never_ejected(start_router, start_backend):
    backends = [start_backend(), start_backend()]
    router = start_router(backends=backends)
    for backend in backends:
        backend.refuse()
    wait_for(lambda: backends_reached(router) and ejected(router))
    assert {router.chat().status for _ in range(10)} <= {502, 503}
    assert ejected(router) == 1
    assert router.models() == ["m"]
