"""The state of the pipeline: each stage's lag, and the dead letters."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from ...schemas.base import Identifier
from ...schemas.browsing import LetterView, Pipeline
from ...schemas.results import DeadLetter
from ...schemas.topics import StageName, Topic
from ...sinks.recent_letters import RecentLetters
from .auth import AppStores, MayRead
from .guarded_route import GuardedRoute

router = APIRouter(tags=["health"], route_class=GuardedRoute)


@router.get("/pipeline")
async def pipeline(
    caller: MayRead,
    stores: AppStores,
    request: Request,
    tenant_id: Identifier | None = None,
    limit: Annotated[int, Query(ge=1, le=5_000, description="How many dead letters at most.")] = 50,
) -> Pipeline:
    """Each stage's lag, for all tenants together, and the latest dead letters that the caller may see."""
    tenant_id = caller.tenant(tenant_id)
    ends = await stores.cluster.end_offsets([*Topic, *stores.settings.mappings])
    lag = {stage: sum(lag.records for lag in await stores.cluster.lag(stage, ends)) for stage in StageName}

    def is_visible(letter: DeadLetter) -> bool:
        # A letter with no tenant could be anybody's, so no tenant's credential sees it.
        is_tenants = letter.tenant_id == tenant_id or not (caller.tenant_id or (tenant_id and letter.tenant_id))
        return is_tenants and caller.user_id in (None, letter.user_id)

    recent: RecentLetters = request.app.state.recent_letters
    letters, is_all = await recent.waiting(is_visible)
    views = [LetterView(**dict(letter)) for letter in letters[:limit]]
    return Pipeline(lag=lag, dead_letters=views, dead_letter_count=len(letters), all_letters_read=is_all)
