"""The session for the OpenAI Agents SDK, with the SDK's own package. It is imported late, since that takes seconds."""

import asyncio
import base64
import json
from contextlib import closing

import pytest

from memstream.client import AsyncClient, Client, MemstreamError

SECRET = "sk-" + "a1B2c3D4" * 5
IMAGE = "data:image/png;base64," + base64.b64encode(b"not really a picture").decode()


def said(text):
    return {"role": "user", "content": text}


def reply(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}


EVERY_KIND = [
    {"role": "system", "content": "Be brief."},
    {"role": "developer", "content": "Use tools."},
    said("Ωμέγα 🐝 \0 \u2028 "),
    said("twice"),
    said("twice"),
    said(""),
    said(f"My key is {SECRET}"),
    said([{"type": "input_text", "text": "What is this?"}, {"type": "input_image", "image_url": IMAGE}]),
    said([{"type": "input_file", "file_id": "file-1"}]),
    reply("A hive."),
    reply("") | {"content": [{"type": "refusal", "refusal": "No."}]},
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"},
    {"type": "reasoning", "id": "rs_2", "summary": [{"type": "summary_text", "text": "Look it up."}]},
    {"type": "function_call", "call_id": "c1", "name": "look", "arguments": '{"cut off', "status": None},
    {"type": "function_call_output", "call_id": "c1", "output": ""},
    {"type": "function_call_output", "call_id": "c2", "output": [{"type": "input_image", "image_url": IMAGE}]},
    {"type": "custom_tool_call", "call_id": "c3", "name": "sql", "input": "select 1"},
    {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search", "query": "bees"}},
    {"type": "computer_call", "call_id": "c4", "action": {"type": "click", "x": 1, "y": 2.5}},
    {"type": "mcp_approval_response", "approval_request_id": "a1", "approve": False},
    {"type": "compaction", "encrypted_content": "gAAAB"},
    {"type": "item_reference", "id": "msg_0"},
]
ODD = [
    {"type": "not_invented_yet", "size": 2**70},
    {"role": "narrator", "content": "Once upon a time"},
    said("half an emoji \ud83d"),
    said("mine") | {"session_id": "other", "userId": "other", "scope": "x", "metadata": 3, "payload": "?"},
    {},
]


@pytest.fixture
async def client(live, user):
    async with AsyncClient(live.api.url, user_id=user) as client:
        yield client


@pytest.fixture
def new_session(client, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    from memstream.client.openai_agents import MemstreamSession

    return lambda session_id="s", client=client, **options: MemstreamSession(session_id, client, **options)


def test_every_item_type_of_the_sdk_comes_back(live, user, caplog):
    """The SDK's list of types, each with only the `type` that names it, and the realistic samples above."""
    from typing import get_args, get_type_hints

    from agents import TResponseInputItem

    from memstream.client.openai_agents import MemstreamSession

    def names(hint):
        return [hint] if isinstance(hint, str) else [name for inner in get_args(hint) for name in names(inner)]

    types = sorted({name for kind in get_args(TResponseInputItem) for name in names(get_type_hints(kind)["type"])})
    assert len(types) > 20

    async def round_trip():
        async with AsyncClient(live.api.url, user_id=user) as client:
            session = MemstreamSession("s", client)
            await session.add_items(EVERY_KIND)
            assert caplog.messages == []  # so the API took the words of each
            await session.add_items(rest := [*({"type": name} for name in types), *ODD])
            assert await session.get_items() == [*EVERY_KIND, *rest]

    asyncio.run(round_trip())
    contents = [event["content"] for event in live.events(user)]
    assert {"My key is [REDACTED]", "A hive.", "mine"} <= set(contents)


async def test_a_limit_gives_the_latest_items_of_this_session_alone(new_session, client, user):
    from agents import Session

    session, items = new_session(session_settings={"limit": 3}), [said(f"Number {n}") for n in range(105)]
    assert isinstance(session, Session)
    await session.add_items(items)
    await session.add_items([])
    await client.add("From another producer", session_id="s")
    await new_session("other").add_items([said("Elsewhere")])

    assert await session.get_items() == items[-3:]
    assert await session.get_items(102) == items[-102:]
    assert await session.get_items(0) == await session.get_items(-1) == []
    assert await new_session().get_items() == items
    assert await new_session(user_id=f"{user}-2").get_items() == []


async def test_items_that_pass_the_size_of_a_request_are_kept(new_session):
    def output(mebibytes):
        return {"type": "compaction", "encrypted_content": "x" * mebibytes * 2**20}

    session, items = new_session(), [said("First"), output(7), said("Last")]
    await session.add_items(items)
    with pytest.raises(ValueError, match=r"over the limit of 11\.25 MiB"):
        await session.add_items([said("Never stored"), output(12)])
    assert await session.get_items() == items


async def test_popping_and_clearing_erase_the_items_and_their_words(live, new_session, user):
    session, other = new_session(), new_session("other")
    results = [{"type": "tool_result", "tool_use_id": "c1", "content": "3 hives"}, {"type": "text", "text": "So?"}]
    await session.add_items([said("I keep bees"), said(results)])
    await other.add_items([said("I keep newts")])

    assert await session.pop_item() == said(results)
    assert [event["content"] for event in live.events(user)] == ["I keep bees", "I keep newts"]
    await session.clear_session()
    assert (await session.get_items(), await session.pop_item()) == ([], None)
    await session.add_items([said("I keep bees")])
    assert await session.get_items() + await other.get_items() == [said("I keep bees"), said("I keep newts")]


async def test_clearing_an_unscoped_session_spares_its_namesake_in_a_scope(live, new_session, user):
    async with AsyncClient(live.api.url, user_id=user, scope="billing") as scoped:
        plain, billing = new_session(), new_session(client=scoped)
        await plain.add_items([said("I keep bees")])
        await billing.add_items([said("I keep newts")])
        await plain.clear_session()
        assert (await plain.get_items(), await billing.get_items()) == ([], [said("I keep newts")])


def test_the_memory_has_the_teams_and_not_the_prompts_own_words_in_any_event_loop(live, user, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    from agents import Agent, RunConfig, Runner
    from agents.testing import ScriptedModel, assistant_message

    from memstream.client.openai_agents import MemstreamSession

    client, model = AsyncClient(live.api.url, user_id=user), ScriptedModel([[assistant_message("Yes.")]] * 2)
    session = MemstreamSession("s", client, also=[f"{user}-team"])
    config = RunConfig(call_model_input_filter=session.with_memory, tracing_disabled=True)
    asyncio.run(client.add("We deploy on Fridays", user_id=f"{user}-team"))
    for question in ("Is it nearly time to deploy?", "Which day do we deploy?"):
        asyncio.run(Runner.run(Agent("helper", model=model), question, session=session, run_config=config))
    asyncio.run(client.close())
    instructions = model.calls[-1].system_instructions
    assert ("Fridays" in instructions, "deploy?" in instructions) == (True, False)


@pytest.fixture
def without_worker(new_rig):
    return new_rig(MEMSTREAM_WRITE_WAIT_SECONDS=0.5)


async def test_items_that_only_kafka_has_are_waited_for(without_worker, new_session):
    async with AsyncClient(without_worker.start_api().url, user_id="ana") as client:
        with pytest.raises(MemstreamError, match="pending: Kafka has the items"):
            await new_session(client=client, wait_seconds=0).add_items([said("First")])
        session = new_session(client=client)
        without_worker.start_worker(wait=False)
        await session.add_items([said("Second")])
        assert await session.get_items() == [said("First"), said("Second")]


async def test_the_runner_sends_the_model_what_it_would_with_the_sdks_own_session(new_session):
    from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    @function_tool
    def count_hives(site: str) -> str:
        return f"3 hives in {site}, and the gate's password={SECRET}"

    async def converse(session):
        call = function_call("count_hives", json.dumps({"site": "Évora"}), call_id="c1")
        model = ScriptedModel([[call], [assistant_message("Three.")], [assistant_message("In Évora.")]])
        agent, config = Agent("keeper", model=model, tools=[count_hives]), RunConfig(tracing_disabled=True)
        await Runner.run(agent, "How many hives?", session=session, run_config=config)
        async for _ in Runner.run_streamed(agent, "Where?", session=session, run_config=config).stream_events():
            pass
        return [call.input for call in model.calls], await session.get_items()

    inputs, items = await converse(new_session())
    assert (list(map(len, inputs)), len(items)) == ([1, 3, 5], 6)
    with closing(SQLiteSession("s")) as own:
        assert (inputs, items) == await converse(own)


def test_wrong_arguments_are_named(live, new_session):
    with pytest.raises(ValueError, match="`session_id` is None"):
        new_session(None)
    with pytest.raises(TypeError, match="give an `AsyncClient`"):
        new_session(client=Client(live.api.url))
