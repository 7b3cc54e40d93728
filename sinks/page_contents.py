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
from .vectors import Encoder


def page_layout(settings: Settings) -> str:
    return f"{FORMAT} {settings.embedding_dimensions} {model_name(settings)}"


async def pack_page(user: User, kind: PageKind, ids: Sequence[str], stores: Stores, encoder: Encoder) -> list[Packed]:
    mongo, dimensions = stores.mongo, stores.settings.embedding_dimensions
    if kind == "events":
        events = sorted((await mongo.events.get(user, ids)).values(), key=lambda event: event.seq)
        return await _pack_events(events, stores, encoder)
    if kind == "memories":
        memories = list((await mongo.memories.get(user, ids)).values())
        vectors = await stores.milvus.find(Space.MEMORIES, [Passage.of(m) for m in memories if m.has_vector])
        return await asyncio.to_thread(pack_memories, memories, vectors, dimensions)
    chains = list((await mongo.chains.get(user, ids)).values())
    segments = await mongo.segments.get(user, (member.segment_id for chain in chains for member in chain.members))
    event_ids = {key: segment.event_ids for key, segment in segments.items()}
    vectors = await stores.milvus.find(Space.CHAINS, [Passage.of(c) for c in chains if c.status == "active"])
    return await asyncio.to_thread(pack_chains, chains, event_ids, vectors, dimensions)


async def _pack_events(events: Sequence[Event], stores: Stores, encoder: Encoder) -> list[Packed]:
    dimensions = stores.settings.embedding_dimensions
    transcript, texts = Transcript(dimensions), [await read_whole_text(stores.blobs, event) for event in events]
    await asyncio.to_thread(lambda: list(map(transcript.add, events, texts)))
    passages: dict[int, Passage] = {}
    for row, event in enumerate(events):
        parts = transcript.embedded_passages(row)
        passages.update(zip(parts, Passage.within(event, parts.values()), strict=True))
    vectors = await _vectors(Space.EVENTS, list(map(Passage.of, events)), stores, encoder)
    found = await _vectors(Space.PASSAGES, list(passages.values()), stores, encoder)
    of_passages = {row: found[passage.key] for row, passage in passages.items()}
    return await asyncio.to_thread(pack_events, transcript, vectors, of_passages, dimensions)


async def _vectors(space: Space, passages: Sequence[Passage], stores: Stores, encoder: Encoder) -> dict[str, Vector]:
    """Embed what Milvus lacks, as it lacks an archived event. The page is not written again when that is revived."""
    found = await stores.milvus.find(space, passages)
    embedded = await encoder.embed(passage.text for passage in passages if passage.key not in found)
    return {passage.key: found[passage.key] if passage.key in found else embedded[passage.text] for passage in passages}
