"""The modelled engine's LMCache worker, against the router's controller."""

from support.kv import complete, controller_address, token_ids, wait_for_blocks, wait_for_feeds

PULL, REPLY = "--lmcache-controller-port", "--lmcache-controller-reply-port"
HEARTBEAT = "--lmcache-controller-heartbeat-port"


def test_it_evicts_old_chunks_and_resends_the_rest_to_a_new_router(
    backend, start_router, start_engine
):
    def start_controller(ports):
        flags = [f"{flag}={port}" for flag, port in ports.items()]
        return start_router("--routing-logic", "kvaware", *flags, backends=[backend])

    router = start_controller(dict.fromkeys([PULL, REPLY, HEARTBEAT], 0))
    addresses = {flag: controller_address(router, flag) for flag in [PULL, REPLY, HEARTBEAT]}
    worker = start_engine(
        *("--speedup", 100, "--kv-tokens", 6 * 256, "--lmcache-heartbeat", "50ms"),
        *("--lmcache-pull-url", addresses[PULL], "--lmcache-reply-url", addresses[REPLY]),
    )
    wait_for_feeds(router, 1)
    for first_id, held in [(0, 4), (5000, 6)]:
        complete(worker, token_ids(first_id, 4 * 256))
        wait_for_blocks(router, backend.url, held, "lmcache")

    router.stop()
    router = start_controller({flag: address.split(":")[1] for flag, address in addresses.items()})
    wait_for_blocks(router, backend.url, 6, "lmcache")
