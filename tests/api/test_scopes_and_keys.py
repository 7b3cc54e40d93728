"""Scopes, keys and `also` over HTTP and on the command line."""

import base64
import json

from memstream.client import Client
from memstream.ops.evaluation import sharing
from support.mcp import call, over_http
from support.rig import succeeded
from support.waiting import wait_for


def test_a_memory_is_got_replaced_and_deleted_by_its_key(http, user):
    key, value = "a/../b?.*\0", {"$ref": {"a.b": [1, 2.5, None]}, "": "é", "password": "hunter22"}
    where = {"user_id": user, "scope": "x/y", "key": key}

    def got(**parameters):
        return http.get("/api/v1/memories", params=parameters).json()["memories"]

    first = http.post("/api/v1/memories", json=where | {"content": "One", "value": value}).json()
    assert first["value"] == value | {"password": "[REDACTED]"}
    http.post("/api/v1/memories", json=where | {"content": "Two", "value": {}})
    assert [(m["id"], m["content"], m["value"]) for m in got(**where)] == [(first["id"], "Two", {})]
    assert got(user_id=user, key=key) == got(user_id=user, scope="x/y", key_prefix="a.") == []
    assert got(user_id=user, scope="x/y", key_prefix=key) == got(**where)
    assert http.get("/api/v1/scopes", params={"user_id": user}).json() == {"scopes": ["x/y"], "next_after": None}
    assert [http.delete("/api/v1/memories", params=where).status_code for _ in range(2)] == [200, 404]
    assert got(**where) == []


def test_a_blank_or_wrong_scope_or_key_is_refused_and_never_read_as_none(http, user):
    for path, body in [
        ("erase", {"scope": ""}),
        ("erase", {"scope": " "}),
        ("erase", {"scopes": ["a"]}),
        ("search", {"query": "x", "scope": "a"}),
        ("search", {"query": "x", "scopes": "a"}),
        ("events", {"content": "x", "scope": ["a"]}),
        ("events", {"content": "x", "scope": " "}),
        ("events", {"scope": "a", "messages": [{"content": "x", "scope": " "}]}),
        ("memories", {"key": "k"}),
        ("memories", {"content": "x", "key": " "}),
        ("memories", {"content": "x", "value": {}}),
        ("memories", {"content": "x", "key": "k", "value": {"a": "x" * 140_000}}),
    ]:
        assert http.post(f"/api/v1/{path}", json=body | {"user_id": user}).status_code == 400, body
    assert http.delete("/api/v1/memories", params={"user_id": user}).status_code == 400


def test_an_event_id_that_another_scope_has_is_refused(http, user):
    event = {"user_id": user, "event_id": "e", "content": "I keep bees"}
    answers = [http.post("/api/v1/events", json=event | {"scope": scope}) for scope in "aab"]
    assert [answer.status_code for answer in answers] == [200, 200, 409]


def test_events_are_listed_by_scope_and_session_with_their_payloads(http, user):
    payload = base64.b64encode(b"\xff").decode()
    messages = [{"content": "One", "payload": payload}, {"content": "Two"}, {"content": "Three", "session_id": "t"}]
    http.post("/api/v1/events", json={"user_id": user, "scope": "a", "session_id": "s", "messages": messages})
    asked = {"user_id": user, "scope": "a", "session_id": "s", "payloads": True}
    events = http.get("/api/v1/events", params=asked).json()["events"]
    assert [(event["content"], event["payload"]) for event in events] == [("One", payload), ("Two", None)]


async def test_a_jwt_reads_only_the_others_that_it_lists(guarded, key_for, token_for):
    memory = {"user_id": "team", "content": "We deploy on Fridays"}
    stored = guarded.http.post("/api/v1/memories", json=memory, headers=key_for("sharing")).json()

    def ask(path, headers):
        body = {"user_id": "ana", "query": "when do we deploy?", "also": ["team"]}
        return guarded.http.post(f"/api/v1/{path}", json=body, headers=headers)

    listed = token_for("sharing", "ana", also=["team", 7])
    for path in ("search", "context"):
        for headers in (listed, token_for("sharing", "ana", also="team"), key_for("sharing")):
            assert "Fridays" in ask(path, headers).text
        for claims in ({}, {"also": "teams"}, {"also": {"team": True}}, {"also": ["other"]}):
            for key in ({}, key_for("sharing")):
                refused = ask(path, token_for("sharing", "ana", **claims) | key)
                assert (refused.status_code, refused.json()["field"]) == (403, "also")
        assert "Fridays" not in ask(path, token_for("elsewhere", "ana", also=["team"])).text
    url = f"/api/v1/memories/{stored['id']}"
    assert guarded.http.delete(url, headers=listed).status_code == 404
    wait_for(lambda: guarded.http.get(f"{url}?touch=false", headers=key_for("sharing")).json()["access_count"])

    assert guarded.http.post("/mcp?also=other", json={}, headers=listed).status_code == 403
    async with over_http(guarded, listed, also="team") as ana:
        assert (await call(ana, "recall", query="when do we deploy?"))["results"][0]["user_id"] == "team"


def test_the_commands_take_a_scope(live, user):
    live.ingest([{"user_id": user, "scope": s, "content": f"Our database is {s}"} for s in ("Postgres", "SQLite")])
    shown = succeeded(live.cli("context", "which database?", "--user", "nobody", "--also", user, "--scope", "SQLite"))
    assert ("SQLite" in shown, "Postgres" in shown) == (True, False)
    assert "scope 'SQLite' of" in succeeded(live.cli("erase", "--user", user, "--scope", "SQLite"))
    lines = succeeded(live.cli("export", "--user", user, "--scope", "Postgres")).splitlines()
    assert [r["data"]["content"] for r in map(json.loads, lines) if r["kind"] == "event"] == [
        "Our database is Postgres"
    ]
    for command in ("send", "erase", "mcp"):
        assert "blank" in live.cli(command, "--user", user, "--scope", "").stderr
    assert [event["scope"] for event in live.events(user)] == ["Postgres"]


def test_eval_sharing_credits_only_the_evidence_of_the_user_who_has_it(live, user, tmp_path):
    """Every conversation has the same turn ids."""
    asked = {"question": "who has the spare key?", "evidence": ["t"], "key_words": ["Okafor", "absent"]}
    texts = ["The spare key is with Mrs Okafor.", "The spare key is lost."]
    rows = [sharing.Conversation(turns=[{"id": "t", "content": text}], questions=[]) for text in texts]
    rows[0].questions.append(sharing.Question(**asked))
    with Client(live.api.url, tenant_id=user) as client:
        client.add({"content": texts[1], "event_id": "t"}, user_id="1")
        assert sharing.score(client, rows).shared.recall_at_10 == 0
        client.add({"content": texts[0], "event_id": "t"}, user_id="0")
        figures = sharing.score(client, rows)
    assert figures.alone == figures.own == figures.shared
    assert (figures.shared.recall_at_10, figures.shared.key_words) == (1, {500: 0.5, 2_000: 0.5})
