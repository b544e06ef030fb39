import pytest
from playwright.sync_api import expect, sync_playwright
from support.client import Client
from support.process import BINARY, Process
from support.wait import PATIENCE_S

KEYS = """\
keys:
  - {name: operator, key: sk-admin, admin: true}
  - {name: team, key: sk-team}
"""


@pytest.fixture
def start_console(start_router):
    return lambda *flags, **options: start_router("--enable-console", *flags, **options)


@pytest.fixture
def keyed_router(start_router, backend, tmp_path):
    (tmp_path / "keys.yaml").write_text(KEYS)
    return start_router("--client-keys-file", tmp_path / "keys.yaml", backends=[backend])


@pytest.fixture
def demo(own):
    process = own(Process([BINARY, "demo", "--engines", 3, "--users", 6]))
    return Client(process.wait_for_log(r"(http://127\.0\.0\.1:\d+)/console$")[1])


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        # No name resolves, so the browser reaches nothing but the test's own router.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium", args=[offline])


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, or the page does what its policy forbids."""
    faults = []

    def note(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", note)
        yield page
    assert faults == []
