"""Nothing crosses a scope unasked.

A user has a history in several scopes. Their twin has the same history, without the scope that is hidden. Every read
that does not name that scope must give both the same answer, down to its scores. So nothing of the hidden scope is
shown, and nothing of it has cut a chain, ended a fact, joined a summary, weighed on an edge or stayed in a cache.
"""

import asyncio
import itertools
import json
import os
import re
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from memstream.recall.mcp_api import Api
from memstream.recall.mcp_tools import create_server
from memstream.schemas.base import utc_now
from memstream.schemas.topics import Job
from memstream.sinks.stores import Stores
from memstream.streams.memories import loading
from support.in_process import api_in_process
from support.pump import Pump

EXAMPLES = 100 if os.environ.get("FUZZ") == "long" else 3
OPEN, HIDDEN = "shop", "shop%23:*"
SAID = [
    "The database is Postgres.",
    "The database is SQLite.",
    "I live in Porto.",
    "I moved to Leeds.",
    "I use Rust.",
    "I use Rust for the billing service.",
    "I am allergic to sesame.",
    "Always answer in bullet points.",
    "Which database do we use?",
]
QUERIES = ["which database?", "where do I live, and what do I use?"]
# These give no text of a user's, or are asked for one thing by its id, or for all that a user has.
NOT_READS = {"/health", "/pipeline", "/users", "/changes", "/scopes", "/admin/tenant/export", "/sessions/{session_id}"}
NOT_READS |= {"/memories/{memory_id}", "/memories/{memory_id}/audit", "/commands/{command_id}"}
NOT_READS |= {"/access", "/tenants", "/memories/{memory_id}/flagged"}

_scopes = st.sampled_from([None, OPEN, HIDDEN, HIDDEN])
STEPS = st.lists(
    st.tuples(st.sampled_from(["say", "say", "say", "remember", "key", "close"]), _scopes, st.sampled_from(SAID)),
    min_size=8,
    max_size=14,
)
_OWN_ID_OR_TIME = re.compile(r"[0-9a-f]{32}|(?!2025)\d{4}-\d\d-\d\dT[\d:.]+Z")
_numbers = itertools.count()


async def live_through(pump, user, steps):
    """All of it is in one session of one agent, with the steps' places as their ids and times."""
    for number, (action, scope, text) in steps:
        fields = {"scope": scope, "session_id": "s", "timestamp": f"2025-03-02T09:{number:02}:00Z"}
        if action == "say":
            pump.publish([{"user_id": user, "event_id": f"e-{number}", "content": text} | fields])
            await pump.run()
        elif action == "close":
            await pump.command("close", user, scope=scope)
        else:
            fields |= {"command_id": f"c-{number}", "key": "name" if action == "key" else None}
            assert not (await pump.command("remember", user, content=text, **fields))["code"]
    await pump.command("close", user)


def requests(scope):
    """Every route that reads, by its path in the OpenAPI document."""
    one, several = ({"scope": scope}, {"scopes": [scope]}) if scope else ({}, {})
    for path in ("/memories", "/events", "/graph", "S/segments", "S/analysis/topics", "S/analysis/heat", "S/context"):
        yield path, one, None
    yield "/chains", one, None
    yield "/timeline", one | {"earlier": 3}, None
    yield "/memories", one | {"include": "all", "key": "name"}, None
    yield "/events", one | {"event_id": [f"e-{number}" for number in range(14)]}, None
    yield "/graph", one | {"regroup": True}, None
    yield "/context", {}, several
    for query in QUERIES:
        yield "/search", {}, several | {"query": query, "limit": 100}
        yield "/context", {}, several | {"query": query, "window": 2}
        yield "S/context", one | {"query": query}, None
        yield "S/context/search", {}, one | {"query": query, "limit": 100}


class Nearly(float):
    """Heat and importance fade between one user's turn and the twin's."""

    def __eq__(self, other):
        return abs(self - other) < 0.002

    __hash__ = None


def in_any_order(items):
    return sorted(items, key=lambda item: re.sub(r"\d+\.\d+", "", json.dumps(item)))


