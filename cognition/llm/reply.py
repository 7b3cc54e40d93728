"""The model's answer, found among its chatter, and trusted only as far as it can be checked."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, get_args

import orjson
from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from ...schemas.commands import Verdict
from ...schemas.events import Event
from ...schemas.facts import Entity, EntityKind, Relation, Statement, TripleStatement
from ..language.text import clip, content_words, stem
from ..reading.reader import Reading
from ..reading.summary import MAX_SUMMARY_CHARS
from ..reading.triples import THE_USER
from ..redaction import REDACTED, redact

_THINKING = re.compile(r"^.*</think(?:ing)?>|<think(?:ing)?>.*$", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*"')
_VERDICT = re.compile(rf'"verdict"\s*:\s*"({"|".join(get_args(Verdict))})"', re.IGNORECASE)
_DECODER = json.JSONDecoder(strict=False)
_MAX_REPLY_CHARS, _MAX_CANDIDATES, _MAX_FACTS = 200_000, 200, 50
_MAX_NAME_CHARS, _MAX_FACT_CHARS = 80, 400
_SELF = {"user", "the user", "i", "we", "me"}

Line = Annotated[str, AfterValidator(lambda text: redact(" ".join(text.split())))]


class BrokenReply(Exception):
    pass


class _Said(BaseModel):
    text: Line
    turn: int | None = None


class _Triple(BaseModel):
    subject: Line = Field(validation_alias=AliasChoices("subject", "from"))
    subject_kind: str | None = None
    predicate: str | None = None
    relation: str
    object: Line = Field(validation_alias=AliasChoices("object", "to"))
    object_kind: str | None = Field(default=None, validation_alias=AliasChoices("object_kind", "to_kind"))
    turn: int | None = None


class Reply(BaseModel):
    """Every field is optional, since not every server enforces the schema. The local rules supply what is absent."""

    topic: Line | None = None
    summary: Line | None = None
    importance: float | None = None
    facts: list[Annotated[_Said, BeforeValidator(lambda f: {"text": f} if isinstance(f, str) else f)]] | None = None
    triples: list[_Triple] | None = None


def parse_reply(text: str) -> Reply:
    """Find the last JSON object that is an answer, after any thinking. Broken JSON is an error, never "no facts"."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(whole := orjson.loads(text), dict):  # so a think tag that it only quotes is left alone
            return _validate(whole)
    text = _THINKING.sub("", text[:_MAX_REPLY_CHARS])
    found, position = None, 0
    for _ in range(_MAX_CANDIDATES):
        if not (start := _OBJECT_START.search(text, position)):
            break
        try:
            candidate, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
        else:
            found = candidate if candidate.keys() & Reply.model_fields else found
    return _validate(found or {})


def parse_verdict(text: str) -> Verdict:
    verdicts = _VERDICT.findall(_THINKING.sub("", text[:_MAX_REPLY_CHARS]))
    if not verdicts:
        raise BrokenReply("it holds no verdict")
    return verdicts[-1].lower()


def _validate(candidate: dict[str, Any]) -> Reply:
    if not candidate.keys() & Reply.model_fields:
        raise BrokenReply("it holds no complete JSON answer")
    try:
        return Reply.model_validate_json(orjson.dumps(candidate))  # orjson refuses half a surrogate pair
    except (ValidationError, orjson.JSONEncodeError):
        raise BrokenReply("its JSON has a broken escape or the wrong shape") from None  # the details would quote users


def apply_reply(reply: Reply, local: Reading, events: Sequence[Event], method: str) -> Reading:
    statements = [s for said in (reply.facts or ())[:_MAX_FACTS] if (s := _statement(said.text, said.turn, events))]
    if reply.triples is None:
        triples = [fact for fact in local.statements if isinstance(fact, TripleStatement)]
    else:
        triples = [fact for triple in reply.triples[:_MAX_FACTS] if (fact := _fact(triple, events))]
    return Reading(
        topic=clip(reply.topic or local.topic, _MAX_NAME_CHARS),
        summary=clip(reply.summary or local.summary, MAX_SUMMARY_CHARS),
        importance=local.importance if reply.importance is None else min(1.0, max(0.0, reply.importance)),
        statements=_merged(triples, statements),
        method=method,
    )


def _merged(triples: list[TripleStatement], statements: list[Statement]) -> list[TripleStatement | Statement]:
    """A statement that a triple also makes becomes that triple's wording, and not a second memory."""
    facts: list[TripleStatement | Statement] = []
    used = set()
    for triple in triples:
        wording = next(
            (
                s
                for s in statements
                if s.event_id == triple.event_id and triple.object.name.casefold() in s.content.casefold()
            ),
            triple,
        )
        used.add(wording.content)
        facts.append(triple.model_copy(update={"content": wording.content}))
    return facts + [statement for statement in statements if statement.content not in used]


def _statement(text: str, turn: int | None, events: Sequence[Event]) -> Statement | None:
    """Return None unless the text can be credited to something that the user said."""
    wanted = _stems(text)
    overlap = {event.key: len(wanted & _stems(event.content[:_MAX_REPLY_CHARS])) for event in events}
    if turn is not None and 1 <= turn <= len(events):
        source = events[turn - 1]
    else:
        source = max(events, key=lambda event: (overlap[event.key], event.is_user_message))
    if not text or not source.is_user_message:
        return None
    confidence = 0.8 if overlap[source.key] else 0.6  # no word in common: a translation, or an invention
    return Statement(
        content=clip(text, _MAX_FACT_CHARS), confidence=confidence, event_id=source.event_id, timestamp=source.timestamp
    )


def _fact(triple: _Triple, events: Sequence[Event]) -> TripleStatement | None:
    subject, thing = _entity(triple.subject, triple.subject_kind), _entity(triple.object, triple.object_kind)
    predicate = _snake(triple.predicate or "") or _snake(triple.relation) or "relates_to"
    if not subject or not thing or subject.name == thing.name:
        return None
    said = _statement(f"{subject.name} {predicate.replace('_', ' ')} {thing.name}", triple.turn, events)
    relation: Relation = next((r for r in get_args(Relation) if r.lower() == _snake(triple.relation)), "RELATES_TO")
    return said and TripleStatement(**dict(said), subject=subject, predicate=predicate, relation=relation, object=thing)


def _entity(name: str, kind: str | None) -> Entity | None:
    if name.lower() in _SELF:
        return THE_USER
    if not re.search(r"\w", name) or REDACTED in name:
        return None
    known: EntityKind = next((k for k in get_args(EntityKind) if k.lower() == (kind or "").lower()), "Concepts")
    return Entity(name=clip(name, _MAX_NAME_CHARS), kind=known)


def _stems(text: str) -> set[str]:
    return {stem(word) for word in content_words(text)}


def _snake(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.lower()))[:40]
