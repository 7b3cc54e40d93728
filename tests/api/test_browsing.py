"""The routes that list what is stored, as the web page uses them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.client import Client, MemstreamError
from memstream.schemas.keys import Right
from memstream.sinks import recent_letters
from memstream.sinks.dead_letters import read_letters
from support.conversations import say
from support.long_history import flagged_pair, remembered


@pytest.fixture
def memory(live, user):
    with Client(live.api.url, user_id=user) as client:
        yield client


def test_lists_keep_to_the_credentials_scope(live, guarded, key_for, token_for):
    live.ingest(
        [e for tenant in ("left", "right") for name in ("a", "b") for e in say(name, "hi", "", tenant_id=tenant)]
    )
    live.publish([b"nobody's"])
    live.drain()

    def seen(headers):
        users = guarded.http.get("/api/v1/users?tenant_id=right", headers=headers).json()
        letters = guarded.http.get("/api/v1/pipeline?tenant_id=right", headers=headers).json()["dead_letters"]
        return (
            users["tenant_id"],
            users["user_ids"],
            users["tenant_ids"],
            sorted(letter["user_id"] for letter in letters),
        )

    assert seen(key_for("left")) == ("left", ["a", "b"], ["left"], ["a", "b"])
    assert seen(token_for("left", "b")) == ("left", ["b"], [], ["b"])
    for route in ("users", "events?user_id=a", "changes?user_id=a", "pipeline"):
        assert guarded.http.get(f"/api/v1/{route}").status_code == 401


def test_events_are_listed_in_pages_and_a_write_cannot_name_another_user(http, user):
    def listed(**fields):
        found = http.get("/api/v1/events", params={"user_id": user, "limit": 2} | fields).json()
        return [event["content"] for event in found["events"]], found["next_before"]

    mark = http.get("/api/v1/changes", params={"user_id": user}).json()
    messages = [{"content": text} for text in "abc"]
    for wrong in ({"content": "d", "user_id": "other"}, {"content": "d", "role": "narrator"}, "d"):
        assert (
            http.post(
                "/api/v1/events", content=json.dumps({"user_id": user, "messages": [*messages, wrong]})
            ).status_code
            == 400
        )
    assert http.post("/api/v1/events", json={"user_id": user, "messages": messages}).json()["stored"]
    assert (listed(), listed(before=2)) == ((["b", "c"], 2), (["a"], None))
    assert http.get("/api/v1/changes", params={"user_id": user}).json() != mark


def test_a_credential_is_told_what_it_reaches(live, guarded, key_for, token_for):
    def told(api, headers):
        access, tenants = (api.http.get(f"/api/v1/{route}", headers=headers).json() for route in ("access", "tenants"))
        return *access.values(), tenants["tenant_ids"]

    assert told(guarded, key_for("reader", [Right.READ])) == ("reader", None, ["read"], ["reader"])
    assert told(guarded, token_for("acme", "sam")) == ("acme", "sam", ["read", "write"], ["acme"])
    with Client(live.api.url, tenant_id="only-written", user_id="sam") as client:
        client.remember("I keep bees")
        assert (client.access().tenant_id, "only-written" in client.tenants()) == (None, True)


def test_a_jwt_browses_nothing_of_another_users(live, guarded, token_for, memory, user):
    live.ingest(say(user, "I use Postgres."))
    (fact,), (node, *_) = memory.list(), memory.graph().nodes

    def asked(route, **query):
        answer = guarded.http.get(
            f"/api/v1/{route}", params=query | {"user_id": user}, headers=token_for("default", "x")
        )
        return answer.status_code, "Postgres" in answer.text

    assert asked(f"memories/{fact.id}/flagged") == asked(f"memories/{fact.id}", deleted=True) == (404, False)
    lists = [asked("timeline", memory_id=fact.id), asked("memories", graph_id=node.id), asked("chains")]
    assert set(lists) == {(200, False)}


def test_the_page_serves_only_its_own_files(http):
    for name in ("..%2Fwrites.py", "vendor", "vendor/", "%00", "x" * 5_000, "%2Fetc%2Fpasswd"):
        assert http.get(f"/page/{name}").status_code == 404
    first = http.get("/page/app.js")
    assert http.get("/page/app.js", headers={"If-None-Match": first.headers["ETag"]}).status_code == 304
    assert "unsafe" not in http.get("/").headers["Content-Security-Policy"]


def test_a_timeline_is_any_stretch_of_the_events_in_their_own_time(live, memory, user):
    days = [5, 1, 3, 3, 9, 3, 1, 7, 3, 2]
    sent = say(user, *map(str, days))
    live.ingest([event | {"timestamp": f"2025-01-0{day}"} for event, day in zip(sent, days, strict=True)])
    ids = [f"e-{number}" for number in sorted(range(len(days)), key=days.__getitem__)]

    @settings(max_examples=25)
    @given(st.none() | st.sampled_from(ids), st.integers(0, 10), st.integers(0, 10))
    def check(around, earlier, later):
        found, middle = memory.timeline(around=around, earlier=earlier, later=later), ids.index(around or ids[-1])
        start, end = max(0, middle - earlier), min(len(ids), middle + later + 1)
        assert [event.event_id for event in found.events] == ids[start:end]
        assert (found.earlier, found.later) == (start, len(ids) - end)

    check()
    nearest = [
        memory.timeline(around="gone", near=f"{day}T00:00:00Z", earlier=0, later=0)
        for day in ("2025-01-04", "2026-01-01")
    ]
    assert [found.events[0].content for found in nearest] == ["5", "9"]
    for elsewhere in ({"around": "gone"}, {"around": "e-0", "scope": "other"}, {"around": "e-0", "chain_id": "none"}):
        with pytest.raises(MemstreamError, match="no such event"):
            memory.timeline(**elsewhere)


def test_nodes_edges_memories_and_chains_lead_to_their_events(live, memory, user):
    live.ingest(say(user, "I use Postgres.", "Hello again.", "I use Postgres.", "I use Rust."))
    memory.remember("Ines uses Postgres")
    graph, (fact,) = memory.graph(), (one for one in memory.list() if one.content == "I use Postgres.")
    (node,) = (node.id for node in graph.nodes if node.name == "Postgres")

    def events(**only):
        return [event.event_id for event in memory.timeline(**only).events]

    assert events(graph_id=node) == events(graph_id=graph.edges[0].key) == events(memory_id=fact.id) == ["e-0", "e-2"]
    assert {one.content for one in memory.list(graph_id=node)} == {"I use Postgres.", "Ines uses Postgres"}
    assert [one.id for one in memory.list(graph_id=graph.edges[0].key)] == [fact.id]
    chains = list(memory.chains(page_size=1))
    assert [len(events(chain_id=chain.id)) for chain in chains] == [chain.event_count for chain in chains] != []


def test_memories_are_listed_by_state_and_by_their_own_time(live, http, memory, user):
    owner = {"user_id": user}
    dated = [
        remembered(owner, f"Born in {year}", f"{year}-01-01T00:00:00Z", key=str(year)) for year in (2001, 1971, 1990)
    ]
    live.publish([*dated, *flagged_pair(owner, "The door is red", "The door is blue")], "commands")
    live.drain()
    pinned, deleted = memory.get(key="1990"), memory.delete(key="1971")
    memory.update(pinned.id, version=pinned.version, pinned=True)

    def listed(include):
        return [one.content[-4:] for one in memory.list(include=include, order="valid_from", page_size=2)]

    assert listed("all") == ["blue", " red", "2001", "1990", "1971"]
    assert list(map(listed, ("flagged", "pinned", "removed", "superseded"))) == [
        ["blue", " red"],
        ["1990"],
        ["1971"],
        [],
    ]
    assert http.get("/api/v1/memories", params=owner | {"limit": 1}).json()["total"] == 4
    for cursor in (f"{'9' * 15}-x", f"{'9' * 15}-{pinned.id}", f"1000-{pinned.id[:-1]}"):
        assert http.get("/api/v1/memories", params=owner | {"cursor": cursor}).status_code == 400
    assert memory.get(deleted.id, deleted=True).status == "deleted"
    (pair,) = memory.flagged(next(memory.list(include="flagged")).id).pairs
    assert (pair.earlier.content, pair.later.content) == ("The door is red", "The door is blue")


def test_an_edit_is_no_repeat(memory):
    first = memory.remember("I keep bees", type="long-term")
    edited = memory.update(first.id, version=first.version, content="I keep wasps")
    again = memory.remember("I keep wasps", type="long-term")
    assert [(one.id, one.times_said) for one in (first, edited, again)] == [(first.id, 1), (first.id, 1), (first.id, 2)]


def test_recent_letters_follow_the_topic_and_say_when_they_are_not_all(live, user, monkeypatch):
    def refuse(*roles):
        live.ingest([{"user_id": user, "event_id": role, "role": role, "content": "x"} for role in roles])

    async def follow(stores):
        async def read():
            letters, is_all = await recent.waiting(lambda letter: letter.user_id == user)
            return sorted(letter.event_id for letter in letters), is_all

        recent = recent_letters.RecentLetters(stores)
        refuse("a", "b")
        assert await read() == await read() == (["a", "b"], True)
        refuse("c", "d")
        live.api.http.post("/api/v1/erase", json={"user_id": user, "event_id": "b"}).raise_for_status()
        assert await read() == (["a", "c", "d"], True)
        (replayed,) = (
            one for one in await read_letters(stores) if (one.letter.user_id, one.letter.event_id) == (user, "c")
        )
        await stores.mongo.meta.record_replayed([replayed.place], set())
        assert await read() == (["a", "d"], True)
        monkeypatch.setattr(recent_letters, "MOST_PER_PARTITION", 2)
        assert await read() == (["d"], False)

    live.with_stores(follow)
