"""Events and chains, as the routes that list them show them."""

from collections.abc import Iterable, Sequence
from typing import TypedDict

from ...cognition.lifecycle.heat import heat
from ...schemas.base import utc_now
from ...schemas.browsing import ChainView, EventView
from ...schemas.chains import Chain
from ...schemas.events import Event
from ...schemas.ids import User
from ...sinks.stores import Stores


class Conversation(TypedDict):
    """The fields that `EventPage` and `Timeline` share."""

    events: list[EventView]
    chains: list[ChainView]
    rejected: dict[str, str]


async def conversation_of(events: Sequence[Event], user: User, stores: Stores) -> Conversation:
    # An event is given its chain last of all, after the change that `/changes` reports. Its segment has it sooner.
    segments = await stores.mongo.segments.get(user, {e.segment_id for e in events if e.segment_id and not e.chain_id})
    chain_ids = {key: segment.chain_id for key, segment in segments.items()}
    views = [_event_view(event, event.chain_id or chain_ids.get(event.segment_id or "")) for event in events]
    chains = await stores.mongo.chains.get(user, {view.chain_id for view in views if view.chain_id})
    return Conversation(
        events=views,
        chains=chain_views(chains.values(), stores),
        rejected={key: segment.gate.reason for key, segment in segments.items() if not segment.chain_id},
    )


def _event_view(event: Event, chain_id: str | None) -> EventView:
    is_cut = any(attachment.kind == "text" for attachment in event.attachments)
    return EventView.model_validate(dict(event) | {"content": event.text, "is_cut": is_cut, "chain_id": chain_id})


def chain_views(chains: Iterable[Chain], stores: Stores) -> list[ChainView]:
    now = utc_now()
    return [ChainView(**dict(chain), heat=heat(chain, now, stores.settings)) for chain in chains]