def normal(value):
    """Ids are hashes of the user's, and so is the order of whatever is listed by id."""
    if isinstance(value, dict):
        unordered = {"nodes", "edges", "communities", "members", "chains", "contradicts", "results", "memories"}
        left_out = {"rejected", "seq", "next_before", "community_id"}
        left_out |= {"score", "similarityScore"} if value.get("kind") == "edge" else set()  # it tells an edge's place
        return {
            name: in_any_order(normal(item)) if name in unordered else normal(item)
            for name, item in value.items()
            if name not in left_out
        }
    if isinstance(value, list):
        return list(map(normal, value))
    if isinstance(value, str):
        return _OWN_ID_OR_TIME.sub("", re.sub(r"(?:ana|twin)-\d+", "", value))
    return Nearly(value) if isinstance(value, float) else value


async def answers(http, tools, rig, user, scope):
    found = {}
    for place, (path, parameters, body) in enumerate(requests(scope)):
        url, is_athenas = "/api/v1" + path.replace("S/", "/sessions/s/"), path.startswith("S/")
        parameters = parameters | {"user_id": user}
        if body is None:
            response = await http.get(url, params=parameters)
        else:
            own = {} if is_athenas else {"user_id": user, "touch": False}
            response = await http.post(url, params=parameters, json=body | own)
        assert response.status_code == 200, response.text
        found[place, path] = response.json()
    tools.api = Api(http, None, user, tied_to=scope)
    for tool, arguments in {"recall": {"query": QUERIES[0]}, "context": {}, "list_memories": {}}.items():
        result = await tools.call_tool(tool, arguments)
        found[tool] = result.structured_content or result.content[0].text
    window = rig.redis.lrange(f"stm:default:{user}:default" + (f"%23{scope}" if scope else ""), 0, -1)
    found["Redis"] = [json.loads(entry)["event_id"] for entry in window]
    return {name: normal(answer) for name, answer in found.items()}


@pytest.mark.settings(MEMSTREAM_TOPIC_PREFIX="scopes.")  # the API publishes its reads, which no worker takes
def test_a_scope_that_is_not_asked_for_changes_no_answer(own_rig, steady, monkeypatch):
    tools = create_server(lambda _: tools.api)

    async def check(steps):
        number = next(_numbers)
        user, twin, steps = f"ana-{number}", f"twin-{number}", list(enumerate([("say", None, "Hello!"), *steps]))
        await live_through(pump, user, steps)
        await live_through(pump, twin, [step for step in steps if step[1][1] != HIDDEN])
        for job in (Job.CONSOLIDATE, Job.ANALYTICS):
            pump.tick(job, utc_now() + timedelta(seconds=1))
        await pump.run()
        # The API then has the hidden scope in its cache.
        everything = {"user_id": user, "query": QUERIES[0], "scopes": [OPEN, HIDDEN], "touch": False}
        assert (await http.post("/api/v1/search", json=everything)).is_success
        for scope in (None, OPEN):
            found, expected = [await answers(http, tools, own_rig, who, scope) for who in (user, twin)]
            for name in expected:
                assert found[name] == expected[name], f"{scope} {name}\n{found[name]}\n{expected[name]}"

    @settings(max_examples=EXAMPLES, phases=[Phase.explicit, Phase.generate])  # shrinking would take minutes
    @given(STEPS, st.booleans())
    @example([("say", scope, text) for text in SAID[:4] for scope in (HIDDEN, OPEN, None)], True)
    def run(steps, has_many_memories):
        monkeypatch.setattr(loading, "FEW_MEMORIES", 0 if has_many_memories else 500)
        runner.run(check(steps))

    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        pump = Pump(runner.run(stack.enter_async_context(Stores(own_rig.settings))), steady)
        http = runner.run(stack.enter_async_context(api_in_process(own_rig.environment, steady)))
        try:
            paths = http.app.openapi()["paths"]
            reads = {path.removeprefix("/api/v1") for path in paths if "get" in paths[path] or "search" in path}
            covered = {path.replace("S/", "/sessions/{session_id}/") for path, *_ in requests(None)}
            assert reads - NOT_READS <= covered
            run()
        finally:
            runner.run(stack.aclose())
