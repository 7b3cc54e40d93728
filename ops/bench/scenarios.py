"""The measurements, in order."""

import asyncio
import platform
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from ...schemas.errors import Outage, SetupError, one_line
from ...schemas.ids import DEFAULT, User
from ...schemas.machine import cores
from ...schemas.settings import Settings
from ...schemas.topics import StageName
from ...sinks.kafka.connection import shard
from ..console import console
from ..local.stack import WorkerPlan
from ..serving.capacity import count_processes, find_capacity
from .bare_embedder import embedder_rate
from .baseline import baseline_ingest
from .big_user import measure_big_user
from .figures import WITHOUT_EMBEDDING, Baseline, Figures, Ingest, Latency, read_name
from .fresh_stack import FreshStack, fresh_stack
from .hindsight_peer import measure_hindsight
from .idle import measure_idle
from .measured_stack import MeasuredStack
from .mem0_peer import measure_mem0
from .parts import Part
from .report import Report
from .timing import one_by_one, until
from .workload import SEARCHED_EVENTS, Turn, Workload, for_new_users

_PAUSE_SECONDS = 0.05  # between searches during ingest, which would otherwise take a whole core
_HALF_LOAD_SECONDS = 15
_HASHING = "memstream.ops.hashing_worker"
_ON_ONE_STACK = (Part.INGEST, Part.SEARCH, Part.LONG_SEARCH, Part.LOAD)


def empty_figures(workload: Workload) -> Figures:
    return Figures(
        machine=f"{cores()} cores, {platform.machine()} {platform.system()}, Python {platform.python_version()}",
        mean_characters=round(fmean(len(turn.content) for turn in workload.turns), 1),
        repeated_sentences=round(workload.repeated_sentences(), 3),
        searched_events=workload.searched_events,
    )


def process_counts(most: int) -> list[int]:
    """One, two, four and so on, and `most` itself."""
    return sorted({2**power for power in range(most.bit_length())} | {most})


