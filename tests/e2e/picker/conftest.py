import pytest
from support.envoy import Envoy


@pytest.fixture
def start_picker(start_router):
    return lambda *flags, **options: start_router("--grpc-port", 0, *flags, **options)


@pytest.fixture
def start_envoy(own):
    return lambda *arguments, **options: own(Envoy(*arguments, **options))
