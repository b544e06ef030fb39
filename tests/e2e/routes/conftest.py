import json
import signal

import pytest
from support.wait import wait_for


@pytest.fixture
def start_routed(start_router, tmp_path):
    """Starts a router with these routes. Its set_routes() returns once new ones are in force."""
    path = tmp_path / "config.json"

    def start(routes, *flags, **options):
        path.write_text(json.dumps({"routes": routes}))
        router = start_router("--dynamic-config-json", path, *flags, **options)

        def set_routes(changed):
            before = router.get("/health").json()["dynamic_config"]
            path.write_text(json.dumps({"routes": changed}))
            router.signal(signal.SIGHUP)
            wait_for(lambda: router.get("/health").json()["dynamic_config"] != before, "a reload")

        router.set_routes = set_routes
        return router

    return start


@pytest.fixture
def providers_flag(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "sk-cloud")

    def write(backend, *models):
        entry = {"name": "cloud", "type": "openai", "api_base": backend.url}
        entry["api_key_env_var"] = "CLOUD_KEY"
        entry["models"] = [{"id": model} for model in models]
        path = tmp_path / "providers.json"
        path.write_text(json.dumps({"external_providers": [entry]}))
        return "--external-providers-config", path

    return write
