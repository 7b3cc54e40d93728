"""Promotion: hand each segment to the graph sink, once, as soon as its chain is hot enough."""

from collections.abc import Collection, Sequence
from datetime import datetime

from ...cognition.lifecycle.heat import heat
from ...schemas import metrics
from ...schemas.chains import Chain, Promotion
from ...schemas.ids import User
from ...schemas.internal import Tick
from ...schemas.settings import Settings
from ...schemas.topics import StageName
from ...sinks.kafka.publisher import Outgoing
from ...sinks.mongo.collection import Page
from ...sinks.stores import Stores
from ..results import chain_result
from ..stage import count_decision


def promote(
    chain: Chain, version: int, cause: str, now: datetime, settings: Settings, always: Collection[str] = ()
) -> Chain:
    """Score the chain, and mark the segments that are due. If there are any, the chain moves to `version`."""
    score = heat(chain, now, settings)
    metrics.HEAT.observe(score)
    hot = score >= settings.promoter_threshold
    due = {
        member.segment_id for member in chain.members if not member.promotion and (hot or member.segment_id in always)
    }
    count_decision(StageName.FORMATION, "promoted", len(due))
    promotion = Promotion(version=version, heat=score, cause=cause)
    members = [m.model_copy(update={"promotion": promotion}) if m.segment_id in due else m for m in chain.members]
    return chain.model_copy(
        update={"heat_score": score, "members": members, "version": version if due else chain.version}
    )


def announce_promotion(chain: Chain, cause: str) -> list[Outgoing]:
    """Return the message for whatever `cause` promoted, now or before a crash."""
    for member in chain.members:
        if member.promotion and member.promotion.cause == cause:
            # The graph sink takes the segments that were promoted at the message's version.
            return [
                chain_result("chain.promoted", chain.model_copy(update={"version": member.promotion.version}), cause)
            ]
    return []


async def users_to_promote(stores: Stores, tick: Tick, page: Page) -> list[User]:
    return await stores.mongo.chains.users_with_active(page, tick.id)


async def rescore_chains(stores: Stores, tick: Tick, users: Sequence[User]) -> list[Outgoing]:
    """Score every active chain again. This keeps `heatScore` current, and applies a lowered threshold."""
    mongo, settings = stores.mongo, stores.settings
    messages = []
    for user in users:
        chains = await mongo.chains.active(user, tick.id)
        versions = {chain.id: chain.version for chain in chains}
        scored = [promote(c, c.version + 1, tick.id, tick.now, settings) if c.status == "active" else c for c in chains]
        await mongo.chains.save({chain.id: chain for chain in scored if chain.version != versions[chain.id]}, versions)
        await mongo.chains.save_heat(scored)
        messages += [message for chain in scored for message in announce_promotion(chain, tick.id)]
    return messages
