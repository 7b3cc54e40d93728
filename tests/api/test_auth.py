"""Credentials, and the walls between scopes."""

import itertools
import json
import re
from urllib.parse import quote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memstream.schemas.ids import escape
from memstream.schemas.keys import Right
from support.conversations import say

SEARCH = {"user_id": "sam", "query": "anything"}


def test_every_route_but_health_needs_a_credential(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"]
    statuses = {
        (method, path): guarded.http.request(method, re.sub("{.*?}", "x", path), json={}).status_code
        for path, methods in paths.items()
        for method in methods
    }
    assert statuses.pop(("get", "/api/v1/health")) == 200
    assert (len(statuses), set(statuses.values())) == (39, {401})


def test_a_key_is_stored_hashed_works_in_both_headers_and_stops_when_revoked(live, guarded):
    created = json.loads(live.cli("keys", "create", "--tenant", "keyed", "--rights", "read", "--json").stdout)
    key = created["key"]
    assert key[-64:] not in str(live.find("api_keys")) + (listed := live.cli("keys", "list").stdout)
    assert created["id"] in listed
    for headers in ({"X-API-Key": key}, {"Authorization": f"Bearer {key}"}):
        assert guarded.http.post("/api/v1/search", json=SEARCH, headers=headers).status_code == 200
    assert live.cli("search", "x", "--user", "sam", MEMSTREAM_URL=guarded.url, MEMSTREAM_API_KEY=key).returncode == 0

    assert live.cli("keys", "revoke", created["id"]).returncode == 0
    assert guarded.http.post("/api/v1/search", json=SEARCH, headers={"X-API-Key": key}).status_code == 401


@pytest.mark.parametrize(
    ("right", "allowed"),
    [(Right.READ, [200, 403, 403]), (Right.WRITE, [403, 200, 403]), (Right.ADMIN, [200, 200, 200])],
)
def test_rights(guarded, key_for, right, allowed):
    headers = key_for("rights", [right])
    routes = ["search", "sessions", "admin/analytics/trigger"]
    assert [guarded.http.post(f"/api/v1/{r}", json=SEARCH, headers=headers).status_code for r in routes] == allowed


def test_an_admin_starts_analytics_for_its_own_tenant_only(live, guarded, key_for):
    live.ingest(say("sam", "I keep bees", tenant_id="analysed") + say("sam", "I keep bees", tenant_id="left-alone"))
    guarded.http.post("/api/v1/admin/analytics/trigger", headers=key_for("analysed", [Right.ADMIN]))
    live.drain()
    assert [len(live.find("Communities", tenant_id=tenant)) for tenant in ("analysed", "left-alone")] == [1, 0]


def test_a_jwt_must_be_signed_current_and_complete(guarded, token_for):
    def status(headers):
        return guarded.http.post("/api/v1/search", json={"query": "x"}, headers=headers).status_code

    (token,) = token_for("acme", 42).values()
    assert [status({"Authorization": f"{scheme} {token}"}) for scheme in ("JWT", "Bearer")] == [200, 200]
    refused = [
        token_for("acme", "sam", secret="another secret, which is also more than thirty-two bytes"),
        token_for("acme", "sam", secret=None, algorithm="none"),
        token_for("acme", "sam", exp=1),
        token_for("", "sam"),
        token_for("acme", None),
        token_for("acme", {"$ne": ""}),
        {"X-JWT-Token": "a.b.c"},
    ]
    assert {status(headers) for headers in refused} == {401}


def test_a_key_and_a_jwt_together_must_agree(guarded, key_for, token_for):
    def status(tenant):
        return guarded.http.post(
            "/api/v1/search", json=SEARCH, headers=key_for("north") | token_for(tenant, "sam")
        ).status_code

    assert (status("north"), status("south")) == (200, 403)


def test_athenas_shared_key_serves_one_tenant(guarded):
    def create(tenant):
        body = {"tenant_id": tenant, "user_id": "sam"}
        return guarded.http.post("/api/v1/sessions", json=body, headers={"X-API-Key": "athena-key"})

    assert (create("").json()["tenantId"], create("legacy").status_code, create("other").status_code) == (
        "legacy",
        200,
        403,
    )


def test_without_authentication_only_loopback_is_served(live, http, guarded, key_for):
    for headers in ({"Host": "rebound.example"}, {"Host": "127.0.0.1.example"}, {"Origin": "https://page.example"}):
        assert http.post("/api/v1/search", json=SEARCH, headers=headers).status_code == 403
    for host in ("localhost:8080", "[::1]:8080"):
        assert http.post("/api/v1/search", json=SEARCH, headers={"Host": host}).status_code == 200
    named = key_for("acme") | {"Host": "memory.example"}
    assert guarded.http.post("/api/v1/search", json=SEARCH, headers=named).status_code == 200

    refused = live.cli("api", MEMSTREAM_HOST="0.0.0.0", MEMORY_OS_PORT="0")
    assert (refused.returncode, "MEMSTREAM_REQUIRE_AUTH" in refused.stderr) == (1, True)


_PIECES = [
    "a",
    "b",
    ":",
    "%",
    "%3A",
    '"',
    "'",
    "../",
    "/",
    "\\",
    "*",
    "$ne",
    "{}",
    " or 1==1",
    "é",
    "e\u0301",
    "成",
    "\0",
    "A",
]
_IDS = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=3).map("".join)
_rounds = itertools.count()


