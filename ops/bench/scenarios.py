"""The measurements, in order."""

import asyncio
import platform
from collections.abc import Mapping, Sequence
from statistics import fmean

from ...cognition.embedding.embedder import cores
from ...schemas.ids import DEFAULT, User
from ...schemas.topics import StageName
from ...sinks.kafka.connection import shard
from ..console import console
from ..local.stack import WorkerPlan
from .bare_embedder import embedder_rate
from .figures import Figures, Ingest, Latency
from .measured_stack import MeasuredStack, fresh_stack
from .workload import Turn, Workload, for_new_users

SEARCHED_EVENTS = 1_000

_SEARCHES = 300
_PAUSE_SECONDS = 0.05  # between searches during ingest, which would otherwise take a whole core
_HALF_LOAD_SECONDS = 15


async def measure(workload: Workload, overrides: Mapping[str, str]) -> Figures:
    turns, queries = workload.turns, workload.queries
    console.print("Measuring the bare embedder")
    bare = await asyncio.to_thread(embedder_rate, [turn.embedded_text for turn in turns], overrides)

    async with fresh_stack(overrides) as stack:
        console.print(f"Ingesting {len(turns):,} events")
        empty = await stack.stored_bytes()
        ingest = await stack.ingest(turns)
        full = await stack.stored_bytes()
        stored = {name: round((size - empty[name]) / len(turns)) for name, size in full.items()}

        latencies: dict[str, Latency] = {}
        smaller = min(SEARCHED_EVENTS, len(turns) // 10)
        searches = min(_SEARCHES, 2 * smaller)
        for size in (smaller, 10 * smaller):
            console.print(f"Searching a user with {size:,} events")
            await stack.ingest(workload.of_one_user(f"reader-{size}", size))
            for route in ("search", "context"):
                found = await stack.time_requests(route, f"reader-{size}", queries, lambda count: count >= searches)
                latencies[f"{route}, {size:,} events"] = found

        console.print("Searching during ingest")
        async with stack.ingesting(for_new_users(turns[: len(turns) // 2], "busy-")) as is_done:
            found = await stack.time_requests(
                "search", f"reader-{smaller}", queries, lambda _: is_done(), _PAUSE_SECONDS
            )
        latencies[f"search, {smaller:,} events, during full-rate ingest"] = found

        console.print("Publishing at half the full rate")
        rate = ingest.per_second / 2
        load = asyncio.create_task(stack.stream(for_new_users(turns[: int(rate * _HALF_LOAD_SECONDS)], "half-"), rate))
        latencies["publish to searchable, at half load"] = await stack.time_until_searchable(["probe"], load.done)
        await load
        own_peak = sum(mb for name, mb in stack.peak_mb.items() if name.startswith(("worker", "api")))

    console.print("Ingesting with a process for each stage")
    apart = await _ingest(turns, overrides, [WorkerPlan(f"worker-{stage}", (stage,)) for stage in StageName])
    return Figures(
        machine=f"{cores()} cores, {platform.machine()} {platform.system()}, Python {platform.python_version()}",
        mean_characters=round(fmean(len(turn.content) for turn in turns), 1),
        embedder_per_second=round(bare, 1),
        ingest=ingest,
        stored_bytes_per_event=stored,
        stage_cpu_ms_per_event={stage: apart.cpu_ms_per_event[f"worker-{stage}"] for stage in StageName},
        latencies=latencies,
        own_peak_mb=round(own_peak),
    )


async def measure_variants(figures: Figures, workload: Workload, overrides: Mapping[str, str]) -> None:
    """Each variant gets its own stack. Those of another size or shape use invented texts."""
    events, users = len(workload.turns), len({turn.user_id for turn in workload.turns})
    console.print("Ingesting with embedding taken out")
    hashing = WorkerPlan(module="memstream.ops.hashing_worker")
    figures.variants["embedding taken out"] = await _ingest(workload.turns, overrides, [hashing])

    console.print("Ingesting with two workers")
    async with fresh_stack(overrides, WorkerPlan.several(2)) as stack:
        before = await stack.records_by_worker(StageName.CHAIN_BREAK)
        figures.variants["two workers"] = await stack.ingest(workload.turns)
        after = await stack.records_by_worker(StageName.CHAIN_BREAK)
        figures.records_by_worker = [end - start for start, end in zip(before, after, strict=True)]

    console.print("Flooding with one user")
    async with fresh_stack(overrides) as stack, stack.ingesting(workload.of_one_user("flood", events)) as is_done:
        found = await stack.time_until_searchable(_on_other_partitions("flood", stack), is_done)
    figures.latencies["publish to searchable, beside a flood"] = found

    shapes = {
        "ten times the users": (events, 10 * users, False),
        "all in one conversation": (events, 1, True),
        "ten times the events": (10 * events, users, False),
    }
    for name, (size, speakers, one_session) in shapes.items():
        console.print(f"Ingesting {name}")
        invented = Workload.invented(size, speakers, one_session=one_session)
        figures.variants[name] = await _ingest(invented.turns, overrides)


async def _ingest(
    turns: Sequence[Turn], overrides: Mapping[str, str], workers: Sequence[WorkerPlan] = (WorkerPlan(),)
) -> Ingest:
    async with fresh_stack(overrides, workers) as stack:
        return await stack.ingest(turns)


def _on_other_partitions(user_id: str, stack: MeasuredStack) -> list[str]:
    def partition(name: str) -> int:
        return shard(User(DEFAULT, name)) % stack.stores.settings.partitions

    names = [f"bystander-{number}" for number in range(20)]
    return [name for name in names if partition(name) != partition(user_id)] or names
