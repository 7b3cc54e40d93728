"""The model's answer, found among its chatter."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any, get_args

import orjson
from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from ...schemas.commands import Verdict
from ...schemas.facts import Category
from ..redaction import redact

_THINKING = re.compile(r"^.*</think(?:ing)?>|<think(?:ing)?>.*$", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*"')
_VERDICT = re.compile(rf'"verdict"\s*:\s*"({"|".join(get_args(Verdict))})"', re.IGNORECASE)
_DECODER = json.JSONDecoder(strict=False)
_MAX_REPLY_CHARS, _MAX_CANDIDATES = 200_000, 200

Line = Annotated[str, AfterValidator(lambda text: redact(" ".join(text.split())))]


class BrokenReply(Exception):
    pass


class SaidTriple(BaseModel):
    subject: Line = Field(validation_alias=AliasChoices("subject", "from"))
    subject_kind: str | None = None
    predicate: str | None = None
    relation: str
    object: Line = Field(validation_alias=AliasChoices("object", "to"))
    object_kind: str | None = Field(default=None, validation_alias=AliasChoices("object_kind", "to_kind"))
    turn: int | None = None


def _category(given: object) -> str | None:
    return name if (name := str(given).strip().lower()) in get_args(Category) else None


def _flag(given: object) -> bool | None:
    return given >= 0.5 if isinstance(given, int | float) else {"true": True, "false": False}.get(str(given).lower())


def _numbers(given: object) -> list[int]:
    return [
        int(str(one)) for one in (given if isinstance(given, list) else [given]) if re.fullmatch(r"\d{1,4}", str(one))
    ]


def _in_order(given: object) -> str:
    return f"{given.get('start')}/{given.get('end')}" if isinstance(given, dict) else str(given)


class Said(BaseModel):
    """A detail that makes no sense counts as absent, and does not cost the whole reply."""

    text: Line
    turn: int | None = None
    category: Annotated[Category | None, BeforeValidator(_category)] = None
    health: Annotated[bool | None, BeforeValidator(_flag)] = None
    refers_to: Annotated[str, BeforeValidator(_in_order)] = ""
    replaces: Annotated[list[int], BeforeValidator(_numbers)] = Field(default_factory=list)
    triples: list[SaidTriple] | None = None


_Listed = list[Annotated[Said, BeforeValidator(lambda said: {"text": said} if isinstance(said, str) else said)]]


class Reply(BaseModel):
    """Every field is optional, since not every server enforces the schema. The local reader supplies what is absent."""

    topic: Line | None = None
    summary: Line | None = None
    importance: float | None = None
    statements: _Listed | None = None
    # A model that is not held to the schema may list its statements under this name, and their triples apart.
    facts: _Listed | None = None
    triples: list[SaidTriple] | None = None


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
            found = candidate if _is_answer(candidate) else found
    return _validate(found or {})


def parse_verdict(text: str) -> Verdict:
    verdicts = _VERDICT.findall(_THINKING.sub("", text[:_MAX_REPLY_CHARS]))
    if not verdicts:
        raise BrokenReply("it holds no verdict")
    return verdicts[-1].lower()


def _is_answer(candidate: dict[str, Any]) -> bool:
    """One statement of a reply that was cut off has `triples` too."""
    return bool(candidate.keys() & Reply.model_fields) and "text" not in candidate


def _validate(candidate: dict[str, Any]) -> Reply:
    if not _is_answer(candidate):
        raise BrokenReply("it holds no complete JSON answer")
    try:
        return Reply.model_validate_json(orjson.dumps(candidate))  # orjson refuses half a surrogate pair
    except (ValidationError, orjson.JSONEncodeError):
        raise BrokenReply("its JSON has a broken escape or the wrong shape") from None  # the details would quote users
