"""Routes that list what was said in the order of its own time, and the chains that it was grouped into."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Query

from ...cognition.lifecycle.heat import heat
from ...schemas.base import Identifier, utc_now
from ...schemas.browsing import ChainPage, ChainView, EventView, Timeline
from ...schemas.chains import Chain
from ...schemas.events import Event
from ...schemas.ids import User
from ...sinks.blobs import read_whole_text
from ...sinks.stores import Stores
from .auth import AppStores
from .cursors import Cursor, cursor_at, place_of
from .errors import ApiError
from .guarded_route import GuardedRoute
from .memory_routes import GraphId, Limit, OneScope, Owner

router = APIRouter(tags=["events"], route_class=GuardedRoute)

Count = Annotated[int, Query(ge=0, le=1_000)]


@router.get("/timeline")
async def timeline(
    user: Owner,
    stores: AppStores,
    scope: OneScope = None,
    around: Annotated[Identifier | None, Query(description="An event's id. The latest event, if absent.")] = None,
    earlier: Count = 100,
    later: Count = 100,
    chain_id: Annotated[Identifier | None, Query(description="Only this chain's events.")] = None,
    memory_id: Annotated[Identifier | None, Query(description="Only the events that this memory came from.")] = None,
    graph_id: GraphId = None,
    whole: Annotated[bool, Query(description="Give the whole text of `around`, however long it is.")] = False,
) -> Timeline:
    """List an event with up to so many before and after it, by their timestamps. Listing does not count as reading."""
    mongo = stores.mongo
    keys = await _chosen_keys(stores, user, chain_id, memory_id, graph_id)
    found = await mongo.events.in_time(user, scope, keys, around and user.event_key(around), earlier, later)
    if around and not found.events:
        raise ApiError(404, "not_found", "there is no such event among those asked for", "around")
    # An event is given its chain last of all, after the change that `/changes` reports. Its segment has it sooner.
    segments = await mongo.segments.get(user, {e.segment_id for e in found.events if e.segment_id and not e.chain_id})
    chain_ids = {key: segment.chain_id for key, segment in segments.items()}
    events = [event_view(e, chain_id=e.chain_id or chain_ids.get(e.segment_id or "")) for e in found.events]
    for view, event in zip(events, found.events, strict=True):
        if whole and view.is_cut and event.event_id == around:
            view.content = await read_whole_text(stores.blobs, event)
            view.is_cut = view.content == event.text  # the blob may be lost
    chains = await mongo.chains.get(user, {event.chain_id for event in events if event.chain_id})
    return Timeline(
        events=events,
        chains=chain_views(chains.values(), stores),
        rejected={key: segment.gate.reason for key, segment in segments.items() if not segment.chain_id},
        earlier=found.earlier,
        later=found.later,
    )


async def _chosen_keys(
    stores: Stores, user: User, chain_id: str | None, memory_id: str | None, graph_id: str | None
) -> set[str] | None:
    """Return the keys of the events that pass all of these filters, or None if there is no filter."""
    mongo, choices = stores.mongo, []
    if chain_id:
        choices.append(await mongo.segments.event_keys_of_chain(user, chain_id))
    if memory_id:
        memory = await mongo.memories.one(user, memory_id)
        choices.append(set(map(user.event_key, memory.sources if memory else ())))
    if graph_id:
        choices.append(set(map(user.event_key, await mongo.memories.sources_behind(user, graph_id))))
    return set.intersection(*choices) if choices else None


@router.get("/chains")
async def list_chains(
    user: Owner, stores: AppStores, scope: OneScope = None, limit: Limit = 100, cursor: Cursor = None
) -> ChainPage:
    """List chains, with the one that was last spoken of first. Listing does not count as reading."""
    found = await stores.mongo.chains.latest(user, scope, place_of(cursor), limit + 1)
    last = found[limit - 1] if len(found) > limit else None
    return ChainPage(
        chains=chain_views(found[:limit], stores),
        next_cursor=last and cursor_at(last.last_event_at, last.id),
        total=None if cursor else await stores.mongo.chains.count_in(user, scope),
    )


def event_view(event: Event, **fields: str | None) -> EventView:
    is_cut = any(attachment.kind == "text" for attachment in event.attachments)
    return EventView.model_validate(dict(event) | {"content": event.text, "is_cut": is_cut} | fields)


def chain_views(chains: Iterable[Chain], stores: Stores) -> list[ChainView]:
    now = utc_now()
    return [ChainView(**dict(chain), heat=heat(chain, now, stores.settings)) for chain in chains]
