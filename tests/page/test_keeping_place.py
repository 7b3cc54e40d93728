"""What arrives does not move the reader, and the URL brings back what was open."""

import re

import pytest
from playwright.sync_api import expect

from support.long_history import MAYA, OLDEST_FACT, remembered

MESSAGES = ".message > .text"
SELECT = "element => getSelection().selectAllChildren(element)"
SCROLL = "element => element.scrollIntoView({ block: 'center' })"


def top(locator):
    return pytest.approx(locator.bounding_box()["y"], abs=1)


def note(owner, number, minute=None):
    timestamp = f"2025-03-01T{10 + (minute or number) // 60}:{(minute or number) % 60:02}:00Z"
    return owner | {"event_id": f"n-{number}", "role": "agent", "content": f"Note {number}.", "timestamp": timestamp}


def uses(owner, name, tool, day):
    return remembered(owner, f"{name} uses {tool}", day, key=name)


def test_what_arrives_keeps_scroll_selection_focus_pan_and_zoom(site, tab, owner):
    names = [f"{first}{last}" for first in "BDKLMN" for last in ("ara", "elo", "inia", "osan", "arek")]
    site.publish([uses(owner, name, "Rust", f"2025-01-{day + 1:02}") for day, name in enumerate(names)], "commands")
    site.ingest([note(owner, number) for number in range(1, 61)], close=False)
    tab.visit(**owner).network("delay", 80, 0, 30)
    message, fact, node = tab(MESSAGES, "Note 30."), tab(".fact", "Kinia uses"), tab(".node[aria-label^='Rust'] circle")
    tab.button("Zoom in").dblclick()
    tab(".viewport").evaluate("box => box.scrollBy(30, 40)")
    for item in (message, fact):
        item.evaluate(SCROLL)
    fact.focus()
    message.evaluate(SELECT)
    before = top(message), top(fact), node.bounding_box(), tab(".viewport svg").bounding_box()

    site.publish([uses(owner, name, "Kafka", "2025-06-01") for name in ("Tara", "Vela")], "commands")
    site.ingest([note(owner, 61), note(owner, 62, minute=5)])  # one at the end, one far above, and topics for all
    for place, text in (
        ("#facts", "Vela"),
        ("#graph svg", "Kafka"),
        ("#conversation", "Note 62."),
        ("#conversation", "Note 61."),
    ):
        expect(tab(place)).to_contain_text(text)
    expect(tab("#conversation")).not_to_contain_text("Not in a topic yet")
    assert (top(message), top(fact), node.bounding_box(), tab(".viewport svg").bounding_box()) == before
    assert tab.page.evaluate("getSelection().toString()") == "Note 30."
    expect(fact).to_be_focused()


def test_dead_letters_are_counted_and_listed_in_full_and_stay_put_when_more_come(site, tab, owner):
    site.ingest([owner | {"role": f"role-{number}", "content": "x"} for number in range(112)], close=False)
    tab.visit(**owner)("#letters", "112 dead letters").click()
    tab.button("Older dead letters").click()
    expect(tab(".letters li")).to_have_count(112)
    letter = tab(".letters li", "role-55")
    letter.evaluate(SCROLL)
    letter.locator("b").evaluate(SELECT)
    before = top(letter)
    site.publish([owner | {"role": "narrator", "content": "x"}])
    expect(tab(".letters li")).to_have_count(113)
    assert (top(letter), tab.page.evaluate("getSelection().toString()")) == (before, "unknown_role")


def test_the_whole_conversation_can_be_walked_in_both_directions_without_a_jump(site, tab):
    everything = sorted(site.events("maya", tenant_id=MAYA["tenant_id"], scope=None), key=lambda e: e["timestamp"])
    tab.visit(**MAYA)(MESSAGES).first.wait_for()

    def walk(label, edge):
        seen, more = set(), tab("#conversation .more", label)
        while True:
            seen |= set(
                tab(".message > a").evaluate_all(
                    "links => links.map((link) => new URLSearchParams(link.hash).get('message'))"
                )
            )
            if not more.count():
                return seen
            more.evaluate(SCROLL)
            message, count = tab(".message").nth(edge).element_handle(), more.inner_text()
            before = top(message)
            more.click()
            expect(tab("#conversation .more", re.compile(f"{re.escape(count)}|Loading"))).to_have_count(0)
            assert top(message) == before

    ids = {event["event_id"] for event in everything}
    assert len(ids) > 1_000
    assert walk("Earlier messages", 0) == walk("Later messages", -1) == ids


