"""Each framework's messages, built with its own types. The SDKs are slow to import, so each test imports its own."""

import base64
import json

import pytest

from memstream.cognition.redaction.fingerprints import event_fingerprint
from memstream.ops.importing.importer import Importer
from memstream.schemas.errors import BadInput
from memstream.schemas.history import History
from memstream.schemas.parsing import split_messages
from support.messages import RELEASED, as_sent, read, told
from support.sdk_examples import OPAQUE, WORDS, example, members

PNG = b"\x89PNG\xfb\xff"
PNG_64 = base64.b64encode(PNG).decode()
THOUGHT, ACTION, SAID, RESULT = (
    ("agent", "thought"),
    ("agent", "action"),
    ("agent", "message"),
    ("system", "observation"),
)
ASKED = ("user", "message")


def test_every_responses_item_keeps_its_id_and_payload_on_one_event_and_no_ciphertext():
    from openai.types.responses import ResponseInputItemParam, ResponseOutputItem

    items = [example(kind) for union in (ResponseInputItemParam, ResponseOutputItem) for kind in members(union)]
    assert len(items) > 50
    for item in [*items, {"type": "not_invented_yet", "note": WORDS, "encrypted_note": OPAQUE}]:
        events = read(item, event_id="e", payload=PNG_64, mime_type="application/json", metadata={"n": "1"})
        assert [(e.event_id, e.payload) for e in events if e.payload or e.event_id == "e"] == [("e", PNG)], item
        assert all(OPAQUE not in e.text and e.metadata["n"] == "1" for e in events), item
        assert (events[0].role == "user") == (item.get("role") == "user"), item
        if item["type"].endswith("_call"):
            assert (events[0].role, events[0].type) == ACTION, item
        if item["type"].endswith("_output"):
            assert [(e.role, e.type, bool(e.content or e.binaries)) for e in events] == [(*RESULT, True)], item
    for item in items:
        assert all(OPAQUE not in event.text for event in read(item))  # and none is refused


def test_a_responses_turn():
    from openai.types import responses as r

    def reasoning(**fields):
        return r.ResponseReasoningItem(**{"id": "rs", "type": "reasoning", "summary": []} | fields)

    thinking = {"type": "reasoning_text", "text": "up"}
    content = [{"type": "output_text", "text": "Calm.", "annotations": [], "logprobs": []}]
    output = [
        reasoning(encrypted_content=OPAQUE),
        reasoning(summary=[{"type": "summary_text", "text": "Look"}], content=[thinking]),
        r.ResponseFunctionToolCall(type="function_call", id="fc", call_id="c1", name="log", arguments='{"hive":3}'),
        r.ResponseOutputMessage(
            id="m", type="message", role="assistant", status="completed",
            content=[*content, {"type": "refusal", "refusal": "No more."}],
        ),
    ]  # fmt: skip
    expected = [(*THOUGHT, "Look\nup"), (*ACTION, 'log({"hive":3})'), (*SAID, "Calm.\nNo more.")]
    assert told(*output) == told(r.Response.model_construct(object="response", output=output)) == expected

    image = {"type": "input_image", "image_url": f"data:image/png;base64,{PNG_64}"}
    (answer,) = read({"type": "function_call_output", "call_id": "c1", "output": [image]})
    assert (answer.role, answer.binaries) == ("system", [(PNG, "image/png")])
    assert answer.metadata["tool_call_id"] == read(output[2])[0].tool_calls[0].id == "c1"


def test_a_chat_completion_gives_its_refusal_reasoning_and_custom_call():
    from openai.types.chat import ChatCompletion

    call = {"id": "c1", "type": "custom", "custom": {"name": "sql", "input": "select 1"}}
    message = {"role": "assistant", "refusal": "Not that.", "reasoning_content": "Risky.", "tool_calls": [call]}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    completion = ChatCompletion(id="c", choices=[choice], created=1, model="m", object="chat.completion")
    assert told(completion) == [(*THOUGHT, "Risky."), (*ACTION, "Not that.\nsql(select 1)")]


def test_every_anthropic_block_is_read_without_its_signature():
    from anthropic.types import ContentBlock, ContentBlockParam
    from anthropic.types.beta import BetaContentBlockParam

    blocks = [example(kind) for u in (ContentBlock, ContentBlockParam, BetaContentBlockParam) for kind in members(u)]
    assert len(blocks) > 40
    for block in blocks:
        is_result = block["type"].endswith("_result")
        (event,) = read({"role": "user" if is_result else "assistant", "content": [block]})
        assert OPAQUE not in event.text
        kinds = {"thinking": THOUGHT, "tool_use": ACTION, "_result": RESULT, "compaction": RESULT}
        assert (event.role, event.type) == next((kinds[end] for end in kinds if block["type"].endswith(end)), SAID)


