"""Routes that list events, tenants, users and scopes, and report changes."""

import asyncio
import base64
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query

from ...schemas.base import Identifier, in_parts
from ...schemas.browsing import Access, Changes, EventPage, ScopePage, TenantPage, UserPage
from ...schemas.events import Event
from ...schemas.ids import digest
from ...schemas.lenient import AnyId
from ...schemas.limits import MIB
from ...sinks.blobs import Blobs, read_payload
from ...sinks.mongo import Mongo
from ...sinks.mongo.collection import NEVER
from .auth import AppStores, MayRead
from .guarded_route import GuardedRoute
from .parameters import OneScope, Owner
from .views import conversation_of

router = APIRouter(tags=["events"], route_class=GuardedRoute)

_NAMES_PER_PAGE = 100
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
    mongo = stores.mongo
    keys = event_id and list(map(user.event_key, event_id))
    limit = len(keys) if keys else limit
    found = await mongo.events.before(user, before, limit + 1, scope=scope, session_id=session_id, keys=keys)
    events = found[-limit:]
    encoded = await _latest_payloads(events, stores.blobs) if payloads else dict.fromkeys(e.key for e in events)
    events = [event for event in events if event.key in encoded]
    next_before = events[0].seq if len(events) < len(found) else None
    page = EventPage(**await conversation_of(events, user, stores), next_before=next_before)
    for view, event in zip(page.events, events, strict=True):
        view.payload = encoded[event.key]
    return page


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


@router.get("/access")
async def access(caller: MayRead) -> Access:
    """The tenant, the user and the rights that the credential decides."""
    return Access(tenant_id=caller.tenant_id, user_id=caller.user_id, rights=sorted(caller.rights))


@router.get("/tenants")
async def list_tenants(caller: MayRead, stores: AppStores, after: Identifier | None = None) -> TenantPage:
    """The tenants that have any data, in the order of their ids. A credential sees only its own."""
    ids, last = ([caller.tenant_id], None) if caller.tenant_id else await _tenants(stores.mongo, after)
    return TenantPage(tenant_ids=ids, next_after=last)


@router.get("/users")
async def list_users(
    caller: MayRead, stores: AppStores, tenant_id: Identifier | None = None, after: Identifier | None = None
) -> UserPage:
    """A tenant's users in the order of their ids. A JWT sees only its own."""
    tenant_id = caller.user(tenant_id, after or "-").tenant_id
    if caller.user_id:
        return UserPage(tenant_id=tenant_id, user_ids=[caller.user_id], next_after=None)
    mongo, asked = stores.mongo, (tenant_id, after or "", _NAMES_PER_PAGE + 1)
    ids, last = _page_of(*await mongo.events.user_ids(*asked), *await mongo.memories.user_ids(*asked))
    tenant_ids = [tenant_id] if caller.tenant_id else (await _tenants(mongo, None))[0]
    return UserPage(tenant_id=tenant_id, user_ids=ids, next_after=last, tenant_ids=tenant_ids)


@router.get("/scopes")
async def list_scopes(user: Owner, stores: AppStores, after: Identifier | None = None) -> ScopePage:
    """The names of a user's scopes, in order."""
    mongo, asked = stores.mongo, (user, after or "", _NAMES_PER_PAGE + 1)
    names, last = _page_of(*await mongo.events.scope_names(*asked), *await mongo.memories.scope_names(*asked))
    return ScopePage(scopes=names, next_after=last)


async def _tenants(mongo: Mongo, after: str | None) -> tuple[list[str], str | None]:
    asked = after or "", _NAMES_PER_PAGE + 1
    return _page_of(*await mongo.events.tenant_ids(*asked), *await mongo.memories.tenant_ids(*asked))


def _page_of(*names: str) -> tuple[list[str], str | None]:
    """Return the first of them, and the `after` for the rest."""
    found = sorted(set(names))
    return found[:_NAMES_PER_PAGE], found[_NAMES_PER_PAGE - 1] if len(found) > _NAMES_PER_PAGE else None


@router.get("/changes")
async def changes(user: Owner, stores: AppStores) -> Changes:
    """Ask cheaply whether any of a user's data has changed."""
    mongo = stores.mongo
    segments, chains, memories = [
        await kept.last_change(user) for kept in (mongo.segments, mongo.chains, mongo.memories)
    ]
    # A memory is saved before its audit entry and its edges, so the mark changes again once those are there.
    is_unfinished = await mongo.memories.has_unfinished(user)
    erasures = sum(tombstone.progress for tombstone in await mongo.tombstones.of_users([user]))
    last_seq = (await mongo.events.last_seqs([user]))[user]
    mark = digest(last_seq, erasures, *map(str, (segments, chains, memories, is_unfinished)))
    return Changes(mark=mark, erasures=erasures, stored=bool(last_seq) or memories != NEVER)
