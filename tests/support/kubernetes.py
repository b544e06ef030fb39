"""Kubernetes objects and credentials, for the scripted API server and the real one."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

Manifest = dict[str, Any]

NAMESPACE = "llm"
SELECTOR = "environment=test"
ENGINE_LABELS = {"environment": "test"}


def engine_id(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def pod_status(ip: str | None, ready: bool = True) -> Manifest:
    container = {"name": "vllm", "ready": ready, "image": "vllm", "imageID": "", "restartCount": 0}
    return {
        "phase": "Running",
        "podIP": ip,
        "podIPs": [{"ip": ip}] if ip else None,
        "containerStatuses": [container],
        "conditions": [{"type": "Ready", "status": str(ready)}],
    }


def pod(name: str, ip: str | None, **labels: str) -> Manifest:
    return {
        "metadata": {"name": name, "labels": ENGINE_LABELS | labels},
        "spec": {"containers": [{"name": "vllm", "image": "vllm"}]},
        "status": pod_status(ip),
    }


def service(name: str, model_label: str = "m") -> Manifest:
    return {
        "metadata": {"name": name, "labels": dict(ENGINE_LABELS)},
        "spec": {"selector": {"model": model_label}, "ports": [{"port": 8000}]},
    }


def endpoints(name: str, ready: bool) -> Manifest:
    # The API server refuses a loopback address here. Nothing connects to this one.
    subset = {"addresses" if ready else "notReadyAddresses": [{"ip": "192.0.2.1"}]}
    return {"metadata": {"name": name}, "subsets": [subset | {"ports": [{"port": 8000}]}]}


def inference_pool(ports: list[int], **labels: str) -> Manifest:
    spec = {
        "selector": {"matchLabels": labels or ENGINE_LABELS},
        "targetPorts": [{"number": port} for port in ports],
        "endpointPickerRef": {"name": "picker", "port": {"number": 9002}},
    }
    return {"metadata": {"name": "pool"}, "spec": spec}


def objective(name: str, priority: int, **reference: Any) -> Manifest:
    reference = reference or {"poolRef": {"name": "pool"}}
    return {"metadata": {"name": name}, "spec": {"priority": priority, **reference}}


def model_rewrite(name: str, model: str | None, **weights: int) -> Manifest:
    rule: Manifest = {"targets": [{"modelRewrite": to, "weight": n} for to, n in weights.items()]}
    if model:
        rule["matches"] = [{"model": {"value": model}}]
    return {"metadata": {"name": name}, "spec": {"poolRef": {"name": "pool"}, "rules": [rule]}}


# As llm-d's chart writes them, but on free ports.
POOL_FLAGS = [
    *("--pool-name", "pool", "--pool-namespace", NAMESPACE),
    *("--pool-group", "inference.networking.k8s.io", "--config-file", "/config/plugins.yaml"),
    *("--tracing=false", "--v", "1", "--health-checking=true", "--metrics-endpoint-auth=false"),
    *("--grpc-port", "0", "--grpc-health-port", "0", "--metrics-port", "0"),
]


def discovery_flags(engine_port: int) -> list[str]:
    return [
        *("--service-discovery", "k8s", "--k8s-port", str(engine_port)),
        *("--k8s-namespace", NAMESPACE, "--k8s-label-selector", SELECTOR),
    ]


class ServiceAccount:
    """The files and variables that a pod is given."""

    def __init__(self, folder: Path, port: int, roots: Path, token: str) -> None:
        self.folder = folder
        folder.mkdir()
        (folder / "ca.crt").write_bytes(roots.read_bytes())
        (folder / "namespace").write_text(NAMESPACE)
        self.replace_token(token)
        self.flags = ["--k8s-service-account-dir", str(folder)]
        self.env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(port)}

    def replace_token(self, token: str) -> None:
        (self.folder / "next").write_text(token + "\n")
        os.replace(self.folder / "next", self.folder / "token")


def write_kubeconfig(path: Path, cluster: Manifest, user: Manifest) -> dict[str, str]:
    """Gives the variable that names the file."""
    config = {
        "current-context": "here",
        "contexts": [{"name": "here", "context": {"cluster": "local", "user": "router"}}],
        "clusters": [{"name": "local", "cluster": cluster}],
        "users": [{"name": "router", "user": user}],
    }
    path.write_text(json.dumps(config, default=str))
    return {"KUBECONFIG": str(path)}
