"""Writes from the API. They go through Kafka like any producer's."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from ..cognition.redaction.fingerprints import event_fingerprint
from ..schemas.errors import BadInput, Outage
from ..schemas.events import Event
from ..schemas.fields import Json
from ..schemas.parsing import parse_event
from ..sinks.milvus import Passage, Space
from ..sinks.outbox import outgoing_event
from ..sinks.stores import Stores

_POLL_SECONDS = 0.02


async def write_events(stores: Stores, records: Mapping[str, Json]) -> bool:
    """Publish one user's events, by id. Return True once they can be read, or False if that takes too long."""
    if not records:
        return True
    events = await asyncio.to_thread(lambda: {key: parse_event(record) for key, record in records.items()})
    messages = [await outgoing_event(records[event_id], event, event_id, stores) for event_id, event in events.items()]
    await stores.publisher.publish_within(messages, stores.settings.write_wait_seconds)

    expected = await asyncio.to_thread(
        lambda: {one.user.event_key(event_id): (event_fingerprint(one), one.scope) for event_id, one in events.items()}
    )
    users = {event.user for event in events.values()}
    with suppress(TimeoutError, Outage):
        async with asyncio.timeout(stores.settings.write_wait_seconds):
            while len(stored := await stores.mongo.events.get(users, expected)) < len(expected):  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
            if any((event.fingerprint, event.scope) != expected[key] for key, event in stored.items()):
                raise BadInput("id_conflict", "this user already has another event with this `event_id`: use a new id")
            last = max(stored.values(), key=lambda event: event.seq)
            while not await _is_readable(last, stores):  # noqa: ASYNC110 - another process writes it
                await asyncio.sleep(_POLL_SECONDS)
            return True
    return False


async def _is_readable(event: Event, stores: Stores) -> bool:
    """Chain-break writes the vector, and then the window. If the mirror is off or behind, the vector has to do."""
    if stores.settings.redis_mirror and not await stores.mongo.mirror_backlog.behind([event.user]):
        with suppress(Outage):
            return await stores.mirror.has(event)
    return bool(event.segment_id or await stores.milvus.get(Space.EVENTS, [Passage.of(event)]))