@settings(max_examples=2)
@given(ids=st.lists(_IDS, min_size=3, max_size=3, unique=True))
@example(ids=["a", "b", "a:b"])
@example(ids=["é", "e\u0301", '" or user_id != "'])
def test_no_route_filter_or_key_crosses_scopes(live, guarded, key_for, token_for, ids):
    """Scopes that share parts, or would be alike if their ids were joined, each say one word of their own."""
    (x, y, z), round_ = ids, next(_rounds)
    t = f"walls{round_}"
    scopes = [(t + x, y), (t + y, x), (t + x, z), (f"{t}{x}:{y}", z), (t + x, f"{y}:{z}")]
    words = {scope: f"Marker{'abcde'[n]}z" for n, scope in enumerate(scopes)}
    shared = {"agent_id": x, "session_id": z, "metadata": {"k": y}}
    live.ingest(
        say(user, f"I use {word}.", tenant_id=tenant, payload="aGk=", **shared)[0] | {"event_id": y}
        for (tenant, user), word in words.items()
    )
    sessions = {
        scope: guarded.http.post("/api/v1/sessions", json={}, headers=token_for(*scope)).json()["sessionId"]
        for scope in scopes
    }

    for (tenant, user), word in words.items():
        other = scopes[1] if tenant != scopes[1][0] else scopes[0]
        by_key, by_token = key_for(tenant), token_for(tenant, user)
        asking = {"query": " ".join(words.values()), "agent_id": x, "session_id": z}
        seen = []
        # Each request names another scope wherever its credential decides.
        for headers, named in ((by_key, (other[0], user)), (by_token, other)):
            scope = dict(zip(("tenant_id", "user_id"), named, strict=True))
            session = f"/api/v1/sessions/{sessions[tenant, user]}"
            seen += [
                guarded.http.post("/api/v1/search", json=scope | asking | {"metadata": {"k": y}}, headers=headers).text,
                guarded.http.post("/api/v1/context", json=scope | asking, headers=headers).text,
                guarded.http.get("/api/v1/graph", params=scope, headers=headers).text,
                guarded.http.post(f"{session}/context/search", json=asking, headers=headers).text,
            ]
            if "/" not in z:  # such a session has no URL
                named_session = f"/api/v1/sessions/{quote(z, safe='')}"
                for tail in ("context", "segments", "analysis/topics"):
                    seen.append(guarded.http.get(f"{named_session}/{tail}", params=scope, headers=headers).text)
        seen += live.redis.lrange(f"stm:{escape(tenant)}:{escape(user)}:{escape(x)}", 0, -1)
        assert [[w for w in words.values() if w in text] for text in seen] == [[word]] * len(seen)

        for scope, session_id in sessions.items():
            session = f"/api/v1/sessions/{session_id}"
            for headers, own in ((by_key, scope[0] == tenant), (by_token, scope == (tenant, user))):
                if not own:
                    params = {"tenant_id": scope[0], "user_id": scope[1]}
                    attempts = [("GET", ""), ("DELETE", ""), ("POST", "/events"), ("GET", "/context")]
                    answers = [
                        guarded.http.request(m, session + p, params=params, json={}, headers=headers)
                        for m, p in attempts
                    ]
                    assert {answer.status_code for answer in answers} == {404}

    uris = [live.events(user, tenant_id=tenant)[0]["blobUri"] for tenant, user in scopes]
    assert len({uri.split("/")[3] for uri in uris}) == len(scopes)
