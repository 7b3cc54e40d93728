"""Writes the statements of segments to the long-term tier, when they are promoted and when they are read again."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from ...cognition.lifecycle.memories.candidates import Candidates, Said, judge_ahead
from ...cognition.lifecycle.memories.rereading import apply_rereading
from ...cognition.lifecycle.memories.statements import expected, observe, write_statement
from ...cognition.lifecycle.memories.user_memories import Cause
from ...cognition.lifecycle.memories.writing import Writer
from ...schemas.base import in_parts
from ...schemas.chains import Segment, observation_id
from ...schemas.facts import Statement
from ...schemas.ids import User, digest
from ...schemas.internal import Reread
from ...schemas.results import ChainResult
from ...schemas.topics import StageName
from ...sinks.kafka.publisher import Outgoing
from ..stage import count_decision
from .loading import Draft, Needs
from .repository import MemoryRepository

_STATEMENTS_PER_COMMIT, _SEGMENTS_PER_COMMIT = 256, 16


async def store_statements(
    results: Sequence[ChainResult], now: datetime, repository: MemoryRepository
) -> list[Outgoing]:
    heats = {
        promoted.segment_id: promoted.heat
        for message in results
        for promoted in message.data.promoted
        if promoted.version == message.version
    }
    users = {message.user for message in results}
    stored = await repository.mongo.segments.get(users, heats)
    segments = [stored[key] for key in heats if key in stored]
    # A segment that has been read again is left to that message, which spares what people have deleted or edited.
    said = [(segment, fact) for segment in segments if segment.earlier_facts is None for fact in segment.facts]

    def write(part: Sequence[tuple[Segment, Statement]], writers: Mapping[User, Writer]) -> None:
        ahead: dict[Candidates, list[Said]] = defaultdict(list)
        writes = []
        for segment, statement in part:
            observation = observe(statement, segment, heats[segment.id], now)
            writes.append((statement, segment.scope, observation, writer := writers[segment.user]))
            if likely := expected(statement, segment.scope, observation, writer.memories):
                ahead[writer.candidates].append(likely)
        judge_ahead(ahead)
        outcomes = Counter(
            write_statement(statement, scope, seen, writer, Cause(seen.id, now))
            for statement, scope, seen, writer in writes
        )
        for outcome, count in outcomes.items():
            count_decision(StageName.GRAPH, outcome, count)

    for part in in_parts(said, _STATEMENTS_PER_COMMIT):
        async with repository.writers(_needs(part)) as writers:
            await asyncio.to_thread(write, part, writers)
    ever_said = ((segment, fact) for segment in segments for fact in (*(segment.earlier_facts or ()), *segment.facts))
    return await repository.announce(users, [observation_id(*one) for one in ever_said])


async def store_rereadings(requests: Sequence[Reread], now: datetime, repository: MemoryRepository) -> list[Outgoing]:
    users = {request.user for request in requests}
    stored = await repository.mongo.segments.get(users, (request.segment_id for request in requests))
    segments = sorted(stored.values(), key=lambda segment: segment.first_seq)
    chains = await repository.mongo.chains.get(users, {segment.chain_id for segment in segments if segment.chain_id})
    causes = {segment.id: Cause(digest("reread", segment.id, segment.read_by), now, "reread") for segment in segments}

    def write(part: Sequence[Segment], writers: Mapping[User, Writer]) -> None:
        for segment in (segment for segment in part if segment.user in writers):
            heat = chain.heat_score if (chain := chains.get(segment.chain_id or "")) else 0
            apply_rereading(segment, heat, writers[segment.user], causes[segment.id])

    for part in in_parts([segment for segment in segments if segment.awaits_graph_sink], _SEGMENTS_PER_COMMIT):
        needs = _needs((segment, fact) for segment in part for fact in (*segment.facts, *(segment.earlier_facts or ())))
        async with repository.writers(needs) as writers:
            await asyncio.to_thread(write, part, writers)
        await repository.mongo.segments.mark_applied(part)
    return await repository.announce(users, [cause.id for cause in causes.values()])


def _needs(said: Iterable[tuple[Segment, Statement]]) -> dict[User, Needs]:
    by_user: dict[User, list[tuple[Statement, str | None]]] = defaultdict(list)
    for segment, statement in said:
        by_user[segment.user].append((statement, segment.scope))
    return {
        user: Needs(
            drafts=[Draft(*one) for one in own],
            memory_ids={key for statement, _ in own for key in statement.replaces},
            event_ids={statement.event_id for statement, _ in own},
        )
        for user, own in by_user.items()
    }
