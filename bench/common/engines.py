"""Modelled engines that can be killed and come back."""

from support.process import SimEngine

from common.processes import free_port


class MortalEngine:
    """Keeps its ports through a restart. As a context manager it is killed on exit."""

    def __init__(self, *flags: object) -> None:
        self._flags = ["--port", free_port(), *flags]
        self.process = SimEngine(*self._flags)
        self.url, self.model = self.process.url, self.process.model

    def kill(self) -> None:
        self.process.kill()

    def restart(self) -> None:
        self.kill()
        self.process = SimEngine(*self._flags)

    def __enter__(self) -> "MortalEngine":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
