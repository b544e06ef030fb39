"""Changing the config file under a running router."""

import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.wait import wait_for, wait_until_equal


class Live:
    """A router and its JSON config file."""

    def __init__(self, start_router, path, flags, keys):
        self.path = path
        self.write(**keys)
        self.router = start_router("--dynamic-config-json", path, *flags)

    def write(self, backends=(), **keys):
        if backends:
            keys["static_backends"] = [backend.url for backend in backends]
            keys.setdefault("static_models", [backend.model for backend in backends])
        self.write_text(json.dumps({"routing_logic": "roundrobin"} | keys, indent=1))

    def write_text(self, text):
        draft = self.path.with_suffix(".draft")
        draft.write_text(text)
        draft.replace(self.path)

    def reloads(self, result):
        return self.router.metrics().value("warmroute_config_reloads_total", result=result)

    def change(self, **keys):
        """Returns once the change is in force."""
        before = self.dynamic_config()
        self.write(**keys)
        self.router.signal(signal.SIGHUP)
        wait_for(lambda: self.dynamic_config() != before, "the reload")

    def dynamic_config(self):
        return self.router.get("/health").json()["dynamic_config"]

    def reached(self, model="m"):
        return {self.router.chat(model=model).headers["X-Backend"] for _ in range(6)}


@pytest.fixture
def start_live(start_router, tmp_path):
    return lambda *flags, **keys: Live(start_router, tmp_path / "router.json", flags, keys)


def test_health_shows_the_keys_in_force_sorted_and_flat(start_live, backend):
    shown = start_live(backends=[backend], static_aliases={"fast": "m"}).dynamic_config()
    assert list(shown) == sorted(shown)
    assert (
        shown.items()
        >= {
            "service_discovery": "static",
            "routing_logic": "roundrobin",
            "static_backends": backend.url,
            "static_aliases": "fast:m",
            "static_backend_health_checks": False,
            "static_backend_health_check_interval": 60,
            "session_key": None,
            "priority_threshold": None,
        }.items()
    )


def test_a_bad_file_leaves_the_old_config_until_it_is_repaired(start_live, start_backend):
    a, b = start_backend(), start_backend()
    live = start_live(backends=[a])
    live.write_text(live.path.read_text().replace(",", "", 1))
    live.router.wait_for_log(r"router\.json, line 3: not valid JSON")
    assert live.reached() == {a.url}
    assert "line 3" in live.router.get("/health").json()["warnings"][0]
    assert (live.reloads("failure"), live.reloads("success")) == (1, 0)
    live.write(backends=[a, b])
    wait_until_equal(live.reached, {a.url, b.url})
    assert "warnings" not in live.router.get("/health").json()


def test_lists_of_unequal_length_reject_the_whole_file(start_live, start_backend):
    backends = [start_backend() for _ in range(3)]
    live = start_live(backends=backends[:1])
    before = live.dynamic_config()
    live.write(backends=backends, routing_logic="priority", static_model_types="chat,chat")
    live.router.wait_for_log(r"line 3: static_model_types has 2 items but static_backends has 3")
    assert live.dynamic_config() == before
    assert live.reached() == {backends[0].url}


def test_a_missing_file_leaves_the_old_config(start_live, backend):
    live = start_live(backends=[backend])
    live.path.unlink()
    live.router.wait_for_log("cannot read .*router.json")
    assert live.reached() == {backend.url}


def test_a_switch_to_a_cluster_without_credentials_is_refused(start_live, backend):
    live = start_live(backends=[backend])
    live.write(service_discovery="k8s")
    wait_for(lambda: live.reloads("failure"))
    assert live.dynamic_config()["service_discovery"] == "static"
    assert live.reached() == {backend.url}


def test_a_config_map_that_swaps_its_symlink_is_followed(start_router, start_backend, tmp_path):
    def publish(version, backend):
        (tmp_path / version).mkdir()
        text = f"static_models:\n  {backend.model}:\n    static_backends:\n      - {backend.url}\n"
        (tmp_path / version / "router.yaml").write_text(text)
        (tmp_path / "..data_tmp").symlink_to(version)
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")

    publish("..1", start_backend(model="old"))
    (tmp_path / "router.yaml").symlink_to("..data/router.yaml")
    router = start_router("--dynamic-config-yaml", tmp_path / "router.yaml")
    assert router.chat(model="old").status == 200
    publish("..2", start_backend(model="new"))
    router.wait_for_models("new")
    assert router.chat(model="new").status == 200


