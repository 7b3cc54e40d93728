"""Turns a segment's statements into memories."""

from datetime import datetime
from typing import Literal

from ....schemas.chains import Segment, observation_id
from ....schemas.facts import Statement
from ....schemas.ids import digest
from ....schemas.memories import EVENT_CLOCK_SLACK, Observation, wording_key
from ....schemas.outlines import Outline
from .candidates import Said
from .quota import make_room
from .user_memories import Cause, UserMemories
from .writing import Writer

Outcome = Literal["duplicate", "reinforced", "added", "over_quota"]


def observe(statement: Statement, segment: Segment, heat: float, now: datetime) -> Observation:
    is_misdated = statement.timestamp - segment.last_ingested_at > EVENT_CLOCK_SLACK
    return Observation(
        id=observation_id(segment, statement),
        source=statement.event_id,
        agent_id=segment.agent_id,
        session_id=segment.session_id,
        speaker=statement.speaker,
        timestamp=segment.last_ingested_at if is_misdated else statement.timestamp,
        misdated=is_misdated and segment.earlier_facts is None,  # a rereading does not know what arrived after it
        recorded_at=now,
        refers_to=statement.refers_to,
        confidence=statement.confidence,
        heat=heat,
    )


def expected(statement: Statement, scope: str | None, observation: Observation, memories: UserMemories) -> Said | None:
    """Return what the judge will likely be asked about, which is nothing for a replay or for the same words again."""
    if observation.id in memories.observed or memories.worded(wording_key(statement.content)):
        return None
    memory_id, is_lesson = _memory_id(observation), statement.category == "lesson"
    outline = Outline(memory_id, statement.content, scope, statement.speaker, statement.event_id, is_lesson)
    return Said(outline, observation.timestamp)


def write_statement(
    statement: Statement, scope: str | None, observation: Observation, writer: Writer, cause: Cause
) -> Outcome:
    """Nobody is waiting who could be refused, so a statement is kept even if the tier is full."""
    if observation.id in writer.memories.observed:
        return "duplicate"
    outcome: Outcome = "reinforced"

    def admit() -> None:
        nonlocal outcome
        outcome = "added" if make_room(writer.memories, "long-term", cause) else "over_quota"

    draft = writer.draft(_memory_id(observation), scope, statement, observation)
    writer.write(draft, cause, admit, statement.replaces)
    return outcome


def _memory_id(observation: Observation) -> str:
    return digest("memory", observation.id)
