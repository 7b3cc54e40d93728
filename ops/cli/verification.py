"""The command that compares the derived stores with MongoDB."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated

import typer

from ...schemas.settings import Settings
from ..console import console, output, print_table
from ..verifying.findings import Example, Kind, Report, Tally
from .environment import Environment
from .options import AsJson, Timeout, one_user_or_all

if TYPE_CHECKING:
    from ...cognition.embedding.embedder import Embedder, Vector


class _LazyEmbedder:
    """Loads the model for the first text, since only a repair of vectors needs it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _loaded(self) -> "Embedder":
        from ...cognition.embedding.loading import load_storing_embedder

        return load_storing_embedder(self._settings)

    def embed(self, texts: Sequence[str]) -> "Vector":
        return self._loaded.embed(texts)


async def verify(
    env: Environment,
    repair: Annotated[bool, typer.Option("--repair", help="Rebuild what differs, and check again.")] = False,
    user: Annotated[str | None, typer.Option(help="Only this user.")] = None,
    tenant: Annotated[str | None, typer.Option(help="That user's tenant.")] = None,
    as_json: AsJson = False,
    patience: Timeout = 30,
) -> None:
    """Compare Milvus, the graph, Redis and the blob store with MongoDB. Exits with 1 if a difference remains."""
    from ...sinks.vectors import Encoder
    from ..verifying import run

    only = one_user_or_all(user, tenant)
    encoder, wait = Encoder(_LazyEmbedder(env.settings)), partial(run.wait_for_workers, env.stores, patience)
    report = await run.verify(env.stores, encoder, wait, only, repair=repair)
    if as_json:
        print(report.model_dump_json())
    else:
        _print(report)
    if report.differences:
        for line in _advice(report, repair):
            console.print(f"memstream: {line}")
        raise typer.Exit(1)


def _print(report: Report) -> None:
    tables = {"Repaired": report.repaired, "Left alone": report.left_alone, "Differences": report.differences}
    for title, tallies in tables.items():
        if tallies:
            print_table(title, ["store", "part", "kind", "count", "examples"], map(_row, tallies))
    output.print(f"Users checked: {report.users:,}. Differences from MongoDB: {report.count():,}.")
    if report.skipped:
        output.print("Redis was not checked, since the mirror is switched off.")


def _row(tally: Tally) -> list[str]:
    return [tally.store, tally.part, tally.kind, f"{tally.count:,}", "\n".join(map(_in_short, tally.examples))]


def _in_short(example: Example) -> str:
    return f"{example.tenant_id}/{example.user_id}: {example.id}" if example.user_id else example.id


def _advice(report: Report, repaired: bool) -> list[str]:
    lost, unreadable, lines = report.count(None, Kind.LOST), report.count(None, Kind.UNREADABLE), []
    if report.workers_behind:
        lines.append("the workers did not catch up, so some differences may be unfinished work: see `memstream status`")
    if lost:
        lines.append(
            f"lost payloads and whole texts ({lost:,}) cannot be rebuilt, since only the blob store held them: "
            "copy them back from a backup, or erase their events"
        )
    if unreadable:
        lines.append("a user's graph holds a malformed document: delete it, and run `memstream verify --repair`")
    if report.count() > lost + unreadable:
        again = "differences remain after the repair: stop the workers, and run `memstream verify --repair` again"
        lines.append(again if repaired else "the stores differ from MongoDB: run `memstream verify --repair`")
    return lines
