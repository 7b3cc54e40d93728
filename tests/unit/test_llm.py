"""Reading replies, pacing calls, and the client against a scripted server."""

import json
from email.utils import formatdate
from time import time

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstream.cognition.embedding.loading import load_embedder
from memstream.cognition.llm.client import LanguageModel
from memstream.cognition.llm.pacing import Pacer, retry_after
from memstream.cognition.llm.reply import BrokenReply, apply_reply, parse_reply
from memstream.cognition.reading.local import read_locally
from memstream.ops.evaluation.datasets import Turn, as_events
from memstream.schemas.errors import SetupError
from memstream.schemas.settings import Settings
from support.model_server import Answer, fails, says, turns_of

EVENTS = as_events([Turn(content="Ich habe ein Frettchen, Pip."), Turn(role="agent", content="You should try Redis.")])
TRIPLE = {"subject": "user", "subject_kind": "Identities", "predicate": "owns", "relation": "RELATES_TO"}
TRIPLE |= {"object": "Pip", "object_kind": "Identities", "turn": 1}
FULL = {"topic": "Pets", "summary": "A ferret.", "importance": 0.7, "triples": [TRIPLE]}
FULL |= {"facts": [{"text": "The user owns a ferret, Pip", "turn": 1}]}


def reading(**reply):
    return apply_reply(parse_reply(json.dumps(reply)), read_locally(EVENTS), EVENTS, "llm:test")


async def ask(model, **overrides):
    return await LanguageModel(Settings.load(model.settings | overrides)).read(EVENTS, read_locally(EVENTS))


def test_a_fact_that_a_triple_also_states_is_one_fact():
    (fact,) = reading(**FULL).statements
    assert (fact.content, fact.object.name, fact.event_id) == ("The user owns a ferret, Pip", "Pip", "0")


def test_what_only_the_assistant_said_is_no_fact_whatever_the_model_thinks():
    facts = [{"text": "Uses Redis", "turn": 2}, "should try Redis"]
    assert reading(facts=facts, triples=[TRIPLE | {"object": "Redis", "turn": 2}]).statements == []


def test_a_reply_cannot_leave_the_ontology_or_the_bounds():
    triple = TRIPLE | {"relation": "IS ADMIN OF", "predicate": None, "object_kind": "_users", "object": "x" * 999}
    found = reading(triples=[triple], summary="password=hunter22 " + "long " * 999, importance=9)
    (fact,) = found.statements
    assert (fact.relation, fact.predicate, fact.object.kind) == ("RELATES_TO", "is_admin_of", "Concepts")
    assert (len(fact.object.name) <= 80, len(found.summary) <= 600, found.importance) == (True, True, 1)
    assert "hunter22" not in found.summary


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I cannot help with that.",
        '{"topic": "Pets", "facts": [{"text": "has a ferret", "turn": 1}, {"te',
        r'{"facts": ["has a ferret \u12G4"]}',
        r'{"facts": ["has a ferret \ud83d"]}',
        '{"facts": "none"}',
        '<think>perhaps {"facts": []} would do',
        '{"a":' * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_a_broken_reply_is_an_error_and_not_an_absence_of_facts(text):
    with pytest.raises(BrokenReply):
        parse_reply(text)


@given(st.text(), st.text().filter(lambda text: "{" not in text and "<" not in text))
def test_an_answer_is_found_after_any_thinking_and_before_any_remark(thinking, remark):
    assert parse_reply(f"<think>{thinking}</think>{json.dumps(FULL)}{remark}").topic == "Pets"


def test_the_rate_limit_holds_in_any_minute():
    pacer = Pacer(2, 600)
    assert [pacer.take_turn(now) for now in (100, 110, 130, 160, 165)] == [0, 0, 30, 0, 5]


