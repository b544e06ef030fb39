"""The chart, installed by helm on a real API server. The tests stand in for the kubelet."""

import base64
import json
import ssl
import urllib.request

import pytest
from support import kubernetes
from support.control_plane import CORE
from support.envoy import Envoy
from support.guides import commands_of, files_of
from support.kubernetes import NAMESPACE
from support.process import ROOT, Server
from support.redis import Redis
from support.replicas import wait_for_peers
from support.wait import wait_for, wait_until_equal
from support.wire import free_port

CHART = ROOT / "deploy" / "helm" / "warmroute"
NAME = "test-warmroute"
REQUIRED = [
    "--set",
    "image.repository=warmroute",
    "--set",
    f"engines.selector={kubernetes.SELECTOR}",
]
OWN_NAMESPACE = "routers"
OWN_CORE = f"/api/v1/namespaces/{OWN_NAMESPACE}"


@pytest.fixture(scope="module", autouse=True)
def restricted_namespace(shared_control_plane):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": OWN_NAMESPACE, "labels": labels}
    shared_control_plane.call("POST", "/api/v1/namespaces", {"metadata": metadata})


class Release:
    def __init__(self, plane, folder, own):
        self._plane, self._folder, self._own = plane, folder, own
        self._namespace = None

    def helm(self, *command, **values):
        (self._folder / "values.json").write_text(json.dumps(values))
        return self._plane.helm(*command, CHART, "-f", self._folder / "values.json", *REQUIRED)

    def install(self, namespace=NAMESPACE, **values):
        done = self.helm("upgrade", "--install", "--namespace", namespace, "test", **values)
        assert (done.returncode, done.stderr) == (0, "")
        self._namespace = namespace
        self.notes = done.stdout
        self.deployment = self.get("apis/apps/v1", "deployments")
        self.pod = self.deployment["spec"]["template"]
        [self.container] = self.pod["spec"]["containers"]
        return self

    def get(self, group, plural):
        return self._plane.call("GET", f"/{group}/namespaces/{self._namespace}/{plural}/{NAME}")

    def start_router(self):
        """With the pod's arguments, variables, Secrets and token, but on loopback."""
        env = {each["name"]: self._value_of(each) for each in self.container.get("env", [])}
        arguments = self.container["args"]
        volumes = {volume["name"]: volume for volume in self.pod["spec"]["volumes"]}
        for mount in self.container["volumeMounts"]:
            folder = self._fill(volumes[mount["name"]])
            arguments = [a.replace(f"={mount['mountPath']}/", f"={folder}/", 1) for a in arguments]
        token = self._plane.token_of(self.pod["spec"]["serviceAccountName"], self._namespace)
        account = self._plane.mount(token)
        loopback = ["--host", "127.0.0.1", "--port", "0", *account.flags]
        if any(each.startswith("--pool-name") for each in arguments):
            loopback += ["--grpc-port=0", "--grpc-health-port=0", "--metrics-port=0"]
        return self._own(Server([*arguments, *loopback], env | account.env))

    def rights(self):
        """What the pod's account may do to the engines' namespace."""
        user = f"system:serviceaccount:{self._namespace}:{self.pod['spec']['serviceAccountName']}"

        def may(verb, resource):
            what = {"namespace": NAMESPACE, "verb": verb, "resource": resource}
            review = {"spec": {"user": user, "resourceAttributes": what}}
            path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
            return self._plane.call("POST", path, review)["status"]["allowed"]

        verbs = ["get", "list", "watch", "create", "update", "patch", "delete"]
        resources = ["pods", "services", "endpoints", "secrets"]
        return {f"{verb} {each}" for verb in verbs for each in resources if may(verb, each)}

    def stop(self):
        if self._namespace:
            assert self._plane.helm("uninstall", "-n", self._namespace, "test").returncode == 0

    def _secret(self, name):
        secret = self._plane.call("GET", f"/api/v1/namespaces/{self._namespace}/secrets/{name}")
        return {key: base64.b64decode(text).decode() for key, text in secret["data"].items()}

    def _value_of(self, variable):
        source = variable.get("valueFrom", {}).get("secretKeyRef")
        return self._secret(source["name"])[source["key"]] if source else variable["value"]

    def _fill(self, volume):
        folder = self._folder / f"volume-{volume['name']}"
        folder.mkdir(exist_ok=True)
        if "secret" in volume:
            for name, text in self._secret(volume["secret"]["secretName"]).items():
                (folder / name).write_text(text)
        return folder


