"""Routes that list what was said in the order of its own time, and the chains that it was grouped into."""

from typing import Annotated

from fastapi import APIRouter, Query

from ...schemas.base import Identifier
from ...schemas.browsing import ChainPage, Timeline
from ...schemas.ids import User
from ...schemas.lenient import AnyTime
from ...sinks.blobs import read_whole_text
from ...sinks.mongo.events import Selection, Stretch
from ...sinks.stores import Stores
from .auth import AppStores
from .cursors import Cursor, cursor_at, parse_cursor
from .errors import ApiError
from .guarded_route import GuardedRoute
from .parameters import GraphId, Limit, OneScope, Owner
from .views import chain_views, conversation_of

router = APIRouter(tags=["events"], route_class=GuardedRoute)

Count = Annotated[int, Query(ge=0, le=1_000)]


@router.get("/timeline")
async def timeline(
    user: Owner,
    stores: AppStores,
    scope: OneScope = None,
    around: Annotated[Identifier | None, Query(description="An event's id. The latest event, if absent.")] = None,
    near: Annotated[AnyTime | None, Query(description="Without such an event, take the one at this time.")] = None,
    earlier: Count = 100,
    later: Count = 100,
    chain_id: Annotated[Identifier | None, Query(description="Only this chain's events.")] = None,
    memory_id: Annotated[Identifier | None, Query(description="Only the events that this memory came from.")] = None,
    graph_id: GraphId = None,
    whole: Annotated[
        bool, Query(description="Give the whole text of the event in the middle, however long it is.")
    ] = False,
) -> Timeline:
    """List an event with up to so many before and after it, by their timestamps. Listing does not count as reading."""
    keys = await _chosen_keys(stores, user, chain_id, memory_id, graph_id)
    selection = Selection(user, scope, keys)
    middle = await stores.mongo.events.middle_of(selection, around and user.event_key(around), near)
    if middle is None and around and not near:
        raise ApiError(404, "not_found", "there is no such event among those asked for", "around")
    found = await stores.mongo.events.around(selection, middle, earlier, later) if middle else Stretch([], 0, 0)
    answer = Timeline(**await conversation_of(found.events, user, stores), earlier=found.earlier, later=found.later)
    if whole and middle and (view := answer.events[found.events.index(middle)]).is_cut:
        view.content = await read_whole_text(stores.blobs, middle)
        view.is_cut = view.content == middle.text  # the blob may be lost
    return answer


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
    found = await stores.mongo.chains.latest(user, scope, parse_cursor(cursor), limit + 1)
    last = found[limit - 1] if len(found) > limit else None
    return ChainPage(
        chains=chain_views(found[:limit], stores),
        next_cursor=last and cursor_at(last.last_event_at, last.id),
        total=None if cursor else await stores.mongo.chains.count_in(user, scope),
    )
