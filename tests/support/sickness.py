"""Makes a modelled engine sick, heals it, and asks what reached it."""

from typing import Any

from support.client import Client

SICKNESSES: dict[str, dict[str, Any]] = {
    "500": {"kind": "status", "status": 500},
    "503": {"kind": "status", "status": 503},
    "error_event": {"kind": "error_event"},
    "abort": {"kind": "abort"},
    "reset": {"kind": "reset"},
    "freeze": {"kind": "freeze"},
    "freeze_process": {"kind": "freeze_process"},
    "slow": {"kind": "slow", "factor": 20},
}


class SimControl(Client):
    def sicken(self, sickness: str, **members: Any) -> None:
        """Lasts until heal(). `members` are a fault's, such as `after_tokens` or `count`."""
        reply = self.post("/sim/faults", SICKNESSES[sickness] | members)
        assert reply.status == 200, reply

    def heal(self) -> None:
        assert self.request("DELETE", "/sim/faults").status == 200

    def attempts(self, path: str = "/v1/") -> list[dict[str, Any]]:
        """The requests under that path which reached the engine, even while it was sick."""
        return [each for each in self.get("/sim/requests").json() if each["path"].startswith(path)]
