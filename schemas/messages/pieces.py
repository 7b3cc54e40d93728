"""What every shape is read into. Each piece of a message becomes one event."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..fields import Fields, Json, as_text, fold
from ..limits import MAX_ID_CHARS

# The fields that memstream adds to a message: those that all its events get, and those that only one can have.
INHERITED = ("tenant_id", "user_id", "agent_id", "session_id", "scope", "timestamp")
ONLY_ONCE = ("event_id", "payload", "payload_sha256", "mime_type")

Part = str | Json  # text, or a content part that `schemas.content` reads


class Piece(NamedTuple):
    role: Any = None  # as given, so that the plain reader can refuse it
    type: Any = None
    content: Sequence[Part] = ()
    calls: Sequence[Any] = ()
    call_id: Any = None
    name: Any = None
    unfinished: bool = False  # it is still being streamed

    @property
    def is_spoken(self) -> bool:
        return self.type not in ("thought", "observation")

    @property
    def is_empty(self) -> bool:
        return not (self.calls or self.call_id or any(not _is_blank(part) for part in self.content))

    @property
    def fields(self) -> Json:
        said = {"content": list(self.content) or None, "tool_calls": list(self.calls) or None}
        return {"role": self.role, "type": self.type, "name": self.name, "tool_call_id": self.call_id} | said


def said(*content: Part | None) -> Piece:
    """Its role is the message's, and `spoken_by` or `gather` fills that in."""
    return Piece(content=[part for part in content if part])


def thought(*texts: Any) -> Piece:
    return Piece("agent", "thought", [as_text(text) for text in texts if text])


def call(call_id: Any, name: Any, arguments: Any) -> Piece:
    return Piece("agent", calls=[{"id": _label(call_id), "name": _label(name), "arguments": text_of(arguments)}])


def result(call_id: Any, content: Iterable[Part], name: Any = None) -> Piece:
    """What a tool or an application gave, which is never the user's word."""
    return Piece("system", "observation", [part for part in content if part], (), _label(call_id), _label(name))


def spoken_by(role: Any, pieces: Iterable[Piece]) -> list[Piece]:
    return [piece._replace(role=piece.role or role) for piece in pieces]


def gather(pieces: Sequence[Piece], speaker: Piece) -> list[Piece]:
    """Join what was said and called into one piece, with the role, type and name of `speaker`."""
    spoken = [piece for piece in pieces if piece.is_spoken]
    calls = [*(one for piece in spoken for one in piece.calls), *speaker.calls]
    whole = speaker._replace(content=[part for piece in spoken for part in piece.content], calls=calls)
    if not spoken and whole.is_empty:
        return list(pieces) or [whole]
    first = next((n for n, piece in enumerate(pieces) if piece.is_spoken), len(pieces))
    later = [piece for piece in pieces[first:] if not piece.is_spoken]
    thoughts = [piece for piece in later if piece.type == "thought"]
    return [*pieces[:first], *thoughts, whole, *(piece for piece in later if piece.type != "thought")]


def has_payload(message: Fields) -> bool:
    return bool(message.get("payload") or message.get("payload_sha256"))


def text_of(value: Any) -> str:
    return "" if value is None else as_text(value)


def fields_of(value: Any) -> Fields:
    return Fields(value if isinstance(value, dict) else {})


def without(given: Json, names: Iterable[str]) -> Json:
    """Return the other fields that have a value."""
    unwanted = set(map(fold, names))
    return {name: value for name, value in given.items() if fold(name) not in unwanted and value not in (None, "")}


def _label(value: Any) -> str | None:
    return text_of(value).strip()[:MAX_ID_CHARS] or None


def _is_blank(part: Part) -> bool:
    if isinstance(part, dict):
        is_bare_text = part.keys() <= {"type", "text"} and part.get("type") in ("text", "input_text", "output_text")
        return is_bare_text and not text_of(part.get("text")).strip()
    return not part.strip()
