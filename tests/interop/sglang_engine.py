"""SGLang without a model, for test_sglang.py.

SGLang's server needs kernels that are built for a GPU, or from source for some CPUs. So the routes
here are ours, and all behind them is SGLang's own: the request classes, the radix cache with its
events, the publisher, the load snapshot and the metrics collector. A token is a character.
"""

import argparse
import json
import signal
import socket
import sys
import threading
from array import array
from unittest.mock import MagicMock, patch

import msgspec
import prometheus_client
import pydantic
import torch
from sglang.srt.disaggregation import kv_events
from sglang.srt.entrypoints.anthropic.protocol import AnthropicMessagesRequest
from sglang.srt.entrypoints.openai import protocol
from sglang.srt.entrypoints.openai.serving_base import OpenAIServingBase
from sglang.srt.managers.io_struct import GenerateReqInput
from sglang.srt.managers.load_snapshot import LoadSnapshot
from sglang.srt.mem_cache.base_prefix_cache import EvictParams, InsertParams, MatchPrefixParams
from sglang.srt.mem_cache.radix_cache import RadixCache, RadixKey
from sglang.srt.observability.metrics_collector import QueueCount, SchedulerMetricsCollector
from support.scripted_server import ScriptedServer

REQUESTS = {
    "/v1/chat/completions": protocol.ChatCompletionRequest,
    "/v1/completions": protocol.CompletionRequest,
    "/v1/responses": protocol.ResponsesRequest,
    "/v1/messages": AnthropicMessagesRequest,
}
CAPACITY = 6000


def as_array(event):
    """The encoding of releases up to September 2026."""
    if isinstance(event, kv_events.BlockRemoved):
        return ["BlockRemoved", event.block_hashes, event.medium]
    if isinstance(event, kv_events.AllBlocksCleared):
        return ["AllBlocksCleared"]
    salt = [{"cache_salt": event.cache_salt}] if event.cache_salt else []
    blocks = event.block_hashes, event.parent_block_hash, event.token_ids, event.block_size
    return ["BlockStored", *blocks, None, event.medium, *salt]


def free_ports(count):
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            first = probe.getsockname()[1]
        try:
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first


def ids_of(request):
    if getattr(request, "messages", None):
        return [ord(each) for message in request.messages for each in f"<{message.content}>"]
    prompt = getattr(request, "prompt", "") or ""
    return [ord(each) for each in prompt] if isinstance(prompt, str) else prompt


class Rank:
    def __init__(self, number, options, first_port):
        self.number, self.options = number, options
        allocator = MagicMock(device=torch.device("cpu"))
        self.cache = RadixCache.create_simulated(False, allocator, options.page_size, True)
        self.cache.is_eagle = options.eagle
        self.publisher = kv_events.ZmqEventPublisher(
            number,
            f"tcp://127.0.0.1:{first_port}",
            f"tcp://127.0.0.1:{first_port + options.ranks}",
            bind=True,
        )

    def compute(self, ids, salt):
        def key():
            return RadixKey(array("q", ids), cache_salt=salt)

        cached = self.cache.match_prefix(MatchPrefixParams(key())).device_prefix_len
        self.cache.insert(InsertParams(key()))
        self.cache.evict(EvictParams(max(0, self.cache.total_size() - CAPACITY)))
        events = self.cache.take_events()
        events = [as_array(each) for each in events] if self.options.arrays else events
        self.publisher.publish(kv_events.EventBatch(0.0, events))
        return cached


