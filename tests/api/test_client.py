"""The Python client, and the examples that use it."""

import os
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletionMessage

from memstream.client import AsyncClient, Client, ErasedResult, FactResult, MemstreamError
from memstream.ops.local.processes import free_port
from memstream.schemas.env_file import write_env_file
from support.waiting import SECONDS

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def env_file(live, tmp_path):
    write_env_file(tmp_path / "env", live.environment)
    return tmp_path / "env"


def test_a_conversation_is_added_recalled_tailed_and_erased(live, env_file, user):
    call = {"id": "c1", "type": "function", "function": {"name": "hive_log", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "I keep bees"}]},
        ChatCompletionMessage(role="assistant", tool_calls=[call]),
        {"role": "tool", "tool_call_id": "c1", "content": "three hives"},
    ]
    with Client(env_file=env_file, user_id=user) as memory:
        added = memory.add(messages, session_id="s", event_id="turn-1")
        assert memory.add(messages, session_id="s", event_id="turn-1") == added
        assert [event["type"] for event in live.events(user)] == ["message", "action", "observation"]
        assert memory.search("beekeeping", kinds=["event"]).results[0].id == added.event_ids[0]
        assert memory.remember("I live in Leeds", type="long-term").status == "active"
        assert "I live in Leeds" in memory.context("where do I live?").text

        live.drain()
        (fact,) = memory.tail("facts", group=f"{live.name}-reader", follow=False)
        assert (type(fact), fact.type, fact.data.content) == (FactResult, "fact.added", "I live in Leeds")
        assert memory.erase().status == "succeeded"
        assert memory.search("bees").results == []
        live.drain()
        resumed = list(memory.tail("facts", group=f"{live.name}-reader", follow=False))
        assert [type(message) for message in resumed] == [FactResult, ErasedResult]


async def test_the_async_client_does_the_same_with_a_jwt(env_file, guarded, token_for, user):
    token = token_for("clients", user)["X-JWT-Token"]
    async with AsyncClient(guarded.url, api_key=token, env_file=env_file, tenant_id="clients") as memory:
        await memory.add("I keep newts")
        stored = await memory.remember("I live in Ghent", type="long-term")
        assert (await memory.search("newts")).results[0].content == "I keep newts"
        assert "Ghent" in (await memory.context()).text
        async with aclosing(memory.tail("facts")) as facts:
            assert (await anext(facts)).subject_id == stored.id
        assert (await memory.erase(session_id="default")).status == "succeeded"


def test_failures_say_what_to_change(env_file, guarded):
    attempts = {
        "unauthenticated": lambda: Client(guarded.url, user_id="a").search("x"),
        "unknown_role": lambda: Client(env_file=env_file).add({"role": "narrator", "content": "x"}, user_id="a"),
        "invalid_field": lambda: Client(env_file=env_file, user_id="a").erase(session_id=""),
        "unreachable": lambda: Client(f"http://127.0.0.1:{free_port()}", retries=0).search("x"),
        "not_configured": lambda: Client().search("x"),
    }
    for code, attempt in attempts.items():
        with pytest.raises(MemstreamError) as failed:
            attempt()
        assert failed.value.code == code


def test_importing_it_loads_no_faust_model_or_driver():
    program = "import sys, memstream.client; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    heavy = "faust aiokafka confluent_kafka onnxruntime torch numpy pymongo motor redis pymilvus arango boto3".split()
    assert "httpx" in loaded
    assert set(heavy).isdisjoint(loaded)


def test_the_examples_run(live, model, user):
    def chat(said, **extra):
        command, environment = [sys.executable, EXAMPLES / "chat.py", user], os.environ | live.environment | extra
        return subprocess.run(
            command, input=said, env=environment, capture_output=True, text=True, timeout=SECONDS, check=True
        ).stdout

    chat("I am allergic to walnuts\n")
    assert "walnuts" in chat("What can I not eat?\n")
    chat("Any recipe ideas?\n", LLM_MODEL_NAME="any", LLM_BASE_URL=model.url)
    assert live.events(user)[-1]["role"] == "agent"

    live.drain(close=True)
    command = ["timeout", str(SECONDS), sys.executable, EXAMPLES / "tail_facts.py"]
    with subprocess.Popen(command, env=os.environ | live.environment, stdout=subprocess.PIPE, text=True) as service:
        found = f"fact.added for {user}: I am allergic to walnuts\n" in service.stdout
        service.terminate()
    assert found