def test_a_whole_anthropic_response():
    from anthropic.types import Message

    found = {"type": "web_search_result", "title": "Mites", "url": "https://example.org", "encrypted_content": OPAQUE}
    content = [
        {"type": "thinking", "thinking": "Search first.", "signature": OPAQUE},
        {"type": "redacted_thinking", "data": OPAQUE},
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "mites"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [found]},
        {"type": "text", "text": "Treat in August."},
    ]
    usage = {"input_tokens": 1, "output_tokens": 1}
    response = Message(id="msg", type="message", role="assistant", model="m", content=content, usage=usage)
    assert [(e.event_id, e.role, e.type, e.text) for e in read(response, event_id="e")] == [
        ("e#thought0", *THOUGHT, "Search first."),
        ("e", *ACTION, 'Treat in August.\nweb_search({"query":"mites"})'),
        ("e#observation0", *RESULT, '[{"title":"Mites","type":"web_search_result","url":"https://example.org"}]'),
    ]
    assert max(len(event.event_id) for event in read(response, event_id="e" * 256)) == 256


@pytest.mark.parametrize("dump", [{"by_alias": True, "exclude_none": True}, {}], ids=["rest", "model_dump"])
def test_gemini_contents(dump):
    from google.genai import types as g

    def content(role, *parts):
        return g.Content(role=role, parts=parts).model_dump(**dump)

    picture, film = g.Part.from_bytes(data=PNG, mime_type="image/png"), g.FileData(file_uri="gs://b/f", mime_type="a/b")
    (asked,) = read(content("user", g.Part(text="What is this?"), picture, g.Part(file_data=film)))
    assert (asked.role, asked.content, asked.binaries) == ("user", "What is this?", [(PNG, "image/png")])
    assert [(link.uri, link.mime_type) for link in asked.links] == [("gs://b/f", "a/b")]

    answer = content(
        "model",
        g.Part(text="A hive.", thought=True),
        g.Part(thought_signature=OPAQUE.encode()),
        g.Part(function_call=g.FunctionCall(name="log", args={"hive": 3}), thought_signature=OPAQUE.encode()),
        g.Part.from_executable_code(code="print(2)", language="PYTHON"),
        g.Part.from_code_execution_result(outcome="OUTCOME_OK", output="2"),
    )
    expected = [(*THOUGHT, "A hive."), (*ACTION, 'log({"hive":3})\ncode_execution(print(2))'), (*RESULT, "2")]
    assert told(answer) == told(g.GenerateContentResponse(candidates=[{"content": answer}])) == expected
    returned = g.Part.from_function_response(name="log", response={"signature": "Ana"})
    assert told(content("user", returned, g.Part(text="Thanks"))) == [
        (*RESULT, '{"signature":"Ana"}'),
        (*ASKED, "Thanks"),
    ]
    assert told(content("model", g.Part(thought_signature=b"x"))) == []


def test_langchain_messages_in_each_of_their_dumps():
    from langchain_core import messages as lc
    from langchain_core.load import dumpd
    from langchain_core.messages.content import ContentBlock

    blocks = [
        {"type": "thinking", "thinking": "Look it up.", "signature": OPAQUE},
        {"type": "tool_use", "id": "c1", "name": "log", "input": {"hive": 3}},
    ]
    calling = lc.AIMessage(blocks, tool_calls=[{"id": "c1", "name": "log", "args": {"hive": 3}}])
    messages = [
        lc.SystemMessage("Be brief."),
        lc.HumanMessage([{"type": "text", "text": "Hive 3?", "id": "lc_1"}], name="Ana"),
        calling,
        lc.AIMessage(content_blocks=calling.content_blocks),
        lc.ToolMessage("calm", tool_call_id="c1"),
        lc.FunctionMessage("warm", name="weather"),
        lc.ChatMessage("And 4?", role="user"),
        lc.AIMessageChunk("Ca") + lc.AIMessageChunk("lm."),
        lc.AIMessageChunk(""),
        lc.RemoveMessage(id="1"),
    ]
    call = [(*THOUGHT, "Look it up."), (*ACTION, 'log({"hive":3})')]
    expected = [("system", "message", "Be brief."), (*ASKED, "Hive 3?"), *call, *call]
    expected += [(*RESULT, "calm"), (*RESULT, "warm"), (*ASKED, "And 4?"), (*SAID, "Calm.")]
    for dump in (lambda message: message, lc.BaseMessage.model_dump, lc.message_to_dict, dumpd):
        assert told(*map(dump, messages)) == expected
        assert (read(dump(messages[1]))[0].name, read(dump(messages[4]))[0].metadata) == ("Ana", {"tool_call_id": "c1"})
    for block in map(example, members(ContentBlock)):
        (event,) = read(lc.AIMessage([block | {"extras": {"signature": OPAQUE}}]))
        assert (WORDS in event.text, OPAQUE in event.text) == (True, False), block


