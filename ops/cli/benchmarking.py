"""`memstream bench`."""

from pathlib import Path
from typing import Annotated

import typer

from ..bench.parts import VARIANTS, Part, choose_parts
from .environment import Environment
from .options import AsJson

_EVENTS = 10_000
_EVENTS_HELP = "How many to invent. If it is given with a FILE, how many of its events to use."
_VARIANTS_HELP = f"Also these parts: {', '.join(part for part in Part if part in VARIANTS)}."
_ONLY_HELP = f"Comma-separated parts to run in place of the first six, of: {', '.join(Part)}."


def _if_given(context: typer.Context, events: int) -> int | None:
    source = context.get_parameter_source("events")
    return None if source and source.name == "DEFAULT" else events


def bench(
    env: Environment,
    path: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Events, in place of invented ones.")] = None,
    events: Annotated[
        int | None, typer.Option(min=100, max=1_000_000, callback=_if_given, help=_EVENTS_HELP)
    ] = _EVENTS,
    users: Annotated[int, typer.Option(min=1, max=1_000_000, help="Among how many users.")] = 20,
    only: Annotated[list[str] | None, typer.Option(metavar="PARTS", help=_ONLY_HELP)] = None,
    variants: Annotated[bool, typer.Option("--variants", help=_VARIANTS_HELP)] = False,
    big_user: Annotated[bool, typer.Option("--big-user", help="Also a user with a very long history.")] = False,
    big_user_events: Annotated[
        int, typer.Option(min=500, max=300_000, help="That user's events, with a memory for every ten.")
    ] = 100_000,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", resolve_path=True, help="Also ingest with this other checkout of memstream."),
    ] = None,
    mem0: Annotated[bool, typer.Option("--mem0", help="Also mem0, which this installs, on the same input.")] = False,
    hindsight: Annotated[bool, typer.Option("--hindsight", help="Also Hindsight with no LLM, likewise.")] = False,
    peer_events: Annotated[int, typer.Option(min=100, help="How many of the events those two ingest.")] = 2_000,
    idle_seconds: Annotated[int, typer.Option(min=1, help="For how long the idle stack is watched.")] = 30,
    output: Annotated[Path | None, typer.Option(help="A file for the JSON, rewritten after each figure.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure ingest, search and memory on throwaway stacks with real Kafka. The machine should be idle."""
    from ..bench.baseline import hashing_module
    from ..bench.report import Report, print_figures
    from ..bench.scenarios import Benchmark, empty_figures
    from ..bench.workload import Workload

    flags = {Part.BIG_USER: big_user, Part.MEM0: mem0, Part.HINDSIGHT: hindsight} | dict.fromkeys(VARIANTS, variants)
    parts = choose_parts(only or (), filter(flags.get, flags), with_baseline=baseline is not None)
    if baseline:
        hashing_module(baseline)  # refuses a wrong folder now, and not after minutes
    workload = Workload.read(path, events) if path else Workload.invented(events or _EVENTS, users)
    overrides = env.overrides() | {"LLM_MODEL_NAME": ""}
    report = Report(empty_figures(workload), output)
    Benchmark(workload, overrides, parts, report, baseline, big_user_events, peer_events, idle_seconds).run()
    if as_json:
        print(report.figures.model_dump_json())
    else:
        print_figures(report.figures)
    if report.figures.failures:
        raise typer.Exit(1)