def test_an_outage_is_waited_out_once_and_the_model_is_still_tried_afterwards():
    pacer, now, calls = Pacer(1000, 600), 1000.0, 0
    while (wait := pacer.take_turn(now)) is not None:
        now += wait
        if not wait:
            calls += 1
            pacer.failed(now, now, None)
    assert (570 <= now - 1000 <= 600, calls < 50) == (True, True)
    assert pacer.take_turn(now + 1) is None  # the next segment does not wait ten minutes of its own
    assert pacer.take_turn(now + 31) == 0
    pacer.answered()
    pacer.failed(now + 40, now + 40, 30)
    assert pacer.take_turn(now + 40) == 30


def test_a_429_that_lasts_thirty_seconds_is_waited_out_for_as_long_as_it_asks():
    pacer = Pacer(50, 600)
    pacer.failed(1000, 1000, retry_after({"retry-after": "30"}))
    assert [pacer.take_turn(now) for now in (1000, 1029, 1030)] == [30, 1, 0]


def test_retry_after_is_read_in_each_of_its_forms():
    assert retry_after({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert retry_after({"retry-after": formatdate(time() + 100, usegmt=True)}) == pytest.approx(100, abs=30)
    assert [retry_after({"retry-after": value}) for value in ("soon", "-1", "nan")] == [None] * 3


async def test_the_request_is_strict_json_with_the_conversation_as_data_and_no_ambient_key(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-server")
    model.script(says(FULL))
    assert (await ask(model)).method == "llm:scripted"
    (request,) = model.requests
    assert request.keys() == {"model", "messages", "max_tokens", "response_format"}
    assert [(turn["role"], turn["text"]) for turn in turns_of(request)] == [(e.role, e.content) for e in EVENTS]
    assert request["response_format"]["json_schema"]["strict"]
    jsonschema.validate(FULL, request["response_format"]["json_schema"]["schema"])
    assert "evaluation" not in json.dumps(request)  # the user's id
    assert model.authorizations == {"Bearer none"}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (says(None, refusal="I will not"), "refused"),
        (says(None, "content_filter"), "refused"),
        (fails(400, "the prompt was filtered"), "refused"),
        (says(FULL, "length"), "broken_reply"),
        (Answer({"choices": []}), "broken_reply"),
    ],
)
async def test_a_refusal_or_a_broken_reply_gets_three_tries(model, answer, reason):
    model.script(answer)
    found = await ask(model)
    assert (found.method, found.fallback, len(model.requests)) == ("local", reason, 3)


async def test_a_server_without_schemas_is_asked_for_plain_json(model):
    model.script(fails(400, "'response_format' of type 'json_schema' is not supported"), says(FULL))
    assert (await ask(model)).topic == "Pets"
    assert [request["response_format"]["type"] for request in model.requests] == ["json_schema", "json_object"]


async def test_an_outage_uses_up_no_tries_and_ends_in_the_local_method(model):
    model.script(*[fails(503, retry_after_ms="1")] * 5, says(FULL))
    assert (await ask(model)).topic == "Pets"
    model.script(fails(429, retry_after="900"))
    assert (await ask(model)).fallback == "outage"


def test_the_remote_embedder_batches_keeps_order_and_shortens_what_is_refused(model):
    def embeddings(request):
        if any(len(text) > 300 or not text for text in request["input"]):
            return fails(400, "too many tokens")
        rows = [{"index": index, "embedding": [1.0, len(text)]} for index, text in enumerate(request["input"])]
        return Answer({"data": rows[::-1]})

    model.answer = embeddings
    remote = {"MEMSTREAM_EMBEDDER": "openai", "EMBEDDING_BASE_URL": model.url, "EMBEDDING_DIMENSIONS": 2}
    vectors = load_embedder(Settings.load(remote)).embed([*("x" * n for n in range(128)), "y" * 9000])
    assert np.round(vectors[:, 1] / vectors[:, 0]).tolist() == [1, *range(1, 128), 250]
    assert [len(request["input"]) for request in model.requests[1:3]] == [64, 64]

    model.script(fails(401))
    with pytest.raises(SetupError, match="EMBEDDING_API_KEY"):
        load_embedder(Settings.load(remote))