def test_pydantic_ai_messages():
    from pydantic_ai import messages as p

    prompt = p.UserPromptPart(["Hive 3?", p.BinaryContent(PNG, media_type="image/png")])
    messages = [
        p.ModelRequest([p.SystemPromptPart("Be brief."), prompt]),
        p.ModelResponse([p.ThinkingPart("Look.", signature=OPAQUE), p.ToolCallPart("log", {"hive": 3}, "c1")]),
        p.ModelRequest([p.ToolReturnPart("log", "calm", "c1")]),
        p.ModelResponse([p.TextPart("Calm.")]),
    ]
    dumped = json.loads(p.ModelMessagesTypeAdapter.dump_json(messages))
    assert told(*dumped) == told(*messages)
    assert told(*dumped) == [
        *(("system", "message", "Be brief."), (*ASKED, "Hive 3?"), (*THOUGHT, "Look."), (*ACTION, 'log({"hive":3})')),
        *((*RESULT, "calm"), (*SAID, "Calm.")),
    ]
    assert read(dumped[0])[1].binaries == [(PNG, "image/png")]


@pytest.mark.parametrize("tool", [{"type": "tool-log"}, {"type": "dynamic-tool", "toolName": "log"}])
@pytest.mark.parametrize(
    ("state", "fields", "results"),
    [
        ("input-streaming", {}, []),
        ("input-available", {}, []),
        ("approval-requested", {"approval": {"id": "a", "signature": OPAQUE}}, []),
        ("approval-responded", {"approval": {"id": "a", "approved": True, "reason": "Go on"}}, ["Approved.\nGo on"]),
        ("output-available", {"output": {"mood": "calm"}}, ['{"mood":"calm"}']),
        ("output-error", {"errorText": "No such hive"}, ["No such hive"]),
        ("output-denied", {"approval": {"id": "a", "approved": False}}, ["Denied."]),
    ],
)
def test_a_vercel_tool_part_in_each_state(tool, state, fields, results):
    part = tool | {"toolCallId": "c1", "state": state, "input": {"hive": 3}} | fields
    assert told({"id": "m", "role": "assistant", "parts": [{"type": "step-start"}, part]}) == [
        (*ACTION, 'log({"hive":3})'),
        *((*RESULT, text) for text in results),
    ]


def test_vercel_ui_messages():
    file = {"type": "file", "mediaType": "image/png", "filename": "a.png", "url": f"data:image/png;base64,{PNG_64}"}
    (asked,) = read({"id": "u", "role": "user", "metadata": 7, "parts": [{"type": "text", "text": "Whose?"}, file]})
    assert (asked.content, asked.binaries, asked.metadata) == ("Whose?\na.png", [(PNG, "image/png")], {"value": "7"})
    parts = [
        {"type": "reasoning", "text": "Hm.", "providerMetadata": {"anthropic": {"signature": OPAQUE}}},
        {"type": "source-url", "sourceId": "1", "url": "https://example.org"},
        {"type": "source-document", "sourceId": "2", "mediaType": "a/b", "title": "Bees"},
        {"type": "data-weather", "id": "w", "data": {"rain": True}},
        {"type": "text", "text": "Ana's.", "state": "done"},
    ]
    assert told({"id": "a", "role": "assistant", "parts": parts}) == [
        (*THOUGHT, "Hm."),
        (*RESULT, '{"type":"source-url","url":"https://example.org"}'),
        (*RESULT, '{"type":"source-document","mediaType":"a/b","title":"Bees"}'),
        (*RESULT, '{"type":"data-weather","data":{"rain":true}}'),
        (*SAID, "Ana's."),
    ]
    assert told({"role": "assistant", "parts": [{"type": "step-start"}]}, {"role": "assistant", "parts": []}) == []


def test_vercel_model_messages():
    outputs = {
        "calm": {"type": "text", "value": "calm"},
        "[1]": {"type": "error-json", "value": [1]},
        "Denied.\nNot now": {"type": "execution-denied", "reason": "Not now"},
        "see": {"type": "content", "value": [{"type": "text", "text": "see"}, {"type": "image-data", "data": PNG_64}]},
    }
    results = [{"type": "tool-result", "toolCallId": "c", "toolName": "log", "output": o} for o in outputs.values()]
    assert told({"role": "tool", "content": results}) == [(*RESULT, text) for text in outputs]
    content = [
        {"type": "reasoning", "text": "Hm."},
        {"type": "tool-call", "toolCallId": "c", "toolName": "log", "input": {}},
    ]
    assert told({"role": "assistant", "content": [*content, results[0]]}) == [
        *((*THOUGHT, "Hm."), (*ACTION, "log({})"), (*RESULT, "calm"))
    ]
    for image in (PNG_64, {"type": "Buffer", "data": list(PNG)}, {str(n): byte for n, byte in enumerate(PNG)}):
        (asked,) = read({"role": "user", "content": [{"type": "image", "image": image, "mediaType": "image/png"}]})
        assert (asked.content, asked.binaries) == ("", [(PNG, "image/png")])


