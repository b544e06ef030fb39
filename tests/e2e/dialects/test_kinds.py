"""What each kind of engine is asked, and what it is sent."""

import pytest
from support.backend import model_card
from support.client import chat_body
from support.dialects import as_other, as_sglang, page, probed_paths
from support.process import run_warmroute
from support.tokenizing import outcomes
from support.wait import wait_for, wait_until_equal

URGENT = {"X-Request-Priority": "-5"}


@pytest.fixture
def route(start_router):
    def start(backends, *flags):
        router = start_router("--static-backends", ",".join(each.url for each in backends), *flags)
        router.wait_for_engines(len(backends))
        return router

    return start


@pytest.mark.parametrize("owner", ["library", "tensorrt_llm", "llamacpp"])
def test_another_server_gets_no_member_of_vllms(route, backend, owner):
    as_other(backend, owner, "/props", "/prometheus/metrics")
    router = route([backend], "--routing-logic=priority", "--resume-streams")
    assert list(router.chat(stream=True, headers=URGENT).events())[-1] == "[DONE]"
    [request] = backend.requests
    assert request.json() == chat_body(stream=True)
    assert "x-vllm-priority" not in request.headers


def test_an_unknown_server_keeps_its_chats_by_text(route, start_backend):
    backends = [as_other(start_backend(), "library") for _ in range(3)]
    router = route(backends)
    places = set()
    for topic in "abcdef":
        turns = [router.chat(f"{topic} " * words) for words in (1500, 1600, 1700)]
        [place] = {turn.headers["X-Backend"] for turn in turns}
        places.add(place)
    assert len(places) > 1
    assert "engine" not in outcomes(router)
    assert set().union(*map(probed_paths, backends)) <= {"/v1/models", "/metrics", "/is_sleeping"}


def test_tensorrt_llms_statistics_are_not_drained(route, backend):
    as_other(backend, "tensorrt_llm")
    sizes = "trtllm_kv_cache_max_blocks 100\ntrtllm_kv_cache_tokens_per_block 32\n"
    backend.routes["/prometheus/metrics"] = page(sizes)
    found = run_warmroute("check", "--static-backends", backend.url).stdout
    assert "has a KV cache of 3200 tokens, in blocks of 32" in found
    assert "/metrics" not in probed_paths(backend)


def test_a_metric_that_is_missing_is_not_shown_as_zero(start_router, backend):
    backend.metrics_text = "vllm:num_requests_running 2\n"
    router = start_router("--enable-console", backends=[backend])
    report = wait_for(lambda: router.get("/console/state").json()["engines"][0]["report"])
    assert (report["running"], report["waiting"], report["kv_usage"]) == (2, None, None)
    assert not router.metrics().select("vllm:gpu_prefix_cache_hit_rate")


@pytest.mark.parametrize("flag", ["--engine-kind=openai", "--static-engine-kinds=openai"])
def test_a_flag_overrides_the_cards(route, backend, flag):
    route([backend], flag).chat(headers=URGENT)
    assert "x-vllm-priority" not in backend.requests[0].headers
    assert "/kv_event_sources" not in probed_paths(backend)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--static-engine-kinds=sglag", "sglang"),
        ("--static-engine-kinds=vllm,vllm", "give one per backend"),
        ("--static-mooncake-ports=http", "--static-mooncake-ports"),
    ],
)
def test_a_wrong_list_is_named(flag, message):
    done = run_warmroute("--static-backends=http://127.0.0.1:1", flag)
    assert done.returncode != 0 and message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        ({}, [None, None, None]),
        ({"enable_priority_scheduling": True}, [5, -3, 0]),
        (
            {"enable_priority_scheduling": True, "schedule_low_priority_values_first": True},
            [-5, 3, 0],
        ),
    ],
)
def test_sglang_gets_priorities_in_its_own_order(route, backend, arguments, sent):
    router = route([as_sglang(backend, **arguments)])
    router.chat(headers=URGENT)
    router.chat(priority=3)
    router.chat()
    assert [request.json().get("priority") for request in backend.requests] == sent


def test_sglangs_adapters_are_loaded_and_named_in_its_way(route, backend):
    def load(request):
        backend.cards.append(model_card("sql", owned_by="sglang", parent="m", root="/sql"))
        request.reply({"success": True})

    as_sglang(backend).routes["/load_lora_adapter"] = load
    router = route([backend])
    loaded = router.post("/v1/load_lora_adapter", {"lora_name": "sql", "lora_path": "/sql"})
    assert loaded.status == 200, loaded
    router.chat(model="sql")
    router.chat()
    assert [request.json()["model"] for request in backend.requests] == ["m:sql", "m"]


def test_sglangs_tokenizer_is_looked_for_where_it_says(route, backend):
    route([as_sglang(backend)]).wait_for_log("org/weights")


def test_sglang_is_probed_without_generating(route, start_backend):
    sick, well = (as_sglang(start_backend()) for _ in range(2))
    router = route([sick, well], "--routing-logic=roundrobin")
    sick.refuse()
    assert {router.chat().status for _ in range(8)} == {200}
    router.wait_for_log("is ejected")
    sick.listen()
    router.wait_for_log("is back in service")
    assert "/ready" in probed_paths(sick)
    assert "/health" not in probed_paths(sick)


def test_an_engine_that_changes_its_kind_is_recognised_again(route, backend):
    router = route([backend], "--static-refresh-interval=0.05")
    as_sglang(backend, enable_priority_scheduling=True)

    def priority_sent():
        router.chat(headers=URGENT)
        return backend.requests[-1].json().get("priority")

    wait_until_equal(priority_sent, 5)


def test_a_route_that_one_kind_lacks_is_served_by_another(route, start_backend, backend):
    lacking = as_other(start_backend(page({"detail": "Not Found"}, 404)), "library")
    router = route([lacking, backend], "--routing-logic=roundrobin")
    assert [router.chat().status for _ in range(20)] == [200] * 20
    assert lacking.requests
    engines = {each["kind"]: each["health"] for each in router.get("/engines").json()}
    assert engines.keys() == {"vllm", "openai"}
    assert router.metrics().value("warmroute_ejections_total") == 0
