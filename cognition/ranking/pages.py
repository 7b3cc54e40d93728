"""Packs events, chains and memories for search pages, with all that ranking and filtering need to know of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...schemas.chains import Chain
from ...schemas.events import Event
from ...schemas.memories import CURRENT, REMOVED, Memory
from ..embedding.embedder import Vector
from .columns import Column
from .keywords import KeywordIndex, term_counts
from .labels import Labels, label
from .observations import times_of
from .packed import SEEN, Packed, row_type, with_names
from .transcript import FLAGS, Transcript, as_milliseconds, speaker_of, thread_label, voice_label
from .vectors import quantise

_EVENTS = row_type(
    seq="<i8", id="<u8", thread="<u8", voice="<u8", segment="<u8", milliseconds="<i8", **dict.fromkeys(FLAGS, "u1")
)
_PASSAGES = row_type(seq="<i8", start="<i4", end="<i4", is_routine="u1")
# `text` labels what was searched. A row that is `apart` only says that its document must be read whole.
_CHAINS = row_type(text="<u8", apart="?", found="?", active="?", members="<i4", last_event="<i8")
_MEMORIES = row_type(
    **{"text": "<u8", "apart": "?", "found": "?", "current": "?", "pinned": "?", "has_triples": "?"},
    **{"health": "<f8", "importance": "<f8", "sources": "<i4", "created": "<i8", "valid_from": "<i8", "begun": "<i8"},
)
ROW_TYPES = {"events": [_EVENTS, _PASSAGES], "chains": [_CHAINS], "memories": [_MEMORIES]}


def searched_text(item: Chain | Memory) -> str | None:
    """None for a memory that no read may find."""
    if isinstance(item, Chain):
        return f"{item.topic}\n{item.summary}\n{' '.join(item.entities)}"
    if item.status in REMOVED or not item.content:
        return None
    return "\n".join([item.content, *(f"{triple.predicate} {triple.object.name}" for triple in item.triples)])


def pack_events(
    transcript: Transcript, vectors: Mapping[str, Vector], of_passages: Mapping[int, Vector], dimensions: int
) -> list[Packed]:
    """`vectors` are by the events' keys, and `of_passages` by the rows of the transcript's `passages.vectors`."""
    events, passages = [transcript.events[row] for row in range(len(transcript))], transcript.passages
    rows = _rows(_EVENTS, ({"seq": e.seq, "scope": label(e.scope), **_labels_of(e, events[0])} for e in events))
    for name in ("milliseconds", *FLAGS):
        rows[name] = getattr(transcript, name)
    parts = np.zeros(len(passages), _PASSAGES)
    parts["seq"], parts["scope"] = (rows[name][np.array(passages.event)] for name in ("seq", "scope"))
    parts["start"], parts["end"], parts["is_routine"] = passages.start, passages.end, passages.is_routine
    by_passage = {passages.of_vector[row]: vector for row, vector in of_passages.items()}
    whole = _pack(rows, transcript.keywords, [vectors.get(event.key) for event in events], dimensions)
    return [
        with_names(whole._replace(labels=transcript.labels.packed()), map(speaker_of, events)),
        _pack(parts, passages.keywords, list(map(by_passage.get, range(len(parts)))), dimensions),
    ]


def _labels_of(event: Event, first: Event) -> dict[str, int]:
    """A thread's open events on one page count as one segment, which they mostly become."""
    thread = thread_label(event)
    segment = label(event.segment_id) if event.segment_id else label(first.key, str(thread))
    return {"id": label(event.event_id), "thread": thread, "voice": voice_label(event), "segment": segment}


def pack_chains(
    chains: Sequence[Chain], event_ids: Mapping[str, Sequence[str]], vectors: Mapping[str, Vector], dimensions: int
) -> list[Packed]:
    """`event_ids` are by segment. A chain's labels are those of its events' ids."""
    labels, fields = Labels(), []
    for row, chain in enumerate(chains):
        labels.add(row, (label(one) for member in chain.members for one in event_ids.get(member.segment_id, ())))
        active, last_event = chain.status == "active", as_milliseconds(chain.last_event_at)
        own = {"active": active, "members": len(chain.members), "last_event": last_event}
        fields.append(own | {"apart": active and chain.id not in vectors})
    return [_pack_items(_CHAINS, chains, fields, vectors, dimensions)._replace(labels=labels.packed())]


def pack_memories(memories: Sequence[Memory], vectors: Mapping[str, Vector], dimensions: int) -> list[Packed]:
    """One that has no vector in Milvus, as a short-term one has not, is kept apart."""
    labels, fields, seen = Labels(), [], []
    for row, memory in enumerate(memories):
        is_found = searched_text(memory) is not None
        fields.append(_state_of(memory) | {"apart": is_found and memory.id not in vectors})
        if is_found and memory.id in vectors:
            labels.add(row, set(_filter_labels(memory)))
            seen += [(row, 0 if one.position else label(one.source), *times_of(one)) for one in memory.observations]
    packed = _pack_items(_MEMORIES, memories, fields, vectors, dimensions)
    return [with_names(packed._replace(labels=labels.packed(), seen=np.array(seen, SEEN)), (m.key for m in memories))]


def _state_of(memory: Memory) -> dict[str, float]:
    return {
        "current": memory.status in CURRENT,
        "pinned": memory.pinned,
        "has_triples": bool(memory.triples),
        "health": memory.health,
        "importance": memory.importance,
        "sources": len(memory.sources),
        "created": as_milliseconds(memory.created_at),
        "valid_from": as_milliseconds(memory.valid_from),
        "begun": as_milliseconds(min((period.valid_from for period in memory.periods), default=memory.valid_from)),
    }


def _filter_labels(memory: Memory) -> Iterator[int]:
    yield label("category", memory.category)
    yield from (label("tag", tag) for tag in memory.tags)
    yield from (label("metadata", *pair) for pair in memory.metadata.items())
    yield from (label("edge", triple.edge_key) for triple in memory.triples)
    yield from (label("ended by", period.ended_by) for period in memory.periods if period.ended_by)
    for written in (one for one in memory.observations if one.position):
        yield from (label("agent", written.agent_id), label("session", written.session_id))


def _pack_items(
    kind: np.dtype[Any],
    items: Sequence[Chain] | Sequence[Memory],
    fields: Sequence[dict[str, Any]],
    vectors: Mapping[str, Vector],
    dimensions: int,
) -> Packed:
    keywords = KeywordIndex()
    for item, own in zip(items, fields, strict=True):
        text = None if own["apart"] else searched_text(item)
        keywords.add(term_counts(text or ""))
        own.update(scope=label(item.scope), text=label(text), found=text is not None)
    packed = _pack(_rows(kind, fields), keywords, [vectors.get(item.id) for item in items], dimensions)
    return packed._replace(ids=[item.id for item in items])


def _rows(kind: np.dtype[Any], fields: Iterable[Mapping[str, Any]]) -> Column:
    return np.array([tuple(own.get(name, 0) for name in kind.names or ()) for own in fields], kind)


def _pack(rows: Column, keywords: KeywordIndex, vectors: Sequence[Vector | None], dimensions: int) -> Packed:
    none = np.zeros(dimensions, dtype=np.float32)
    codes, rows["scale"] = quantise(np.array([none if v is None else v for v in vectors]).reshape(-1, dimensions))
    rows["length"] = keywords.lengths
    return Packed(rows, codes, keywords.packed(), Labels().packed(), np.zeros(0, SEEN), [None], [])
