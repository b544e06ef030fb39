"""A real outbound proxy, on loopback."""

import re
import socket
from pathlib import Path

from support.process import Process

USER, PASSWORD = "router", "open-sesame"


class Tinyproxy(Process):
    """Wants a password. `url` has it, with a character escaped as a URL's often are."""

    def __init__(self, folder: Path) -> None:
        # It cannot listen on port 0. A bound socket keeps others from being given this port.
        with socket.socket() as reservation:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("127.0.0.1", 0))
            port = reservation.getsockname()[1]
            config = folder / f"tinyproxy-{port}.conf"
            config.write_text(
                f"Listen 127.0.0.1\nPort {port}\nLogLevel Info\nBasicAuth {USER} {PASSWORD}\n"
            )
            super().__init__(["tinyproxy", "-d", "-c", config])
            try:
                self.wait_for_log("Accepting connections")
            except BaseException:
                self.kill()
                raise
        self.address = f"127.0.0.1:{port}"
        self.url = f"http://{USER}:{PASSWORD.replace('-', '%2D')}@{self.address}"

    def requests(self) -> list[str]:
        """Each request's method and target."""
        return re.findall(r"Request \(file descriptor \d+\): (\S+ \S+)", self.logs)

    def stop(self) -> None:
        self.kill()
