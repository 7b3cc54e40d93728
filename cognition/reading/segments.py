"""Builds a segment's document from its events and their reading."""

from collections.abc import Sequence

from ...schemas.chains import Segment, observation_id
from ...schemas.events import Event
from ...schemas.facts import Statement
from ...schemas.ids import digest
from ...schemas.settings import Settings
from ..language.frequency import rank
from ..language.text import stem, words
from .local import reading_of
from .quality import apply_gate, score_density, score_quality
from .reader import Reading
from .summary import MAX_ENTITIES, find_entities
from .triples import THE_USER

MAX_WORKFLOWS = 100
_COMMON_WORDS = 300
_BY_LLM = "llm:"


def describe_segment(segment_id: str, events: Sequence[Event], reading: Reading, settings: Settings) -> Segment:
    objects = [triple.object.name for statement in reading.statements for triple in statement.triples]
    entities, quality = list(dict.fromkeys([*objects, *find_entities(events)]))[:MAX_ENTITIES], score_quality(events)
    return Segment(
        **events[0].thread_fields,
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
        facts=list(reading.statements),
        read_by=reading.read_by,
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

    def supported(statements: Sequence[Statement]) -> list[Statement]:
        return [one for one in statements if {one.event_id, one.leans_on} - {None} <= ids and _named_by(one) <= said]

    reading = reading_of(events, supported(segment.facts), segment.read_by or segment.method)
    kept = {
        name: getattr(segment, name) for name in ("gate", "chain_id", "placement", "status", "archived_at", "applied")
    }
    kept |= {
        "earlier_facts": segment.earlier_facts and supported(segment.earlier_facts),
        "version": segment.version + 1,
    }
    return describe_segment(segment.id, events, reading, settings).model_copy(update=kept)


def is_outdated(segment: Segment, reader_name: str) -> bool:
    return bool(segment.fallback) or (segment.read_by != reader_name and _may_replace(segment, reader_name))


def with_new_reading(segment: Segment, reading: Reading) -> Segment:
    """Return the segment with the reading's statements, or the very same segment if there is nothing to store."""
    update: dict[str, object] = {"fallback": reading.fallback} if reading.fallback != segment.fallback else {}
    if reading.read_by != segment.read_by and _may_replace(segment, reading.read_by):
        earlier = {observation_id(segment, said): said for said in (*(segment.earlier_facts or ()), *segment.facts)}
        update |= {"facts": list(reading.statements), "earlier_facts": [*earlier.values()], "read_by": reading.read_by}
    return segment.model_copy(update=update | {"version": segment.version + 1}) if update else segment


def _may_replace(segment: Segment, reader_name: str) -> bool:
    """What an LLM has read is not given up for the local reader's reading."""
    return reader_name.startswith(_BY_LLM) or not (segment.read_by or segment.method).startswith(_BY_LLM)


def _named_by(statement: Statement) -> set[str]:
    """Return the words that a statement could have taken from another event, as "we already run that" does."""
    entities = [entity for triple in statement.triples for entity in (triple.subject, triple.object)]
    names = [word for entity in entities if entity != THE_USER for word in words(entity.name)]
    return {stem(word) for word in (*names, *(word for word in words(statement.content) if rank(word) > _COMMON_WORDS))}


def _workflow_labels(events: Sequence[Event]) -> list[str]:
    """Labels are hashed, since producers choose their length. A tool call's id counts only within its session."""
    labels = {
        digest(label, event.session_id if label.startswith("tool_call_id:") else None)
        for event in events
        for label in event.workflows
    }
    return sorted(labels)[:MAX_WORKFLOWS]
