"""Reaching the store, and doing without it."""

import re
import signal
from pathlib import Path

import pytest
from support.process import run_warmroute
from support.replicas import wait_for_peer_requests, wait_for_peers
from support.tenants import bearer, write_keys
from support.wait import wait_for

PASSWORD = "hunter2"


def warning(router):
    reply = router.get("/health")
    assert reply.status == 200
    return "".join(reply.json().get("warnings", []))


def assert_alone(router, cause):
    wait_for(lambda: cause in warning(router), f"{cause!r} in /health")
    router.wait_for_log(f"WARNING.*this replica works alone: .*{cause}")
    metrics = router.metrics()
    assert metrics.value("warmroute_state_store_up") == 0
    assert metrics.value("warmroute_state_store_failures_total") >= 1
    assert metrics.value("warmroute_replica_peers") == 0
    assert metrics.total("warmroute_replica_peer_requests") == 0
    assert router.open_stream().status == 200
    assert PASSWORD not in router.logs + router.get("/health").text + metrics.text


def test_replicas_outlast_a_store_that_dies_or_hangs(start_router, start_redis, redis, backend):
    first, second = (start_router("--state-url", redis.url, backends=[backend]) for _ in range(2))
    backend.gate.shut()
    stream = first.open_stream()
    wait_for_peer_requests(second, 1)

    def assert_together():
        wait_for_peers(second, 1)
        wait_for_peer_requests(second, 1)
        assert warning(second) == ""

    redis.kill()
    assert_alone(second, "Connection refused")
    redis = start_redis(port=redis.port)
    assert_together()

    redis.signal(signal.SIGSTOP)
    try:
        assert_alone(second, "it did not answer within 2 s")
    finally:
        redis.signal(signal.SIGCONT)
    assert_together()
    backend.gate.open()
    assert list(stream.events())[-1] == "[DONE]"


def test_routers_leave_a_demoted_primary(start_router, start_redis, redis, backend):
    pair = [start_router("--state-url", redis.url, backends=[backend]) for _ in range(2)]
    for router in pair:
        wait_for_peers(router, 1)
    redis.cli("REPLICAOF", "127.0.0.1", start_redis().port)
    for router in pair:
        assert_alone(router, "not the primary")
    wait_for(lambda: redis.cli("PUBSUB", "CHANNELS") == "", "the subscriptions to close")
    redis.cli("REPLICAOF", "NO", "ONE")
    for router in pair:
        wait_for_peers(router, 1)
        assert warning(router) == ""


def test_readonly_shows_a_demotion_without_hello(start_router, start_redis, start_backend):
    redis = start_redis("--rename-command", "HELLO", "")
    backend = start_backend(lambda request: request.reply({"id": "resp_1", "object": "response"}))
    router = start_router("--state-url", redis.url, backends=[backend])
    wait_for_peers(router, 0)
    redis.cli("REPLICAOF", "127.0.0.1", start_redis().port)
    router.post("/v1/responses", {"model": "m", "input": "Hi"})
    router.wait_for_log("WARNING.*this replica works alone: .*not the primary")


def test_a_router_starts_before_its_store(start_router, start_redis, redis, backend):
    redis.stop()
    router = start_router("--state-url", redis.url, backends=[backend])
    assert_alone(router, "Connection refused")
    start_redis(port=redis.port)
    wait_for_peers(router, 0)


def test_a_password_is_used_and_never_shown(start_router, start_redis, backend, tmp_path):
    redis = start_redis("--requirepass", PASSWORD)
    url = f"redis://:{PASSWORD}@{redis.address}/2"
    config = tmp_path / "config.yaml"
    config.write_text(f"state_url: {url}\n")
    routers = [
        start_router("--log-level", "debug", *flags, backends=[backend], env=env)
        for flags, env in [
            (["--dynamic-config-yaml", config], {}),
            ([], {"WARMROUTE_STATE_URL": url}),
        ]
    ]
    for router in routers:
        wait_for_peers(router, 1)
        assert f"Sharing state through redis://{redis.address}/2" in router.logs
        assert PASSWORD not in router.logs + router.get("/health").text + router.metrics().text
    assert PASSWORD not in run_warmroute("--help", env={"WARMROUTE_STATE_URL": url}).stdout