def test_engines_that_stay_keep_their_ids_load_and_prefixes(start_live, start_backend):
    backends = [start_backend() for _ in range(4)]
    live = start_live(backends=backends[:3], routing_logic="prefixaware")
    router = live.router
    prompts = [f"{number} " * 500 for number in range(9)]
    homes = [router.chat(prompt).headers["X-Backend"] for prompt in prompts]
    ids = router.engine_ids()
    for backend in backends:
        backend.gate.shut()
    stream = router.open_stream()

    live.change(backends=backends, routing_logic="prefixaware", prefix_min_match_length=1)
    router.wait_for_engines(4)
    assert router.engine_ids()[:3] == ids
    busy = stream.headers["X-Backend"]
    assert router.metrics().value("vllm:num_requests_running", server=busy) == 1
    for backend in backends:
        backend.gate.open()
    assert list(stream.events())[-1] == "[DONE]"
    assert [router.chat(prompt).headers["X-Backend"] for prompt in prompts[::-1]] == homes[::-1]


def test_the_policy_changes_and_absent_keys_keep_their_flags(start_live, start_backend):
    backends = [start_backend(), start_backend()]
    live = start_live("--session-key=user", "--static-aliases=fast:m", backends=backends)

    def reached():
        return {live.router.chat(model="fast", user="u").headers["X-Backend"] for _ in range(6)}

    assert len(reached()) == 2
    live.change(backends=backends, routing_logic="session", engine_ca_file="later.pem")
    assert len(reached()) == 1
    live.router.wait_for_log("The change of engine_ca_file needs a restart")


def test_probes_follow_a_replaced_model_in_one_loop(start_live, start_backend):
    backend = start_backend(lambda request: request.stall())
    checks = {
        "static_backend_health_checks": True,
        "static_backend_health_check_timeout_seconds": 600,
        "static_model_types": "chat",
        "backends": [backend],
    }

    def open_probes():
        return [probe.json()["model"] for probe in backend.requests if not probe.hung_up]

    live = start_live(static_models="old", **checks)
    wait_until_equal(open_probes, ["old"])
    for number in range(10):
        live.change(static_models="new", static_aliases=f"alias{number}:new", **checks)
    wait_until_equal(open_probes, ["new"])
    assert len(backend.requests) == 2

    backend.handler = backend.answer
    live.change(static_models="new", static_backend_health_check_interval=0.02, **checks)
    assert {probe.json()["model"] for probe in backend.wait_for_requests(6)[1:]} == {"new"}


def test_turning_checks_off_brings_back_what_they_hid(start_live, backend):
    backend.routes["/v1/embeddings"] = lambda request: request.reply({}, 500)
    keys = {"backends": [backend], "static_model_types": "embeddings"}
    live = start_live(static_backend_health_checks=True, **keys)
    live.router.wait_for_models()
    live.change(**keys)
    live.router.wait_for_models("m")


def test_a_hundred_reloads_fail_no_request(start_live, start_backend):
    backends = [start_backend() for _ in range(3)]
    # Without static_models, a reload must carry over what the engines said.
    live = start_live(backends=backends[:2], static_models=None)
    live.router.wait_for_engines(2)

    def reload_often():
        for number in range(100):
            live.change(
                backends=[backends[0], backends[1 + number % 2]],
                static_models=None,
                routing_logic=("prefixaware", "roundrobin", "priority")[number % 3],
            )

    with ThreadPoolExecutor() as pool:
        reloading = pool.submit(reload_often)
        for _ in range(20_000):
            reply = live.router.chat(stream=True)
            assert reply.status == 200 and reply.body.endswith(b"[DONE]\n\n"), reply
            if reloading.done():
                break
        reloading.result()


def test_a_hangup_without_a_config_file_does_no_harm(router):
    router.signal(signal.SIGHUP)
    router.wait_for_log("no config file to reload")
    assert router.chat().status == 200


def test_a_change_whose_feed_cannot_start_is_rejected_whole(start_live, backend, start_backend):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        live = start_live("--lmcache-controller-port", taken.getsockname()[1], backends=[backend])
        live.write(backends=[start_backend()], routing_logic="kvaware")
        wait_until_equal(lambda: live.reloads("failure"), 1)
    assert live.dynamic_config()["routing_logic"] == "roundrobin"
    assert live.reached() == {backend.url}
