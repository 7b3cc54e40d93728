"""Marks cold chains and idle rejected segments as archived. The blob sink then moves them."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TypeVar

from ...cognition.lifecycle.heat import heat, is_cold
from ...schemas.chains import Chain, Segment
from ...schemas.ids import User
from ...schemas.internal import Tick
from ...schemas.topics import StageName
from ...sinks.kafka.publisher import Outgoing
from ...sinks.mongo.collection import USERS_PER_PAGE, Page
from ...sinks.stores import Stores
from ..results import chain_result, segment_result
from ..stage import count_decision

S = TypeVar("S", Chain, Segment)


async def users_to_archive(stores: Stores, tick: Tick, page: Page) -> list[User]:
    mongo, due = stores.mongo, (tick.now - timedelta(days=stores.settings.archive_idle_days), tick.id)
    found = {*await mongo.chains.users_with_idle(page, *due), *await mongo.segments.users_with_rejected(page, *due)}
    return sorted(found, key=lambda user: user.key)[:USERS_PER_PAGE]


async def archive_cold(stores: Stores, tick: Tick, users: Sequence[User]) -> list[Outgoing]:
    mongo, settings, messages = stores.mongo, stores.settings, []
    due = tick.now - timedelta(days=settings.archive_idle_days), tick.id
    for user in users:
        chains = await mongo.chains.idle(user, *due)
        cold = {
            chain.id: _archived(chain, tick).model_copy(update={"heat_score": heat(chain, tick.now, settings)})
            for chain in chains
            if chain.status == "active" and is_cold(chain, tick.now, settings)
        }
        await mongo.chains.save(cold, {chain.id: chain.version for chain in chains})

        segments = await mongo.segments.rejected(user, *due)
        stale = {segment.id: _archived(segment, tick) for segment in segments if segment.status == "active"}
        await mongo.segments.save(stale, {segment.id: segment.version for segment in segments})

        count_decision(StageName.FORMATION, "archived", len(cold) + len(stale))
        archived = [*cold.values(), *(chain for chain in chains if chain.status == "archived")]
        messages += [chain_result("chain.archived", chain, tick.id) for chain in archived]
        messages += [segment_result("segment.archived", stale.get(segment.id, segment)) for segment in segments]
    return messages


def _archived(subject: S, tick: Tick) -> S:
    update = {"status": "archived", "archived_at": tick.now, "status_cause": tick.id, "version": subject.version + 1}
    return subject.model_copy(update=update)
