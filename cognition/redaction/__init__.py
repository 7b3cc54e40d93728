"""Removes secrets from text before it is stored or embedded. Every pattern runs in linear time.

Code that only refers to a secret stays. What could be either a reference or a secret goes.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ...schemas.commands import Command, parse_command
from ...schemas.events import InputEvent
from ...schemas.ids import User
from .assignments import (
    ATTRIBUTE,
    END,
    PASSWORD_NAME,
    PLACEHOLDER,
    REDACTED,
    SECRET_NAME,
    WHOLE_PLACEHOLDER,
    redact_assignments,
)

_SHORTEST_QUOTED_SECRET = 4  # characters. A shorter one would match inside other words
_SCHEMA_MARKS = {"type", "$ref", "anyOf", "oneOf", "allOf"}
_SCHEMA_WORDS = _SCHEMA_MARKS | {"title", "description", "format", "pattern", "minLength", "maxLength"}

# Fingerprints depend on this pattern and on `_CARD`, so a new kind of secret needs a pattern of its own.
UNMISTAKABLE = re.compile(
    r"(?is:<private>(?:(?!<private>).)*?</private>)"
    r"|(?s:-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z))"
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    r"|\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|sk-[\w-]{32,}|xox[abprs]-[\w-]{20,})"
    r"|(?<![\w-])\d{3}-\d{2}-\d{4}(?![\w-])"
)
# The first group stays, so that a reader can see what kind of secret it was.
_BEARER = re.compile(rf"(\bbearer[ \t]{{1,4}})(?!{ATTRIBUTE.pattern})[\w.~+/=-]{{20,}}", re.IGNORECASE)
_VALUES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(\bpassword is[ \t]{{1,4}})(?!{PLACEHOLDER}{END})(?=\S{{0,64}}\d)[^\s\"\\]{{4,}}",
        rf"(://[^\s:/@]{{0,128}}:)(?!{PLACEHOLDER}@)[^\s/@]{{1,256}}(?=@)",
    )
]
_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){9,12}(?![\w-])")
# Whatever a pattern here or in fingerprints.py matches holds one of these. A new pattern needs its clue.
_CLUES = "<pr -----begin akia asia _ sk- xox bearer pass key secret token ://".split()
_DIGITS = re.compile(r"\d\d\d[\d-][ -]?\d[ -]?\d")
_ESCAPE = re.compile(r"\\u(00[0-7][0-9a-fA-F])|\\[nrt]")
_END_PRIVATE = "\n</private>"
SECRET_KEY = re.compile(rf"(?:{SECRET_NAME}|{PASSWORD_NAME}|authorization)$", re.IGNORECASE)


def may_hold_secret(text: str) -> bool:
    """A quick test, which spares most texts the patterns."""
    folded = text.casefold()
    return any(clue in folded for clue in _CLUES) or _DIGITS.search(text) is not None


def redact(text: str) -> str:
    if not may_hold_secret(text):
        return text
    text = redact_assignments(_BEARER.sub(rf"\1{REDACTED}", UNMISTAKABLE.sub(REDACTED, text)))
    for pattern in _VALUES:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return redact_cards(text)


def redact_cards(text: str) -> str:
    return _CARD.sub(lambda match: REDACTED if _passes_luhn(match[0]) else match[0], text)


def redact_json(value: Any) -> Any:
    """Redact a decoded value. In encoded JSON, escapes would hide a secret's edges from the patterns."""
    if isinstance(value, dict):
        return {
            key: _redact_field(item) if SECRET_KEY.search(key) else redact_json(item) for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact_json(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def redact_fragment(text: str) -> str:
    """Redact what may be broken or truncated JSON. A text with no secret is returned as it is."""
    plain = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    clean = redact(plain + _END_PRIVATE).removesuffix(_END_PRIVATE)
    return text if clean == plain else clean


def redact_event(event: InputEvent, redact: Callable[[str], str] = redact) -> InputEvent:
    return event.model_copy(
        update={
            "content": redact(event.content),
            "metadata": redact_json(event.metadata),
            "tool_calls": [call.model_copy(update={"arguments": redact(call.arguments)}) for call in event.tool_calls],
            "links": [link.model_copy(update={"uri": redact(link.uri)}) for link in event.links],
        }
    )


def redact_command(command: Command, user: User) -> Command:
    """A command that changed is validated again, since `[REDACTED]` can be longer than the secret."""
    texts = command.model_dump(include={"content", "tags", "metadata", "value"})
    if (clean := redact_json(texts)) == texts:
        return command
    if content := texts.get("content"):  # it may quote the value, without the names that gave its secrets away
        for secret in sorted(_removed_texts(texts.get("value"), clean.get("value")), key=len, reverse=True):
            content = content.replace(secret, REDACTED) if len(secret) >= _SHORTEST_QUOTED_SECRET else content
        clean["content"] = redact(content)
    return parse_command(command.type, command.model_dump() | clean, user, command.command_id or "")


def _removed_texts(given: Any, clean: Any) -> Iterator[str]:
    """Yield each text and number of a decoded value that redaction has replaced whole."""
    if isinstance(given, dict | list):
        for place, item in given.items() if isinstance(given, dict) else enumerate(given):
            yield from _removed_texts(item, clean if clean == REDACTED else clean[place])
    elif clean == REDACTED and given is not None and not isinstance(given, bool):
        yield str(given).strip()


def _redact_field(value: Any) -> Any:
    """Redact what lies under a key such as `password`, unless it is a flag, a reference or a JSON schema."""
    if isinstance(value, dict) and _SCHEMA_MARKS & value.keys():
        return {key: _redact_schema_part(key, item) for key, item in value.items()}
    if isinstance(value, str) and (WHOLE_PLACEHOLDER.fullmatch(value) or ATTRIBUTE.fullmatch(value)):
        return redact(value)
    return value if value is None or isinstance(value, bool) else REDACTED


def _redact_schema_part(key: str, value: Any) -> Any:
    if key.endswith("Of") and isinstance(value, list):
        return [_redact_field(choice) for choice in value]
    return redact_json(value) if key in _SCHEMA_WORDS else _redact_field(value)  # a default or an example is a secret


def _passes_luhn(number: str) -> bool:
    """The checksum spares nine in ten order and parcel numbers of a card's length."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0
