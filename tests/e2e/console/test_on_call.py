"""What someone on call sees in the page when things go wrong."""

import re
import time

import pytest
from playwright.sync_api import expect
from support.backend import USAGE
from support.client import chat_body
from support.kv import token_ids
from support.wait import wait_for

PHONE = {"width": 360, "height": 740}
RED = "rgb(201, 42, 42)"


def rows(page, table):
    return page.get_by_role("table", name=table).locator("tbody tr")


def address(backend):
    return backend.url.removeprefix("http://")


def fail(request):
    request.reply({"error": {"message": "broken"}}, 500)


def test_when_every_reply_is_500_it_is_plotted_and_red(page, start_console, backend):
    backend.handler = fail
    router = start_console("--tenant-header=x-team", backends=[backend])
    page.goto(router.url + "/console")
    headline = page.get_by_role("group", name="Failed requests a second").locator("strong")
    expect(headline).to_have_text("0")
    expect(page.get_by_role("list", name="Trouble")).to_be_hidden()
    for _ in range(5):
        assert router.chat(headers={"x-team": "search"}).status == 500
    expect(headline).to_have_css("color", RED)
    for table in ("Engines", "Routes", "Tenants"):
        expect(rows(page, table).locator("[data-label=Failed]")).to_have_text("5")
        expect(rows(page, table).get_by_text("5 of the last 5 failed")).to_have_css("color", RED)

    page.get_by_role("list", name="Trouble").get_by_role("button", name="search").click()
    expect(page.get_by_label("Find requests")).to_have_value("search")
    expect(page.locator("#requests .status.bad")).to_have_text(["failed, 500"] * 5)


@pytest.mark.parametrize(
    ("fault", "words"),
    [("fails", "failed"), ("slow", "slower than its peers"), ("queue", "29 waiting")],
)
def test_one_sick_engine_of_many_is_red_and_first(page, start_console, start_backend, fault, words):
    backends = [start_backend() for _ in range(14)]
    sick = backends[-1]
    if fault == "fails":
        sick.handler = fail
    elif fault == "slow":
        sick.handler = lambda request: (time.sleep(1), sick.answer(request))
    else:
        sick.metrics_text = "vllm:num_requests_waiting 29\n"
    router = start_console("--routing-logic=roundrobin", backends=backends)
    assert {router.chat().status for _ in range(3 * len(backends))} == {200}
    page.goto(router.url + "/console")
    first = rows(page, "Engines").first
    expect(first).to_contain_text(address(sick))
    expect(first.get_by_text(words)).to_have_css("color", RED)
    expect(page.locator("#engine-counts")).to_contain_text("1 in trouble")


def test_the_death_of_a_models_only_engine_is_red_with_no_traffic(page, start_console, backend):
    router = start_console("--engine-stats-interval=1", backends=[backend])
    wait_for(lambda: len(router.get("/console/state").json()["samples"]["entries"]) > 2)
    page.goto(router.url + "/console")
    expect(rows(page, "Engines")).to_contain_text("ready")
    backend.stop()
    expect(page.get_by_role("list", name="Trouble")).to_contain_text(address(backend))
    expect(page.locator("#models .status")).to_have_css("color", RED)


def test_a_link_with_an_id_draws_where_the_time_went(page, start_console, start_backend):
    sick, well = sorted((start_backend() for _ in range(2)), key=lambda each: each.url)
    sick.handler = lambda request: (time.sleep(1), fail(request))
    router = start_console("--routing-logic=roundrobin", backends=[sick, well])
    well.gate.shut()  # or the router might read the whole stream at once
    reply = router.open_stream()
    reply.read_until(b"Hi")
    time.sleep(0.01)
    well.gate.open()
    assert "[DONE]" in reply.text
    page.goto(f"{router.url}/console#find={reply.headers['X-Request-Id']}")
    expect(page.locator("#requests button.summary")).to_contain_text("200, retried, slow")
    lanes = page.get_by_role("list", name="Where its time went").locator("li")
    expect(lanes).to_contain_text(["Router", address(sick), address(well)])
    expect(lanes.last).to_contain_text(re.compile("to the first token.*of streaming"))
    failed, retry = (lanes.nth(n).locator("rect").first.bounding_box() for n in (1, 2))
    assert failed["width"] > retry["width"]
    assert retry["x"] > failed["x"] + failed["width"] / 2
    expect(page.locator("#requests .verdict")).to_have_count(2)

    page.get_by_label("Find requests").fill("no such id")
    expect(page.locator("#requests")).to_contain_text("No request matches")


