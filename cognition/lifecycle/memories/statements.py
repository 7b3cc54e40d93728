"""Turns a segment's statements into memories."""

from typing import Literal

from ....schemas.chains import Segment, observation_id
from ....schemas.facts import Statement
from ....schemas.ids import digest
from ....schemas.memories import EVENT_CLOCK_SLACK, Observation
from .quota import make_room
from .user_memories import Cause
from .writing import Writer

Outcome = Literal["duplicate", "reinforced", "added", "over_quota"]


def observe(statement: Statement, segment: Segment, heat: float, cause: Cause) -> Observation:
    is_misdated = statement.timestamp - segment.last_ingested_at > EVENT_CLOCK_SLACK
    return Observation(
        id=observation_id(segment, statement),
        source=statement.event_id,
        agent_id=segment.agent_id,
        session_id=segment.session_id,
        speaker=statement.speaker,
        timestamp=segment.last_ingested_at if is_misdated else statement.timestamp,
        misdated=is_misdated and segment.earlier_facts is None,  # a rereading does not know what arrived after it
        recorded_at=cause.now,
        refers_to=statement.refers_to,
        confidence=statement.confidence,
        heat=heat,
    )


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

    draft = writer.draft(digest("memory", observation.id), scope, statement, observation)
    writer.write(draft, cause, admit, statement.replaces)
    return outcome
