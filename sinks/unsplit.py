"""Messages that release 0.1.0 stored as one event, with their thoughts and server tools' results in the text."""

from collections.abc import Iterable

from ..cognition.redaction import redact
from ..schemas.events import InputEvent
from ..schemas.limits import INLINE_TEXT_CHARS
from .mongo import Mongo


async def stored_unsplit(mains: Iterable[tuple[InputEvent, str]], mongo: Mongo) -> set[str]:
    """Take main events with their ids, and return the keys of those whose other events would be repeats."""
    events = {event.user.event_key(event_id): event for event, event_id in mains}
    stored = await mongo.events.get({event.user for event in events.values()}, events)
    return {key for key, old in stored.items() if old.content != redact(events[key].content)[:INLINE_TEXT_CHARS]}
