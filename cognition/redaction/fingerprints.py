"""Fingerprints, which tell a repeat of an id from a conflict.

They are hashes of redacted text, so that a secret cannot be guessed from one. Stored ones must match for ever, so the
text is redacted as release 0.1.0 did it, and these patterns must never change.
"""

import re
from typing import Any

from ...schemas.commands import Command, Remember, Update
from ...schemas.events import InputEvent
from ...schemas.ids import digest
from . import SECRET_KEY, UNMISTAKABLE, may_hold_secret, redact_cards, redact_event
from .assignments import REDACTED

_NEWER_FIELDS = ("category", "before", "scope", "key", "value", "imported")  # of commands, than release 0.1.0
_SECRET_NAME = r"(?:api[_ -]?key|secret(?:[_ -]?(?:access[_ -]?)?key)?|(?:access|auth|refresh)[_ -]?token)"
_PASSWORD_NAME = r"(?:password|passwd|passphrase)"
_ASSIGN = r"""\\?["']?[ \t]{0,4}[:=][ \t]{0,4}"""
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


def event_fingerprint(given: InputEvent) -> str:
    """Take the event as its producer sent it."""
    read = given.first_reading or given
    return redact_event(read.model_copy(update={"metadata": {}}), _redact).fingerprint


def _redact_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: REDACTED if SECRET_KEY.search(key) else _redact_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_redact_value, value))
    return _redact(value) if isinstance(value, str) else value


def command_fingerprint(command: Command) -> str:
    """A retry may come at another time, or with another API key."""
    if isinstance(command, Remember | Update):
        texts = command.model_dump(include={"content", "tags", "metadata", "value"})
        command = command.model_copy(update={name: _redact_value(text) for name, text in texts.items()})
    ignored = {"tenant_id", "user_id", "actor", "timestamp"}
    ignored |= {name for name in _NEWER_FIELDS if getattr(command, name, None) is None}
    return digest(command.model_dump_json(exclude=ignored))


def _redact(text: str) -> str:
    if not may_hold_secret(text):
        return text
    text = UNMISTAKABLE.sub(REDACTED, text)
    for pattern in _VALUES:
        text = pattern.sub(rf"\1{REDACTED}", text)
    return redact_cards(text)
