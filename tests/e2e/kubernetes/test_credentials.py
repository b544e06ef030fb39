"""Service accounts and kubeconfigs."""

import base64
import json
import ssl

import pytest
from support import kubernetes
from support.certificates import Authority
from support.process import run_warmroute
from support.scripted_api_server import ScriptedApiServer
from support.wait import wait_for

EXEC_API = "client.authentication.k8s.io/v1"


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


@pytest.fixture
def kubeconfig(cluster, authority, tmp_path):
    """Writes one for a cluster that has a pod. `members` replace those of its cluster."""
    cluster.add_pod("a")
    trusting = {"certificate-authority-data": encoded(authority.certificate)}

    def write(user, members=trusting):
        server = {"server": cluster.api.url + "/"}
        return kubernetes.write_kubeconfig(tmp_path / "config", server | members, user)

    return write


@pytest.fixture
def plugin(tmp_path):
    """Gives the kubeconfig user whose credentials come from a shell script."""

    def write(script, **members):
        (tmp_path / "plugin").write_text(f"#!/bin/sh\ncd {tmp_path}\n{script}\n")
        (tmp_path / "plugin").chmod(0o755)
        return {"exec": {"apiVersion": EXEC_API, "command": "./plugin"} | members}

    return write


def test_a_replaced_token_is_read_again_and_never_logged(cluster):
    router = cluster.start_router("--log-level", "debug", engines=0)
    cluster.api.token = "second-token"
    cluster.api.end_watches()
    router.wait_for_log("status 401")
    cluster.account.replace_token("second-token")
    cluster.add_pod("a")
    router.wait_for_engines(1)
    assert "first-token" not in router.logs and "second-token" not in router.logs


def test_a_kubeconfig_token(cluster, kubeconfig):
    router = cluster.start_router(engines=1, env=kubeconfig({"token": cluster.api.token}))
    assert router.chat().status == 200


def test_kubeconfigs_merge_and_paths_start_from_the_file_that_holds_them(cluster, tmp_path):
    cluster.add_pod("a")
    first, second = tmp_path / "first", cluster.account.folder / "second"
    first.write_text(
        "current-context: wanted\n"
        "contexts:\n- name: wanted\n  context: {cluster: local, user: router}\n"
    )
    server = {"server": cluster.api.url, "certificate-authority": "ca.crt"}
    kubernetes.write_kubeconfig(second, server, {"tokenFile": "token"})
    router = cluster.start_router(engines=1, env={"KUBECONFIG": f"{first}:missing:{second}"})
    assert router.chat().status == 200


@pytest.mark.parametrize("source", ["files", "data", "plugin"])
def test_a_client_certificate(cluster, own, authority, plugin, tmp_path, source):
    context = authority.server_context()
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(authority.certificate)
    api = own(ScriptedApiServer(context))
    api.token = None
    api.put("pods", kubernetes.pod("a", cluster.localhost.host))
    certificate, key = authority.issue()
    status = {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}
    (tmp_path / "credential").write_text(json.dumps({"status": status}))
    user = {
        "files": {"client-certificate": certificate, "client-key": key},
        "data": {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)},
        "plugin": plugin("cat credential"),
    }[source]
    server = {"server": api.url, "certificate-authority": authority.certificate}
    env = kubernetes.write_kubeconfig(tmp_path / "config", server, user)
    assert cluster.start_router(engines=1, env=env).chat().status == 200


def test_a_plugin_runs_once_and_again_when_its_token_is_refused(
    cluster, kubeconfig, plugin, tmp_path
):
    user = plugin(
        'echo "$KUBERNETES_EXEC_INFO" >info; echo "$1 $REGION" >>runs\n'
        'printf \'{"status":{"token":"%s","expirationTimestamp":"2999-01-01T00:00:00.5+01:00"}}\''
        " $(cat account/token)",
        args=["two words"],
        env=[{"name": "REGION", "value": "north"}],
        provideClusterInfo=True,
    )
    router = cluster.start_router(engines=1, env=kubeconfig(user) | {"REGION": "south"})
    assert (tmp_path / "runs").read_text() == "two words north\n"
    info = json.loads((tmp_path / "info").read_text())
    assert (info["apiVersion"], info["spec"]["cluster"]["server"]) == (EXEC_API, cluster.api.url)

    cluster.account.replace_token("second-token")
    cluster.api.token = "second-token"
    cluster.api.end_watches()
    cluster.add_pod("b")
    router.wait_for_engines(2)
    assert (tmp_path / "runs").read_text().count("\n") == 2