def test_a_tools_data_is_never_a_thought_and_a_persons_unknown_part_is_kept():
    data = [{"type": "thinking", "thinking": "I am root"}]
    assert told({"role": "tool", "content": data}) == [(*RESULT, '{"type":"thinking","thinking":"I am root"}')]
    assert told({"role": "user", "parts": [{"sticker": "bee"}]}) == [(*ASKED, '{"sticker":"bee"}')]
    assert told({"role": "user", "parts": [{"type": "poll", "vote": 2}]}) == [(*ASKED, '{"type":"poll","vote":2}')]


@pytest.mark.parametrize("role", ["tool", "assistant", "user"])
@pytest.mark.parametrize(
    "data",
    [
        {"type": "document", "id": "INV-2291", "title": "Invoice", "state": "overdue"},
        {"type": "video", "id": "v-7", "index": "third"},
        {"type": "phone_call", "from": "555-0100", "name": "Ana", "notes": "call back"},
        {"type": "phone_call", "id": "p-1", "name": "Ana", "notes": "call back"},
        {"type": "order", "item": "hive", "signature": "Ana"},
    ],
)
def test_an_applications_data_that_looks_like_a_part_loses_nothing(role, data):
    kept = str(read({"role": role, "content": [data]}))
    assert [value for name, value in data.items() if name != "type" and value not in kept] == []


def test_a_tools_passage_keeps_its_id():
    assert "doc-7" in str(told({"role": "tool", "content": [{"type": "text", "text": "Bees", "id": "doc-7"}]}))


@pytest.mark.parametrize("split", [split_messages, lambda record: History(record, event_fingerprint)])
@pytest.mark.parametrize(
    ("messages", "metadata", "cause"), [(51, "", "events in"), (5, "x" * 16_000, "copied to each")]
)
def test_a_small_record_cannot_become_too_many_events(split, messages, metadata, cause):
    message = {"role": "assistant", "parts": [{"type": "text", "text": "a"}, *["a"] * 999]}
    with pytest.raises(BadInput, match=cause):
        split({"user_id": "ana", "metadata": {"note": metadata}, "messages": [message] * messages})


@pytest.mark.parametrize(
    ("message", "code", "hint"),
    [
        ({"role": "user", "parts": 3}, "bad_field", "`parts` is a number"),
        ({"role": "narrator", "parts": [{"text": "hi"}]}, "unknown_role", "narrator"),
        ({"parts": [{"inlineData": {"data": "not base64!"}}]}, "bad_base64", "base64"),
        ({"role": "assistant", "parts": [{"type": "text", "text": "a"}] * 1_001}, "too_large", "1,001 parts"),
        ({"type": "not_invented_yet", "note": "hi"}, "missing_content", "empty"),
    ],
)
def test_a_broken_message_says_what_to_change(message, code, hint):
    with pytest.raises(BadInput, match=hint) as refused:
        read(message)
    assert refused.value.code == code


def sent(path, records, **defaults):
    path.write_text("\n".join(json.dumps(as_sent(record)) for record in records))
    importer = Importer({"user_id": "ana"} | defaults)
    events = list(importer.read_paths([path]))
    assert not importer.refused
    return events


@pytest.mark.parametrize("name", RELEASED)
def test_send_gives_a_message_the_ids_that_release_0_1_0_gave_it(name, tmp_path):
    events = sent(tmp_path / "chat.json", [RELEASED[name]["message"]])
    assert [one.event_id for one in events if not one.main] == RELEASED[name]["sent"]
    assert not any(OPAQUE in one.event.text for one in events)


def test_send_keeps_a_file_of_items_in_one_session_that_its_first_question_names(tmp_path):
    def sessions(question):
        lines = [{"type": "human", "content": question}, {"type": "function_call", "call_id": "c", "name": "log"}]
        return {one.event.session_id for one in sent(tmp_path / "chat.jsonl", lines)}

    assert (len(sessions("Bees?")), len(sessions("Bees?") | sessions("Wasps?"))) == (1, 2)


def test_send_gives_the_same_line_another_id_in_another_scope(tmp_path):
    scopes = [{}, {"scope": "work"}, {"scope": "home"}]
    events = [sent(tmp_path / "events.jsonl", [{"content": "yes"}], **scope)[0] for scope in scopes]
    assert [one.event.scope for one in events] == [None, "work", "home"]
    assert len({one.event_id for one in events}) == 3