@dataclass
class Benchmark:
    """Every timed ingest goes to a worker that has not seen its texts, so that no cache has been filled for it."""

    workload: Workload
    overrides: Mapping[str, str]
    parts: Collection[Part]
    report: Report
    baseline: Path | None
    big_user_events: int
    peer_events: int
    idle_seconds: float

    @property
    def _figures(self) -> Figures:
        return self.report.figures

    def run(self) -> None:
        """A part that fails is reported, and the others still run."""
        steps: list[tuple[Sequence[Part], Callable[[], Awaitable[None] | None]]] = [
            ([Part.EMBEDDER], self._embedder),
            (_ON_ONE_STACK, self._on_one_stack),
            ([Part.NO_EMBEDDING], self._without_embedding),
            ([Part.INGEST, Part.NO_EMBEDDING] if self.baseline else [], self._baseline),
            ([Part.SCALING], self._scaling),
            ([Part.IDLE], self._idle),
            ([Part.MEM0], self._mem0),
            ([Part.HINDSIGHT], self._hindsight),
            ([Part.STAGES], self._stages),
            ([Part.TWO_WORKERS], self._two_workers),
            ([Part.FLOOD], self._flood),
            ([Part.SHAPES], self._shapes),
            ([Part.MEMORY], self._memory),
            ([Part.BIG_USER], self._big_user),
        ]
        for parts, step in steps:
            if chosen := [part for part in parts if part in self.parts]:
                name = "baseline" if step == self._baseline else ", ".join(chosen)
                console.print(f"Measuring {name}")
                try:
                    if asyncio.iscoroutine(work := step()):
                        asyncio.run(work)
                except (SetupError, Outage, TimeoutError) as error:
                    self._figures.failures[name] = one_line(error)
                self.report.update()

    def _embedder(self) -> None:
        texts = [turn.embedded_text for turn in self.workload.turns]
        self._figures.embedder_per_second = round(embedder_rate(texts, self.overrides), 1)

    async def _on_one_stack(self) -> None:
        figures, turns, smaller = self._figures, self.workload.turns, self.workload.searched_events
        async with fresh_stack(self.overrides) as fresh:
            stack = fresh.measured
            if Part.INGEST in self.parts:
                empty = await stack.stored_bytes()
                figures.ingest = await stack.ingest(turns)
                grown = {name: size - empty[name] for name, size in (await stack.stored_bytes()).items()}
                figures.stored_bytes_per_event = {name: round(size / len(turns)) for name, size in grown.items()}
                self.report.update()
            sizes = {Part.SEARCH: smaller, Part.LONG_SEARCH: min(10 * SEARCHED_EVENTS, len(turns))}
            for size in sorted({size for part, size in sizes.items() if part in self.parts}):
                await self._search(stack, size)
            if figures.ingest and Part.LOAD in self.parts:
                await self._under_load(fresh, figures.ingest.per_second)
            figures.own_peak_mb = sum(stack.usage.own_peaks_mb().values())

    async def _search(self, stack: MeasuredStack, size: int) -> None:
        await stack.ingest(self.workload.of_one_user(f"reader-{size}", size))
        for route in ("search", "context"):
            found = await stack.time_reads(route, f"reader-{size}", self.workload.timed_queries)
            self._figures.latencies[read_name(route, size)] = found
        self.report.update()

    async def _under_load(self, fresh: FreshStack, full_rate: float) -> None:
        stack, latencies, size = fresh.measured, self._figures.latencies, self.workload.searched_events
        turns, half = self.workload.turns, len(self.workload.turns) // 2
        await fresh.restart_worker()
        async with stack.ingesting(for_new_users(turns[:half], "busy-")) as is_done:
            queries = until(is_done, self.workload.queries)
            seconds = await one_by_one(stack.reader("search", f"reader-{size}"), queries, _PAUSE_SECONDS)
        latencies[f"{read_name('search', size)}, during full-rate ingest"] = Latency.of(seconds)

        rate = full_rate / 2
        streamed = for_new_users(turns[half : half + int(rate * _HALF_LOAD_SECONDS)], "half-")
        load = asyncio.create_task(stack.stream(streamed, rate))
        latencies["publish to searchable, at half load"] = await stack.time_until_searchable(["probe"], load.done)
        await load

    async def _ingest(self, turns: Sequence[Turn], *workers: WorkerPlan) -> Ingest:
        async with fresh_stack(self.overrides, workers) as fresh:
            return await fresh.measured.ingest(turns)

    async def _without_embedding(self) -> None:
        self._figures.variants[WITHOUT_EMBEDDING] = await self._ingest(self.workload.turns, WorkerPlan(module=_HASHING))

    async def _baseline(self) -> None:
        assert self.baseline
        self._figures.baseline = found = Baseline()
        given = self.baseline, self.workload.turns, self.overrides
        if Part.INGEST in self.parts:
            found.ingest = await baseline_ingest(*given, with_embedding=True)
            self.report.update()
        if Part.NO_EMBEDDING in self.parts:
            found.without_embedding = await baseline_ingest(*given, with_embedding=False)

    async def _scaling(self) -> None:
        settings, capacity = Settings.load(self.overrides), find_capacity()
        known = {count_processes(settings, capacity): self._figures.variants.get(WITHOUT_EMBEDDING)}
        for processes in process_counts(min(capacity.cores, settings.partitions)):
            plan = WorkerPlan(module=_HASHING, processes=processes)
            self._figures.scaling[processes] = known.get(processes) or await self._ingest(self.workload.turns, plan)
            self.report.update()

    async def _idle(self) -> None:
        self._figures.idle = await measure_idle(self.overrides, self.idle_seconds)

    def _mem0(self) -> None:
        self._figures.mem0 = measure_mem0(self.workload, self.peer_events)

    def _hindsight(self) -> None:
        self._figures.hindsight = measure_hindsight(self.workload, self.peer_events)

    async def _stages(self) -> None:
        plans = {stage: WorkerPlan(f"worker-{stage}", (stage,), processes=1) for stage in StageName}
        cpu = (await self._ingest(self.workload.turns, *plans.values())).cpu_ms_per_event
        self._figures.stage_cpu_ms_per_event = {stage: cpu[plan.name] for stage, plan in plans.items()}

    async def _two_workers(self) -> None:
        plans = [WorkerPlan(f"worker-{number}", processes=1) for number in (1, 2)]
        async with fresh_stack(self.overrides, plans) as (stack, local):
            before = await stack.records_by_worker(local.worker_urls, StageName.CHAIN_BREAK)
            self._figures.variants["two workers"] = await stack.ingest(self.workload.turns)
            after = await stack.records_by_worker(local.worker_urls, StageName.CHAIN_BREAK)
        self._figures.records_by_worker = [end - start for start, end in zip(before, after, strict=True)]

    async def _flood(self) -> None:
        flood = self.workload.of_one_user("flood", len(self.workload.turns))
        async with fresh_stack(self.overrides) as (stack, local), stack.ingesting(flood) as is_done:
            found = await stack.time_until_searchable(_on_other_partitions("flood", local.settings.partitions), is_done)
        self._figures.latencies["publish to searchable, beside a flood"] = found

    async def _shapes(self) -> None:
        events, users = len(self.workload.turns), len(self.workload.user_ids)
        shapes = {
            "ten times the users": Workload.invented(events, 10 * users),
            "all in one conversation": Workload.invented(events, 1, one_session=True),
        }
        for name, invented in shapes.items():
            self._figures.variants[name] = await self._ingest(invented.turns, WorkerPlan())
            self.report.update()

    async def _memory(self) -> None:
        """The users are then read, so that the API's cache is as full as these events can make it."""
        longer = Workload.invented(10 * len(self.workload.turns), len(self.workload.user_ids))
        for name, workload in (("one worker process", self.workload), ("ten times the events", longer)):
            async with fresh_stack(self.overrides, [WorkerPlan(processes=1)]) as (stack, _):
                self._figures.variants[name] = await stack.ingest(workload.turns)
                for user_id in workload.user_ids[:SEARCHED_EVENTS]:
                    for route in ("search", "context"):
                        await one_by_one(stack.reader(route, user_id), workload.queries[:3])
                self._figures.one_process_peak_mb[len(workload.turns)] = stack.usage.own_peaks_mb()
            self.report.update()

    async def _big_user(self) -> None:
        await measure_big_user(self.report, self.big_user_events, self.overrides)


def _on_other_partitions(user_id: str, partitions: int) -> list[str]:
    def partition(name: str) -> int:
        return shard(User(DEFAULT, name)) % partitions

    names = [f"bystander-{number}" for number in range(20)]
    return [name for name in names if partition(name) != partition(user_id)] or names
