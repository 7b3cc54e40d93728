"""Routes that list events, users and scopes, and report changes."""

import asyncio
import base64
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query

from ...cognition.lifecycle.heat import heat
from ...schemas.base import Identifier, in_parts, utc_now
from ...schemas.browsing import ChainView, Changes, EventPage, EventView, ScopePage, UserPage
from ...schemas.events import Event
from ...schemas.ids import digest
from ...schemas.lenient import AnyId
from ...schemas.limits import MIB
from ...sinks.blobs import Blobs, read_payload
from .auth import AppStores, MayRead
from .guarded_route import GuardedRoute
from .memory_routes import OneScope, Owner

router = APIRouter(tags=["events"], route_class=GuardedRoute)

_USERS_PER_PAGE = _SCOPES_PER_PAGE = 100
_PAYLOAD_BYTES_PER_PAGE, _PAYLOADS_AT_ONCE = 16 * MIB, 4


@router.get("/events")
async def list_events(
    user: Owner,
    stores: AppStores,
    before: Annotated[int | None, Query(ge=1, lt=2**62, description="A `seq`.")] = None,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
    event_id: Annotated[list[Identifier] | None, Query(max_length=100, description="Only these.")] = None,
    session_id: AnyId | None = None,
    scope: OneScope = None,
    payloads: Annotated[bool, Query(description="Add each `payload`. A page then ends once it has 16 MiB.")] = False,
) -> EventPage:
    """List the latest events, oldest first, with their chains. Listing does not count as reading."""
    mongo, now = stores.mongo, utc_now()
    keys = event_id and list(map(user.event_key, event_id))
    limit = len(keys) if keys else limit
    found = await mongo.events.before(user, before, limit + 1, scope=scope, session_id=session_id, keys=keys)
    events = found[-limit:]
    encoded = await _latest_payloads(events, stores.blobs) if payloads else dict.fromkeys(e.key for e in events)
    events = [event for event in events if event.key in encoded]
    chains = await mongo.chains.get(user, {event.chain_id for event in events if event.chain_id})
    segments = await mongo.segments.get(user, {e.segment_id for e in events if e.segment_id and not e.chain_id})
    return EventPage(
        events=[EventView.model_validate(dict(e) | {"content": e.text, "payload": encoded[e.key]}) for e in events],
        chains=[ChainView(**dict(chain), heat=heat(chain, now, stores.settings)) for chain in chains.values()],
        rejected={key: segment.gate.reason for key, segment in segments.items() if not segment.chain_id},
        next_before=events[0].seq if len(events) < len(found) else None,
    )


async def _latest_payloads(events: Sequence[Event], blobs: Blobs) -> dict[str, str | None]:
    """Return them as base64, by their events' keys, for as many of the latest events as a page has room for."""
    encoded: dict[str, str | None] = {}
    size = 0
    for part in in_parts(events[::-1], _PAYLOADS_AT_ONCE):
        for event, data in zip(part, await asyncio.gather(*(read_payload(blobs, e) for e in part)), strict=True):
            encoded[event.key] = base64.b64encode(data).decode() if data else None
            if (size := size + len(data or b"")) >= _PAYLOAD_BYTES_PER_PAGE:
                return encoded
    return encoded


@router.get("/scopes")
async def list_scopes(user: Owner, stores: AppStores, after: Identifier | None = None) -> ScopePage:
    """The names of a user's scopes, in order."""
    mongo, asked = stores.mongo, (user, after or "", _SCOPES_PER_PAGE + 1)
    found = sorted({*await mongo.events.scope_names(*asked), *await mongo.memories.scope_names(*asked)})
    has_more = len(found) > _SCOPES_PER_PAGE
    return ScopePage(scopes=found[:_SCOPES_PER_PAGE], next_after=found[_SCOPES_PER_PAGE - 1] if has_more else None)


@router.get("/users")
async def list_users(
    caller: MayRead, stores: AppStores, tenant_id: Identifier | None = None, after: Identifier | None = None
) -> UserPage:
    """A tenant's users in the order of their ids. A JWT sees only its own."""
    scope = caller.user(tenant_id, after or "-")
    if caller.user_id:
        return UserPage(tenant_id=scope.tenant_id, user_ids=[caller.user_id], next_after=None)
    mongo, asked = stores.mongo, (scope.tenant_id, after or "", _USERS_PER_PAGE + 1)
    found = sorted({*await mongo.events.user_ids(*asked), *await mongo.memories.user_ids(*asked)})
    return UserPage(
        tenant_id=scope.tenant_id,
        user_ids=found[:_USERS_PER_PAGE],
        next_after=found[_USERS_PER_PAGE - 1] if len(found) > _USERS_PER_PAGE else None,
        tenant_ids=[scope.tenant_id] if caller.tenant_id else await mongo.events.tenant_ids(_USERS_PER_PAGE),
    )


@router.get("/changes")
async def changes(user: Owner, stores: AppStores) -> Changes:
    """Ask cheaply whether any of a user's data has changed."""
    mongo = stores.mongo
    marks = [await watched.last_change(user) for watched in (mongo.segments, mongo.chains, mongo.memories)]
    erasures = sum(tombstone.progress for tombstone in await mongo.tombstones.of_users([user]))
    return Changes(mark=digest((await mongo.events.last_seqs([user]))[user], erasures, *map(str, marks)))
