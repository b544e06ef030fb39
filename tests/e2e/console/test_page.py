"""The page, in headless Chromium."""

import re

from playwright.sync_api import expect
from support.wait import wait_for

MARKUP = "<img src=x onerror=alert(1)><b>&amp;\"'"


def rows(page, table):
    return page.get_by_role("table", name=table).locator("tbody tr")


def test_a_decision_opens_by_keyboard_and_names_stay_text(page, start_console, start_backend):
    backends = [start_backend(model=MARKUP) for _ in range(2)]
    router = start_console(backends=[*backends, start_backend(model="z")])
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(router.url + "/console")
    expect(page.locator("#decisions")).to_contain_text("No decisions yet")
    expect(page.locator("#models li").first).to_contain_text(MARKUP)
    expect(rows(page, "Engines").first).to_contain_text(MARKUP)

    reply = router.chat("private words", MARKUP, {"X-Request-Id": "<i>id</i>"})
    summary = page.locator("#decisions button.summary")
    summary.press("Enter")
    expect(rows(page, "Candidates")).to_have_count(2)
    expect(page.locator(".chosen")).to_contain_text(reply.headers["X-Backend"][len("http://") :])
    expect(page.locator("#decisions .facts").first).to_contain_text("<i>id</i>")

    # The list waits for its reader, who keeps the focus.
    router.chat(model="z")
    expect(page.get_by_role("button", name="Show 1 newer")).to_be_visible()
    expect(summary).to_be_focused()

    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#explanation")).to_contain_text("It would go to")
    page.locator("#explain-body").fill('{"model": "<u>absent</u>"}')
    page.get_by_role("button", name="Explain").click()
    expect(page.locator("#explanation .error")).to_contain_text("<u>absent</u>")

    assert page.locator("main :is(img, b, i, u)").count() == 0
    assert "private" not in page.content()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_asks_for_the_admin_key_and_tells_when_the_router_is_gone(page, keyed_router):
    page.goto(keyed_router.url + "/console/")
    field = page.get_by_label("Admin key")
    for key, problem in [("sk-wröng€", "not known"), ("sk-team", "not an admin key")]:
        field.fill(key)
        field.press("Enter")
        expect(page.locator("#key-error")).to_contain_text(problem)
        expect(page.locator("main")).to_be_hidden()
    field.fill("sk-admin")
    field.press("Enter")
    expect(rows(page, "Engines")).to_have_count(1)
    page.reload()
    expect(page.get_by_role("status")).to_have_text("Live")

    keyed_router.stop()
    expect(page.get_by_role("status")).to_have_text("Disconnected")
    expect(rows(page, "Engines")).to_have_count(1)

    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("status")).to_contain_text("Paused at")
    expect(page.locator("#trouble")).to_contain_text("This is how things stood at")
    expect(page.locator("main")).to_have_class("stale")


def test_a_thousand_engines_are_paged_with_trouble_first(page, start_console, backend):
    router = start_console(backends=[backend])
    state = router.get("/console/state").json()
    engine = state["engines"][0]
    state["engines"] = [engine | {"name": f"{MARKUP}-{n}.", "load": n} for n in range(1000)]
    state["engines"][700]["health"] = "unreachable"
    page.route("**/console/state?*", lambda route: route.fulfill(json=state))
    page.goto(router.url + "/console")
    engines = rows(page, "Engines")
    expect(engines).to_have_count(12)
    expect(engines.first).to_contain_text(f"{MARKUP}-700.")
    page.get_by_role("button", name="Load", exact=True).click()
    page.get_by_role("button", name="Next").click()
    expect(engines.first).to_contain_text("-987.")
    page.get_by_label("Filter engines").fill("-42.")
    expect(engines).to_have_count(1)
    page.get_by_label("Filter engines").fill("absent")
    expect(page.locator("#engines")).to_contain_text("No engine matches")


def test_a_newcomer_switches_policy_and_kills_and_revives_an_engine(page, demo):
    page.goto(demo.url + "/console")
    page.get_by_role("button", name="loadaware", exact=True).click()
    expect(page.locator("#policy code")).to_have_text("loadaware")
    address = rows(page, "Engines").first.locator(".name").first.inner_text()
    engine = rows(page, "Engines").filter(has_text=address)
    engine.get_by_role("button", name="Kill").click()
    # It is ejected only if some user's session is on it.
    expect(engine).to_contain_text(re.compile("unreachable|has stopped answering"))
    assert demo.chat(model="demo", max_tokens=1).status == 200
    engine.get_by_role("button", name="Revive").click()
    expect(engine).to_contain_text("ready")
    expect(engine).to_contain_text("events live")
    assert demo.get("/console/demo").json()["routed"]["failed"] == 0


def test_a_newcomer_makes_an_engine_sick_and_no_request_fails(page, demo):
    page.goto(demo.url + "/console")
    address = rows(page, "Engines").first.locator(".name").first.inner_text()
    page.get_by_role("button", name=f"Fail {address}").click()
    expect(page.get_by_role("list", name="Trouble")).to_contain_text(f"Engine {address}")
    page.get_by_role("button", name="retried", exact=True).click()
    page.locator("#requests button.summary").first.click()
    expect(page.locator("#requests .timeline")).to_contain_text(f"Attempt 1 {address}")

    page.get_by_role("button", name=f"Heal {address}").click()
    expect(page.get_by_role("button", name=f"Slow {address}")).to_be_visible()
    served = demo.get("/console/demo").json()["routed"]["requests"]
    wait_for(lambda: demo.get("/console/demo").json()["routed"]["requests"] > served + 3)
    assert demo.get("/console/demo").json()["routed"]["failed"] == 0
    assert demo.get("/console/requests?list=failed").json()["requests"] == []
