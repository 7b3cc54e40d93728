"""The examples of docs/frameworks.md, each run as a process of its own against a scripted model."""

import importlib
import json
import re
import sys
from pathlib import Path

import pytest

from support.forking import run_forked
from support.model_server import Answer, says
from support.rig import succeeded
from support.waiting import SECONDS

ROOT = Path(__file__).parents[2]
EXAMPLES = ["langgraph_agent", "agents_sdk_agent", "tool_loop", "pydantic_ai_agent"]
FACT, QUESTION = "I am allergic to walnuts", "What can I not eat?"
NO_TRACING = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING_V2": "false", "OTEL_SDK_DISABLED": "true"}


def responds(text):
    """An answer of the Responses API."""
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    return Answer({"id": "r", "object": "response", "created_at": 0, "model": "m", "output": [message]})


@pytest.fixture
def run(live, model, user):
    def run(example, *arguments):
        """Return what it printed, and the last request that the model got."""
        chosen = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none", "OPENAI_MODEL": "scripted"}
        command = [sys.executable, ROOT / "examples" / f"{example}.py", user, *arguments]
        result = run_forked(live.supervisor, command, live.environment | chosen | NO_TRACING, SECONDS)
        return succeeded(result).strip(), model.requests[-1]

    return run


def test_a_langgraph_agent_remembers_across_processes(run, model):
    model.script(says("Noted."), says("Nuts."))
    assert run("langgraph_agent", FACT)[0] == "Noted."
    printed, request = run("langgraph_agent", QUESTION)
    assert printed == "Nuts."
    assert FACT in request["messages"][0]["content"]


def test_an_agents_sdk_agent_remembers_across_processes_and_sessions(run, model):
    model.script(responds("Noted."), responds("Nuts."))
    assert run("agents_sdk_agent", "monday", FACT)[0] == "Noted."
    printed, request = run("agents_sdk_agent", "tuesday", QUESTION)
    assert (printed, request["input"]) == ("Nuts.", [{"role": "user", "content": QUESTION}])
    assert request["instructions"].startswith("You are a helpful assistant.")
    assert FACT in request["instructions"]
    _, request = run("agents_sdk_agent", "monday", "Thanks")
    assert [item["role"] for item in request["input"]] == ["user", "assistant", "user"]
    assert request["input"][0]["content"] == FACT


def test_the_tool_loop_recalls_and_stores_its_turn(live, run, model, user):
    live.api.http.post("/api/v1/events", json={"user_id": user, "content": FACT}).raise_for_status()
    function = {"name": "recall", "arguments": json.dumps({"query": "allergies"})}
    model.script(
        says(None, "tool_calls", tool_calls=[{"id": "c", "type": "function", "function": function}]), says("Nuts.")
    )
    printed, request = run("tool_loop", QUESTION)
    assert printed == "Nuts."
    assert [FACT in str(message.get("content")) for message in request["messages"]] == [True, False, False, True]
    assert [event["type"] for event in live.events(user)[1:]] == ["message", "action", "observation", "message"]


def test_the_pydantic_ai_agent_recalls_and_stores_its_turn(live, run, model, user):
    live.api.http.post("/api/v1/events", json={"user_id": user, "content": FACT}).raise_for_status()
    model.script(says("Nuts."))
    printed, request = run("pydantic_ai_agent", QUESTION)
    assert printed == "Nuts."
    assert FACT in json.dumps(request["messages"])
    assert [event["content"] for event in live.events(user)] == [FACT, QUESTION, "Nuts."]


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_docs_show_the_whole_example_and_under_ten_lines_of_it_are_for_memory(example):
    code = (ROOT / "examples" / f"{example}.py").read_text().split('"""\n\n', 1)[1]
    assert f"```python\n{code}```" in (ROOT / "docs/frameworks.md").read_text()
    marked = [line for line in code.splitlines() if line.endswith("# memory")]
    assert len(marked) < 10
    assert all(line in marked for line in code.splitlines() if re.search(r"(?i)memstream|memory|store|session\b", line))


@pytest.mark.parametrize(("module", "package"), [("langgraph", "langgraph"), ("openai_agents", "agents")])
def test_a_missing_framework_is_named_by_its_extra(module, package, monkeypatch):
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"memstream.client.{module}", raising=False)
    with pytest.raises(ImportError, match=f"`{module.replace('_', '-')}` extra"):
        importlib.import_module(f"memstream.client.{module}")
