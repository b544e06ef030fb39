"""LMCache's own worker and vLLM's own publisher, as the router's feeds."""

import asyncio
import collections
import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from support.kv import (
    complete,
    controller_address,
    token_ids,
    wait_for_blocks,
    wait_for_feeds,
)
from support.wait import PATIENCE_S, wait_for
from support.wire import free_port

PROMPT = token_ids(0, 300) + token_ids(65_000, 724)
CPU = "LocalCPUBackend"
Key = collections.namedtuple("Key", "chunk_hash")


@pytest.fixture
def start_publisher(own):
    from vllm.distributed.kv_events import KVEventBatch, ZmqEventPublisher

    class LoopbackPublisher(ZmqEventPublisher):
        """vLLM binds only an address with a wildcard."""

        @staticmethod
        def _is_bind_endpoint(_):
            return True

        def send(self, *events):
            self.publish(KVEventBatch(time.time(), list(events)))

        stop = ZmqEventPublisher.shutdown

    def start():
        live, replay = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
        publisher = own(LoopbackPublisher(0, live, replay, topic="kv@engine@m"))
        publisher.address = f"{live}/{replay.rpartition(':')[2]}"
        return publisher

    return start


def stored(ids, first_name, parent=None, **fields):
    from vllm.distributed.kv_events import BlockStored

    names = token_ids(first_name, len(ids) // 16)
    usual = {"lora_id": None, "medium": "GPU", "lora_name": None, "extra_keys": [None] * len(names)}
    return BlockStored(names, parent, ids, 16, **usual | fields)


def test_vllms_publisher_is_replayed_and_followed(start_publisher, start_backend, start_router):
    from vllm.distributed.kv_events import AllBlocksCleared, BlockRemoved

    idle, holder = start_backend(), start_backend()
    publisher = start_publisher()
    # Far more batches than the replay socket's queue holds.
    for number in range(5000):
        publisher.send(stored(token_ids(number + 1, 64), 1000 + number * 4))
    publisher.send(stored(PROMPT[:512], 1))
    router = start_router(
        *("--routing-logic", "kvaware", "--lmcache-controller-port", 0),
        *("--static-kv-events", f"none,{publisher.address}"),
        backends=[idle, holder],
    )
    wait_for_blocks(router, holder.url, 20_000 + 32)
    publisher.send(stored(PROMPT[512:], 33, parent=32))
    wait_for_blocks(router, holder.url, 20_000 + 64)
    assert {complete(router, PROMPT).headers["X-Backend"] for _ in range(3)} == {holder.url}

    publisher.send(stored(PROMPT, 1, medium="CPU"), BlockRemoved([64, 63], "GPU"))
    wait_for_blocks(router, holder.url, 20_000 + 62)
    wait_for_blocks(router, holder.url, 64, "offloaded")
    publisher.send(AllBlocksCleared())
    wait_for_blocks(router, holder.url, 0)
    assert router.metrics().total("warmroute_kv_event_malformed_total") == 0


class Instance:
    """LMCache's worker, batching and hashing, with a set in place of the cache."""

    def __init__(self, name, pull_url, reply_url, algorithm):
        from lmcache.inprocess.v1.cache_controller.worker import LMCacheWorker
        from lmcache.inprocess.v1.config import LMCacheEngineConfig
        from lmcache.inprocess.v1.metadata import LMCacheMetadata
        from lmcache.inprocess.v1.storage_backend.batched_message_sender import BatchedMessageSender
        from lmcache.inprocess.v1.token_database import ChunkedTokenDatabase
        from torch import bfloat16

        config = LMCacheEngineConfig.from_defaults(
            lmcache_instance_id=name,
            controller_pull_url=pull_url,
            controller_reply_url=reply_url,
            lmcache_worker_ports=[free_port()],
            lmcache_worker_heartbeat_delay_time=0,
            lmcache_worker_heartbeat_time=1,
            pre_caching_hash_algorithm=algorithm,
            enable_p2p=True,
            p2p_host="127.0.0.1",
            p2p_init_ports=[30081],
            extra_config={
                "full_sync_batch_size": 3,
                "full_sync_startup_delay_s": 0,
                "full_sync_status_poll_interval_s": 0.1,
                "worker_socket_recv_timeout_ms": 3000,
            },
        )
        metadata = LMCacheMetadata(
            model_name="m",
            world_size=1,
            local_world_size=1,
            worker_id=0,
            local_worker_id=0,
            kv_dtype=bfloat16,
            kv_shape=(1, 2, 256, 1, 8),
        )
        self.keys, self.freezes = set(), []
        engine = SimpleNamespace(
            storage_manager=SimpleNamespace(local_cpu_backend=self), freeze=self.freezes.append
        )
        self.database = ChunkedTokenDatabase(config, metadata)
        self.worker = LMCacheWorker(config, metadata, engine)
        self.sender = BatchedMessageSender(metadata, config, CPU, self.worker)

    def __str__(self):
        return CPU

    def get_keys(self):
        return list(self.keys)

    def keys_of(self, ids):
        return [key for _, _, key in self.database.process_tokens(ids)]

    def report(self, operation, keys):
        from lmcache.inprocess.v1.cache_controller.message import OpType

        for key in keys:
            (self.keys.add if operation == "admit" else self.keys.remove)(key)
            self.sender.add_kv_op(OpType(operation), key.chunk_hash)

    def ask(self, message):
        return self.run(self.worker.async_put_and_wait_msg(message))

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.worker.loop).result(PATIENCE_S)

    async def cancel_tasks(self):
        # The real method swallows a cancellation.
        self.worker.batched_get_msg = AsyncMock(side_effect=asyncio.CancelledError)
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    def stop(self):
        self.sender.close()
        # close() abandons the worker's tasks, and one then logs errors until memory runs out.
        self.run(self.cancel_tasks())
        self.worker.close()