@pytest.fixture
def release(plane, tmp_path, own):
    return own(Release(plane, tmp_path, own))


def add_secret(plane, name, entries):
    plane.create("secrets", {"metadata": {"name": name}, "stringData": entries})


def engine_ids(router):
    return {engine["engine_id"] for engine in router.get("/engines").json()}


def test_the_chart_passes_lint_and_has_the_programs_version(release, router):
    assert release.helm("lint", "--strict").returncode == 0
    version = router.get("/version").json()["version"]
    assert release.install().container["image"] == f"warmroute:{version}"


def test_the_objects_fit_each_other(release):
    release.install(replicas=3, podLabels={"app.kubernetes.io/name": "other", "team": "ml"})
    service = release.get("api/v1", "services")["spec"]
    budget = release.get("apis/policy/v1", "poddisruptionbudgets")["spec"]
    assert service["selector"].items() <= release.pod["metadata"]["labels"].items()
    assert budget == {"maxUnavailable": 1, "selector": {"matchLabels": service["selector"]}}
    assert release.deployment["spec"]["replicas"] == 3
    assert "Set state.url" in release.notes

    [port] = release.container["ports"]
    assert f"--port={port['containerPort']}" in release.container["args"]
    assert [(each["port"], each["targetPort"]) for each in service["ports"]] == [(80, port["name"])]
    for probe in ["startupProbe", "readinessProbe", "livenessProbe"]:
        assert release.container[probe]["httpGet"]["port"] == port["name"]


def test_a_router_follows_pods_with_two_rights_and_drains_in_its_grace_period(
    plane, release, add_pod, local_engine
):
    add_pod("first")
    drain = {"delaySeconds": 2, "timeoutSeconds": 20}
    release.install(engines={"port": local_engine.port}, drain=drain)
    assert release.rights() == {"list pods", "watch pods"}
    assert release.pod["spec"]["terminationGracePeriodSeconds"] == 27

    router = release.start_router()
    add_pod("second")
    wait_until_equal(lambda: len(engine_ids(router)), 2)
    plane.delete("pods/first")
    wait_until_equal(lambda: engine_ids(router), {kubernetes.engine_id("second")})
    probe = release.container["readinessProbe"]["httpGet"]["path"]
    assert router.get(probe).json() == {"status": "ready"}

    stream = router.open_stream(max_tokens=200)
    router.popen.terminate()
    wait_until_equal(lambda: router.get(probe).status, 503)
    assert router.chat(max_tokens=1).status == 200
    assert list(stream.events())[-1] == "[DONE]"
    assert router.wait_for_exit() == 0


def test_a_router_in_a_restricted_namespace_labels_a_sleeper_in_another(
    plane, release, add_pod, local_engine
):
    add_pod("sleeper")
    engines = {"namespace": NAMESPACE, "port": local_engine.port}
    release.install(OWN_NAMESPACE, engines=engines, rbac={"labelSleepingEngines": True})
    assert release.rights() == {"list pods", "watch pods", "patch pods"}
    metadata = release.pod["metadata"] | {"name": "router"}
    plane.call("POST", f"{OWN_CORE}/pods?dryRun=All", release.pod | {"metadata": metadata})

    router = release.start_router()
    [engine] = wait_for(lambda: engine_ids(router))
    assert router.post(f"/sleep?id={engine}").status == 200
    wait_for(lambda: "sleeping" in plane.call("GET", f"{CORE}/pods/sleeper")["metadata"]["labels"])


def test_a_router_may_watch_several_namespaces_and_ports(release, add_pod, local_engine):
    add_pod("one")
    ports = f"{local_engine.port},{free_port()}"
    release.install(engines={"namespace": f"{OWN_NAMESPACE},{NAMESPACE}", "port": ports})
    router = release.start_router()
    wait_for(lambda: engine_ids(router))
    wait_for(lambda: router.metrics().total("warmroute_kubernetes_watch_stale") == 0)


def test_a_router_finds_services(plane, release, local_engine):
    plane.create("services", kubernetes.service("localhost"))
    plane.create("endpoints", kubernetes.endpoints("localhost", ready=True))
    release.install(engines={"discovery": "service-name", "port": local_engine.port})
    assert release.rights() == {
        "list services",
        "watch services",
        "list endpoints",
        "watch endpoints",
    }
    router = release.start_router()
    wait_for(lambda: engine_ids(router))
    assert router.chat(max_tokens=1).status == 200


