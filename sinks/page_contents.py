"""Reads what one search page is made from, and packs it."""

import asyncio
from collections.abc import Sequence

from ..cognition.embedding.embedder import Vector, model_name
from ..cognition.ranking.packed import FORMAT, Packed
from ..cognition.ranking.pages import pack_chains, pack_events, pack_memories
from ..cognition.ranking.transcript import Transcript
from ..schemas.events import Event
from ..schemas.ids import User
from ..schemas.search_pages import PageKind
from ..schemas.settings import Settings
from .blobs import read_whole_text
from .spaces import Passage, Space
from .stores import Stores


def page_layout(settings: Settings) -> str:
    return f"{FORMAT} {settings.embedding_dimensions} {model_name(settings)}"


async def pack_page(user: User, kind: PageKind, ids: Sequence[str], stores: Stores) -> list[Packed] | None:
    """Return None if an event's vector is not stored yet, or is lost."""
    mongo, dimensions = stores.mongo, stores.settings.embedding_dimensions
    if kind == "events":
        return await _pack_events(sorted((await mongo.events.get(user, ids)).values(), key=lambda e: e.seq), stores)
    if kind == "memories":
        memories = list((await mongo.memories.get(user, ids)).values())
        vectors = await stores.milvus.find(Space.MEMORIES, [Passage.of(m) for m in memories if m.has_vector])
        return await asyncio.to_thread(pack_memories, memories, vectors, dimensions)
    chains = list((await mongo.chains.get(user, ids)).values())
    segments = await mongo.segments.get(user, (member.segment_id for chain in chains for member in chain.members))
    event_ids = {key: segment.event_ids for key, segment in segments.items()}
    vectors = await stores.milvus.find(Space.CHAINS, [Passage.of(c) for c in chains if c.status == "active"])
    return await asyncio.to_thread(pack_chains, chains, event_ids, vectors, dimensions)


async def _pack_events(events: Sequence[Event], stores: Stores) -> list[Packed] | None:
    dimensions = stores.settings.embedding_dimensions
    vectors = await stores.milvus.find(Space.EVENTS, list(map(Passage.of, events)))
    if not await _are_archived([event for event in events if event.key not in vectors], stores):
        return None
    transcript, texts = Transcript(dimensions), [await read_whole_text(stores.blobs, event) for event in events]
    await asyncio.to_thread(lambda: list(map(transcript.add, events, texts)))
    wanted: dict[int, Passage] = {}
    for row, event in enumerate(events):
        if event.key in vectors and (parts := transcript.embedded_passages(row)):
            wanted.update(zip(parts, Passage.within(event, parts.values()), strict=True))
    found = await stores.milvus.find(Space.PASSAGES, list(wanted.values()))
    of_passages: dict[int, Vector] = {row: found[one.key] for row, one in wanted.items() if one.key in found}
    return await asyncio.to_thread(pack_events, transcript, vectors, of_passages, dimensions)


async def _are_archived(events: Sequence[Event], stores: Stores) -> bool:
    users, mongo = {event.user for event in events}, stores.mongo
    chains = await mongo.chains.get(users, {event.chain_id for event in events if event.chain_id})
    segments = await mongo.segments.get(users, {e.segment_id for e in events if e.segment_id and not e.chain_id})
    archived = {key for key, subject in (chains | segments).items() if subject.status == "archived"}
    return all((event.chain_id or event.segment_id) in archived for event in events)
