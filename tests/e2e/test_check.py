"""`warmroute check`."""

import pytest
from support.process import run_warmroute


def check(*arguments, **options):
    """The exit code, and the report's lines with single spaces."""
    result = run_warmroute("check", *arguments, **options)
    assert result.stderr == ""
    return result.returncode, [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_a_sound_fleet_passes(backend, tmp_path):
    backend.metrics_text = 'vllm:cache_config_info{block_size="16",num_gpu_blocks="100"} 1\n'
    file = tmp_path / "router.yaml"
    file.write_text(
        f"static_backends: {backend.url}\nstatic_aliases: {{fast: m}}\nstatic_model_types: chat\n"
        "static_backend_health_checks: true\nexpected_models: [later]\nrouting_logic: roundrobin\n"
    )
    assert check("--dynamic-config-yaml", file) == (
        0,
        [
            f"ok options valid, with {file}; the policy is roundrobin",
            f"ok engine {backend.url} serves m",
            f"ok metrics {backend.url} has a KV cache of 1600 tokens, in blocks of 16",
            f"ok health chat request for m on {backend.url}",
            "ok alias fast stands for m",
            "warn model later has 0 engines",
            "ok model m has 1 engine",
        ],
    )


def test_an_engine_whose_tokenize_is_not_vllms_is_named(backend):
    backend.routes["/tokenize"] = lambda request: request.reply({"tokens": []})
    _, lines = check(f"--static-backends={backend.url}", "--tokenizer=m=engine")
    assert "warn tokenizer m: its engines give no token ids either" in lines


def test_a_bad_file_names_the_line_and_calls_no_engine(backend, tmp_path):
    file = tmp_path / "router.yaml"
    file.write_text(f"static_backends: {backend.url}\nsesion_key: user\n")
    result = run_warmroute("check", "--dynamic-config-yaml", file)
    assert result.returncode == 1
    assert "line 2: unknown key 'sesion_key'. Did you mean 'session_key'?" in result.stderr
    assert backend.probes == []


def test_each_engine_that_is_not_as_configured_is_named(start_backend):
    down, locked = start_backend(), start_backend()
    other = start_backend(lambda request: request.reply({}, 404), model="llama-3")
    down.refuse()
    locked.routes["/v1/models"] = lambda request: request.reply({}, 401)
    code, lines = check(
        f"--static-backends={down.url},{locked.url},{other.url},{other.url}/v1",
        "--static-models=m,m,llama3,m",
        "--static-aliases=fast:m",
    )
    failures = [line for line in lines if line.startswith("FAIL")]
    assert code == 3
    assert down.url in failures[0] and "refused" in failures[0]
    assert failures[1:] == [
        f"FAIL engine {locked.url}: cannot list its models: it answered 401; check VLLM_API_KEY",
        f"FAIL engine {other.url} does not serve llama3. Did you mean 'llama-3'?",
        f"FAIL engine {other.url}/v1: cannot list its models: it answered 404."
        " Give the URL without /v1",
        "FAIL alias fast stands for m, which no engine serves",
    ]


def test_a_feed_is_reached_or_named(start_engine, start_backend):
    engine = start_engine("--kv-events-port", "0")
    [source] = engine.get("/kv_event_sources").json().values()
    port = source["endpoint"].rpartition(":")[2]
    closed = start_backend()
    closed.refuse()
    backends = f"--static-backends={engine.url}"
    reached = f"ok feed KV events of {engine.url} at tcp://127.0.0.1:{port}"
    for flag in (f"--static-kv-events=tcp://127.0.0.1:{port}", f"--kv-events-port={port}"):
        code, lines = check(backends, flag)
        assert code == 0 and reached in lines
    code, lines = check(backends, f"--kv-events-port={closed.port}")
    assert code == 3 and any(line.startswith("FAIL feed") for line in lines)


@pytest.mark.parametrize(("logic", "count"), [("kvaware", 1), ("roundrobin", 0)])
def test_tokenizers_are_reported_if_the_policy_needs_them(backend, logic, count):
    code, lines = check("--static-backends", backend.url, "--routing-logic", logic)
    assert code == 0
    assert sum(line.startswith("warn tokenizer m: engine") for line in lines) == count


def test_each_engine_is_told_the_flags_that_it_lacks(start_engine, backend):
    complete = start_engine("--kv-events-port", 0, "--kv-events-replay-port", 0)
    forgetful = start_engine("--kv-events-port", 0)
    code, lines = check(f"--static-backends={backend.url},{complete.url},{forgetful.url}")
    tips = [line.split(", so that")[0].split(" '")[0] for line in lines if line.startswith("tip")]
    assert code == 0
    assert tips == [
        f"tip flags Start {backend.url} with no --disable-log-stats",
        f"tip flags Start {backend.url} with --kv-events-config",
        f"tip flags Start {backend.url} with --enable-prompt-tokens-details",
        f"tip flags Start {forgetful.url} with a replay_endpoint in --kv-events-config",
    ]


def test_a_cluster_without_credentials_fails():
    code, lines = check("--service-discovery=k8s")
    assert code == 3 and lines[1].startswith("FAIL cluster")
