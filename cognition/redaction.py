"""Removes secrets from text before it is stored or embedded. Every pattern runs in linear time."""

import re
from typing import Any

from ..schemas.commands import Command, parse_command
from ..schemas.events import InputEvent
from ..schemas.ids import User

REDACTED = "[REDACTED]"

_SECRET_NAME = r"(?:api[_ -]?key|secret(?:[_ -]?(?:access[_ -]?)?key)?|(?:access|auth|refresh)[_ -]?token)"
_PASSWORD_NAME = r"(?:password|passwd|passphrase)"
_ASSIGN = r"""\\?["']?[ \t]{0,4}[:=][ \t]{0,4}"""

_WHOLE = re.compile(
    r"(?is:<private>(?:(?!<private>).)*?</private>)"
    r"|(?s:-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z))"
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    r"|\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|sk-[\w-]{32,}|xox[abprs]-[\w-]{20,})"
    r"|(?<![\w-])\d{3}-\d{2}-\d{4}(?![\w-])"
)
# The first group stays, so that a reader can see what kind of secret it was.
_VALUES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(\bbearer[ \t]{1,4})[\w.~+/=-]{20,}",
        rf"""({_SECRET_NAME}{_ASSIGN}\\?["']?)[\w.~+/=-]{{16,}}""",
        rf"""({_PASSWORD_NAME}{_ASSIGN}\\?["'])[^"'\\\n]{{4,}}""",
        rf"""({_PASSWORD_NAME}{_ASSIGN})[^\s"'\\]{{4,}}""",
        r"(\bpassword is[ \t]{1,4})(?=\S{0,64}\d)[^\s\"\\]{4,}",
        r"(://[^\s:/@]{0,128}:)[^\s/@]{1,256}(?=@)",
    )
]
_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){9,12}(?![\w-])")
_ESCAPE = re.compile(r"\\u(00[0-7][0-9a-fA-F])|\\[nrt]")
_END_PRIVATE = "\n</private>"
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NAME}|{_PASSWORD_NAME}|authorization)$", re.IGNORECASE)


def redact(text: str) -> str:
    text = _WHOLE.sub(REDACTED, text)
    for pattern in _VALUES:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return _CARD.sub(lambda match: REDACTED if _passes_luhn(match[0]) else match[0], text)


def redact_json(value: Any) -> Any:
    """Redact a decoded value. In encoded JSON, escapes would hide a secret's edges from the patterns."""
    if isinstance(value, dict):
        return {key: REDACTED if _SECRET_KEY.search(key) else redact_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_json(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def redact_fragment(text: str) -> str:
    """Redact what may be broken or truncated JSON. A text with no secret is returned as it is."""
    plain = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    clean = redact(plain + _END_PRIVATE).removesuffix(_END_PRIVATE)
    return text if clean == plain else clean


def redact_event(event: InputEvent) -> InputEvent:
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
    texts = command.model_dump(include={"content", "tags", "metadata"})
    if (clean := redact_json(texts)) == texts:
        return command
    return parse_command(command.type, command.model_dump() | clean, user, command.command_id or "")


def _passes_luhn(number: str) -> bool:
    """The checksum spares nine in ten order and parcel numbers of a card's length."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0
