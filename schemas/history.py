"""A record with `"history": true`, whose `messages` are a whole conversation and may have been passed before."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

from .errors import BadInput
from .events import InputEvent, Thread
from .fields import Fields, Json, fold, replace_field
from .history_ids import KEY_CHARS, Overlap, StoredLink, Turn, event_ids, find_overlap
from .ids import digest
from .messages.shapes import message_id
from .parsing import Growth, messages_in, parse_event, split_message
from .translation import translate


def is_history(record: Json) -> bool:
    """Any other value is ignored, since producers have long been free to use the name."""
    is_set = any(value is True and fold(name) == "history" for name, value in record.items())
    return is_set and Fields(record).get("messages") is not None


class History:
    """`fingerprint` hashes the redacted event, so that no secret can be guessed from an id."""

    def __init__(self, record: Json, fingerprint: Callable[[InputEvent], str]) -> None:
        self.errors: list[BadInput] = []
        self._parts: list[tuple[str, Any]] = []
        self._turns: dict[Thread, dict[int, Turn]] = defaultdict(dict)  # by their places in `_parts`
        self._overlaps: dict[Thread, Overlap] = {}
        messages = messages_in(replace_field(record, "event_id", None))  # it names a request, and no message
        growth = Growth()
        by_message = [
            (message, growth.count(message, list(_finished_parts(place, message, is_last=n == len(messages) - 1))))
            for n, (place, message) in enumerate(messages)
        ]
        for message, parts in by_message:
            for place, part in parts:
                try:
                    event = parse_event(part)
                    turn = _turn(event, fingerprint(event), message_id(message))
                except BadInput as error:
                    if error.code == "missing_content":  # it would be refused again in every later turn
                        continue
                    self.errors.append(BadInput(error.code, place + error.reason))
                else:
                    self._turns[event.thread][len(self._parts)] = turn
                self._parts.append((place, part))

    def parts(self) -> list[tuple[str, Any]]:
        """Return the events as `split_messages` does. Each has an `event_id`, unless it cannot be read."""
        parts = list(self._parts)
        for thread, turns in self._turns.items():
            ids = event_ids(_root(thread), list(turns.values()), self._overlaps.get(thread))
            for n, event_id in zip(turns, ids, strict=True):
                parts[n] = parts[n][0], replace_field(parts[n][1], "event_id", event_id)
        return parts

    @property
    def given_ids(self) -> set[str]:
        """The ids that the caller chose. Only these can be stored with other content."""
        return {turn.event_id for turns in self._turns.values() for turn in turns.values() if turn.event_id}

    def unnamed_threads(self) -> dict[Thread, int]:
        """Return the threads in which only its place tells some message from its repeat, with their lengths."""
        return {
            thread: len(turns)
            for thread, turns in self._turns.items()
            if any(turn.is_link and not (turn.message_id or turn.event_id) for turn in turns.values())
        }

    def join(self, thread: Thread, stored_ids: Container[str], latest: Sequence[StoredLink]) -> bool:
        """Return whether the thread's start was cut off. If so, `parts` gives the ids of the whole conversation."""
        if overlap := find_overlap(_root(thread), list(self._turns[thread].values()), stored_ids, latest):
            self._overlaps[thread] = overlap
        return overlap is not None


def _finished_parts(place: str, message: Any, *, is_last: bool) -> Iterator[tuple[str, Any]]:
    """A part that is still streaming comes again when it is done. In an earlier message, it never will be."""
    try:
        is_named = isinstance(message, dict) and Fields(message).identifier("event_id")
        translation = None if is_named else translate(message)
    except BadInput:  # `parse_event` reports it
        translation = None
    if translation is None:
        yield from split_message(place, message)
    else:
        yield from ((place + one.place, one.record) for one in translation.pieces if not (one.unfinished and is_last))


def _turn(event: InputEvent, fingerprint: str, own_id: str | None) -> Turn:
    call_ids = [call.id for call in event.tool_calls]
    return Turn(
        key=digest(fingerprint, event.name, event.metadata.get("tool_call_id"), *call_ids)[:KEY_CHARS],
        is_link=event.role != "system" and event.type in ("message", "action"),
        is_instruction=(event.role, event.type) == ("system", "message"),
        message_id=own_id,
        event_id=event.event_id,
    )


def _root(thread: Thread) -> str:
    return digest("history", *thread.user, thread.agent_id, thread.session_id, thread.scope)
