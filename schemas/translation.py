"""A framework's message as records in memstream's own format. One of them, the main one, keeps its id and payload."""

from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from .errors import BadInput
from .events import InputEvent
from .fields import Fields, Json, as_text, check_count, check_size
from .ids import digest
from .limits import MAX_ID_CHARS, MAX_PARTS, MAX_RECORD_BYTES
from .messages.pieces import INHERITED, ONLY_ONCE, Piece, has_payload
from .messages.shapes import read_message
from .plain_events import read_plain


class PieceRecord(NamedTuple):
    place: str  # empty for the main one
    record: Json
    unfinished: bool


class Translation(NamedTuple):
    pieces: list[PieceRecord]  # none if nothing in the message can be read
    main: int
    first_reading: InputEvent | None

    def main_event(self) -> InputEvent:
        if not self.pieces:
            raise BadInput("missing_content", "the message holds nothing that can be read: leave it out")
        event = read_plain(self.pieces[self.main].record, may_be_empty=True)
        return event.model_copy(update={"first_reading": self.first_reading})


def translate(message: Any) -> Translation | None:
    """Return None if the message is to be read as it is."""
    if not isinstance(message, dict):
        return None
    try:
        if (pieces := read_message(message)) is None:
            return None
        first_reading = plain_reading(message)
        translation = _as_records(Fields(message), pieces, first_reading)
        if first_reading:
            for piece in translation.pieces:
                read_plain(piece.record, may_be_empty=True)
    except BadInput:
        if plain_reading(message):  # data that only looks like a shape, which was always accepted
            return None
        raise
    return translation


def plain_reading(message: Json) -> InputEvent | None:
    with suppress(BadInput):
        return read_plain(message)
    return None


def _as_records(message: Fields, pieces: list[Piece], first_reading: InputEvent | None) -> Translation:
    shared = {name: message.get(name) for name in (*INHERITED, "metadata")}
    if shared["metadata"] not in (None, []) and not isinstance(shared["metadata"], dict) and message.get("parts"):
        shared["metadata"] = {"value": shared["metadata"]}  # Vercel's may be of any type
    kept = [piece for piece in pieces if not piece.is_empty]
    if not kept and (first_reading or has_payload(message)):
        kept = pieces[:1] or [Piece("system")]
    check_count(len(kept), MAX_PARTS, "parts")
    check_size(len(as_text(shared["metadata"])) * len(kept), MAX_RECORD_BYTES, "`metadata`, copied to each part,")

    main = next((n for n, piece in enumerate(kept) if piece.is_spoken), 0)
    event_id, counts, records = message.identifier("event_id"), Counter[str](), []
    for n, piece in enumerate(kept):
        if n == main:
            place, own = "", {name: message.get(name) for name in ONLY_ONCE}
        else:
            kind = piece.type or ("action" if piece.calls else "message")
            place, own = f"{kind} {counts[kind]}: ", {"event_id": event_id and _id_beside(event_id, kind, counts[kind])}
            counts[kind] += 1
        record = {name: value for name, value in (shared | own | piece.fields).items() if value is not None}
        records.append(PieceRecord(place, record, piece.unfinished))
    return Translation(records, main, first_reading)


def _id_beside(event_id: str, kind: str, number: int) -> str:
    suffix = f"#{kind}{number}"
    return (event_id if len(event_id + suffix) <= MAX_ID_CHARS else digest(event_id)) + suffix
