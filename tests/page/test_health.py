"""The page says when it is waiting, failing or refused."""

from playwright.sync_api import expect

from memstream.schemas.keys import Right
from support.credentials import signed_token, stored_key
from support.waiting import frozen

ANA = {"tenant_id": "demo", "user_id": "ana"}


def test_a_frozen_api_shows_as_waiting_until_it_answers(site, tab):
    expect(tab.visit(**ANA)("#status")).to_have_text("Up to date")
    with frozen(site.api):
        expect(tab("#status")).to_contain_text("Waiting for the API")
        tab("#user").select_option("ben")
        expect(tab("main")).to_have_text("Loading…")
    expect(tab("#facts")).to_contain_text("sesame")
    expect(tab("#status")).to_have_text("Up to date")


def test_an_error_stays_for_as_long_as_its_cause(tab):
    problem = {"code": "unavailable", "message": "graph is unavailable: try again shortly"}
    tab.page.route("**/graph?*", lambda route: route.fulfill(status=503, json=problem, headers={"Retry-After": "1"}))
    tab.page.route("**/search", lambda route: route.fulfill(status=403, body="<h1>Forbidden</h1>"))
    tab.page.route("**/chains?*", lambda route: route.abort())
    expect(tab.visit(**ANA, q="billing", message="gone", fact="gone")(".problem")).to_have_count(5)
    tab.network("untilAnswered", "/pipeline")  # a poll that succeeds clears none of them
    assert "Graph is unavailable" in tab("#graph .problem").inner_text()
    assert "with 403" in tab("#results .problem").inner_text()
    assert "The API does not answer" in tab("#topics .problem").text_content()
    assert tab("#status").inner_text() == "Not up to date"
    tab.page.unroute_all()
    expect(tab(".problem")).to_contain_text(["may have been erased", "There is no such memory."])
    expect(tab(".problem")).to_have_count(2)
    expect(tab("#hits")).to_contain_text("billing")
    expect(tab("#status")).to_have_text("Up to date")


def test_a_store_that_is_down_is_named(tab):
    health = {"status": "degraded", "dependencies": {"mongo": "healthy", "milvus": "unhealthy"}}
    tab.page.route("**/health?*", lambda route: route.fulfill(json=health))
    expect(tab.visit(**ANA)("#status")).to_have_text("Down: milvus")


def test_an_unknown_user_scope_or_tenant_is_said_to_be_so_and_joins_no_list(site, tab, owner):
    expect(tab.visit(tenant_id="demo", user_id="anna")("#notice")).to_contain_text("for the user “anna”")
    expect(tab("#user option:enabled")).to_have_text(["ana", "ben", "chloe"])
    expect(tab.visit(**ANA, scope="shop")("#notice")).to_contain_text("scope “shop”")
    expect(tab("#scope option:enabled")).to_have_text(["Unscoped"])
    expect(tab.visit(tenant_id=owner["tenant_id"])("#notice")).to_contain_text("Nothing is stored in the tenant")
    assert owner["tenant_id"] not in tab("#tenant option").evaluate_all("all => all.map((option) => option.value)")
    site.ingest([owner | {"content": "Hello there"}], close=False)
    expect(tab("#conversation")).to_contain_text("Hello there")


def test_the_dialog_stays_until_a_key_works_and_takes_one_as_people_paste_it(site, new_tab):
    key, tab = stored_key(site, "demo"), new_tab(site.guarded).visit(tenant_id="long")
    refused = {
        key[:-1]: "unknown or revoked",
        f"{key[:20]}…": "cannot have the character “…”",
        signed_token("demo", "ana", exp=1): "JWT",
        stored_key(site, "demo", [Right.WRITE]): "lacks the read right",
    }
    for secret, why in refused.items():
        tab.sign_in(secret)
        expect(tab("dialog .problem")).to_contain_text(why)
    tab.sign_in(f"“{key}”")
    expect(tab("#notice")).to_contain_text("may not see the tenant “long”")
    expect(tab("#status")).to_have_text("Refused")
    tab("#notice a").click()
    for pasted in (f" '{key}'\u00a0", f"Bearer {key}", f"\u200b„{key}“"):
        tab.button("Change key").click()
        tab.sign_in(pasted)
        expect(tab("dialog")).to_have_count(0)
    expect(tab("#conversation")).to_contain_text("invoice")


def test_a_key_that_is_revoked_takes_the_memory_off_the_screen(site, new_tab, owner):
    site.ingest([owner | {"content": "I keep bees."}])
    tab = new_tab(site.guarded).visit()
    tab.sign_in(stored_key(site, owner["tenant_id"]))
    expect(tab("#conversation")).to_contain_text("bees")
    site.mongo.api_keys.delete_many({"tenant_id": owner["tenant_id"]})
    expect(tab("dialog .problem")).to_contain_text("unknown or revoked")
    expect(tab("body")).not_to_contain_text("bees")
