"""The routers and their settings. docs/benchmarks.md gives the reasons for the rivals'."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from common.routers import NginxTuning, Setup
from support.process import BINARY

ENGINES = 4
POLICIES = ("auto", "roundrobin", "session", "prefixaware", "kvaware", "loadaware", "priority")
DISAGGREGATED = ("disaggregated_prefill", "disaggregated_prefill_orchestrated")
ROLES = ("prefill", "prefill", "decode", "decode")
# Above the slow engine's longest answer, and short enough for three tries before a client gives up.
RIVAL_TIMEOUT_S = 6

RUST_FLAGS = (
    *("--request-timeout-secs", str(RIVAL_TIMEOUT_S)),
    *("--retry-max-retries", "5", "--retry-initial-backoff-ms", "10"),
    *("--cb-failure-threshold", "3", "--cb-success-threshold", "1"),
    *("--cb-timeout-duration-secs", "10"),
    *("--health-check-interval-secs", "1", "--health-check-timeout-secs", "1"),
    *("--health-failure-threshold", "2", "--health-success-threshold", "1"),
)
NGINX_RETRIES = (
    "proxy_next_upstream error timeout invalid_header http_500 http_502 http_503 http_504 http_429"
    f" non_idempotent; proxy_connect_timeout 1s; proxy_read_timeout {RIVAL_TIMEOUT_S}s;"
)


@dataclass(frozen=True)
class Contender:
    router: str
    policy: str
    role: str = ""  # of the sick engine, under a disaggregated policy
    by_load: bool = False  # a rival's second policy, for the sicknesses in which requests pile up

    def __str__(self) -> str:
        return f"{self.router} {self.policy}" + (f" ({self.role})" if self.role else "")

    def peers(self) -> list[int]:
        """The engines that share work with the sick one, which is one of them."""
        return [index for index in range(ENGINES) if self.role in ("", ROLES[index])]

    def setup(self, engines: Sequence[str], streamed: bool) -> Setup:
        setup = Setup(engines, self.policy, streaming=streamed, program=BINARY)
        if self.router == "nginx":
            method = "least_conn" if self.by_load else "hash $http_x_session_id consistent"
            # The engines close an idle connection after 5 s.
            tuning = NginxTuning(
                f"{method}; keepalive_timeout 4s;", "max_fails=1 fail_timeout=10s", NGINX_RETRIES
            )
            return replace(setup, nginx=tuning)
        if self.router != "warmroute":
            polling = ("--load-monitor-interval", "1") if self.router == "smg" else ()
            return replace(setup, rust_flags=("--policy", self.policy, *RUST_FLAGS, *polling))
        if self.role:
            labels = ("--prefill-model-labels", "prefill", "--decode-model-labels", "decode")
            return replace(setup, flags=("--static-model-labels", ",".join(ROLES), *labels))
        if self.policy == "session":
            return replace(setup, flags=("--session-key", "x-session-id"))
        return setup


CONTENDERS = [
    *(Contender("warmroute", policy) for policy in POLICIES),
    *(Contender("warmroute", policy, role) for policy in DISAGGREGATED for role in ROLES[1:3]),
    # Its cache_aware gives chats no affinity.
    Contender("vllm-router", "consistent_hash"),
    Contender("vllm-router", "power_of_two", by_load=True),
    Contender("smg", "cache_aware"),
    Contender("smg", "least_load", by_load=True),
    Contender("nginx", "hash"),
    Contender("nginx", "least_conn", by_load=True),
]
