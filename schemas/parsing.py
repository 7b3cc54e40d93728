"""From a producer's record to events. Intake, the API and `send` all read with this, so they agree."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .content import is_tool_result
from .errors import BadInput
from .events import InputEvent
from .fields import Fields, Json, as_text, check_count, check_size, fold, replace_field
from .limits import (
    MAX_COPIED_METADATA_BYTES,
    MAX_EVENTS_PER_RECORD,
    MAX_MESSAGES_PER_RECORD,
    MAX_RECORD_BYTES,
    MAX_TOOL_CALLS,
)
from .messages.pieces import INHERITED
from .plain_events import read_plain
from .translation import translate

# Marks a message whose other events were split off it, so that splitting it again adds none.
_SPLIT = "memstream_split"
_PIECE_PLACE = re.compile(r"[a-z]+ \d+: $")


class Growth:
    """Refuses a record as soon as its events are too many, since each message's own limits would multiply."""

    def __init__(self) -> None:
        self._events = self._metadata_bytes = 0

    def count(self, message: Any, parts: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
        """Take the events of one message, and give them back."""
        self._events += len(parts)
        check_count(self._events, MAX_EVENTS_PER_RECORD, "events in the `messages`")
        if len(parts) > 1:
            self._metadata_bytes += len(parts) * len(as_text(Fields(message).get("metadata")))
            check_size(self._metadata_bytes, MAX_COPIED_METADATA_BYTES, "`metadata`, copied to each event,")
        return parts


def split_messages(record: Json) -> list[tuple[str, Any]]:
    """Return the events in a record, each with the prefix that locates it in an error message."""
    growth = Growth()
    return [
        one for place, message in messages_in(record) for one in growth.count(message, split_message(place, message))
    ]


def messages_in(record: Json) -> list[tuple[str, Any]]:
    """Return a record's `messages` with what they inherit from it, or else the record itself."""
    fields = Fields(record)
    messages = fields.get("messages")
    if messages is None:
        return [("", record)]
    if not isinstance(messages, list) or not messages:
        raise BadInput("bad_field", "`messages` must be an array with at least one message")
    if fields.get("content") is not None:
        raise BadInput("ambiguous_field", "the record has both `content` and `messages`: send only one of them")
    check_count(len(messages), MAX_MESSAGES_PER_RECORD, "messages")
    shared = len(as_text(fields.get("metadata"))) * len(messages)
    check_size(shared, MAX_RECORD_BYTES, "`metadata`, copied to each message,")
    return [
        (f"messages[{index}]: ", _inherit(message, fields, index) if isinstance(message, dict) else message)
        for index, message in enumerate(messages)
    ]


def split_message(place: str, message: Any) -> list[tuple[str, Any]]:
    return [event for part in _split_tool_results(place, message) for event in _split_pieces(*part)]


def mains_of(parts: Sequence[tuple[str, Any]]) -> dict[int, int]:
    """For each event that was split off a message that release 0.1.0 could read, return where its main event is."""
    mains = {place: n for n, (place, part) in enumerate(parts) if isinstance(part, dict) and _SPLIT in part}
    outer = {n: _PIECE_PLACE.sub("", place) for n, (place, _) in enumerate(parts)} if mains else {}
    return {n: mains[place] for n, place in outer.items() if mains.get(place, n) != n}


def parse_event(record: Any) -> InputEvent:
    """Take one of the records that `split_messages` gave."""
    translation = translate(record)
    return translation.main_event() if translation else read_plain(record)


def _split_tool_results(place: str, message: Any) -> list[tuple[str, Any]]:
    """Anthropic's format puts tools' results in the user's turn. Each becomes an event of its own."""
    with suppress(BadInput):  # `parse_event` reports it, for this message alone
        fields = Fields(message if isinstance(message, dict) else {})
        parts, event_id = fields.get("content"), fields.identifier("event_id")
        results = [part for part in parts if is_tool_result(part)] if isinstance(parts, list) else []
        if results and len(parts) > 1 and len(results) <= MAX_TOOL_CALLS:
            shared = {name: fields.get(name) for name in (*INHERITED, "metadata")}
            events = [
                (
                    f"{place}tool result {n}: ",
                    shared | {"content": [part], "event_id": event_id and f"{event_id}#result{n}"},
                )
                for n, part in enumerate(results)
            ]
            said = [part for part in parts if not is_tool_result(part)]
            rest = [(place, replace_field(message, "content", said))] if said else []
            # In the agent's own turn, the results answer the calls beside them.
            return rest + events if message.get("role") == "assistant" else events + rest
    return [(place, message)]


def _split_pieces(place: str, message: Any) -> list[tuple[str, Any]]:
    with suppress(BadInput):  # as above
        if isinstance(message, dict) and _SPLIT not in message and (translation := translate(message)):
            events = [(place + piece.place, piece.record) for piece in translation.pieces]
            if translation.first_reading:  # the fingerprint needs the message as it came
                events[translation.main] = place, message | {_SPLIT: True}
            return events
    return [(place, message)]


def _inherit(message: Json, outer: Fields, index: int) -> Json:
    inherited = {name: outer.get(name) for name in INHERITED}
    if outer_id := outer.identifier("event_id"):
        inherited["event_id"] = f"{outer_id}#{index}"
    own = {name: value for name, value in message.items() if value not in (None, "")}
    given = {fold(name): value for name, value in own.items()}
    merged = {name: value for name, value in inherited.items() if fold(name) not in given} | own
    shared_metadata, own_metadata = outer.get("metadata"), given.get("metadata", {})
    if isinstance(shared_metadata, dict) and isinstance(own_metadata, dict):
        return replace_field(merged, "metadata", shared_metadata | own_metadata)
    return merged