def test_the_documented_rights_are_enough(start_router, start_redis, start_backend, tmp_path):
    manual = Path(__file__).parents[3] / "docs/replicas.md"
    rights = re.search(r">PASSWORD (.*)", manual.read_text())[1]
    redis = start_redis("--user", "router", "on", f">{PASSWORD}", *rights.split())
    response = {"id": "resp_1", "usage": {"input_tokens": 1, "output_tokens": 1}}
    backend = start_backend(lambda request: request.reply(response))
    url = f"redis://router:{PASSWORD}@{redis.address}/1"
    keys = write_keys(tmp_path / "keys.json", a={"tokens_per_day": 100})
    router = start_router("--state-url", url, "--client-keys-file", keys, backends=[backend])
    router.post("/v1/responses", {"model": "m", "input": "Hi"}, bearer("a"))
    wait_for(lambda: "budgets" in redis.cli("-n", 1, "KEYS", "*"))
    wait_for(lambda: int(redis.cli("-n", 1, "TTL", "warmroute:owners:v1")) > 0)
    wait_for_peers(router, 0)
    assert redis.cli("ACL", "LOG") == ""
    assert "user=router" in redis.cli("CLIENT", "LIST")


@pytest.mark.parametrize(
    ("flags", "login", "database", "cause"),
    [
        (["--requirepass", "other"], f":{PASSWORD}@", 0, "it refused the user or the password"),
        (["--requirepass", "other"], "", 0, "it refused SUBSCRIBE: NOAUTH"),
        ([], f":{PASSWORD}@", 0, "may have no password set"),
        (["--rename-command", "AUTH", ""], f":{PASSWORD}@", 0, "it refused AUTH"),
        (["--rename-command", "PUBLISH", ""], "", 0, "it refused PUBLISH"),
        ([], "", 99, "it refused SELECT"),
    ],
)
def test_a_refusal_is_named(start_router, start_redis, backend, flags, login, database, cause):
    url = f"redis://{login}{start_redis(*flags).address}/{database}"
    assert_alone(start_router("--state-url", url, backends=[backend]), cause)


def test_a_server_of_another_kind_is_named(start_router, start_engine):
    engine = start_engine()
    router = start_router("--state-url", engine.url.replace("http", "redis"), backends=[engine])
    assert_alone(router, "it does not speak Redis's protocol")


def test_tls_is_verified(start_router, start_redis, backend, authority):
    certificate, key = authority.issue()
    files = ["--tls-cert-file", certificate, "--tls-key-file", key]
    redis = start_redis(*files, "--tls-auth-clients", "no", tls=True)
    trusting = ["--state-url", redis.url, "--state-ca-file", authority.certificate]
    pair = [start_router(*trusting, backends=[backend]) for _ in range(2)]
    for router in pair:
        wait_for_peers(router, 1)
    assert_alone(start_router("--state-url", redis.url, backends=[backend]), "certificate")


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ([f"--state-url=http://:{PASSWORD}@127.0.0.1:1"], "--state-url: it does not start with"),
        (["--state-url=rediss://127.0.0.1:1", "--state-ca-file=/missing"], "--state-ca-file: "),
        (["--state-url=redis://127.0.0.1:1", "--state-ca-file=/missing"], "rediss://"),
        (["--state-url=redis://127.0.0.1:1", "--state-prefix="], "--state-prefix must not be"),
    ],
)
def test_a_bad_flag_stops_the_start(backend, flags, error):
    fleet = [f"--static-backends={backend.url}", "--static-models=m"]
    done = run_warmroute("--host=127.0.0.1", "--port=0", *fleet, *flags)
    assert done.returncode != 0
    assert error in done.stderr
    assert PASSWORD not in done.stdout + done.stderr


def test_check_tries_the_store(start_redis, start_engine):
    redis = start_redis("--requirepass", PASSWORD)
    fleet = [f"--static-backends={start_engine().url}", "--static-models=m"]

    def check(password):
        url = f"redis://:{password}@{redis.address}"
        return run_warmroute("check", *fleet, "--routing-logic=roundrobin", "--state-url", url)

    good, bad = check(PASSWORD), check(PASSWORD + "x")
    assert (good.returncode, bad.returncode) == (0, 3)
    assert f"redis://{redis.address}/0 answers" in good.stdout
    assert "it refused the user or the password" in bad.stdout
    assert PASSWORD not in good.stdout + bad.stdout
