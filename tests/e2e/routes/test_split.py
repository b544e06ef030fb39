"""How a route divides its conversations."""

import pytest
from support.client import CHAT
from support.process import run_warmroute
from support.tenants import bearer, write_keys

TARGET = "X-Warmroute-Target"


def prod(v1=90, v2=10):
    return {"prod": {"targets": [{"model": "v1", "weight": v1}, {"model": "v2", "weight": v2}]}}


@pytest.fixture
def pair(start_backend):
    return [start_backend(model="v1"), start_backend(model="v2")]


def targets_of(router, count=300):
    with router.connect() as connection:
        bodies = (
            {"model": "prod", "messages": [{"role": "user", "content": f"Question {i}"}]}
            for i in range(count)
        )
        return [connection.request("POST", CHAT, body).headers[TARGET] for body in bodies]


def test_weights_divide_conversations_and_the_reply_and_metrics_name_the_target(start_routed, pair):
    router = start_routed(prod(), backends=pair)
    targets = targets_of(router)
    assert 15 <= targets.count("v2") <= 45
    for backend in pair:
        assert len(backend.requests) == targets.count(backend.model)
        assert {request.json()["model"] for request in backend.requests} == {backend.model}
        labels = {"route": "prod", "target": backend.model, "outcome": "answered"}
        counted = router.metrics().value(
            "warmroute_route_requests_total", fallback="false", **labels
        )
        assert counted == len(backend.requests)
    assert router.models() == ["prod", "v1", "v2"]
    assert TARGET not in router.chat(model="v1").headers


def test_raising_a_weight_moves_conversations_only_to_that_target(start_routed, pair):
    router = start_routed(prod(), backends=pair)
    before = targets_of(router)
    router.set_routes(prod(70, 30))
    moves = [move for move in zip(before, targets_of(router), strict=True) if move[0] != move[1]]
    assert set(moves) == {("v1", "v2")}
    assert 40 <= len(moves) <= 80
    router.set_routes(prod(0, 1))
    assert set(targets_of(router, 20)) == {"v2"}


def turns_of(opening):
    """One conversation, as the clients of each API write its first two turns."""
    user, answer = {"role": "user", "content": opening}, {"role": "assistant", "content": "Yes"}
    cached = {"type": "text", "text": opening, "cache_control": {"type": "ephemeral"}}
    more = {"role": "user", "content": "Go on"}
    prompt = f"<|im_start|>user\n{opening}<|im_end|>\n<|im_start|>assistant\n"
    return {
        CHAT: [
            {"messages": [{"role": "system", "content": "It is 9:00"}, user]},
            {"messages": [{"role": "system", "content": "It is 9:01"}, user, answer, more]},
        ],
        "/v1/messages": [
            {"messages": [{"role": "user", "content": [cached]}]},
            {"messages": [user, answer, more]},
        ],
        "/v1/responses": [{"input": opening}, {"input": [user, {"type": "function_call"}, more]}],
        "/v1/completions": [{"prompt": prompt}, {"prompt": f"{prompt}Yes<|im_end|>{prompt}"}],
    }


@pytest.mark.parametrize("path", list(turns_of("")))
def test_a_conversation_keeps_its_target_on_every_replica(start_routed, pair, path):
    replicas = [start_routed(prod(1, 1), backends=pair) for _ in range(2)]
    seen = set()
    for i in range(20):
        turns = zip(replicas, turns_of(f"Question {i}")[path], strict=True)
        first, second = (each.post(path, {"model": "prod", **turn}) for each, turn in turns)
        assert first.headers[TARGET] == second.headers[TARGET]
        seen.add(first.headers[TARGET])
    assert seen == {"v1", "v2"}


def test_a_session_id_decides_before_the_text(start_routed, pair):
    router = start_routed(prod(1, 1), "--session-key", "x-user", backends=pair)

    def targets(session):
        headers = {"X-User": session}
        return frozenset(router.chat(f"{i}", "prod", headers).headers[TARGET] for i in range(5))

    assert {targets(f"s{i}") for i in range(12)} == {frozenset({"v1"}), frozenset({"v2"})}


