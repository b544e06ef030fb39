"""Observing a router's KV index."""

import re
from collections.abc import Sequence

from support.client import Client, Reply
from support.process import Router
from support.wait import wait_until_equal


def token_ids(first: int, count: int) -> list[int]:
    return list(range(first, first + count))


def complete(server: Client, ids: Sequence[int], model: str = "m", **members: object) -> Reply:
    reply = server.post(
        "/v1/completions", {"model": model, "prompt": ids, "max_tokens": 1} | members
    )
    assert reply.status == 200, reply
    return reply


def blocks(router: Router, url: str, source: str = "gpu") -> float:
    return router.metrics().total("warmroute_kv_blocks", server=url, source=source)


def wait_for_blocks(router: Router, url: str, count: int, source: str = "gpu") -> None:
    wait_until_equal(lambda: blocks(router, url, source), count)


def wait_for_feeds(router: Router, count: int, state: str = "live") -> None:
    wait_until_equal(lambda: router.metrics().total("warmroute_kv_feed_state", state=state), count)


def controller_address(router: Router, flag: str = "--lmcache-controller-port") -> str:
    """HOST:PORT, for a port that was given as 0."""
    return router.wait_for_log(rf"listens on tcp://(\S+) \({re.escape(flag)}\)")[1]


def predicted_and_reported(router: Router, path: str, body: object) -> tuple[Reply, float, float]:
    """Sends a request that is not streamed, and gives the two counts of its cached tokens."""
    names = [f"warmroute_kv_{kind}_cached_tokens_total" for kind in ("predicted", "reported")]
    before = router.metrics()
    reply = router.post(path, body)
    assert reply.status == 200, reply
    after = router.metrics()
    predicted, reported = (after.total(name) - before.total(name) for name in names)
    return reply, predicted, reported
