"""Pydantic AI's ModelRequest and ModelResponse, whose parts have a `part_kind`."""

from typing import Any

from ..content import as_list
from ..fields import Fields
from .media import file_part, provider_output
from .pieces import Part, Piece, call, fields_of, gather, result, said, text_of, thought, without

_BOOKKEEPING = ("id", "timestamp", "provider_name", "provider_details")


def read_message(message: Fields) -> list[Piece]:
    pieces = [_read_part(part) for part in message.get("parts")]
    return gather(pieces, Piece("agent")) if message.get("kind") == "response" else pieces


def _read_part(given: Any) -> Piece:
    part = fields_of(given)
    kind, content, call_id = text_of(part.get("part_kind")), part.get("content"), part.get("tool_call_id")
    if kind == "system-prompt":
        return Piece("system", content=[text_of(content)])
    if kind in ("user-prompt", "text", "file"):
        return said(*map(_read_content, as_list(content)))._replace(role="user" if kind == "user-prompt" else "agent")
    if kind == "thinking":
        return thought(content)
    if kind.endswith("tool-call"):
        return call(call_id, part.get("tool_name"), part.get("args"))
    if kind in ("tool-return", "retry-prompt"):
        return result(call_id, [text_of(content)], part.get("tool_name"))
    if kind.endswith("tool-return"):  # of a tool that the provider runs
        return result(call_id, provider_output(content), part.get("tool_name"))
    return result(None, provider_output(without(given, _BOOKKEEPING) if isinstance(given, dict) else given))


def _read_content(given: Any) -> Part:
    item = fields_of(given)
    if source := item.get("url") or item.get("data"):
        return file_part(source, item.get("media_type"))
    return "" if item.get("kind") == "cache-point" else text_of(item.get("content") or given)
