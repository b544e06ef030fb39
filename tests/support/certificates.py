"""Throwaway certificates, made by the openssl command."""

import ssl
import subprocess
from pathlib import Path

LOOPBACK_NAMES = "DNS:localhost,IP:127.0.0.1,IP:::1"


class Authority:
    """A certificate authority. Peers trust the file `certificate`."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._issued = 0
        self.certificate, self._key = self._make(f"/CN=authority {folder.name}")

    def issue(self, names: str = LOOPBACK_NAMES, subject: str = "/CN=test") -> tuple[Path, Path]:
        """The files of a new certificate and its key."""
        return self._make(
            subject,
            *("-CA", self.certificate, "-CAkey", self._key),
            *("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"),
        )

    def server_context(self, names: str = LOOPBACK_NAMES) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(names))
        return context

    def _make(self, subject: str, *options: str | Path) -> tuple[Path, Path]:
        self._issued += 1
        certificate, key = (self._folder / f"{self._issued}.{kind}" for kind in ("crt", "key"))
        command = "openssl req -x509 -days 2 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        subprocess.run(
            [*command.split(), "-subj", subject, "-out", certificate, "-keyout", key, *options],
            check=True,
            capture_output=True,
        )
        return certificate, key
