import pytest
from support.tinyproxy import Tinyproxy


@pytest.fixture
def proxy(own, tmp_path):
    return own(Tinyproxy(tmp_path))


@pytest.fixture(scope="module")
def tls(authority):
    return authority.server_context()


@pytest.fixture
def trust(authority):
    return {"SSL_CERT_FILE": authority.certificate}