def test_a_reader_stays_through_arrivals_and_erasures_and_then_follows_from_the_end(site, tab, owner):
    site.ingest([note(owner, number) | {"session_id": f"s-{number // 40}"} for number in range(1, 161)], close=False)
    marked = tab.visit(**owner, message="n-60")(".marked", "Note 60.")
    expect(marked).to_be_in_viewport()
    expect(tab(".to-latest")).to_contain_text("50 more")
    before = top(marked)

    site.publish([note(owner, 200 + number, minute=45) for number in range(60)] + [note(owner, 161)])
    expect(tab(".to-latest")).to_contain_text("51 more")
    assert top(marked) == before

    tab.network("hold", "/timeline")  # for so long that the page drops the messages, which might be the erased ones
    site.api.http.post("/api/v1/erase", json=owner | {"session_id": "s-0"}).raise_for_status()
    expect(marked).to_have_count(0)
    tab.network("release")
    expect(tab("#conversation .summary")).to_have_text("182 messages")
    assert top(marked) == before

    tab(".to-latest").click()
    expect(tab(MESSAGES, "Note 161.")).to_be_in_viewport()
    for numbers in ([162], range(300, 410)):  # the second is more than one answer takes in
        site.publish([note(owner, number) for number in numbers])
        expect(tab(MESSAGES, f"Note {numbers[-1]}.")).to_be_in_viewport()


def test_back_returns_to_the_place_in_each_list_and_tab_does_not_leave_it(tab):
    tab.visit(**MAYA)
    for label in ("Earlier messages", "Older facts"):
        tab(".more", label).focus()
        tab.press("Enter")
        expect(tab("[data-item]:focus")).to_be_in_viewport()
    message, fact = tab(MESSAGES, "tip 7 on coral"), tab(".fact", "Parcel 870 ")
    for item in (message, fact):
        item.evaluate(SCROLL)
    tab.network("drawn")
    before = top(message), top(fact)
    tab("#conversation").focus()
    tab.press("Tab")
    expect(tab(".message > a:focus")).to_be_in_viewport()

    tab(".node[aria-label^='Postgres']").press("Enter")
    tab(".fact", "I use Postgres").click()
    tab(".sources a").first.click()
    expect(tab(".marked")).to_be_in_viewport()
    tab.page.evaluate("history.go(-3)")
    for item in (message, fact):
        expect(item).to_be_in_viewport()
    assert (top(message), top(fact)) == before
    tab.page.evaluate("history.go(3)")
    expect(tab(".marked")).to_be_in_viewport()


def test_of_two_jumps_the_later_wins_whichever_is_answered_first(tab):
    tab.visit(**MAYA)(MESSAGES).first.wait_for()
    tab.network("hold", "around=m-3-0")
    tab.visit(**MAYA, message="m-3-0").network("untilHeld", "m-3-0")
    tab.visit(**MAYA, message="m-43-2")
    tab.network("release")
    expect(tab(".marked")).to_contain_text("chimneys, part 2?")
    expect(tab(".marked")).to_be_in_viewport()


def test_reload_back_and_a_link_bring_back_the_search_the_message_and_the_fact(tab):
    def shows_all():
        expect(tab("#query")).to_have_value("first bicycle, frozen lake")
        expect(tab(".hit", OLDEST_FACT)).to_be_visible()
        expect(tab(".statement")).to_contain_text(OLDEST_FACT)
        expect(tab(".marked", "frozen lake")).to_be_in_viewport()

    tab.visit(tenant_id=MAYA["tenant_id"])
    tab.search("first bicycle, frozen lake")
    tab(".hit[href*='message=in-winter']").first.click()
    tab(".hit", OLDEST_FACT).click()
    shows_all()
    assert tab.place["user_id"] == MAYA["user_id"]
    tab.page.reload()  # which starts from the address alone, as a link does
    shows_all()
    tab("#tenant").select_option("demo")
    expect(tab("#conversation")).to_contain_text("invoice")
    tab.page.go_back()
    shows_all()
    tab.page.go_back()
    expect(tab("#open-fact")).to_have_count(0)
