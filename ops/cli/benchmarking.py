"""`memstream bench`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..console import print_table
from .environment import Environment
from .options import AsJson

if TYPE_CHECKING:
    from ..bench.figures import Figures


def bench(
    env: Environment,
    path: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Events, in place of invented ones.")] = None,
    events: Annotated[int, typer.Option(min=100, max=1_000_000, help="How many to invent.")] = 10_000,
    users: Annotated[int, typer.Option(min=1, max=1_000_000, help="Among how many users.")] = 20,
    variants: Annotated[
        bool, typer.Option("--variants", help="Also ten times the size, no embedding, two workers and a flood.")
    ] = False,
    mem0: Annotated[bool, typer.Option("--mem0", help="Also mem0, which this installs, on the same input.")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure ingest, search and memory on throwaway stacks with real Kafka. The machine should be idle."""
    from ..bench.mem0_peer import measure_mem0
    from ..bench.scenarios import measure, measure_variants
    from ..bench.workload import Workload

    workload = Workload.read(path) if path else Workload.invented(events, users)
    overrides = env.overrides() | {"LLM_MODEL_NAME": ""}
    figures = asyncio.run(measure(workload, overrides))
    if variants:
        asyncio.run(measure_variants(figures, workload, overrides))
    if mem0:
        figures.mem0 = measure_mem0(workload)
    if as_json:
        print(figures.model_dump_json())
    else:
        _show(figures)


def _show(figures: "Figures") -> None:
    ingest = figures.ingest
    rows = [
        ["bare embedder", f"{figures.embedder_per_second:,.0f} texts a second"],
        ["ingest", ingest],
        ["ingest, of the bare embedder", f"{ingest.per_second / figures.embedder_per_second:.0%}"],
        *([f"ingest, {name}", variant] for name, variant in figures.variants.items()),
        *([name, latency] for name, latency in figures.latencies.items()),
        ["peak memory of the worker and the API", f"{figures.own_peak_mb:,.0f} MB"],
    ]
    if figures.records_by_worker:
        rows.append(["events taken by each of two workers", " and ".join(f"{n:,}" for n in figures.records_by_worker)])
    if peer := figures.mem0:
        rows += [[f"mem0 {peer.version}, ingest", f"{peer.per_second:,.0f} a second"], ["mem0, search", peer.search]]
    print_table(f"{figures.machine}; {figures.mean_characters:.0f} characters an event", ["measure", "value"], rows)

    stored = figures.stored_bytes_per_event
    rows = [
        [name, cpu, f"{ingest.peak_mb[name]:,.0f}", f"{stored[name]:,.0f}" if name in stored else ""]
        for name, cpu in ingest.cpu_ms_per_event.items()
    ]
    rows += [
        [f"{stage}, in a process of its own", cpu, "", ""] for stage, cpu in figures.stage_cpu_ms_per_event.items()
    ]
    print_table("During ingest", ["process", "CPU ms an event", "peak MB", "bytes stored an event"], rows)