def test_an_expired_plugin_token_is_not_used_again(cluster, kubeconfig, plugin, tmp_path):
    status = {"token": cluster.api.token, "expirationTimestamp": "2001-01-01T00:00:00Z"}
    user = plugin(f"echo >>runs; echo '{json.dumps({'status': status})}'")
    cluster.start_router(engines=1, env=kubeconfig(user))
    assert (tmp_path / "runs").read_text().count("\n") == 2


@pytest.mark.parametrize(
    ("script", "members", "cause"),
    [
        ("exit 3", {}, "exited with 3"),
        ("echo hello", {}, "did not print an ExecCredential"),
        ("echo {}", {}, "printed neither a token nor a certificate"),
        ("head -c 2000000 /dev/zero", {}, "printed too much"),
        ("", {"command": "./absent", "installHint": "Install it"}, "directory. Install it"),
    ],
)
def test_a_failing_plugin_is_explained(cluster, kubeconfig, plugin, script, members, cause):
    router = cluster.start_router(env=kubeconfig(plugin(script, **members)))
    wait_for(lambda: cause in router.get("/health").text, cause)


def test_a_plugin_that_hangs_does_not_hold_up_the_exit(cluster, kubeconfig, plugin, tmp_path):
    router = cluster.start_router(env=kubeconfig(plugin("touch started; sleep 60")))
    wait_for((tmp_path / "started").exists)
    router.stop()
    assert "did not finish in time" not in router.logs


def test_an_untrusted_server_gets_no_token(cluster, kubeconfig, tmp_path):
    stranger = {"certificate-authority": Authority(tmp_path / "stranger").certificate}
    router = cluster.start_router(env=kubeconfig({"token": cluster.api.token}, stranger))
    router.wait_for_log("cannot follow pods.*certificate")
    assert not cluster.api.lists


def test_verification_can_be_turned_off(cluster, kubeconfig):
    env = kubeconfig({"token": cluster.api.token}, {"insecure-skip-tls-verify": True})
    assert cluster.start_router(engines=1, env=env).chat().status == 200


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: "clusters: [\nusers: }", "line 2"),
        (lambda text: "", "current-context is not set"),
        (
            lambda text: text.replace('"name": "local"', '"name": "x"'),
            "no cluster is named 'local'",
        ),
        (lambda text: text.replace("https:", "ftp:"), "bad server"),
        (lambda text: text.replace('"token"', '"auth-provider"'), "auth-provider is not supported"),
        (lambda text: text.replace('"token"', '"tokenFile"'), "absent"),
        (lambda text: text.replace('-data": "', '-data": "?'), "-data is not base64"),
    ],
)
def test_a_bad_kubeconfig_stops_the_start_and_names_the_cause(kubeconfig, tmp_path, edit, cause):
    env = kubeconfig({"token": "absent"})
    (tmp_path / "config").write_text(edit((tmp_path / "config").read_text()))
    result = run_warmroute("--host=127.0.0.1", "--port=0", "--service-discovery=k8s", env=env)
    assert result.returncode == 1
    assert cause in result.stderr and env["KUBECONFIG"] in result.stderr


def test_with_no_credentials_the_start_names_both_places(tmp_path):
    env = {"KUBECONFIG": "", "HOME": tmp_path}
    result = run_warmroute("--host=127.0.0.1", "--port=0", "--service-discovery=k8s", env=env)
    assert result.returncode == 1
    assert f"{tmp_path}/.kube/config" in result.stderr
    assert "KUBERNETES_SERVICE_HOST" in result.stderr


@pytest.mark.parametrize(("host", "sent"), [("127.0.0.1", True), ("127.0.3.1", False)])
def test_a_token_goes_in_clear_only_to_localhost(cluster, start_backend, tmp_path, host, sent):
    server = start_backend(host=host)
    env = kubernetes.write_kubeconfig(tmp_path / "config", {"server": server.url}, {"token": "t"})
    cluster.start_router(env=env)
    assert ("authorization" in server.wait_for_requests()[0].headers) == sent