@pytest.fixture
def start_instance(own, monkeypatch):
    from lmcache.inprocess.v1.cache_controller import worker

    def on_loopback(context, address, *arguments, **options):
        return open_socket(context, address.replace("*", "127.0.0.1"), *arguments, **options)

    open_socket = worker.get_zmq_socket
    monkeypatch.setattr(worker, "get_zmq_socket", on_loopback)
    monkeypatch.setattr(worker, "get_ip", lambda: "127.0.0.1")

    def start(router, name, algorithm):
        reply_url = controller_address(router, "--lmcache-controller-reply-port")
        return own(Instance(name, controller_address(router), reply_url, algorithm))

    return start


@pytest.fixture
def start_controller(start_router, start_backend):
    backends = [start_backend(), start_backend()]

    def start(algorithm, *flags):
        router = start_router(
            *("--routing-logic", "kvaware", "--static-lmcache-instances", "a,b"),
            *("--lmcache-controller-port", 0, "--lmcache-controller-reply-port", 0),
            *("--lmcache-hash-algorithm", algorithm, *flags),
            backends=backends,
        )
        return router, backends[1].url

    return start


# Python's own hash takes its seed when the process starts.
HASH_IN_A_NEW_PROCESS = """
import json, sys
from lmcache.inprocess.v1.token_database import ChunkedTokenDatabase
chunks = ChunkedTokenDatabase().process_tokens(json.loads(sys.argv[1]), make_key=False)
print(json.dumps([key for _, _, key in chunks]))
"""


def assert_routed_to(router, url):
    assert {complete(router, PROMPT).headers["X-Backend"] for _ in range(3)} == {url}


def test_lmcaches_builtin_keys_are_matched_with_no_flag(start_controller, start_instance):
    command = [sys.executable, "-c", HASH_IN_A_NEW_PROCESS, json.dumps(PROMPT)]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "123"}, text=True)
    router, url = start_controller("builtin")
    instance = start_instance(router, "b", "builtin")
    wait_for_feeds(router, 1)
    instance.report("admit", [Key(number) for number in json.loads(output.splitlines()[-1])])
    wait_for_blocks(router, url, 4, "lmcache")
    assert_routed_to(router, url)


@pytest.mark.parametrize("seed", ["7", None])
@pytest.mark.parametrize("algorithm", ["sha256", "sha256_cbor"])
def test_lmcaches_sha256_keys_are_matched(
    start_controller, start_instance, monkeypatch, algorithm, seed
):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    if seed:
        monkeypatch.setenv("PYTHONHASHSEED", seed)
    router, url = start_controller(algorithm)
    instance = start_instance(router, "b", algorithm)
    wait_for_feeds(router, 1)
    instance.report("admit", instance.keys_of(PROMPT))
    instance.report("evict", instance.keys_of(PROMPT)[3:])
    wait_for_blocks(router, url, 3, "lmcache")
    assert_routed_to(router, url)


def test_a_worker_finds_its_peer(start_controller, start_instance):
    from lmcache.inprocess.v1.cache_controller.message import BatchedP2PLookupMsg

    router, url = start_controller("sha256")
    asker, holder = (start_instance(router, name, "sha256") for name in "ab")
    wait_for_feeds(router, 2)
    holder.report("admit", holder.keys_of(PROMPT)[:3])
    wait_for_blocks(router, url, 3, "lmcache")
    hashes = [key.chunk_hash for key in asker.keys_of(PROMPT)]
    reply = asker.ask(BatchedP2PLookupMsg(hashes, "a", 0))
    assert reply.layout_info == [("b", CPU, 3, "127.0.0.1:30081")]


def test_a_restarted_router_gets_every_key_again(start_controller, start_instance):
    router, url = start_controller("sha256")
    instance = start_instance(router, "b", "sha256")
    instance.report("admit", instance.keys_of(PROMPT))
    wait_for_blocks(router, url, 4, "lmcache")
    flags = ["--lmcache-controller-port", "--lmcache-controller-reply-port"]
    same_ports = [f"{flag}={controller_address(router, flag).split(':')[1]}" for flag in flags]
    router.kill()
    router, _ = start_controller("sha256", *same_ports)
    wait_for_blocks(router, url, 4, "lmcache")
    wait_for(lambda: instance.freezes == [True, False], "the worker to be released")
    assert_routed_to(router, url)
