"""Splits a request into events, and finds those that are stored already, so that the API publishes only the others."""

import asyncio
from contextlib import suppress
from typing import Any, NamedTuple

from ..cognition.redaction.fingerprints import event_fingerprint
from ..schemas.errors import Outage
from ..schemas.fields import Fields, Json, check_count
from ..schemas.history import History, is_history
from ..schemas.ids import User
from ..schemas.limits import MAX_MESSAGES_PER_RECORD
from ..schemas.parsing import mains_of, parse_event, split_messages
from ..sinks.repeats import lasting_ids, stored_unsplit
from ..sinks.stores import Stores

_MAX_MESSAGES = 1_000  # not for a history, which could otherwise never be passed again once it was that long
_SPARE_LINKS = 50  # for the answers that were regenerated
_LOOKUP_SECONDS = 5  # without MongoDB everything is published, and the pipeline drops the repeats that it can tell

Parts = list[tuple[str, Any]]


class SplitRequest(NamedTuple):
    parts: Parts
    stored_ids: set[str]


async def split_request(record: Json, user: User, stores: Stores) -> SplitRequest:
    """The record must have an `event_id`."""
    if is_history(record):
        return await _split_history(record, user, stores)
    if isinstance(messages := Fields(record).get("messages"), list):
        check_count(len(messages), _MAX_MESSAGES, "`messages`")
    parts = await asyncio.to_thread(split_messages, record)
    check_count(len(parts), MAX_MESSAGES_PER_RECORD, "events in the `messages`")
    return SplitRequest(await _without_unsplit(parts, user, stores), set())


async def _split_history(record: Json, user: User, stores: Stores) -> SplitRequest:
    history = await asyncio.to_thread(History, record, event_fingerprint)
    if history.errors:
        raise history.errors[0]
    parts, lasting, events = await asyncio.to_thread(history.parts), set[str](), stores.mongo.events
    with suppress(TimeoutError, Outage):
        async with asyncio.timeout(_LOOKUP_SECONDS):
            unnamed, joined = history.unnamed_threads(), False
            stored = await events.stored_ids(user, (part["event_id"] for _, part in parts)) if unnamed else set[str]()
            for thread, length in unnamed.items():
                if thread.user == user:  # the route refuses the others
                    latest = await events.latest_links(thread, length + _SPARE_LINKS)
                    joined |= await asyncio.to_thread(history.join, thread, stored, latest)
            if joined:
                parts = await asyncio.to_thread(history.parts)
            lasting = await lasting_ids(user, (part["event_id"] for _, part in parts), stores.mongo)
    return SplitRequest(parts, lasting - history.given_ids)


async def _without_unsplit(parts: Parts, user: User, stores: Stores) -> Parts:
    if not (mains := mains_of(parts)):
        return parts
    events = await asyncio.to_thread(lambda: {n: parse_event(parts[n][1]) for n in set(mains.values())})
    ids = {n: event.event_id or "" for n, event in events.items()}
    unsplit = set[str]()
    with suppress(TimeoutError, Outage):
        async with asyncio.timeout(_LOOKUP_SECONDS):
            unsplit = await stored_unsplit(((events[n], ids[n]) for n in events), stores.mongo)
    return [part for n, part in enumerate(parts) if n not in mains or user.event_key(ids[mains[n]]) not in unsplit]
