"""Writes the statements of promoted segments to the long-term tier."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from ...cognition.lifecycle.memories.user_memories import Cause
from ...cognition.lifecycle.memories.writing import Writer
from ...schemas.base import in_parts
from ...schemas.chains import Segment
from ...schemas.facts import Statement, TripleStatement
from ...schemas.ids import User, digest
from ...schemas.memories import Observation
from ...schemas.results import ChainResult
from ...schemas.topics import StageName
from ...sinks.kafka.publisher import Outgoing
from ..stage import count_decision
from .repository import MemoryRepository

_PER_COMMIT = 128


class _Promoted(NamedTuple):
    id: str
    statement: Statement
    segment: Segment
    heat: float


def observation_id(segment: Segment, said: Statement) -> str:
    """Stored ids are made this way, so neither the parts nor the salt may change."""
    triple = said.subject.name + said.predicate + said.object.name if isinstance(said, TripleStatement) else None
    return digest("sighting", segment.id, said.event_id, said.content, triple)


async def store_statements(
    results: Sequence[ChainResult], now: datetime, repository: MemoryRepository
) -> list[Outgoing]:
    heats = {
        promoted.segment_id: promoted.heat
        for message in results
        for promoted in message.data.promoted
        if promoted.version == message.version
    }
    segments = await repository.mongo.segments.get(heats)
    statements = [
        _Promoted(observation_id(segments[key], statement), statement, segments[key], heat)
        for key, heat in heats.items()
        if key in segments
        for statement in segments[key].facts
    ]
    for part in in_parts(statements, _PER_COMMIT):
        async with repository.writers((s.segment.user for s in part), (s.statement.content for s in part)) as writers:
            await asyncio.to_thread(_write, part, writers, now)
    return await repository.announce([promoted.id for promoted in statements])


def _write(statements: Sequence[_Promoted], writers: Mapping[User, Writer], now: datetime) -> None:
    for key, statement, segment, heat in statements:
        writer = writers[segment.user]
        if key in writer.memories.observed:
            count_decision(StageName.GRAPH, "duplicate")
            continue
        observation = Observation(
            id=key,
            source=statement.event_id,
            agent_id=segment.agent_id,
            session_id=segment.session_id,
            speaker=statement.speaker,
            timestamp=statement.timestamp,
            recorded_at=now,
            confidence=statement.confidence,
            heat=heat,
        )
        wording = writer.wording(statement.content, [statement] if isinstance(statement, TripleStatement) else [])
        draft = writer.draft(digest("memory", key), wording, observation)
        holder = writer.write(draft, Cause(key, now))
        count_decision(StageName.GRAPH, "added" if holder.id == draft.id else "reinforced")
