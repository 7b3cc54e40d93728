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
        assert [tool.name for tool in tools] == ["remember", "recall", "context", "update", "forget"]
        assert {"user_id", "tenant_id"}.isdisjoint(name for tool in tools for name in tool.input_schema["properties"])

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
        assert (await ben.call_tool("recall", {"query": "bees", "user_id": "ana"})).structured_content in (
            None,
            {"results": []},
        )
        assert (await ben.call_tool("forget", {"memory_id": stored["id"]})).is_error
    async with over_http(guarded, key_for("mcp", [Right.READ]), user_id="ana") as reader:
        assert await recalled(reader, "bees") == ["I keep bees"]
        assert "write" in (await reader.call_tool("remember", {"content": "x"})).content[0].text
    assert guarded.http.post("/mcp?user_id=ana", json={}).status_code == 401
    assert guarded.http.post("/mcp", json={}, headers=key_for("mcp")).status_code == 400


def test_stdio_needs_a_user(live):
    assert "--user" in one_line_error(live.cli("mcp"))
