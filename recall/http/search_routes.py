"""Search, context and the graph."""

import asyncio

from fastapi import APIRouter

from ...cognition.graph.communities import find_communities
from ...schemas.api import ContextRequest, ContextResponse, GraphResponse, SearchRequest, SearchResponse
from ...schemas.base import Identifier
from ..present import context as contexts
from ..present import search as searches
from .auth import AppRetriever, AppStores, MayRead
from .guarded_route import GuardedRoute
from .parameters import OneScope

router = APIRouter(tags=["recall"], route_class=GuardedRoute)


@router.post("/search")
async def search(body: SearchRequest, caller: MayRead, retriever: AppRetriever) -> SearchResponse:
    """Events, chains, memories and edges that answer a query, best first."""
    caller.demand_reach(body.also or ())
    return await searches.search(retriever, caller.user(body.tenant_id, body.user_id), body)


@router.post("/context")
async def context(body: ContextRequest, caller: MayRead, retriever: AppRetriever) -> ContextResponse:
    """What to put in a prompt, within a token budget."""
    caller.demand_reach(body.also or ())
    return await contexts.build_context(retriever, caller.user(body.tenant_id, body.user_id), body)


@router.get("/graph")
async def graph(
    caller: MayRead,
    stores: AppStores,
    tenant_id: Identifier | None = None,
    user_id: Identifier | None = None,
    regroup: bool = False,
    scope: OneScope = None,
) -> GraphResponse:
    """One scope's graph. Its communities are the last analytics job's, unless `regroup` finds them now."""
    found = (await stores.graph.read(caller.user(tenant_id, user_id))).within(scope)
    if regroup:
        found.nodes, found.communities = await asyncio.to_thread(find_communities, found)
    return GraphResponse.model_validate(found, from_attributes=True)
