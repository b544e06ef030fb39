"""A real Envoy that asks an endpoint picker where each request should go."""

import json
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from support.client import Client
from support.process import Process, Router, output_of
from support.wait import wait_for

DESTINATION = "x-gateway-destination-endpoint"
# Envoy turns this header into the subset hint.
SUBSET_HEADER = "x-test-subset"
DUPLEX = "FULL_DUPLEX_STREAMED"
Config = dict[str, Any]


@cache
def envoy_folder() -> Path:
    return Path(output_of("envoy"))


def endpoint_of(engine: Any) -> str:
    """Takes a URL, or anything that has one."""
    return str(urlsplit(getattr(engine, "url", engine)).netloc)


def grpc_port_of(router: Process) -> int:
    return int(router.wait_for_log(r"Picking endpoints on \S+:(\d+)")[1])


def _typed(name: str, kind: str, **fields: Any) -> Config:
    kind = f"type.googleapis.com/envoy.extensions.{kind}"
    return {"name": name, "typed_config": {"@type": kind, **fields}}


def _address(endpoint: str) -> Config:
    host, _, port = endpoint.rpartition(":")
    return {"socket_address": {"address": host, "port_value": int(port)}}


def _static_cluster(name: str, endpoints: Sequence[str]) -> Config:
    members = [{"endpoint": {"address": _address(each)}} for each in endpoints]
    assignment = {"cluster_name": name, "endpoints": [{"lb_endpoints": members}]}
    return {"name": name, "type": "STATIC", "load_assignment": assignment}


def _policy(name: str, kind: str, **fields: Any) -> Config:
    policy = _typed(name, f"load_balancing_policies.{name}.v3.{kind}", **fields)
    return {"policies": [{"typed_extension_config": policy}]}


def _engines_cluster(endpoints: Sequence[str], is_picked: bool) -> Config:
    if not endpoints:
        by_header = {"use_http_header": True, "http_header_name": DESTINATION}
        cluster = {"name": "engines", "type": "ORIGINAL_DST", "lb_policy": "CLUSTER_PROVIDED"}
        return cluster | {"original_dst_lb_config": by_header}
    if not is_picked:
        return _static_cluster("engines", endpoints)

    def key(name: str) -> Config:
        return {"key": "envoy.lb", "path": [{"key": name}]}

    policy = _policy(
        "override_host",
        "OverrideHost",
        override_host_sources=[{"metadata": key(DESTINATION)}],
        selected_host_key=key(f"{DESTINATION}-served"),
        fallback_policy=_policy("round_robin", "RoundRobin"),
    )
    return _static_cluster("engines", endpoints) | {"load_balancing_policy": policy}


def over_http2(cluster: Config) -> Config:
    options = "upstreams.http.v3.HttpProtocolOptions"
    http2 = _typed("", options, explicit_http_config={"http2_protocol_options": {}})
    cluster["typed_extension_protocol_options"] = {
        f"envoy.extensions.{options}": http2["typed_config"]
    }
    return cluster


def _picker_cluster(port: int, tls: bool) -> Config:
    cluster = over_http2(_static_cluster("picker", [f"127.0.0.1:{port}"]))
    if tls:
        kind = "transport_sockets.tls.v3.UpstreamTlsContext"
        cluster["transport_socket"] = _typed(
            "tls", kind, common_tls_context={"alpn_protocols": ["h2"]}
        )
    return cluster


def _picker_filters(modes: Config) -> list[Config]:
    hint = {"metadata_namespace": "envoy.lb.subset_hint", "key": f"{DESTINATION}-subset"}
    mode = {
        f"{side}_{part}_mode": "SEND"
        for side in ("request", "response")
        for part in ("header", "trailer")
    }
    return [
        _typed(
            "subset",
            "filters.http.header_to_metadata.v3.Config",
            request_rules=[{"header": SUBSET_HEADER, "on_header_present": hint}],
        ),
        _typed(
            "picker",
            "filters.http.ext_proc.v3.ExternalProcessor",
            grpc_service={"envoy_grpc": {"cluster_name": "picker"}},
            processing_mode=mode
            | {"request_body_mode": DUPLEX, "response_body_mode": DUPLEX}
            | modes,
            metadata_options={
                "receiving_namespaces": {"untyped": ["envoy.lb"]},
                "forwarding_namespaces": {"untyped": ["envoy.lb", "envoy.lb.subset_hint"]},
            },
        ),
    ]


def envoy_config(
    picker_port: int | None, engines: Sequence[Any], tls: bool, modes: Config
) -> Config:
    route: Config = {"cluster": "engines", "timeout": "0s"}
    if engines:
        route["retry_policy"] = {"retry_on": "connect-failure", "num_retries": 2}
    host = {"name": "all", "domains": ["*"], "routes": [{"match": {"prefix": "/"}, "route": route}]}
    manager = _typed(
        "http",
        "filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix="gateway",
        route_config={"virtual_hosts": [host]},
        http_filters=[
            *(_picker_filters(modes) if picker_port else []),
            _typed("router", "filters.http.router.v3.Router"),
        ],
    )
    clusters = [_engines_cluster(list(map(endpoint_of, engines)), bool(picker_port))]
    if picker_port:
        clusters.append(_picker_cluster(picker_port, tls))
    most = dict.fromkeys(["max_connections", "max_requests", "max_pending_requests"], 10_000)
    listener = {
        "name": "gateway",
        "address": _address("127.0.0.1:0"),
        "filter_chains": [{"filters": [manager]}],
    }
    return {
        "static_resources": {
            "listeners": [listener],
            "clusters": [each | {"circuit_breakers": {"thresholds": [most]}} for each in clusters],
        }
    }


class Envoy(Process, Client):
    """With `engines` it reads the destination from metadata, and without them from the header.
    Without a picker it takes them in turn. `modes` replace those of ext_proc, and `config` all."""

    def __init__(
        self,
        picker: Router | int | None,
        engines: Sequence[Any] = (),
        *,
        tls: bool = True,
        config: Config | None = None,
        **modes: str,
    ) -> None:
        port = grpc_port_of(picker) if isinstance(picker, Process) else picker
        config = config or envoy_config(port, engines, tls, modes)
        config["admin"] = {"address": _address("127.0.0.1:0")}
        self._folder = tempfile.TemporaryDirectory(prefix="warmroute-envoy-")
        file, admin = Path(self._folder.name, "envoy.json"), Path(self._folder.name, "admin")
        file.write_text(json.dumps(config))
        flags = ["--concurrency", 1, "--disable-hot-restart", "--admin-address-path", admin]
        Process.__init__(self, [envoy_folder() / "envoy/_bin/envoy", "-c", file, *flags])
        self.wait_for_log("starting workers")
        self.admin = Client(f"http://{wait_for(admin.read_text)}")
        wait_for(lambda: self.admin.get("/ready").status == 200, "Envoy")
        Client.__init__(self, "http://" + self.admin.get("/listeners").text.strip().split("::")[1])

    def stop(self) -> None:
        self.hang_up()
        self.kill()
        self._folder.cleanup()
