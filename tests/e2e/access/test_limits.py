import gzip
import json
import resource

from support.client import CHAT, chat_body
from support.wait import wait_for, wait_until_equal

MIB = 1 << 20


def announce(router, size):
    """Sends a head that asks to upload `size` bytes, and gives the first reply."""
    connection = router.connect()
    connection.send("POST", CHAT, None, {"Content-Length": str(size), "Expect": "100-continue"})
    return connection.read_reply()


def test_each_refusal_names_its_limit(start_router, backend):
    router = start_router(
        *("--max-body-size", "1MiB", "--max-header-size", "2KiB", "--max-json-depth", "5"),
        backends=[backend],
    )
    bomb = gzip.compress(json.dumps(chat_body("x" * 2 * MIB)).encode())
    for reply, status, flag in (
        (announce(router, MIB + 1), 413, "--max-body-size"),
        (router.post(CHAT, bomb, {"Content-Encoding": "gzip"}), 413, "1048576"),
        (router.chat(headers={"X-Padding": "x" * 3000}), 431, "--max-header-size"),
        (router.chat(model="m" * 20_000), 400, "16 KiB"),
        (router.chat(extra=[[[[[1]]]]]), 400, "--max-json-depth"),
    ):
        assert reply.status == status
        assert flag in reply.text
    assert not backend.requests
    assert router.chat(extra=[[[[1]]]]).status == 200


def test_a_client_that_dawdles_gets_408(start_router, backend):
    flags = ("--client-header-timeout", "1", "--client-body-timeout", "0.2")
    router = start_router(*flags, backends=[backend])
    for sent, flag in (
        (b"POST /v1/completions HTTP/1.1\r\nHo", "--client-header-timeout"),
        (b"POST /v1/completions HTTP/1.1\r\nContent-Length: 9\r\n\r\n{", "--client-body-timeout"),
    ):
        connection = router.connect()
        connection.send_raw(sent)
        reply = connection.read_reply()
        assert reply.status == 408
        assert flag in reply.text


def test_a_client_that_stops_reading_frees_its_engine(start_router, start_backend):
    def flood(request):
        request.start_stream()
        for _ in range(4096):
            request.send_event("x" * 65536)

    router = start_router("--client-read-timeout", "0.2", backends=[start_backend(flood)])
    assert router.open_stream().status == 200
    wait_until_equal(lambda: router.metrics().total("vllm:num_requests_running"), 0)


def test_uploads_past_the_memory_budget_are_shed_and_small_requests_go_on(start_router, backend):
    flags = ("--max-body-size", "4MiB", "--max-buffered-size", "16MiB")
    router = start_router(*flags, backends=[backend])
    stalled = [announce(router, 4 * MIB) for _ in range(10)]
    assert {reply.status for reply in stalled} == {100}
    for reply in stalled[:2]:
        reply.connection.send_raw(b" " * 3 * MIB)
    wait_for(lambda: router.metrics().value("warmroute_buffered_bytes") >= 8 * MIB, "the uploads")
    refused = announce(router, 4 * MIB)
    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    assert "--max-buffered-size" in refused.text
    assert router.chat().status == 200
    router.hang_up()
    wait_until_equal(lambda: router.metrics().value("warmroute_buffered_bytes"), 0)
    assert router.chat("x" * 3 * MIB).status == 200


def test_an_open_stream_holds_none_of_the_budget(start_router, start_engine):
    router = start_router("--routing-logic", "roundrobin", backends=[start_engine()])
    stream = router.open_stream("x" * 10_000, max_tokens=50_000, ignore_eos=True)
    next(stream.events())
    assert router.metrics().value("warmroute_buffered_bytes") == 0


def test_connections_past_the_limit_are_told_so_and_the_probe_passes(start_router, backend):
    router = start_router("--max-connections", "2", backends=[backend])
    for _ in range(2):
        assert router.connect().request("GET", "/version").status == 200
    refused = router.chat()
    assert refused.status == 503
    assert "--max-connections" in refused.text
    assert router.get("/health").status == 200
    router.hang_up()
    wait_until_equal(lambda: router.chat().status, 200)


def test_running_out_of_descriptors_sheds_work_and_recovers(start_router, backend):
    router = start_router("--routing-logic", "roundrobin", backends=[backend])
    first = router.connect()
    assert first.request("GET", "/health").status == 200
    resource.prlimit(router.pid, resource.RLIMIT_NOFILE, (64, 64))
    for _ in range(100):
        router.connect()
    router.wait_for_log("New connections must wait")
    refused = first.request("POST", CHAT, chat_body())
    assert (refused.status, refused.json()["error"]["type"]) == (503, "router_overloaded")
    router.hang_up()
    wait_for(lambda: router.chat().status == 200, "a request to pass again")