def test_a_picker_follows_the_charts_pool_with_the_charts_rights(
    plane, release, add_pod, local_engine, own
):
    pools, routes = plane.define("inferencepools"), plane.define("httproutes")
    add_pod("first")
    route = {"enabled": True, "parentRefs": [{"name": "gateway"}]}
    release.install(picker={"enabled": True}, httpRoute=route, engines={"port": local_engine.port})
    [backend] = plane.call("GET", f"{routes}/{NAME}")["spec"]["rules"][0]["backendRefs"]
    assert backend["kind"] == "InferencePool"
    reference = plane.call("GET", f"{pools}/{backend['name']}")["spec"]["endpointPickerRef"]
    ports = {
        each["port"]: each["targetPort"]
        for each in release.get("api/v1", "services")["spec"]["ports"]
    }
    assert reference["name"] == NAME
    assert {
        "name": ports[reference["port"]["number"]],
        "containerPort": 9002,
        "protocol": "TCP",
    } in release.container["ports"]

    picker = release.start_router()
    wait_for(lambda: engine_ids(picker))
    assert own(Envoy(picker)).chat(max_tokens=1).status == 200
    assert "Going without" not in picker.logs


def test_the_ways_in_and_the_monitor_lead_to_the_service(plane, release):
    monitors, routes = plane.define("servicemonitors"), plane.define("httproutes")
    release.install(
        ingress={"enabled": True, "className": "nginx", "hosts": ["llm.example.com"]},
        httpRoute={"enabled": True, "parentRefs": [{"name": "gateway"}]},
        serviceMonitor={"enabled": True, "labels": {"release": "prometheus"}},
        autoscaling={"enabled": True, "maxReplicas": 5},
    )
    service = release.get("api/v1", "services")
    [port] = service["spec"]["ports"]
    [rule] = release.get("apis/networking.k8s.io/v1", "ingresses")["spec"]["rules"]
    [path] = rule["http"]["paths"]
    assert (rule["host"], path["path"]) == ("llm.example.com", "/v1")
    assert path["backend"]["service"] == {"name": NAME, "port": {"number": port["port"]}}
    [backend] = plane.call("GET", f"{routes}/{NAME}")["spec"]["rules"][0]["backendRefs"]
    assert (backend["kind"], backend["name"], backend["port"]) == ("Service", NAME, port["port"])
    monitor = plane.call("GET", f"{monitors}/{NAME}")
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    assert monitor["spec"]["endpoints"][0]["port"] == port["name"]
    scaler = release.get("apis/autoscaling/v2", "horizontalpodautoscalers")["spec"]
    assert (scaler["scaleTargetRef"]["name"], scaler["maxReplicas"]) == (NAME, 5)
    assert "Set state.url" in release.notes


@pytest.mark.parametrize(
    ("guide", "command"), commands_of("helm"), ids=lambda each: getattr(each, "stem", "")
)
def test_a_guides_values_install(plane, guide, command, tmp_path):
    for plural in ["inferencepools", "httproutes", "servicemonitors"]:
        plane.define(plural)
    (tmp_path / "values.yaml").write_text(files_of(guide)["values.yaml"])
    paths = {"values.yaml": tmp_path / "values.yaml", "deploy/helm/warmroute": CHART}
    done = plane.helm(*(paths.get(word, word) for word in command.split()[1:]))
    assert (done.returncode, done.stderr) == (0, "")
    assert plane.helm("uninstall", "-n", NAMESPACE, "warmroute").returncode == 0


def static(*backends, **flags):
    flags = {name.replace("_", "-"): value for name, value in flags.items()}
    listed = {"static-backends": [b.url for b in backends], "static-models": ["m"] * len(backends)}
    return {"engines": {"discovery": "static"}, "flags": listed | flags}


def test_flags_of_each_type_reach_the_router(release, start_backend):
    values = static(
        start_backend(),
        start_backend(),
        kv_index_max_blocks=8_000_000,
        loadaware_beta=0.5,
        priority_default=0,
        resume_streams=True,
        log_stats=False,
        session_key='a: "b" #c',
    )
    release.install(**values, extraArgs=["--threads", 1])
    assert release.rights() == set()
    assert not release.pod["spec"]["automountServiceAccountToken"]
    assert "--log-stats" not in release.container["args"]
    assert set(release.container["args"]) >= {
        *("--kv-index-max-blocks=8000000", "--loadaware-beta=0.5", "--priority-default=0"),
        *("--resume-streams", '--session-key=a: "b" #c'),
    }
    router = release.start_router()
    assert len(engine_ids(router)) == 2
    assert "on 1 thread" in router.logs


