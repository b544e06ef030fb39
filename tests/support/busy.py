"""A router in front of a modelled engine whose memory fits one long prompt at a time."""

from support.wait import wait_for, wait_until_equal

SMALL_AND_SLOW = ("--kv-tokens", 4000, "--speedup", 0.2)
TOKENS_FROM_ENGINE = ("--tokenizer", "m=engine", "--tokenize-timeout", 60)


class Busy:
    """A router whose one engine is taken by a long answer."""

    def __init__(self, router, headers=(), entrance=None):
        self.router, self.entrance = router, entrance or router
        wait_for(lambda: router.metrics().select("vllm:gpu_prefix_cache_hit_rate"), "a scrape")
        self.blocker = self.send("x", headers, max_tokens=1900, stream=True).read_reply()
        self.blocker.read_until(b"data:")

    def send(self, letter, headers=(), **members):
        body = {"model": "m", "prompt": letter * 8200, "max_tokens": 1, **members}
        return self.entrance.send("/v1/completions", body, headers)

    def hold(self, letter, headers=(), **members):
        before = self.held()
        connection = self.send(letter, headers, **members)
        wait_until_equal(self.held, before + 1)
        return connection

    def held(self):
        labels = {"server": "router", "model_name": "m"}
        return self.router.metrics().value("vllm:num_requests_waiting", **labels)

    def dropped(self, reason):
        return self.router.metrics().value("warmroute_queue_dropped_total", reason=reason)
