"""A user with a very long history, beside a small one on the same stack."""

import asyncio
import random
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice

from ...schemas.commands import parse_command
from ...schemas.ids import User
from ...schemas.topics import Topic
from ...sinks.kafka.publisher import Outgoing
from ..console import console
from . import texts
from .figures import BigUser, Ingest, Latency, UserFigures
from .fresh_stack import FreshStack, fresh_stack
from .measured_stack import MeasuredStack
from .report import Report
from .timing import on_schedule, timed, until
from .workload import SEARCHED_EVENTS, SESSION_TURNS, Turn, invented_queries

_EVENTS_FOR_A_MEMORY = 10
_START = datetime(2023, 1, 2, tzinfo=UTC)
_TOP_UPS = 4
_READS, _EARLY_WRITES, _WRITES = 200, 40, 100
_OTHER_INTERVAL_SECONDS = 0.05
_OTHER_SAMPLES, _MOST_COLD_STARTS = 100, 6


def history(user_id: str, events: int, statements: Iterator[str], rng: random.Random) -> list[Turn]:
    """The user asks and an agent answers, which leaves no memories. Every tenth turn is the user's statement."""
    answers, turns = texts.turns((texts.NAMES[0], texts.NAMES[1]), rng, set()), []
    for number in range(events):
        if number % 2:
            content = next(answers)[1]
        else:
            content = texts.query(rng.choice(texts.NAMES), rng) if number % _EVENTS_FOR_A_MEMORY else next(statements)
        session, place = divmod(number, SESSION_TURNS)
        turns.append(
            Turn(
                user_id=user_id,
                event_id=f"e-{number}",
                session_id=f"s-{session}",
                role="agent" if number % 2 else "user",
                name=None,
                content=content,
                timestamp=_START + timedelta(hours=3 * session, seconds=20 * place),
            )
        )
    return turns


async def measure_big_user(report: Report, events: int, overrides: Mapping[str, str]) -> None:
    rng = random.Random(0)
    statements, queries = texts.statements(rng), invented_queries(rng)[: min(_READS, events // 10) + 1]
    # The big user would fill the default quota, and the timed writes would be refused.
    limits = {"MEMSTREAM_MEMORY_QUOTA": str(max(10_000, events // 5)), "MEMSTREAM_WRITE_WAIT_SECONDS": "50"}
    async with fresh_stack({**overrides, **limits}) as fresh:
        stack = fresh.measured
        small, _ = await _load(stack, history("small", min(SEARCHED_EVENTS, events // 10), statements, rng), statements)
        big, load = await _load(stack, history("big", events, statements, rng), statements)
        report.figures.big_user = found = BigUser(big=big, small=small, load=load)
        report.update()
        for user_id, figures in (("small", small), ("big", big)):
            await _time_reads(fresh, user_id, figures, queries)
            found.peak_mb = stack.usage.own_peaks_mb()
            report.update()
        await _time_other_user(fresh, found, queries)
        report.update()
        await _time_writes(fresh, {"small": small, "big": big}, statements)
        found.peak_mb = stack.usage.own_peaks_mb()


async def _load(stack: MeasuredStack, turns: Sequence[Turn], statements: Iterator[str]) -> tuple[UserFigures, Ingest]:
    """Direct writes make up for the statements that did not become memories of their own."""
    user, memories = turns[0].user, stack.stores.mongo.memories
    console.print(f"Loading a user with {len(turns):,} events")
    ingest = await stack.ingest(turns)
    for _ in range(_TOP_UPS):
        missing = len(turns) // _EVENTS_FOR_A_MEMORY - await memories.count_current(user, "long-term")
        await stack.run([_remember(user, content) for content in islice(statements, max(0, missing))])
    return UserFigures(events=len(turns), memories=await memories.count_current(user, "long-term")), ingest


def _remember(user: User, content: str) -> Outgoing:
    command = parse_command("remember", {"content": content}, user, command_id=f"c-{random.getrandbits(64)}")
    return Outgoing(Topic.COMMANDS, command, user)


async def _time_reads(fresh: FreshStack, user_id: str, figures: UserFigures, queries: Sequence[str]) -> None:
    """The first search is the first request that a new API gets."""
    stack = fresh.measured
    await fresh.restart_api()
    figures.first_search_ms = round(1000 * await timed(stack.reader("search", user_id), queries[0]), 1)
    figures.search = await stack.time_reads("search", user_id, queries)
    figures.context = await stack.time_reads("context", user_id, queries)
    await stack.run()  # the worker records the reads


async def _time_other_user(fresh: FreshStack, found: BigUser, queries: Sequence[str]) -> None:
    """A first read may be too short for a p95, so the API is started again until there are enough samples."""
    stack, upcoming = fresh.measured, cycle(queries)
    other, idle, during = stack.reader("search", "small"), list[float](), list[float]()
    while len(during) < _OTHER_SAMPLES and found.cold_starts < _MOST_COLD_STARTS:
        await fresh.restart_api()
        await stack.time_reads("search", "small", list(islice(upcoming, 10)))
        idle += await on_schedule(other, islice(upcoming, _OTHER_SAMPLES // 2), _OTHER_INTERVAL_SECONDS)
        first_read = asyncio.create_task(timed(stack.reader("search", "big"), next(upcoming)))
        during += await on_schedule(other, until(first_read.done, upcoming), _OTHER_INTERVAL_SECONDS)
        await first_read
        await stack.run()
        found.cold_starts += 1
    found.other_search_idle, found.other_search_during_first_read = Latency.of(idle), Latency.of(during)


async def _time_writes(fresh: FreshStack, users: Mapping[str, UserFigures], statements: Iterator[str]) -> None:
    """A new worker holds nothing of either user. The users take turns, so that both meet the same conditions."""
    stack, seconds = fresh.measured, {user_id: list[float]() for user_id in users}
    await fresh.restart_worker()
    await stack.writer("warm-up")(next(statements))
    for _ in range(1 + _EARLY_WRITES + _WRITES):
        for user_id in users:
            seconds[user_id].append(await timed(stack.writer(user_id), next(statements)))
    for user_id, (first, *rest) in seconds.items():
        own = users[user_id]
        own.first_write_ms = round(1000 * first, 1)
        own.early_write, own.write = Latency.of(rest[:_EARLY_WRITES]), Latency.of(rest[_EARLY_WRITES:])
