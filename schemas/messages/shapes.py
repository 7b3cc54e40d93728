"""Tells which shape a message has, and reads it with that shape's module."""

import re
from typing import Any

from ..content import as_list
from ..errors import BadInput
from ..fields import Fields, Json, describe
from ..plain_events import is_event_type
from . import anthropic, chat, gemini, langchain, pydantic_ai, responses, vercel
from .pieces import Piece, fields_of, has_payload, text_of

# The Agents SDK's placeholder, and the id that LangChain makes up each time that a message object is built.
_UNSTABLE_ID = re.compile(r"__fake_id__|lc_[0-9a-f-]{36}")


def read_message(given: Json) -> list[Piece] | None:
    """Return None if it is in memstream's own format, or in none that is known."""
    message = Fields(given)
    kind = message.get("type")
    if inner := _inside_response(message):
        return [piece for one in inner for piece in _read_inner(one)]
    if converted := langchain.as_chat_message(message):
        return chat.read_message(Fields(converted), always=True)
    if kind is not None and not is_event_type(kind):
        pieces = responses.read_item(given, message)
        # Whoever sends an item with its JSON as the payload wants it back, whatever its type.
        is_kept = pieces is None and has_payload(message) and message.get("event_id")
        return responses.read_unknown(given, message) if is_kept else pieces
    if message.get("content") is None and message.get("parts") is not None:
        return _read_parts(message)
    return chat.read_message(message)


def message_id(given: Json) -> str | None:
    """Return the id that a message has from its framework, if it will have the same one in the next turn."""
    message = Fields(given)
    if anthropic.is_response(message) or _inside_response(message):
        return None  # the next request holds only its content
    found = text_of((langchain.as_chat_message(message) or given).get("id"))
    return found if found and not _UNSTABLE_ID.fullmatch(found) else None


def _inside_response(message: Fields) -> list[Any]:
    """Return the messages in a model's whole response. Of several candidates, the first counts."""
    if message.get("role") is not None:
        return []
    if (content := message.get("content")) is not None:  # Gemini's Candidate
        is_gemini = isinstance(content, dict) and content.get("role") in ("user", "model") and content.get("parts")
        return [content] if is_gemini else []
    if message.get("object") == "response":
        return as_list(message.get("output"))
    choices = as_list(message.get("choices") or message.get("candidates"))[:1]
    return [inner for one in map(fields_of, choices) if (inner := one.get("message") or one.get("content"))]


def _read_inner(given: Any) -> list[Piece]:
    if not isinstance(given, dict):
        raise BadInput("bad_field", f"a message in the response is {describe(given)}: send the response as it came")
    if (pieces := read_message(given)) is not None:
        return pieces
    message = Fields(given)
    if not is_event_type(message.get("type") or "message"):
        return responses.read_unknown(given, message)
    return chat.read_message(message, always=True) or []


def _read_parts(message: Fields) -> list[Piece]:
    parts = message.get("parts")
    if not isinstance(parts, list | dict | str):
        raise BadInput("bad_field", f"`parts` is {describe(parts)}: send an array")
    described = [Fields(part) for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
    if any(part.get("part_kind") for part in described):
        return pydantic_ai.read_message(message)
    if any(part.get("type") for part in described):
        return vercel.read_ui_message(message)
    return gemini.read_content(message)
