"""Scripted engines that fall sick as vLLM 0.32 does, while their /health stays 200."""

import pytest
from support.client import chat_body
from support.process import policy_names

ERROR = {"error": {"message": "The core died", "type": "InternalServerError", "code": 500}}
BUSY = {"error": {"message": "The engine is busy", "type": "Service Unavailable", "code": 503}}
ROLE = {"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}]}


def stream(request, *events):
    request.start_stream()
    for event in events:
        request.send_event(event)
    request.end_stream()


def error_event(request):
    if request.json().get("stream"):
        stream(request, ERROR, "[DONE]")
    else:
        request.reply(ERROR, 500)


def abort(request):
    if request.json().get("stream"):
        stream(request, ROLE, "[DONE]")
    else:
        request.reply({"choices": [{"message": {"content": ""}, "finish_reason": "abort"}]})


SICKNESSES = {
    "500": lambda request: request.reply(ERROR, 500),
    "503": lambda request: request.reply(BUSY, 503),
    "error_event": error_event,
    "abort": abort,
    "reset": lambda request: request.reset(),
}


class Ward:
    """A router and its engines. The first engine is the one that falls sick."""

    def __init__(self, router, backends):
        self.router = router
        self.backends = backends
        self.sick = backends[0]
        self.count = 0

    def sicken(self, sickness, backends=None):
        for backend in backends or [self.sick]:
            backend.handler = SICKNESSES.get(sickness, sickness)

    def heal(self):
        for backend in self.backends:
            backend.handler = backend.answer

    def ask(self, model="m", **members):
        """A new conversation, of a new user."""
        self.count += 1
        body = chat_body(f"{self.count} is my question. " * 30, model, **members)
        return self.router.post("/v1/chat/completions", body, {"x-user": str(self.count)})

    def is_answered(self, **members):
        reply = self.ask(**members)
        return reply.status == 200 and "there" in reply.text and "error" not in reply.text

    def ejected(self):
        return self.router.metrics().value("warmroute_engines_ejected")

    def attempts(self):
        return sum(len(backend.requests) for backend in self.backends)


@pytest.fixture
def start_ward(start_router, start_backend):
    def start(*flags, policy="roundrobin", engines=3, prepare=None):
        backends = sorted((start_backend() for _ in range(engines)), key=lambda each: each.url)
        for backend in backends if prepare else ():
            prepare(backend)
        if policy.startswith("disaggregated"):
            flags += (
                "--static-model-labels=" + ",".join(["p", "d"] * (engines // 2)),
                "--prefill-model-labels=p",
                "--decode-model-labels=d",
            )
        flags += ("--routing-logic", policy, "--session-key=x-user", "--lmcache-controller-port=0")
        return Ward(start_router(*flags, backends=backends), backends)

    return start


@pytest.fixture(params=policy_names())
def policy(request):
    return request.param


@pytest.fixture(params=SICKNESSES)
def sickness(request):
    return request.param
