"""Chain-break's part of an erasure: events, and their payloads, vectors, cuts, sessions and entries in Redis."""

from collections.abc import Collection, Iterable

from ...schemas.erasure import Tombstone
from ...schemas.events import Event, Session
from ...schemas.ids import User
from ...sinks.blobs import payload_key
from ...sinks.milvus import Space
from ...sinks.mongo.charges import Charges
from ...sinks.stores import Stores
from .mirroring import Mirroring


async def erase_events(tombstone: Tombstone, stores: Stores, mirroring: Mirroring) -> None:
    mongo, user = stores.mongo, tombstone.user
    events = await mongo.events.without_content(user)
    erased = {event.key: event for event in events if tombstone.covers(event)}
    kept = {event.key: event for event in events if event.key not in erased}
    # Payloads are deleted first, because only the events say where they are.
    if payloads := [payload_key(user, name) for event in erased.values() for name in event.blob_names]:
        await stores.check_blob_identity()
        await stores.blobs.delete(payloads)
    if tombstone.scope_key:  # and only they say which sessions the scope had a part in
        sessions = await mongo.sessions.get(user, {user.session_key(event.session_id) for event in erased.values()})
        await _trim_sessions(user, sessions.values(), kept.values(), stores)
    await Charges(mongo.database).delete(user, erased)
    await mongo.events.delete(user, erased)
    for space in (Space.EVENTS, Space.PASSAGES):
        await stores.milvus.delete_orphans(space, user, mongo.events.ids_of)
    await mirroring.retain(user, list(kept.values()))

    trimmed = [
        cut.model_copy(update={"event_keys": keys})
        for cut in await mongo.cuts.of_user(user)
        if (keys := [key for key in cut.event_keys if key in kept]) != cut.event_keys
    ]
    await mongo.cuts.trim(cut for cut in trimmed if cut.event_keys)
    await mongo.cuts.delete(user, (cut.id for cut in trimmed if not cut.event_keys))

    if tombstone.scope_key:
        return
    if tombstone.before:
        old = [s for s in await mongo.sessions.of_user(user) if s.started_at and s.started_at < tombstone.before]
        await _trim_sessions(user, old, kept.values(), stores)
    elif not tombstone.event_key:
        ended = [
            session.key
            for session in await mongo.sessions.of_user(user)
            if tombstone.includes(None, session.session_id) and session.created_at <= tombstone.created_at
        ]
        await mongo.sessions.delete(user, ended)
        # The user may have started afresh in a session of the same name.
        await mongo.sessions.record(event for event in kept.values() if tombstone.includes(None, event.session_id))


async def _trim_sessions(user: User, sessions: Collection[Session], kept: Iterable[Event], stores: Stores) -> None:
    """Each session now starts at its first event that is left, or goes."""
    latest_first = sorted(kept, key=lambda event: event.timestamp, reverse=True)
    starts = {event.session_id: event.timestamp for event in latest_first}
    await stores.mongo.sessions.set_starts((s, starts[s.session_id]) for s in sessions if s.session_id in starts)
    await stores.mongo.sessions.delete(user, (s.key for s in sessions if s.session_id not in starts))
