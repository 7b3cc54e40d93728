"""Builds a segment's document from its events and their reading."""

from collections.abc import Sequence

from ...schemas.chains import Segment
from ...schemas.events import Event
from ...schemas.facts import Statement, TripleStatement
from ...schemas.ids import digest
from ...schemas.settings import Settings
from ..language.frequency import rank
from ..language.text import stem, words
from .local import read_locally
from .quality import apply_gate, score_density, score_quality
from .reader import Reading
from .statements import reword_standalone
from .summary import MAX_ENTITIES, find_entities
from .triples import THE_USER

MAX_WORKFLOWS = 100
_COMMON_WORDS = 300


def describe_segment(segment_id: str, events: Sequence[Event], reading: Reading, settings: Settings) -> Segment:
    objects = [fact.object.name for fact in reading.statements if isinstance(fact, TripleStatement)]
    entities = list(dict.fromkeys([*objects, *find_entities(events)]))[:MAX_ENTITIES]
    quality, speakers = score_quality(events), {event.event_id: event.name for event in events}
    statements = [fact.model_copy(update={"speaker": speakers.get(fact.event_id)}) for fact in reading.statements]
    return Segment(
        **events[0].scope,
        id=segment_id,
        event_keys=[event.key for event in events],
        event_ids=[event.event_id for event in events],
        first_seq=events[0].seq,
        event_count=len(events),
        topic=reading.topic,
        summary=reading.summary,
        method=reading.method,
        fallback=reading.fallback,
        entities=entities,
        facts=reword_standalone(statements),
        quality=quality,
        gate=apply_gate(quality, len(reading.statements), settings.quality_mode),
        intrinsic_importance=reading.importance,
        density_score=score_density(events, entities),
        workflows=_workflow_labels(events),
        started_at=min(event.timestamp for event in events),
        last_event_at=max(event.timestamp for event in events),
        last_ingested_at=max(event.ingested_at for event in events),
    )


def rewrite_segment(segment: Segment, events: Sequence[Event], settings: Settings) -> Segment | None:
    """Rebuild a segment from the events that an erasure left. It keeps its chain, and the statements they support."""
    if not events:
        return None
    said = {stem(word) for event in events for word in words(event.embedded_text)}
    ids = {event.event_id for event in events}
    facts = [fact for fact in segment.facts if fact.event_id in ids and _named_by(fact) <= said]
    rewritten = describe_segment(segment.id, events, read_locally(events), settings)
    kept = {name: getattr(segment, name) for name in ("gate", "chain_id", "placement", "status", "archived_at")}
    return rewritten.model_copy(update=kept | {"facts": facts, "version": segment.version + 1})


def _named_by(fact: Statement) -> set[str]:
    """Return the words that a statement could have taken from another event, as "we already run that" does."""
    entities = [fact.subject, fact.object] if isinstance(fact, TripleStatement) else []
    names = [word for entity in entities if entity != THE_USER for word in words(entity.name)]
    return {stem(word) for word in (*names, *(word for word in words(fact.content) if rank(word) > _COMMON_WORDS))}


def _workflow_labels(events: Sequence[Event]) -> list[str]:
    """Labels are hashed, since producers choose their length. A tool call's id counts only within its session."""
    labels = {
        digest(label, event.session_id if label.startswith("tool_call_id:") else None)
        for event in events
        for label in event.workflows
    }
    return sorted(labels)[:MAX_WORKFLOWS]