def test_secrets_give_tls_client_keys_and_the_engines_key(plane, release, backend, authority):
    certificate, key = authority.issue()
    add_secret(plane, "tls", {"tls.crt": certificate.read_text(), "tls.key": key.read_text()})
    add_secret(plane, "clients", {"keys.yaml": "keys: [{name: a, key: sk-client}]"})
    add_secret(plane, "engines", {"vllmApiKey": "sk-engine"})
    values = static(backend)
    values["engines"]["keySecret"] = {"name": "engines"}
    router = release.install(**values, tlsSecret="tls", clientKeysSecret="clients").start_router()

    trust = ssl.create_default_context(cafile=authority.certificate)
    probe = release.container["livenessProbe"]["httpGet"]
    origin = f"{probe['scheme'].lower()}://127.0.0.1:{router.port}"
    assert urllib.request.urlopen(origin + probe["path"], context=trust).status == 200
    headers = {"Authorization": "Bearer sk-client", "Content-Type": "application/json"}
    chat = urllib.request.Request(f"{origin}/v1/completions", b'{"model":"m"}', headers)
    assert urllib.request.urlopen(chat, context=trust).status == 200
    assert backend.requests[0].headers["authorization"] == "Bearer sk-engine"


@pytest.mark.parametrize("in_secret", [False, True])
def test_replicas_meet_in_the_store(plane, release, backend, own, in_secret):
    redis = own(Redis("--requirepass", "hunter2" if in_secret else ""))
    state = {"url": redis.url}
    if in_secret:
        add_secret(plane, "state", {"url": f"redis://:hunter2@{redis.address}"})
        state = {"urlSecret": {"name": "state"}}
    release.install(**static(backend), replicas=2, state=state)
    assert "hunter2" not in json.dumps(release.deployment)
    for router in [release.start_router(), release.start_router()]:
        wait_for_peers(router, 1)


def test_an_upgrade_adds_storage_lmcache_and_placement(release):
    release.install()
    ports = {"lmcache-controller-port": 9000, "lmcache-controller-reply-port": 9001}
    release.install(
        flags=ports | {"enable-batch-api": True},
        storageClaim="files",
        image={"tag": 20260101, "pullSecrets": [{"name": "registry"}]},
        nodeSelector={"pool": "cpu"},
        tolerations=[{"operator": "Exists"}],
        env=[{"name": "PYTHONHASHSEED", "value": "123"}],
        volumes=[{"name": "handlers", "configMap": {"name": "handlers"}}],
        volumeMounts=[{"name": "handlers", "mountPath": "/handlers"}],
    )
    service = release.get("api/v1", "services")["spec"]
    assert [port["port"] for port in service["ports"]] == [80, 9000, 9001]
    assert f"--lmcache-advertised-host={NAME}.{NAMESPACE}.svc" in release.container["args"]
    assert release.deployment["spec"]["strategy"] == {"type": "Recreate"}
    assert release.container["image"] == "warmroute:20260101"
    assert release.pod["spec"]["nodeSelector"] == {"pool": "cpu"}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicaCount": 2}, "replicaCount"),
        ({"httpRoute": {"enabled": True}}, "set httpRoute.parentRefs"),
        ({"picker": {"enabled": True}, "engines": {"discovery": "static"}}, "are pods"),
        ({"autoscaling": {"enabled": True}, "storageClaim": "files"}, "needs replicas: 1"),
        ({"engines": {"discovery": "pods"}}, "pod-ip"),
        ({"flags": {"routing_logic": "auto"}}, "routing_logic"),
        ({"flags": {"drain-timeout": 600}}, "set drain.timeoutSeconds"),
        ({"replicas": 2, "storageClaim": "files"}, "needs replicas: 1"),
        ({"replicas": 2, "flags": {"enable-batch-api": True}}, "needs replicas: 1"),
        (
            {"service": {"type": "LoadBalancer"}, "flags": {"lmcache-controller-port": 9000}},
            "no authentication",
        ),
    ],
)
def test_a_mistake_in_the_values_is_named(release, values, complaint):
    rendered = release.helm("template", **values)
    assert rendered.returncode == 1
    assert complaint in rendered.stderr


@pytest.mark.parametrize(("given", "missing"), [(0, "engines.selector"), (2, "image.repository")])
def test_a_missing_value_is_named(plane, given, missing):
    assert f"set {missing}" in plane.helm("template", CHART, *REQUIRED[given : given + 2]).stderr
