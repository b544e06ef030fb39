"""Routes that the router answers itself."""

import time

from support.client import CHAT, chat_body
from support.process import run_warmroute


def test_health_does_not_depend_on_the_engines(router, backend):
    backend.refuse()
    assert router.chat().status >= 500
    reply = router.get("/health")
    assert (reply.status, reply.json()) == (200, {"status": "healthy"})


def test_the_version_is_the_programs(router):
    version = run_warmroute("--version").stdout.split()[1]
    assert router.get("/version").json() == {"version": version}


def test_models_and_engines_are_listed_once_each_in_the_order_given(start_router, start_backend):
    first, second = start_backend(), start_backend()
    router = start_router(
        *("--static-backends", f"{first.url},{second.url},{first.url}"),
        *("--static-models", "zeta,zeta,alpha"),
    )
    listing = router.get("/v1/models").json()
    assert listing["object"] == "list"
    assert [card["id"] for card in listing["data"]] == ["zeta", "alpha"]
    for card in listing["data"]:
        assert (card["object"], card["owned_by"]) == ("model", "vllm")
        assert (card["root"], card["parent"], type(card["created"])) == (None, None, int)

    engines = router.get("/engines").json()
    assert [engine["serving_models"] for engine in engines] == [["zeta", "alpha"], ["zeta"]]
    for engine in engines:
        assert set(engine) >= {"engine_id", "serving_models", "created"}
        assert abs(engine["created"] - time.time()) < 600


def test_an_unknown_path_is_not_found(router, backend):
    for path in ["/", "/v1/unknown", "/HEALTH", "/v1/chat", "/v1/unknown/", "//health"]:
        reply = router.post(path, chat_body())
        assert (reply.status, reply.json()) == (404, {"detail": "Not Found"}), path
    assert not backend.requests


def test_a_wrong_method_is_not_allowed(router):
    for method, path in [("GET", CHAT), ("PUT", CHAT), ("POST", "/health"), ("GET", "/sleep")]:
        reply = router.request(method, path)
        assert (reply.status, reply.json()) == (405, {"detail": "Method Not Allowed"})
        assert reply.headers["allow"] == ("GET, HEAD" if path == "/health" else "POST")
    with router.connect() as connection:
        assert connection.request("HEAD", "/health").status == 200
        assert connection.request("GET", "/health").status == 200


def test_a_trailing_slash_redirects_and_keeps_the_query(router):
    for method, path in [("POST", CHAT), ("GET", "/health")]:
        reply = router.request(method, f"{path}/?id=1")
        assert reply.status == 307
        assert reply.headers["location"].removeprefix(router.url) == f"{path}?id=1"


def test_a_root_path_moves_no_route(start_router, backend):
    router = start_router("--root-path", "/llm", backends=[backend])
    assert router.chat().status == 200
    assert router.get("/llm/health").status == 404
    assert router.get("/health/").headers["location"].endswith("/llm/health")
