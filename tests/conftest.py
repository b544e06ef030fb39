"""Fixtures that start things, and stop them when the test ends."""

import contextlib
import resource
import socket

import pytest

pytest.register_assert_rewrite("support")

from support.backend import Backend  # noqa: E402
from support.certificates import Authority  # noqa: E402
from support.process import Process, Router, SimEngine  # noqa: E402


def pytest_configure():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65535), most))


@pytest.fixture
def own():
    """Takes anything with a stop(), and stops it after the test, the last taken first."""
    with contextlib.ExitStack() as stack:

        def take(thing):
            if isinstance(thing, Process):
                # pytest shows this only for a test that failed.
                stack.callback(lambda: print(*thing.command, "\n" + thing.logs[-6000:]))
            stack.callback(thing.stop)
            return thing

        yield take


@pytest.fixture
def start_router(own):
    return lambda *flags, **options: own(Router(*flags, **options))


@pytest.fixture
def start_engine(own):
    return lambda *flags, **options: own(SimEngine(*flags, **options))


@pytest.fixture
def start_backend(own):
    return lambda *handler, **options: own(Backend(*handler, **options))


@pytest.fixture
def backend(start_backend):
    return start_backend()


@pytest.fixture
def router(start_router, backend):
    """A router with default settings in front of `backend`."""
    return start_router(backends=[backend])


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback address")
    return "::1"
