"""Commands that send events, run jobs and wait for the stages."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ...schemas.base import utc_now
from ...schemas.errors import SetupError
from ...schemas.times import parse_time
from ...schemas.topics import Job
from ..console import console, output, print_table, report_share
from ..importing.sources import STDIN
from .environment import Environment
from .options import AsJson, Timeout, check_scope
from .reading import Columns, Dates, Encoding, Format, Roles, Zone, read_options


class JobName(StrEnum):
    PROMOTE = Job.PROMOTE
    ARCHIVE = Job.ARCHIVE
    ANALYTICS = Job.ANALYTICS
    CONSOLIDATE = Job.CONSOLIDATE
    DECAY = Job.DECAY
    SWEEP = Job.SWEEP
    RETENTION = Job.RETENTION


def send(
    env: Environment,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Events, transcripts, exports, coding agents' logs or CSV, as files, folders or zips; - for stdin."
        ),
    ] = None,
    user: Annotated[str | None, typer.Option(help="The user of records that name none.")] = None,
    tenant: Annotated[str | None, typer.Option(help="The tenant of records that name none.")] = None,
    scope: Annotated[str | None, typer.Option(help="The scope of records that name none.")] = None,
    as_topic: Annotated[str | None, typer.Option(metavar="TOPIC", help="Read them by this topic's mapping.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how they are read, and send nothing.")] = False,
    as_json: AsJson = False,
    file_format: Format = None,
    project_scope: Annotated[
        bool, typer.Option("--project-scope", help="Make the project of a coding agent's log its scope.")
    ] = False,
    encoding: Encoding = None,
    column: Columns = None,
    role: Roles = None,
    date_order: Dates = None,
    timezone: Zone = None,
) -> None:
    """Publish events. Sending a file twice adds nothing. A bad record is named, and the rest are sent."""
    from ..importing.importer import Importer
    from ..send import Preview, Published, publish

    settings = env.settings
    check_scope(scope)
    if as_json and not dry_run:
        raise SetupError("--json goes with --dry-run")
    if as_topic and as_topic not in settings.mappings:
        raise SetupError(f"there is no mapping for {as_topic!r}: check MEMSTREAM_MAPPINGS_FILE")
    if as_topic and file_format:
        raise SetupError("--as-topic and --format both say how to read the file: give only one")
    defaults = {name: value for name, value in {"user_id": user, "tenant_id": tenant, "scope": scope}.items() if value}
    options = read_options(file_format, encoding, column, role, date_order, timezone)
    mapping = settings.mappings[as_topic] if as_topic else None
    importer = Importer(defaults, mapping, replace(options, project_as_scope=project_scope))
    events, published = importer.read_paths(paths or [STDIN]), Published()
    if dry_run:
        preview = Preview(as_json=as_json)
        with report_share("Reading", with_bar=not (as_json and output.is_terminal)) as importer.show_progress:
            for event in events:
                preview.add(event)
        preview.show()
        outcome = f"Would send {preview.count:,} events"
    else:
        with report_share("Sending") as importer.show_progress:
            published = env.run(publish(events, importer, env.stores))
        outcome = f"Sent {published.sent:,} events"
    fates = {
        "stored already": published.stored_already,
        "stored already in another scope, where they stay": published.in_another_scope,
        "skipped by the filter": importer.skipped,
        "refused": importer.refused,
    }
    outcome += "".join(f"; {count:,} {fate}" for fate, count in fates.items() if count)
    (console if as_json else output).print(f"{outcome}.")
    raise typer.Exit(1 if importer.refused else 0)


async def drain(
    env: Environment,
    close: Annotated[bool, typer.Option("--close", help="Also close every open segment.")] = False,
    patience: Timeout = 120,
) -> None:
    """Wait until every stage has caught up."""
    from ..drain import drain as wait

    await wait(env.stores, patience, close=close)
    output.print("Every stage has caught up.")


def job(
    env: Environment,
    name: JobName,
    now: Annotated[str | None, typer.Option(metavar="TIME", help="Run as if it were this time.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With consolidate: only list what it would merge.")
    ] = False,
    patience: Timeout = 120,
) -> None:
    """Have the workers run one pass of a job, and wait for its end."""
    from ..drain import run_job

    if dry_run:
        if name is not JobName.CONSOLIDATE:
            raise SetupError("only the consolidate job has a dry run")
        _show_merges(env)
        return
    time = utc_now() if now is None else parse_time(now, "--now")
    if name is JobName.RETENTION and time > utc_now():
        raise SetupError(
            "a later --now would erase events that are within their retention: use `memstream erase --before`"
        )
    env.run(run_job(env.stores, Job(name), time, patience))
    output.print(f"The {name} job has run.")


def _show_merges(env: Environment) -> None:
    from ..consolidation import planned_merges

    merges = env.run(planned_merges(env.stores, env.load_storing_encoder()))
    rows = [
        ["/".join(keeper.user), keeper.content, other.content, f"{similarity:.2f}"]
        for keeper, other, similarity in merges
    ]
    print_table(f"Merges that the job would make: {len(rows):,}", ["user", "keeps", "hides", "cosine"], rows)
