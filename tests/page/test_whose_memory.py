"""Nothing is ever shown under another user's or tenant's name, in whatever order the answers come."""

import re

import pytest
from playwright.sync_api import expect

from support.conversations import say
from support.credentials import signed_token, stored_key

WORDS = {"ana": "Postgres", "ben": "sesame", "chloe": "Kubernetes"}
# After every change to the document, it notes which of the words are in it, beside the user in the list.
WATCH = """words => {
  window.seen = new Set();
  const note = () => {
    const user = document.querySelector("#user").value, text = document.querySelector("main").textContent;
    for (const word of words) if (text.includes(word)) seen.add(`${user} ${word}`);
  };
  new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""


@pytest.fixture(scope="module")
def three_users(site):
    texts = {"ana": "I use Postgres.", "ben": "I am allergic to sesame.", "chloe": "I use Kubernetes."}
    site.ingest([event for name, text in texts.items() for event in say(name, text, tenant_id="three")])
    return {"tenant_id": "three"}


def watched(tab, **place):
    expect(tab.visit(**place)("#facts .fact")).to_contain_text(WORDS[place["user_id"]])
    tab.page.evaluate(WATCH, list(WORDS.values()))
    return lambda: set(tab.page.evaluate("[...seen]")) - {f"{name} {word}" for name, word in WORDS.items()}


@pytest.mark.parametrize("delays", [[300], [450, 0, 150, 20, 300]], ids=["slow", "reordered"])
def test_the_last_user_picked_is_the_one_shown(tab, three_users, delays):
    misplaced = watched(tab, **three_users, user_id="chloe")
    expect(tab("#user option")).to_have_count(3)
    tab.network("delay", *delays)
    tab("#user").focus()
    tab.press("ArrowUp", "ArrowUp")
    for panel in ("#conversation", "#graph", "#facts"):
        expect(tab(panel)).to_contain_text("Postgres")
    tab.network("untilAnswered", "/changes")
    assert (tab.place["user_id"], tab("#user").input_value(), misplaced()) == ("ana", "ana", set())
    expect(tab("#user")).to_be_focused()


def test_answers_that_come_after_the_user_was_changed_are_dropped(tab, three_users):
    misplaced = watched(tab, **three_users, user_id="chloe")
    tab.network("hold", "(timeline|chains|graph|memories).*user_id=ben")
    tab("#user").select_option("ben")
    for route in ("/timeline", "/chains", "/graph", "/memories"):
        tab.network("untilHeld", route)
    tab.network("hold", "sesame")
    tab.search("sesame")
    tab.network("untilHeld", "/search")
    tab.button("Context").click()
    tab.network("untilHeld", "/context")
    tab("#user").select_option("ana")
    expect(tab("#facts")).to_contain_text("Postgres")
    tab.network("release")
    assert (tab("#query").input_value(), misplaced()) == ("", set())


def test_the_hits_are_those_of_the_last_query(tab):
    tab.visit(tenant_id="demo", user_id="ana")
    tab.network("hold", "vowels")
    tab.search("vowels")
    tab.network("untilHeld", "vowels")
    tab.search("invoice job")
    expect(tab(".hit").first).to_contain_text("invoice")
    tab.network("release")
    expect(tab(".hit").first).to_contain_text("invoice")


def test_another_tenants_dead_letters_go_at_once(site, tab, owner):
    site.ingest([owner | {"role": "narrator", "content": "x"}], close=False)
    expect(tab.visit(**owner)("#letters")).to_have_text("1 dead letter")
    tab.network("hold", "/pipeline")
    tab("#tenant").select_option("demo")
    assert tab("#letters").count() == 0
    tab.network("release")
    expect(tab("#letters")).to_have_text("0 dead letters")


def test_erased_text_leaves_the_screen(site, tab, owner):
    sent = say("sam", "I really love Tromsø.", "I love Tromsø.", "I play the bassoon.", tenant_id=owner["tenant_id"])
    site.ingest(sent)
    tab.visit(**owner, q="Tromsø and bassoon")("#facts .fact", "said 2 times").click()
    for place in ("#hits", "#open-fact .sources", "#conversation"):
        expect(tab(place)).to_contain_text("really")
    tab.button("Edit").click()
    expect(tab("textarea")).to_have_value("I really love Tromsø.")

    tab.network("hold", "/search")  # even from a panel whose new answer does not come
    site.api.http.post("/api/v1/erase", json=owner | {"event_id": "e-0"}).raise_for_status()
    expect(tab("body")).not_to_contain_text("really")
    expect(tab(".statement")).to_contain_text("I love Tromsø.")
    expect(tab("textarea")).to_have_count(0)
    tab.network("release")
    expect(tab("#hits")).to_contain_text("bassoon")

    site.api.http.post("/api/v1/erase", json=owner).raise_for_status()
    expect(tab("#notice")).to_contain_text("Nothing is stored for the user “sam”")
    expect(tab("body")).not_to_contain_text("bassoon")


def test_a_change_of_credential_drops_what_the_old_one_loaded(site, new_tab, three_users):
    tab = new_tab(site.guarded).visit(**three_users, user_id="ana")
    tab.sign_in(stored_key(site, "three"))
    expect(tab("#facts")).to_contain_text("Postgres")
    tab.network("hold", "tenant_id")
    tab.button("Change key").click()
    tab.sign_in(signed_token("three", "ben"))
    expect(tab("#notice")).to_contain_text("may not see the user “ana”")  # which the API would answer with ben's data
    tab.network("release")
    assert {"Postgres", "sesame"}.isdisjoint(re.findall(r"\w+", tab("body").inner_text()))
    tab("#notice a").click()
    expect(tab("#facts")).to_contain_text("sesame")
    expect(tab("#user option")).to_have_text(["ben"])
    tab.button("Change key").click()
    tab.button("Sign out").click()
    expect(tab("#notice")).to_contain_text("Sign in")