def test_a_stored_conversation_stays_with_its_engine_whatever_the_weights(
    start_routed, start_engine
):
    engines = [start_engine(model="v1"), start_engine(model="v2")]
    router = start_routed(prod(1, 0), backends=engines)
    body = {"model": "prod", "input": "Hello", "max_output_tokens": 2}
    first = router.post("/v1/responses", body).json()
    router.set_routes(prod(0, 1))
    second = router.post("/v1/responses", body | {"previous_response_id": first["id"]})
    assert (second.status, second.headers[TARGET]) == (200, "v1")


def test_a_label_selects_a_canary_of_the_same_model(start_routed, start_backend):
    engines = [start_backend() for _ in range(3)]
    routes = {"m": {"targets": [{"model": "m", "label": "old"}, {"model": "m", "label": "new"}]}}
    router = start_routed(routes, "--static-model-labels", "old,old,new", backends=engines)
    replies = [router.chat(f"Question {i}") for i in range(40)]
    served = {(reply.headers[TARGET], reply.headers["X-Backend"]) for reply in replies}
    assert served - {("m@old", engines[0].url), ("m@old", engines[1].url)} == {
        ("m@new", engines[2].url)
    }
    assert router.models() == ["m"]


def test_a_key_may_use_a_routes_targets_only_through_it(start_routed, pair, tmp_path):
    keys = write_keys(
        tmp_path / "keys", routed={"models": ["prod"]}, plain={"models": ["v1", "v2"]}
    )
    flags = ("--client-keys-file", keys, "--static-aliases", "latest:prod")
    router = start_routed(prod(), *flags, backends=pair)
    names = ("prod", "latest", "v1")
    assert [router.chat(model=m, headers=bearer("routed")).status for m in names] == [200, 200, 403]
    assert [router.chat(model=m, headers=bearer("plain")).status for m in names] == [403, 403, 200]
    listed = router.get("/v1/models", bearer("routed")).json()["data"]
    assert [card["id"] for card in listed] == ["prod"]


def test_a_name_with_two_meanings_gets_a_warning(start_router, pair, start_backend, providers_flag):
    flags = (
        "--static-aliases",
        "prod:v1,prod:v2",
        *providers_flag(start_backend(model="v1"), "v1"),
    )
    router = start_router(*flags, backends=pair)
    router.wait_for_log("names prod twice.*routes")
    router.wait_for_log("both have a model named v1.*routes")


def test_an_unlisted_name_can_go_to_a_base_model_that_resolves_adapters(start_router, backend):
    router = start_router("--unlisted-adapters-base", "m", backends=[backend])
    assert router.chat(model="new-adapter").status == 200
    assert backend.requests[0].json()["model"] == "new-adapter"
    assert "new-adapter" not in router.metrics().text


ROUTES_FILE = """\
routes:
  prod:
    targets:
      - {model: v1, weight: 90}
      - {model: v2, weight: 10}
    fallbacks: [v2]
    fall_back_after: 2s
"""


def check(path, backends):
    urls = ",".join(backend.url for backend in backends)
    flags = ("--static-backends", urls, "--routing-logic", "roundrobin")
    return run_warmroute("check", "--dynamic-config-yaml", path, *flags)


def test_check_says_where_each_target_leads(pair, tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(ROUTES_FILE)
    result = check(path, pair)
    assert result.returncode == 0
    assert "prod sends 10% to v2, which has 1 engine" in result.stdout
    path.write_text(ROUTES_FILE.replace("[v2]", "[v3, {model: v1, label: new}]"))
    result = check(path, pair)
    assert result.returncode == 3
    assert "prod falls back to v3, which is served by no engine or provider" in result.stdout
    assert "the labels of this model are default" in result.stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("weight: 10", "weight: -1", "line 5: weight must be a number"),
        ("weight: 10", "wieght: 10", "Did you mean 'weight'"),
        (", weight: 10", "", "line 5: give a weight to every target"),
        ("model: v2", "model: v1", "line 5: v1 is listed twice"),
        ("2s", "soon", "line 7: fall_back_after: 'soon' is not a time"),
        ("[v2]", "[{model: v2, label: a, provider: b}]", "does not go with a provider"),
        ("  prod:\n", "  prod: v1\n  other:\n", "line 2: route 'prod' needs the key targets"),
    ],
)
def test_a_mistake_is_named_with_its_line(pair, tmp_path, old, new, message):
    path = tmp_path / "config.yaml"
    path.write_text(ROUTES_FILE.replace(old, new))
    result = check(path, pair)
    assert result.returncode == 1
    assert message in result.stderr
