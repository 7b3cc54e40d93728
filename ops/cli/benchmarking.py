"""`memstream bench`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from .environment import Environment
from .options import AsJson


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
    from ..bench.figures import print_figures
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
        print_figures(figures)
