"""A real kube-apiserver and etcd on loopback, with RBAC on. There is no kubelet and there are no
controllers, so the caller writes each pod's status."""

import contextlib
import http.client
import json
import secrets
import ssl
import subprocess
from pathlib import Path

import yaml

from support import kubernetes
from support.certificates import Authority
from support.kubernetes import NAMESPACE, Manifest, ServiceAccount
from support.metrics import Metrics
from support.process import ROOT, Process, output_of
from support.wait import PATIENCE_S, wait_for
from support.wire import free_port

CORE = f"/api/v1/namespaces/{NAMESPACE}"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RBAC = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{NAMESPACE}"

# The Roles that production-stack gives its router.
_READ = ["get", "watch", "list"]
CHART_PODS_ROLE = {"resources": ["pods"], "verbs": [*_READ, "patch"]}
CHART_SERVICES_ROLE = CHART_PODS_ROLE | {"resources": ["pods", "services", "endpoints"]}
OPERATOR_ROLE = {"resources": ["pods"], "verbs": _READ}


class ApiError(Exception):
    pass


class ControlPlane:
    def __init__(self, folder: Path) -> None:
        installer = ROOT / "scripts" / "kubernetes-server"
        self._programs = Path(subprocess.check_output(installer, text=True).strip())
        self._folder = folder
        self.authority = Authority(folder / "authority")
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self._admin = ssl.create_default_context(cafile=self.authority.certificate)
        self._admin_files = self.authority.issue(subject="/O=system:masters/CN=admin")
        self._admin.load_cert_chain(*self._admin_files)
        self._certificate, self._key = self.authority.issue()
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._etcd = self._start_etcd()
        self._server: Process | None = None
        try:
            self.start_server()
            self.call("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
            self.create("serviceaccounts", {"metadata": {"name": "default"}})
        except BaseException:
            self.stop()
            raise

    def start_server(self) -> None:
        flags = {
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "etcd-servers": self._etcd_url,
            "authorization-mode": "RBAC",
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.0.0.0/24",
            "tls-cert-file": self._certificate,
            "tls-private-key-file": self._key,
            "client-ca-file": self.authority.certificate,
            "service-account-issuer": self.url,
            "service-account-key-file": self._certificate,
            "service-account-signing-key-file": self._key,
        }
        self._server = self._start("kube-apiserver", flags)
        wait_for(self._is_ready, "kube-apiserver", 4 * PATIENCE_S)

    def kill_server(self) -> None:
        if self._server:
            self._server.kill()

    def stop(self) -> None:
        self.kill_server()
        self._etcd.kill()

    def call(self, method: str, path: str, body: Manifest | None = None) -> Manifest:
        """As the cluster's administrator."""
        return dict(json.loads(self._request(method, path, body)))

    def helm(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        """As the cluster's administrator."""
        cluster = {"server": self.url, "certificate-authority": self.authority.certificate}
        user = dict(zip(["client-certificate", "client-key"], self._admin_files, strict=True))
        env = kubernetes.write_kubeconfig(self._folder / "admin.json", cluster, user)
        return subprocess.run(
            [self._programs / "helm", *map(str, arguments)],
            env=env | {"HOME": str(self._folder)},
            capture_output=True,
            text=True,
            timeout=4 * PATIENCE_S,
        )

    def define(self, plural: str, group: str | None = None) -> str:
        """Installs a custom resource's real definition, perhaps under another API group, and gives
        the path of its objects."""
        [file] = Path(output_of("resource-definitions")).glob(f"*_{plural}.yaml")
        definition = yaml.safe_load(file.read_text())
        group = definition["spec"]["group"] = group or definition["spec"]["group"]
        definition["metadata"]["name"] = f"{plural}.{group}"
        definition["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, test"}
        [version] = [each["name"] for each in definition["spec"]["versions"] if each["storage"]]
        path = f"/apis/{group}/{version}/namespaces/{NAMESPACE}/{plural}"
        if not self._serves(path):
            self.call("POST", DEFINITIONS, definition)
            wait_for(lambda: self._serves(path), path)
        return path

    def _serves(self, path: str) -> bool:
        with contextlib.suppress(ApiError):
            return bool(self.call("GET", path))
        return False

    def metrics(self) -> Metrics:
        return Metrics(self._request("GET", "/metrics"))

    def _request(self, method: str, path: str, body: Manifest | None = None) -> str:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=self._admin, timeout=PATIENCE_S
        )
        with contextlib.closing(connection):
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, {"Content-Type": kind})
            reply = connection.getresponse()
            text = reply.read().decode()
        if reply.status >= 300:
            raise ApiError(f"{method} {path}: {reply.status} {text}")
        return text

    def create(self, plural: str, manifest: Manifest) -> None:
        self.call("POST", f"{CORE}/{plural}", manifest)

    def patch(self, path: str, change: Manifest) -> None:
        self.call("PATCH", f"{CORE}/{path}", change)

    def add_pod(self, name: str, ip: str, **labels: str) -> None:
        manifest = kubernetes.pod(name, ip, **labels)
        # With a node, a deleted pod stays as terminating for its grace period.
        manifest["spec"]["nodeName"] = "node"
        self.create("pods", manifest)
        self.patch(f"pods/{name}/status", {"status": manifest["status"]})

    def delete(self, path: str, grace_s: int = 0) -> None:
        self.call("DELETE", f"{CORE}/{path}?gracePeriodSeconds={grace_s}")

    def grant(self, role: Manifest, kind: str, name: str, namespace: str = NAMESPACE) -> None:
        metadata = {"metadata": {"name": name}}
        rbac = RBAC.removesuffix(NAMESPACE) + namespace
        self.call("POST", f"{rbac}/roles", metadata | {"rules": [{"apiGroups": [""]} | role]})
        subject = {"kind": kind, "name": name}
        if kind == "ServiceAccount":
            subject["namespace"] = NAMESPACE
        binding = {"subjects": [subject], "roleRef": {"kind": "Role", "name": name}}
        self.call("POST", f"{rbac}/rolebindings", metadata | binding)

    def service_account(self, role: Manifest, name: str | None = None) -> ServiceAccount:
        name = name or f"router-{secrets.token_hex(4)}"
        self.grant(role, "ServiceAccount", name)
        return self.mount(self.issue_token(name))

    def mount(self, token: str) -> ServiceAccount:
        folder = self._folder / f"account-{secrets.token_hex(4)}"
        return ServiceAccount(folder, self.port, self.authority.certificate, token)

    def issue_token(self, account: str) -> str:
        """Makes the account, which must not exist."""
        self.create("serviceaccounts", {"metadata": {"name": account}})
        return self.token_of(account)

    def token_of(self, account: str, namespace: str = NAMESPACE) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return str(self.call("POST", path, {"spec": {}})["status"]["token"])

    def _start_etcd(self) -> Process:
        peer_url = f"http://127.0.0.1:{free_port()}"
        flags = {
            "data-dir": self._folder / "etcd",
            "unsafe-no-fsync": "true",
            "listen-client-urls": self._etcd_url,
            "advertise-client-urls": self._etcd_url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
        }
        return self._start("etcd", flags)

    def _start(self, program: str, flags: Manifest) -> Process:
        return Process([self._programs / program, *(f"--{k}={v}" for k, v in flags.items())])

    def _is_ready(self) -> bool:
        assert self._server and self._server.popen.poll() is None, (
            self._server and self._server.logs
        )
        try:
            self._request("GET", "/readyz")
        except (OSError, ApiError):
            return False
        return True
