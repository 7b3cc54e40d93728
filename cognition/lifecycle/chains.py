"""Chooses the chain that a segment joins, and derives a chain from its segments."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta

from ...schemas.chains import Chain, Member, Segment, Verdict
from ...schemas.ids import digest
from ...schemas.settings import Settings
from ..embedding.embedder import Vector
from ..reading.segments import MAX_WORKFLOWS
from ..reading.summary import MAX_ENTITIES, condense

MAX_SEGMENTS = 25  # in one chain, so that deriving it, and its messages, stay small
_CARRIED_OVER = {"status_cause", "heat_score", "recall_strength", "last_accessed_at"}  # no segment gives these


def place(
    segment: Segment, vector: Vector, chains: Sequence[Chain], vectors: Mapping[str, Vector], settings: Settings
) -> Segment:
    """Return the segment with the chain that it joins or starts, or unchanged if the gate rejects it."""
    window = timedelta(hours=settings.merge_window_hours)
    candidates = [
        chain
        for chain in chains
        if (chain.agent_id, chain.scope, chain.status) == (segment.agent_id, segment.scope, "active")
        and len(chain.members) < MAX_SEGMENTS
        and max(segment.started_at - chain.last_event_at, chain.started_at - segment.last_event_at) <= window
    ]

    def into(chain_id: str, why: str, gate: Verdict = segment.gate) -> Segment:
        return segment.model_copy(update={"chain_id": chain_id, "placement": why, "gate": gate})

    for chain in candidates:
        if set(chain.workflows) & set(segment.workflows):
            # A last step such as "exit 0" would fail the gate, but it belongs with the rest of its workflow.
            excused = Verdict(passed=True, reason="it is part of a workflow that passed")
            return into(
                chain.id, "it continues a workflow of the chain", segment.gate if segment.gate.passed else excused
            )
    if not segment.gate.passed:
        return segment
    similarity, nearest = max(((float(vector @ vectors[chain.id]), chain.id) for chain in candidates), default=(0, ""))
    if nearest and similarity >= settings.merge_similarity:
        return into(nearest, f"its summary is close to the chain's (cosine {similarity:.2f})")
    why = f"the nearest recent chain is at cosine {similarity:.2f}" if nearest else "there was no recent chain"
    return into(digest("chain", segment.id), f"it started a chain, as {why}")


def add_segment(chain: Chain | None, segment: Segment, segments: Mapping[str, Segment]) -> Chain:
    """Return the chain's next version, which is active. `segments` holds at least the chain's own."""
    version = chain.version + 1 if chain else 1
    members = [*(chain.members if chain else []), Member(segment_id=segment.id, version=version)]
    return _derive(members, segments, chain)


def rewrite_chain(chain: Chain, segments: Mapping[str, Segment]) -> Chain | None:
    """Derive the chain again from those of its segments that an erasure left."""
    if not (members := [member for member in chain.members if member.segment_id in segments]):
        return None
    kept = {"status": chain.status, "archived_at": chain.archived_at, "version": chain.version + 1}
    return _derive(members, segments, chain).model_copy(update=kept)


def at_version(chain: Chain, version: int, segments: Mapping[str, Segment]) -> Chain:
    """Return the chain as it was at `version`, when a segment joined it or was promoted, with today's heat."""
    if version == chain.version:
        return chain
    members = [
        m if m.promotion and m.promotion.version <= version else m.model_copy(update={"promotion": None})
        for m in chain.members
        if m.version <= version
    ]
    return _derive(members, segments, chain).model_copy(update={"version": version})


def _derive(members: list[Member], segments: Mapping[str, Segment], previous: Chain | None) -> Chain:
    parts = sorted((segments[member.segment_id] for member in members), key=lambda segment: segment.first_seq)
    best = max(parts, key=lambda segment: (segment.quality.score, segment.event_count))
    entities = Counter(entity for segment in parts for entity in segment.entities)
    return Chain(
        id=best.chain_id or "",
        **best.user._asdict(),
        agent_id=best.agent_id,
        scope=best.scope,
        members=members,
        version=members[-1].version,
        topic=best.topic,
        summary=best.summary if len(parts) == 1 else condense(segment.summary for segment in parts),
        entities=[name for name, _ in entities.most_common(MAX_ENTITIES)],
        quality=best.quality,
        intrinsic_importance=max(segment.intrinsic_importance for segment in parts),
        density_score=max(segment.density_score for segment in parts),
        workflows=list(dict.fromkeys(label for segment in parts for label in segment.workflows))[-MAX_WORKFLOWS:],
        event_count=sum(segment.event_count for segment in parts),
        started_at=min(segment.started_at for segment in parts),
        last_event_at=max(segment.last_event_at for segment in parts),
        last_ingested_at=max(segment.last_ingested_at for segment in parts),
        **(previous.model_dump(include=_CARRIED_OVER) if previous else {}),
    )
