"""A phone, a keyboard, both colour schemes, and text that looks like markup."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.browser import PHONE, WIDE
from support.conversations import say
from support.credentials import stored_key
from support.long_history import MAYA, flagged_pair, remembered

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>&amp;#${1}'
PAST_THE_EDGE = """() => [...document.querySelectorAll("body *:not(svg *, h1 *)")]
  .filter((element) => element.checkVisibility({ visibilityProperty: true }))
  .filter((element) => [element.getBoundingClientRect()].some(({ left, right }) => left < 0 || right > innerWidth + 1))
  .map((element) => element.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def marked_up(site):
    """Markup and one very long word, wherever a producer can put text."""
    owner, text = {"tenant_id": "marked-up", "user_id": MARKUP}, f"{MARKUP} {'W' * 150}"
    labels = {"session_id": text, "name": MARKUP, "agent_id": MARKUP, "metadata": {MARKUP: text}}
    said = say(MARKUP, f"I keep bees {text}", "I use Postgres.", tenant_id="marked-up", **labels)
    record = remembered(owner, f"My badge says {text}", "2025-01-01", key=text, value={MARKUP: text}, tags=[MARKUP])
    pair = flagged_pair(owner, f"My desk is {MARKUP}", f"My desk is no {MARKUP}")
    site.publish([record, record | {"scope": MARKUP}, *pair], "commands")
    site.ingest([*said, owner | {"role": text, "content": "x"}])
    return owner


def tour(tab):
    """Open each part of the page in turn, and yield a selector for it."""
    tab.search("bees and my desk")
    tab(".hit").first.wait_for()
    yield "#hits"
    tab(".hit[href*='message=e-0']").first.click()
    tab(".marked").wait_for()
    yield "#conversation"
    tab.button("Context").click()
    tab("#context").wait_for()
    yield "#context"
    tab.button("Close the results").click()
    yield "#topics"
    tab.visit(**tab.place | {"panel": "facts"})(".fact", "flagged").first.click()
    tab(".pair").wait_for()
    tab.button("Edit").click()
    yield "#open-fact"
    tab.button("Close the fact").click()
    tab(".fact", "My badge").click()
    tab(".history li").wait_for()
    yield "#open-fact"
    tab("#letters").click()
    yield "dialog"
    tab.press("Escape")


def test_users_text_stays_text(site, new_tab, marked_up):
    tab = new_tab(site.guarded).visit(**marked_up)
    tab.sign_in(stored_key(site, marked_up["tenant_id"]))
    for part in tour(tab):
        if part != "#topics":
            expect(tab(part)).to_contain_text(MARKUP[:40])
        assert (tab.page.title(), tab("img").count(), tab("body script").count()) == ("memstream", 1, 0)
    tab("#scope").select_option(MARKUP)
    expect(tab(".fact")).to_have_count(1)
    assert (tab.place["user_id"], tab.place["scope"]) == (MARKUP, MARKUP)


@pytest.mark.parametrize(
    ("scheme", "viewport"), [("light", WIDE), ("dark", PHONE)], ids=["light and wide", "dark phone"]
)
def test_nothing_runs_off_the_screen_and_axe_finds_nothing_serious(new_tab, marked_up, scheme, viewport):
    def check():
        violations = tab.page.evaluate("async () => (await axe.run({ resultTypes: ['violations'] })).violations")
        serious = [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]
        assert (serious, tab.page.evaluate(PAST_THE_EDGE)) == ([], [])

    tab = new_tab(viewport=viewport, color_scheme=scheme).visit(**marked_up)
    tab.page.evaluate(Axe().axe_script)
    for part in tour(tab):
        expect(tab(part)).to_be_in_viewport()
        check()
    tab.visit(**MAYA, panel="graph", topic="gone", fact="gone")("#open-fact .problem").wait_for(state="attached")
    tab(".node").first.wait_for()
    check()
    tab.button("Sign in").click()
    tab.sign_in("msk_wrong")
    tab("dialog .problem").wait_for()
    check()
    red = tab.page.evaluate("Number(getComputedStyle(document.documentElement).backgroundColor.match(/\\d+/)[0])")
    assert (red < 128) == (scheme == "dark")


def test_on_a_phone_the_graph_can_be_read_and_swiped_past(new_tab):
    tab = new_tab(viewport=PHONE, has_touch=True, is_mobile=True).visit(**MAYA)
    tab("nav a", "Graph").tap()
    expect(tab("svg text:visible", "Terraform")).to_be_in_viewport()
    assert (
        min(tab("svg text:visible").evaluate_all("all => all.map((text) => text.getBoundingClientRect().height)")) >= 11
    )

    touch = tab.page.context.new_cdp_session(tab.page)
    for kind, points in [("touchStart", [600]), *(("touchMove", [y]) for y in range(580, 380, -20)), ("touchEnd", [])]:
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": y} for y in points]})
    tab.page.wait_for_function("() => document.querySelector('#graph .scroller').scrollTop > 100")

    tab("#nodes a", "Terraform").click()
    tab(".fact", "uses Terraform").last.tap()
    expect(tab(".statement")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("viewport", [WIDE, PHONE], ids=["wide", "phone"])
def test_a_keyboard_reaches_hits_topics_nodes_and_facts(new_tab, viewport):
    def tab_to(selector):
        tab(selector).first.wait_for()
        for _ in range(40):
            tab.press("Tab")
            if tab(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    def show(panel):
        if viewport == PHONE:
            tab_to(f"nav a:text('{panel}')")
            tab.press("Enter")

    tab = new_tab(viewport=viewport).visit(**MAYA)
    tab.search("sourdough")
    tab(".hit").first.wait_for()
    tab.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp")
    expect(tab(".hit").nth(1)).to_be_focused()
    tab.press("Home", "ArrowUp")
    expect(tab("#query")).to_be_focused()
    tab.press("ArrowDown", "Escape")
    expect(tab("#results")).to_have_count(0)
    expect(tab("#query")).to_be_focused()

    tab_to(".topic")
    tab.press("ArrowDown", "Enter")
    expect(tab("#conversation .narrowing b")).to_have_text(tab(".topic b").nth(1).text_content())
    tab.press("Escape")
    expect(tab(".narrowing")).to_have_count(0)

    show("Graph")
    tab_to(".node")
    tab.press("ArrowRight")
    name = tab(".node:focus").get_attribute("aria-label").partition(",")[0]
    tab.press("Enter")
    expect(tab(".fact").first).to_contain_text(f"uses {name}")
    tab_to(".fact")
    tab.press("ArrowDown", "Enter")
    expect(tab("#open-fact")).to_be_focused()
    tab.press("Escape")
    expect(tab(".fact").nth(1)).to_be_focused()

    tab_to("#letters")
    tab.press("Enter")
    expect(tab("dialog")).to_contain_text("intake")
    tab.press("Escape")
    expect(tab("#letters")).to_be_focused()
    assert "about" in tab.place  # the dialog's Escape closed nothing else