def test_auto_says_why_it_passed_over_an_idle_engine(page, start_console, start_backend):
    backends = [start_backend() for _ in range(2)]
    router = start_console("--tokenizer=m=engine", "--queue-max-requests=0", backends=backends)
    body = {"model": "m", "prompt": token_ids(1000, 3840)}
    holder = router.post("/v1/completions", body).headers["X-Backend"]
    (busy,) = (each for each in backends if each.url == holder)
    (engine_id,) = (
        each["id"]
        for each in router.get("/console/state").json()["engines"]
        if each["url"] == holder
    )
    busy.gate.shut()
    for _ in range(3):
        router.send(f"/v1/completions?id={engine_id}", {"model": "m", "prompt": "x"})
    busy.wait_for_requests(4)

    page.goto(router.url + "/console")
    page.locator("#explain-body").fill(f'{{"model": "m", "prompt": {token_ids(1000, 8000)}}}')
    page.get_by_role("button", name="Explain").click()
    explanation = page.locator("#explanation")
    expect(explanation.locator(".verdict")).to_contain_text(f"{address(busy)}lowest cost")
    expect(explanation.locator(".remark")).to_contain_text("has less load but would cost more")
    chosen = explanation.locator(".chosen")
    expect(chosen.locator("[data-label=Load]")).to_have_text("3")
    *terms, score = map(float, chosen.locator("td").all_inner_texts()[3:])
    assert len(terms) > 1
    assert sum(terms) == pytest.approx(score, abs=0.003)
    busy.gate.open()


def test_an_estimate_of_the_cache_stands_beside_the_engines_report(page, start_console, backend):
    usage = USAGE | {"prompt_tokens": 1600, "prompt_tokens_details": {"cached_tokens": 0}}
    backend.handler = lambda request: request.reply({"choices": [{"text": "Hi"}], "usage": usage})
    router = start_console("--tokenizer=m=engine", backends=[backend])
    for _ in range(2):
        router.post("/v1/completions", {"model": "m", "prompt": token_ids(1000, 1601)})
    page.goto(router.url + "/console")
    newest = page.locator("#decisions button.summary").first
    expect(newest).to_contain_text("≈100%")
    newest.click()
    facts = page.locator("#decisions .facts").first
    expect(facts).to_contain_text("0% reported by the engine, ≈100% estimated by the router")


def test_on_a_phone_long_names_differ_and_an_engines_id_is_found(
    page, start_console, start_backend
):
    names = [
        f"meta-llama/Llama-3.1-70B-Instruct-FP8-tuned-2026-{end}" for end in ("prod", "canary")
    ]
    backends = [start_backend(model=name) for name in names]
    router = start_console(backends=backends)
    engine_id = [router.chat(model=name) for name in names][1].headers["X-Warmroute-Engine"]
    page.set_viewport_size(PHONE)
    page.goto(router.url + "/console")
    expect(rows(page, "Routes")).to_have_count(2)
    for label in ("Filter engines", "Filter decisions", "Find requests"):
        page.get_by_label(label).fill(engine_id)
    for found in ("#engines tbody tr", "#decisions button.summary", "#requests button.summary"):
        expect(page.locator(found)).to_contain_text([names[1]])
        expect(page.locator(found)).to_have_count(1)
    expect(page.locator("#requests .timeline")).to_be_visible()
    assert out_of_sight(page) == []


def test_on_a_phone_the_demos_buttons_are_on_the_screen(page, demo):
    page.set_viewport_size(PHONE)
    page.goto(demo.url + "/console")
    expect(page.get_by_role("button", name="Kill").first).to_be_visible()
    expect(rows(page, "Tenants").first).to_be_visible()
    assert out_of_sight(page) == []


def out_of_sight(page):
    """The controls, cells and names that are cut short or lie beyond the screen's edge."""
    return page.locator("button, input, textarea, td, .name").evaluate_all(
        """all => all
          .filter(each => each.getBoundingClientRect().right > innerWidth ||
                          (each.matches('.name') && each.scrollWidth > each.clientWidth + 1))
          .map(each => each.outerHTML)"""
    )


def test_the_explain_form_takes_headers(page, start_console, start_backend):
    backends = [start_backend() for _ in range(4)]
    router = start_console("--routing-logic=session", "--session-key=x-user", backends=backends)
    page.goto(router.url + "/console")
    headers, explain = page.get_by_label("Headers"), page.get_by_role("button", name="Explain")
    for user in ("ann", "bob", "cy", "dee", "eve", "flo"):
        engine = router.post("/v1/chat/completions", chat_body(), {"x-user": user}).headers[
            "X-Backend"
        ]
        headers.fill(f"x-other: 1\n\nX-User: {user}")
        explain.click()
        expect(page.locator("#explanation .verdict")).to_contain_text(
            engine.removeprefix("http://") + "session"
        )
    for text, problem in [("x-user ann", "is not a header"), ("Cookie: a", "cannot set Cookie")]:
        headers.fill(text)
        explain.click()
        expect(page.locator("#explanation .error")).to_contain_text(problem)


def test_a_drain_is_shown_and_is_no_trouble(page, start_console, backend):
    router = start_console(backends=[backend])
    (engine_id,) = router.engine_ids()
    backend.gate.shut()
    router.send("/v1/chat/completions", chat_body())
    backend.wait_for_requests()
    assert router.post(f"/drain?id={engine_id}").status == 200
    page.goto(router.url + "/console")
    health = rows(page, "Engines").locator("[data-label=Health]")
    expect(health).to_have_text("draining")
    backend.gate.open()
    expect(health).to_have_text("drained")
    expect(page.get_by_role("list", name="Trouble")).to_be_hidden()
