"""From a producer's record to events. Intake and `send` both read with this, so they agree."""

import re
from contextlib import suppress
from typing import Any, TypeVar

from .content import is_tool_result, read_content
from .errors import BadInput
from .events import EventType, InputEvent, Role
from .fields import Fields, Json, as_text, check_count, check_size, decode_base64, describe, fold, replace_field
from .ids import DEFAULT
from .limits import MAX_MESSAGES_PER_RECORD, MAX_METADATA_BYTES, MAX_PAYLOAD_BYTES, MAX_RECORD_BYTES, MAX_TOOL_CALLS
from .times import parse_time

T = TypeVar("T")

_ROLES: dict[str, Role] = {
    "user": "user",
    "agent": "agent",
    "system": "system",
    "assistant": "agent",
    "tool": "system",
    "function": "system",
    "developer": "system",
    "human": "user",
    "ai": "agent",
    "model": "agent",
}
_TYPES: dict[str, EventType] = {
    "message": "message",
    "thought": "thought",
    "action": "action",
    "observation": "observation",
}
_INHERITED = ("tenant_id", "user_id", "agent_id", "session_id", "scope", "timestamp")
_WORKFLOW_FIELDS = {fold(name): name for name in ("workflow_id", "execution_id", "step_id", "origin_service")}


def split_messages(record: Json) -> list[tuple[str, Any]]:
    """Return the events in a record, each with the prefix that locates it in an error message."""
    fields = Fields(record)
    messages = fields.get("messages")
    if messages is None:
        return _split_tool_results("", record)
    if not isinstance(messages, list) or not messages:
        raise BadInput("bad_field", "`messages` must be an array with at least one message")
    if fields.get("content") is not None:
        raise BadInput("ambiguous_field", "the record has both `content` and `messages`: send only one of them")
    check_count(len(messages), MAX_MESSAGES_PER_RECORD, "messages")
    shared = len(as_text(fields.get("metadata"))) * len(messages)
    check_size(shared, MAX_RECORD_BYTES, "`metadata`, copied to each message,")
    return [
        event
        for index, message in enumerate(messages)
        for event in _split_tool_results(
            f"messages[{index}]: ", _inherit(message, fields, index) if isinstance(message, dict) else message
        )
    ]


def _split_tool_results(place: str, message: Any) -> list[tuple[str, Any]]:
    """Anthropic's format puts tools' results in the user's turn. Each becomes an event of its own."""
    with suppress(BadInput):  # `parse_event` reports it, for this message alone
        fields = Fields(message if isinstance(message, dict) else {})
        parts, event_id = fields.get("content"), fields.identifier("event_id")
        results = [part for part in parts if is_tool_result(part)] if isinstance(parts, list) else []
        if results and len(parts) > 1 and len(results) <= MAX_TOOL_CALLS:
            shared = {name: fields.get(name) for name in (*_INHERITED, "metadata")}
            events = [
                (
                    f"{place}tool result {n}: ",
                    shared | {"content": [part], "event_id": event_id and f"{event_id}#result{n}"},
                )
                for n, part in enumerate(results)
            ]
            said = [part for part in parts if not is_tool_result(part)]
            return events + ([(place, replace_field(message, "content", said))] if said else [])
    return [(place, message)]


def _inherit(message: Json, outer: Fields, index: int) -> Json:
    inherited = {name: outer.get(name) for name in _INHERITED}
    if outer_id := outer.identifier("event_id"):
        inherited["event_id"] = f"{outer_id}#{index}"
    own = {name: value for name, value in message.items() if value not in (None, "")}
    given = {fold(name): value for name, value in own.items()}
    merged = {name: value for name, value in inherited.items() if fold(name) not in given} | own
    shared_metadata, own_metadata = outer.get("metadata"), given.get("metadata", {})
    if isinstance(shared_metadata, dict) and isinstance(own_metadata, dict):
        return replace_field(merged, "metadata", shared_metadata | own_metadata)
    return merged


def parse_event(record: Any) -> InputEvent:
    if not isinstance(record, dict):
        raise BadInput("not_an_object", f"the message is {describe(record)}: send an object with `role` and `content`")
    fields = Fields(record)
    user = fields.user()
    content = read_content(fields.get("content"), fields.get("tool_calls"))
    text = "\n".join(filter(None, content.texts))
    payload, payload_sha256 = _payload(fields)
    call_id = fields.identifier("tool_call_id") or content.answers_call  # a tool may well answer with nothing
    if not any((text.strip(), payload, payload_sha256, call_id, content.tool_calls, content.links, content.binaries)):
        raise BadInput("missing_content", "the event is empty: give it `content`, `payload` or `tool_calls`")

    role = _choice(fields, "role", _ROLES) or ("agent" if content.tool_calls else "user")
    from_tool = content.answers_call is not None or str(fields.get("role")).strip().lower() in ("tool", "function")
    implied_type: EventType = "observation" if from_tool else "action" if content.tool_calls else "message"
    metadata = metadata_of(fields.get("metadata"))
    if call_id:
        metadata["tool_call_id"] = call_id
    timestamp = fields.get("timestamp")

    return InputEvent(
        tenant_id=user.tenant_id,
        user_id=user.user_id,
        agent_id=fields.identifier("agent_id") or DEFAULT,
        session_id=fields.identifier("session_id") or DEFAULT,
        scope=fields.identifier("scope"),
        event_id=fields.identifier("event_id"),
        role="system" if from_tool else role,  # what a tool returned is never the user's word
        type=_choice(fields, "type", _TYPES) or implied_type,
        name=fields.identifier("name"),
        content=text,
        timestamp=None if timestamp is None else parse_time(timestamp),
        metadata=metadata,
        tool_calls=content.tool_calls,
        payload=payload,
        payload_sha256=payload_sha256,
        mime_type=fields.identifier("mime_type"),
        links=content.links,
        binaries=content.binaries,
    )


def _choice(fields: Fields, field: str, known: dict[str, T]) -> T | None:
    if (value := fields.get(field)) is None:
        return None
    if (choice := known.get(str(value).strip().lower())) is None:
        raise BadInput(f"unknown_{field}", f"{field} {value!r:.80} is not known: use one of {', '.join(known)}")
    return choice


def _payload(fields: Fields) -> tuple[bytes | None, str | None]:
    if (encoded := fields.get("payload")) is not None:
        payload = decode_base64(encoded, "`payload`")
        check_size(len(payload), MAX_PAYLOAD_BYTES, "the payload")
        return payload, None
    sha256 = fields.identifier("payload_sha256")
    if sha256 and not (re.fullmatch(r"[0-9a-f]{64}", sha256) and fields.get("event_id") is not None):
        raise BadInput("bad_field", "`payload_sha256` must be 64 lower-case hex digits, and needs an `event_id`")
    return None, sha256


def metadata_of(value: Any) -> dict[str, str]:
    if value is None or value == []:  # PHP and Lua write an empty map as []
        return {}
    if not isinstance(value, dict):
        raise BadInput("bad_field", f"`metadata` is {describe(value)}: send an object")
    check_size(len(as_text(value).encode()), MAX_METADATA_BYTES, "`metadata`")
    if any("\0" in key for key in value):
        raise BadInput("bad_field", "a `metadata` key holds a NUL character, which MongoDB cannot store: remove it")
    return {_WORKFLOW_FIELDS.get(fold(key)) or key: as_text(item) for key, item in value.items() if item is not None}
