"""Both transports, through the SDK's own client."""

import os

from mcp import Client, StdioServerParameters

from memstream.schemas.keys import Right
from support.mcp import call, over_http
from support.rig import MEMSTREAM, one_line_error


async def recalled(client, query):
    return [hit["content"] for hit in (await call(client, "recall", query=query))["results"]]


async def test_every_tool_works_on_stdio(live, user):
    live.api.http.post("/api/v1/events", json={"user_id": user, "event_id": "e/1", "content": "The gate code is 4417"})
    program, *arguments = [*MEMSTREAM, "mcp", "--user", user]
    async with Client(
        StdioServerParameters(command=program, args=arguments, env=os.environ | live.environment)
    ) as client:
        tools = (await client.list_tools()).tools
        names = "remember recall context update forget list_memories store_conversation"
        assert [tool.name for tool in tools] == names.split()
        assert {"user_id", "tenant_id", "also"}.isdisjoint(
            name for tool in tools for name in tool.input_schema["properties"]
        )

        stored = await call(client, "remember", content="I keep bees")
        await call(client, "update", memory_id=stored["id"], content="I keep wasps")
        assert (await recalled(client, "which insects?"))[0] == "I keep wasps"
        assert "I keep wasps" in await call(client, "context")
        await call(client, "forget", memory_id=stored["id"])
        await call(client, "forget", event_id="e/1")
        assert await recalled(client, "wasps gate code") == []
        for arguments in ({}, {"event_id": " "}, {"event_id": "absent"}, {"memory_id": "../erase"}):
            assert (await client.call_tool("forget", arguments)).is_error


async def test_over_http_the_credential_decides_the_scope_and_the_rights(guarded, key_for, token_for):
    async with over_http(guarded, token_for("mcp", "ana"), user_id="ben") as ana:
        stored = await call(ana, "remember", content="I keep bees")
    async with over_http(guarded, key_for("mcp"), "legacy", user_id="ben") as ben:
        assert await recalled(ben, "bees") == []
        assert (await ben.call_tool("forget", {"memory_id": stored["id"]})).is_error
    async with over_http(guarded, key_for("mcp", [Right.READ]), user_id="ana") as reader:
        assert await recalled(reader, "bees") == ["I keep bees"]
        assert "write" in (await reader.call_tool("remember", {"content": "x"})).content[0].text
    assert guarded.http.post("/mcp?user_id=ana", json={}).status_code == 401
    assert guarded.http.post("/mcp", json={}, headers=key_for("mcp")).status_code == 400


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_every_tool_refuses_an_argument_that_it_does_not_know(live, user):
    async with over_http(live.api, {}, user_id=user) as client:
        for tool in (await client.list_tools()).tools:
            assert "has no argument 'userId': it takes " in await refusal(client, tool.name, userId="ben")
        turn = {"role": "user", "content": "Hello", "scope": "other"}
        assert "scope" in await refusal(client, "store_conversation", session_id="s", messages=[turn])


async def test_an_assistant_stores_a_conversation_and_lists_pins_and_names_facts(live, user):
    async with over_http(live.api, {}, user_id=user) as client:
        turns = [{"role": "user", "content": "The gate code is 4417"}, {"role": "assistant", "content": "Noted."}]
        for so_far in (turns[:1], turns):
            await call(client, "store_conversation", messages=so_far, session_id="s", scope="home", history=True)
        assert [(event["role"], event["scope"]) for event in live.events(user)] == [("user", "home"), ("agent", "home")]
        assert await recalled(client, "gate code") == []
        found = await call(client, "recall", query="gate code", scope="home", kinds=["event"], session_id="s")
        assert (found["results"][0]["content"], found["results"][0]["scope"]) == ("The gate code is 4417", "home")

        bees = await call(client, "remember", content="I keep bees", tags=["hobby"])
        assert (await call(client, "update", memory_id=bees["id"], pinned=True))["pinned"]
        for editor in ("Vim", "Helix"):
            await call(client, "remember", content=f"I use {editor}", key="editor")
        first = await call(client, "list_memories", limit=1)
        second = await call(client, "list_memories", limit=1, cursor=first["next_cursor"])
        assert [page["memories"][0]["content"] for page in (first, second)] == ["I use Helix", "I keep bees"]
        assert [fact["id"] for fact in (await call(client, "list_memories", tags=["hobby"]))["memories"]] == [
            bees["id"]
        ]
        await call(client, "forget", key="editor")
        assert (await call(client, "list_memories", key="editor"))["memories"] == []


async def test_a_server_that_is_tied_to_a_scope_reads_and_changes_no_other(live, user):
    def remember(owner, content, **fields):
        return live.api.http.post("/api/v1/memories", json={"user_id": owner, "content": content} | fields).json()["id"]

    general, other = remember(user, "I keep bees"), remember(user, "I am allergic to bees", scope="clinic", key="bees")
    remember(f"{user}-team", "Our team keeps its bees on the roof")
    live.api.http.post("/api/v1/events", json={"user_id": user, "event_id": "e", "content": "Hi", "scope": "clinic"})
    async with over_http(live.api, {}, user_id=user, scope="shop", also=f"{user}-team") as shop:
        assert (await call(shop, "remember", content="I buy a hive for my bees"))["scope"] == "shop"
        assert set(await recalled(shop, "bees")) == {
            "I keep bees",
            "I buy a hive for my bees",
            "Our team keeps its bees on the roof",
        }
        assert "allergic" not in await call(shop, "context", query="bees")
        assert len((await call(shop, "list_memories"))["memories"]) == 1
        for tool, arguments in [
            ("recall", {"query": "bees", "scope": "clinic"}),
            ("context", {"scopes": ["shop", "clinic"]}),
            ("list_memories", {"scope": "clinic"}),
            ("remember", {"content": "x", "scope": "clinic"}),
            (
                "store_conversation",
                {"messages": [{"role": "user", "content": "x"}], "session_id": "s", "scope": "clinic"},
            ),
            ("forget", {"key": "bees", "scope": "clinic"}),
            *((tool, {"memory_id": key}) for tool in ("update", "forget") for key in (general, other)),
        ]:
            assert "scope 'shop'" in await refusal(shop, tool, **arguments)
        assert "no such" in await refusal(shop, "forget", event_id="e")
        assert "no such" in await refusal(shop, "forget", key="bees")
    async with over_http(live.api, {}, user_id=user) as untied:
        assert "in this scope" in await refusal(untied, "forget", memory_id=other, scope="shop")
    for slip in ("scopes=shop", "Scope=shop", "scope=shop&scope=clinic"):
        assert live.api.http.post(f"/mcp?user_id=ana&{slip}", json={}).json()["field"] == "scope"


def test_stdio_needs_a_user_and_takes_no_blank_scope(live):
    assert "--scope is blank" in one_line_error(live.cli("mcp", "--user", "ana", "--scope", ""))
    assert "--user" in one_line_error(live.cli("mcp"))