class Engine(ScriptedServer):
    def __init__(self, options):
        self.options, self.first_port = options, free_ports(2 * options.ranks)
        self.ranks = [Rank(number, options, self.first_port) for number in range(options.ranks)]
        self.seen, self.lock = [], threading.Lock()
        self.report_metrics()
        super().__init__()

    def report_metrics(self):
        """Each rank has three requests, and reports them on both of its tensor-parallel ranks."""
        labels = {"model_name": "m", "tp_rank": 0, "moe_ep_rank": 1, "dp_rank": 0, "priority": ""}
        schedule = MagicMock(prefill_delayer_max_delay_passes=30)
        with patch(f"{SchedulerMetricsCollector.__module__}.get_schedule", return_value=schedule):
            collector = SchedulerMetricsCollector(labels, MagicMock())
        for rank in range(2 * len(self.ranks)):
            collector.labels = labels | {"dp_rank": rank // 2, "tp_rank": rank % 2}
            collector._log_gauge_queue_count(collector.num_running_reqs, QueueCount(3, {0: 3}))
            collector.emit_constants(CAPACITY, {}, None, 0, 0, {}, self.options.page_size, 1, 1, 0)

    def cards(self):
        base = protocol.ModelCard(id="m", root="m", max_model_len=8192)
        adapter = protocol.ModelCard(id="sql", root="/adapters/sql", parent="m")
        return protocol.ModelList(data=[base, adapter]).model_dump()

    def server_info(self):
        ports = {"endpoint_port_base": self.first_port, "dp_size": len(self.ranks)}
        ports["replay_endpoint_port_base"] = self.first_port + len(self.ranks)
        return {"kv_events": ports, "dp_size": len(self.ranks)} | self.options.arguments

    def loads(self):
        loads = [
            LoadSnapshot(dp_rank=rank.number, max_total_num_tokens=CAPACITY).to_dict(None)
            for rank in self.ranks
        ]
        return {"loads": msgspec.to_builtins(loads)}

    def handle(self, request):
        pages = {
            "/v1/models": self.cards,
            "/server_info": self.server_info,
            "/v1/loads": self.loads,
            "/metrics": prometheus_client.generate_latest,
            "/seen": lambda: {"requests": self.seen},
        }
        try:
            if request.path in pages and request.path not in self.options.without:
                request.reply(pages[request.path]())
            elif request.path == "/tokenize":
                request.reply({"tokens": self.tokenize(request.json())})
            elif request.path in REQUESTS:
                self.generate(request, REQUESTS[request.path].model_validate(request.json()))
            else:
                request.reply({"detail": "Not Found"}, 404)
        except pydantic.ValidationError as error:
            request.reply({"object": "error", "message": str(error), "code": 400}, 400)

    def tokenize(self, body):
        asked = protocol.TokenizeRequest.model_validate(body)
        return ids_of(asked.to_chat_completion_request() if asked.messages else asked)

    def generate(self, request, asked):
        serving = MagicMock(tokenizer_manager=MagicMock(served_model_name="m"))
        rank = OpenAIServingBase.extract_routed_dp_rank_from_header(serving, request)
        ids = ids_of(asked)
        names = "bootstrap_host", "bootstrap_port", "bootstrap_room"
        seen = {name: getattr(asked, name) for name in names}
        is_batch = bool(ids) and isinstance(ids[0], list)
        sequences = GenerateReqInput(input_ids=ids or [1], **seen)
        sequences.normalize_batch_and_arguments()
        seen |= {
            "rooms": sequences.bootstrap_room,
            "adapter": OpenAIServingBase._parse_model_parameter(serving, asked.model)[1],
            "priority": getattr(asked, "priority", None),
            "return_token_ids": getattr(asked, "return_token_ids", False),
        }
        with self.lock:
            room = asked.bootstrap_room
            rank = next(each for each in (rank, room, len(self.seen)) if each is not None)
            chosen = self.ranks[rank % len(self.ranks)]
            self.seen.append(seen | {"rank": chosen.number})
            salt = getattr(asked, "cache_salt", None)
            cached = 0 if is_batch else chosen.compute(ids, salt)
        usage = {"prompt_tokens": len(ids), "prompt_tokens_details": {"cached_tokens": cached}}
        request.reply({"choices": [{"text": "Hi"}], "usage": usage})


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--page-size", type=int, default=1)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--eagle", action="store_true")
    parser.add_argument("--arrays", action="store_true")
    parser.add_argument("--without", nargs="*", default=[])
    parser.add_argument("--arguments", type=json.loads, default={})
    engine = Engine(parser.parse_args())
    print("Listening on", engine.url, flush=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    threading.Event().wait()


if __name__ == "__main__":
    main()
