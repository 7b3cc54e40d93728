"""Editing, pinning, deleting, restoring and resolving."""

import re

import pytest
from playwright.sync_api import expect

from memstream.schemas.keys import Right
from support.credentials import signed_token, stored_key
from support.long_history import MAYA, flagged_pair
from support.waiting import frozen


def stored(site, owner):
    found = site.api.http.get("/api/v1/memories", params=owner | {"include": "all"}).json()["memories"]
    return {memory["content"]: memory for memory in found}


@pytest.fixture
def fact(site, owner):
    return site.api.http.post(
        "/api/v1/memories", json=owner | {"content": "I keep bees.", "category": "profile"}
    ).json()


@pytest.mark.parametrize("kind", ["key", "JWT"])
def test_a_fact_is_edited_pinned_deleted_and_restored(site, new_tab, owner, fact, kind):
    tab = new_tab(site.guarded).visit()
    tab.network("delay", 120, 0, 40)
    tab.sign_in(stored_key(site, owner["tenant_id"]) if kind == "key" else signed_token(*owner.values()))
    tab("#facts .fact").click()
    expect(tab("#open-fact")).to_contain_text(fact["id"])

    tab.button("Edit").click()
    tab("textarea").fill("I keep wasps.")
    tab.page.get_by_label("Its category").select_option("episode")
    tab.button("Save").click()
    expect(tab(".history li").first).to_contain_text("Edited, Moved to episode")
    expect(tab(".history li").first.locator("dd")).to_have_text(["I keep bees.", "I keep wasps."])
    expect(tab(".fact-list .fact")).to_contain_text("I keep wasps.")
    expect(tab(".statement")).to_contain_text("I keep wasps.")
    expect(tab("#facts")).not_to_contain_text("said 2 times")

    expect(tab("#outcome")).to_have_text("It is saved.")
    tab.button("Pin").click()
    expect(tab("#outcome")).to_contain_text("It is pinned")
    assert tab("#open-fact button:focus").inner_text() == "Unpin"
    tab.button("Delete").click()
    expect(tab("#open-fact .tags").first).to_contain_text("deleted")
    expect(tab("#outcome")).to_contain_text("It is deleted")
    tab.button("Restore").dispatch_event("click", {"detail": 2})  # the second half of a double click on Delete
    assert tab("#outcome").inner_text().startswith("It is deleted")
    tab.button("Restore").click()
    expect(tab("#outcome")).to_have_text("It is restored.")
    after = stored(site, owner)["I keep wasps."]
    assert (after["status"], after["pinned"], after["category"], after["version"]) == ("active", True, "episode", 5)


def test_an_edit_does_not_overwrite_a_change_that_its_author_has_not_seen(site, tab, owner, fact):
    tab.visit(**owner, fact=fact["id"]).button("Edit").click()
    tab("textarea").fill("I keep wasps.")
    tab.button("Close the fact").click()  # which does not lose the draft
    tab(".fact").click()
    change = owner | {"version": fact["version"], "content": "I keep hens."}
    site.api.http.patch(f"/api/v1/memories/{fact['id']}", json=change).raise_for_status()
    expect(tab(".statement")).to_contain_text("I keep hens.")
    expect(tab("textarea")).to_be_focused()
    tab.button("Save").click()
    expect(tab("#outcome")).to_contain_text("nothing was saved")
    expect(tab("textarea")).to_have_value("I keep wasps.")
    assert list(stored(site, owner)) == ["I keep hens."]
    tab.button("Save").click()
    expect(tab("#outcome")).to_have_text("It is saved.")
    assert list(stored(site, owner)) == ["I keep wasps."]


def test_a_change_that_waits_for_the_pipeline_says_so_until_it_is_made(site, new_tab, owner):
    brief = site.api.http.post("/api/v1/memories", json=owner | {"content": "I am at gate 4", "ttl": 600}).json()
    tab = new_tab(site.guarded).visit(**owner, fact=brief["id"])
    tab.sign_in(stored_key(site, owner["tenant_id"]))
    expect(tab(".actions button")).to_have_text(["Edit", "Keep for good", "Delete"])
    with frozen(site.worker):
        tab.button("Keep for good").click()
        expect(tab("#outcome")).to_contain_text("waits for the pipeline")
    expect(tab("#outcome")).to_contain_text("It is long-term now")
    assert stored(site, owner)["I am at gate 4"]["expires_at"] is None


def test_flagged_pairs_are_resolved(site, tab, owner):
    outcomes = {
        "The later replaces the earlier": ("My desk is by the window", "My desk is by the door", "replaced", None),
        "Both are true": ("I like tea", "I like coffee", None, None),
        "They say the same": ("My cat is called Miso", "Miso is my cat", "merged", None),
        "The later is wrong": ("I was born in Hull", "I was born in Hell", None, "deleted"),
    }
    site.publish([one for pair in outcomes.values() for one in flagged_pair(owner, *pair[:2])], "commands")
    tab.visit(**owner)("#facts a", "8 flagged").click()
    for choice, (earlier, later, *reasons) in outcomes.items():
        tab(".fact-list .fact", later).click()
        expect(tab(".pair .fact .text")).to_have_text([earlier, later])
        tab.button(choice).click()
        expect(tab(".fact-list .fact", re.compile(f"{earlier}|{later}"))).to_have_count(0)
        expect(tab(".pair")).to_have_count(0)
        expect(tab("#open-fact")).to_be_focused()
        assert [stored(site, owner)[text]["reason"] for text in (earlier, later)] == reasons
    tab.page.get_by_label("State").select_option("superseded")
    tab(".fact-list .fact", "by the window").click()
    expect(tab(".history")).to_contain_text("by “My desk is by the door”")


def test_a_change_that_fails_after_its_fact_was_closed_is_still_reported(tab):
    refusal = {"code": "quota_exceeded", "message": "the tier is full"}
    tab.page.route("**/resolve", lambda route: route.fulfill(status=409, json=refusal))
    tab.visit(**MAYA, show="flagged")(".fact", "by the door").click()
    tab.network("hold", "/resolve")
    tab.button("Both are true").click()
    tab.button("Close the fact").click()
    tab.network("untilHeld", "/resolve")
    tab.network("release")
    expect(tab("main > .problem")).to_contain_text("A change to a fact failed. The tier is full.")
    tab.button("Dismiss").click()
    expect(tab(".problem")).to_have_count(0)


def test_a_key_that_may_only_read_sees_no_button_to_change_anything(site, new_tab):
    tab = new_tab(site.guarded).visit(**MAYA, show="flagged")
    tab.sign_in(stored_key(site, MAYA["tenant_id"], [Right.READ]))
    tab(".fact-list .fact", "by the door").click()
    expect(tab(".pair .fact")).to_have_count(2)
    assert tab("#open-fact button").all_inner_texts() == ["×"]
