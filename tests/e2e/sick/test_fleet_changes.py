"""Engines that join, sleep and change their adapters, and clients that leave."""

import json
import re
import signal

from support.backend import model_card
from support.batches import BatchClient, chat_line, jsonl
from support.client import CHAT, chat_body
from support.scripted_server import Gate
from support.wait import wait_for, wait_until_equal


def list_late(backend):
    gate = Gate()
    gate.shut()
    listing = backend.routes["/v1/models"]
    backend.routes["/v1/models"] = lambda request: (request.wait(gate), listing(request))
    return gate


def test_it_is_ready_between_discovery_and_the_drain(start_router, backend):
    gate = list_late(backend)
    router = start_router(f"--static-backends={backend.url}", "--drain-delay=30")
    assert (router.get("/ready").status, router.get("/health").status) == (503, 200)
    gate.open()
    wait_until_equal(lambda: router.get("/ready").status, 200)
    router.popen.terminate()
    wait_until_equal(lambda: router.get("/ready").json(), {"status": "draining"})
    assert router.get("/ready").status == 503


def test_requests_wait_for_the_new_engines_of_a_reload(start_router, start_backend, tmp_path):
    old, new = start_backend(), start_backend()
    path = tmp_path / "config.json"
    path.write_text(json.dumps({"static_backends": old.url}))
    router = start_router("--dynamic-config-json", path)
    router.wait_for_models("m")
    gate = list_late(new)
    path.write_text(json.dumps({"static_backends": new.url}))
    router.popen.send_signal(signal.SIGHUP)
    wait_for(lambda: any(probe.path == "/v1/models" for probe in new.probes))
    waiting = router.send(CHAT, chat_body())
    assert router.get("/ready").status == 200
    gate.open()
    assert waiting.read_reply().headers["x-backend"] == new.url


def test_a_client_that_leaves_is_logged_as_499(start_router, backend):
    router = start_router(backends=[backend])
    backend.gate.shut()
    with router.send(CHAT, chat_body()):
        backend.wait_for_requests()
    router.wait_for_log(f'"POST {CHAT} HTTP/1.1" 499')


def test_an_engine_is_put_to_sleep_only_once_its_requests_have_ended(router, backend):
    backend.routes["/sleep"] = backend.routes["/detokenize"] = lambda request: request.reply()
    backend.gate.shut()
    running = router.open_stream()
    sleep = router.send(f"/sleep?id={router.engine_ids()[0]}", b"")
    wait_until_equal(lambda: router.post("/detokenize", {"model": "m"}).status, 503)
    assert "/sleep" not in [probe.path for probe in backend.probes]
    backend.gate.open()
    assert "[DONE]" in running.text and sleep.read_reply().status == 200


def test_series_follow_the_adapters_that_exist(start_router, backend):
    router = start_router("--static-refresh-interval=0.02", backends=[backend])
    for generation in range(5):
        names = [f"lora-{generation}-{number}" for number in range(20)]
        backend.cards = [model_card("m"), *(model_card(name, parent="m") for name in names)]
        wait_until_equal(lambda: set(router.models()), {"m", *names})
        assert router.chat(model=names[0]).status == 200
    backend.cards = [model_card("m")]
    wait_until_equal(lambda: router.models(), ["m"])
    wait_until_equal(lambda: re.findall(r".*lora-.*", router.get("/metrics").text)[:5], [])


def test_a_batch_runs_an_aborted_line_again(start_router, backend, tmp_path):
    def aborts(request):
        text = request.json()["messages"][0]["content"]
        if text == "always" or sum(text.encode() in r.body for r in backend.requests) == 1:
            request.reply({"choices": [{"message": {"content": "Ha"}, "finish_reason": "abort"}]})
        else:
            backend.answer(request)

    backend.handler = aborts
    router = start_router("--enable-batch-api", "--file-storage-path", tmp_path, backends=[backend])
    api = BatchClient(router)
    outputs, errors = api.results(api.start(jsonl(map(chat_line, ["just once", "always"]))))
    assert "Hi there" in json.dumps(outputs["just once"])
    assert list(errors) == ["always"] and "aborted" in errors["always"]["error"]["message"]
