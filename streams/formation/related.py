"""The memories that a segment may change, for a reader that can use them."""

from collections.abc import Sequence

from ...schemas.events import Event
from ...schemas.memories import Memory
from ...sinks.milvus import Passage, Space
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder

_NEAREST, _MOST = 10, 20
_LEAST_SIMILARITY = 0.2


async def related_memories(events: Sequence[Event], stores: Stores, encoder: Encoder) -> list[Memory]:
    """Return the current facts of the events' scope that are nearest to what they say, the nearest first."""
    passages = [Passage.of(event) for event in events if event.role != "system"]
    vectors = await stores.milvus.get(Space.EVENTS, passages)
    vectors |= await encoder.embed(passage.text for passage in passages if passage.key not in vectors)  # archived
    near = await stores.milvus.nearest_memories(events[0].user, events[0].scope, list(vectors.values()), _NEAREST)
    ids = [key for key, cosine in near.items() if cosine >= _LEAST_SIMILARITY]
    found = await stores.mongo.memories.get(events[0].user, ids)
    own = {event.event_id for event in events}  # when a segment is read again, its own memories are no context
    current = [memory for memory in found.values() if memory.is_current_fact and own.isdisjoint(memory.sources)]
    return sorted(current, key=lambda memory: (-near[memory.id], memory.id))[:_MOST]
