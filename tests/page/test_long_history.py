"""All that is stored can be reached, and every limit is stated."""

import re

from playwright.sync_api import expect

from support.long_history import LONG_MESSAGE, MAYA, OLDEST_FACT, POSTGRES_MESSAGES, SENT_LATE, TURNS, remembered

MESSAGES = ".message > .text"


def total(site, route, **query):
    return site.api.http.get(f"/api/v1/{route}", params=MAYA | query).json()["total"]


def test_every_topic_is_listed_with_its_summary_and_leads_to_all_its_messages(site, tab):
    chains = site.find("cognitive_chains", **MAYA, scope=None)
    tab.visit(**MAYA).button(re.compile("Older topics")).click()
    expect(tab(".topic")).to_have_count(len(chains))
    assert sorted(tab(".topic > .text").all_text_contents()) == sorted(chain["summary"] for chain in chains)

    archived = next(chain for chain in chains if chain["status"] == "archived" and chain["eventCount"] >= TURNS / 2)
    link = tab(f".topic[href*='{archived['_id']}']")
    expect(link).to_contain_text("archived")
    link.click()
    expect(tab(MESSAGES)).to_have_text([event["content"] for event in site.events("maya", chainId=archived["_id"])])


def test_every_fact_is_listed_once_with_the_latest_first(site, tab):
    facts = total(site, "memories", include="all")
    assert facts > 1_000
    expect(tab.visit(**MAYA)("#facts .summary")).to_have_text(f"{facts:,}")
    for shown in range(100, facts, 100):
        tab("#facts .more", f"Older facts ({facts - shown:,})").dispatch_event("click")
    expect(tab(".fact")).to_have_count(facts)
    expect(tab(".fact").last).to_contain_text(OLDEST_FACT)
    expect(tab("#facts .more")).to_have_count(0)


def test_the_whole_graph_can_be_drawn_and_a_node_leads_to_its_facts_and_to_all_their_messages(site, tab):
    edges = len(site.find("MemoryEdges", **MAYA, scope=None))
    expect(tab.visit(**MAYA)("#graph")).to_contain_text("The 150 heaviest edges are drawn.")
    tab.button(f"Draw {edges - 150} more").click()
    expect(tab(".edge")).to_have_count(edges)

    tab(".node[aria-label^='Postgres']").press("Enter")
    expect(tab(MESSAGES, "I use Postgres.")).to_have_count(POSTGRES_MESSAGES)
    expect(tab(MESSAGES)).to_have_count(POSTGRES_MESSAGES)
    expect(tab(".fact-list .fact")).to_have_text(re.compile(f"I use Postgres.*said {POSTGRES_MESSAGES} times"))
    tab(".fact").click()
    for left in (POSTGRES_MESSAGES - 10, POSTGRES_MESSAGES - 20):
        tab("#open-fact .more", f"Earlier messages ({left})").click()
    expect(tab(".sources li")).to_have_count(POSTGRES_MESSAGES)

    tab.page.get_by_label("Find a node").fill("terraform")
    expect(tab("#nodes a .text")).to_have_text(["Terraform"])
    tab(".names text", "Terraform").click()
    expect(tab(".fact-list .fact", "uses Terraform")).to_have_count(17)
    tab(".fact").first.click()
    expect(tab("#open-fact")).to_contain_text("written directly")


def test_a_hit_opens_an_old_fact_and_a_long_text_and_is_no_read(site, tab):
    tab.visit(**MAYA).search("first bicycle")
    tab(".hit", OLDEST_FACT).click()
    expect(tab(".statement")).to_contain_text(OLDEST_FACT)

    tab.search("larch waterwheel")
    hit = tab(".hit[href*='message=long']")
    expect(hit).to_contain_text(re.compile("part of a longer text.*made of larch", re.S))
    hit.click()
    expect(tab(".marked > .text")).to_have_text(LONG_MESSAGE)
    expect(tab("mark", "made of larch")).to_be_in_viewport()
    tab.press("Escape", "Escape")
    tab.button("Show less").click()
    tab.button(f"Show all {len(LONG_MESSAGE):,} characters").click()
    expect(tab(".marked > .text")).to_have_text(LONG_MESSAGE)
    assert site.mongo.memories.count_documents(MAYA | {"accessCount": {"$gt": 0}}) == 0


def test_a_text_that_the_blob_store_holds_is_read_to_its_end(site, tab, owner):
    text = "The log goes on and on. " * 3_000 + "Here it ends."
    site.publish([owner | {"role": "tool", "content": text}])
    expect(tab.visit(**owner)(".message")).to_contain_text("only its start")
    tab.button("Load the whole text").click()
    expect(tab(MESSAGES)).to_have_text(text)


def test_messages_stand_under_their_own_days_however_late_they_were_sent(tab):
    expect(tab.visit(**MAYA)(MESSAGES).last).to_contain_text("chimneys")
    tab.visit(**MAYA, message="in-winter")
    expect(tab(MESSAGES).first).to_have_text(SENT_LATE)
    assert tab(".day > span").all_inner_texts()[:3] == ["5 Jan 2025", "25 Jan 2025", "1 Feb 2025"]


def test_categories_scopes_and_the_context_are_shown(site, tab):
    tab.visit(**MAYA).page.get_by_label("Category").select_option("profile")
    expect(tab("#facts .summary")).to_have_text(str(total(site, "memories", include="all", category="profile")))
    tab.page.get_by_label("Category").select_option("")
    tab("#scope").select_option("shop")
    expect(tab(MESSAGES)).to_have_text(["The shop opens at nine."])
    expect(tab("#facts")).to_contain_text("The shop's database is SQLite")

    tab("#query").fill("which database?")
    tab.button("Context").click()
    tab("#budget").fill("300")
    tab.button("Apply").click()
    asked = {"query": "which database?", "scopes": ["shop"], "max_tokens": 300, "touch": False}
    context = site.api.http.post("/api/v1/context", json=MAYA | asked).json()
    expect(tab("#tokens")).to_have_text(f"{context['tokens']} tokens of 300")
    assert tab("#context").text_content() == context["text"]

    tab("#results a", "Hits").click()
    expect(tab(".hit", "SQLite").first).to_contain_text("scope shop")
    tab(".hit[href*='message=']", "I use Postgres").first.click()  # which is unscoped
    expect(tab(".marked")).to_contain_text("I use Postgres")
    expect(tab(".hit", "SQLite").first).to_be_visible()


def test_users_past_the_first_hundred_can_be_reached(site, tab, owner):
    names = [f"user-{number:03}" for number in range(102)]
    site.publish([remembered(owner | {"user_id": name}, f"I am {name}", "2025-01-01") for name in names], "commands")
    site.drain()
    tab.visit(tenant_id=owner["tenant_id"]).button("More users").click()
    tab.button("Further users").click()
    tab.button("user-101").click()
    expect(tab(".fact")).to_contain_text("I am user-101")
    tab.page.reload()
    expect(tab("#user")).to_have_value("user-101")
    expect(tab("#tenant")).to_have_value(owner["tenant_id"])
