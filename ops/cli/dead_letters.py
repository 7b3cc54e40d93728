"""`memstream dlq`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from ...schemas.errors import SetupError
from ..console import console, output, plain, print_table
from .environment import App, Environment
from .options import AsJson

if TYPE_CHECKING:
    from ...sinks.dead_letters import Entry


app = App(no_args_is_help=True, help="List dead letters, and send their records through again.")

Code = Annotated[str | None, typer.Option(help="Only those with this code.")]
OfUser = Annotated[str | None, typer.Option(help="Only this user's.")]
IncludeReplayed = Annotated[bool, typer.Option("--include-replayed", help="Also those that have been replayed.")]

_ID_CHARS = 12


@app.command("list")
async def list_letters(
    env: Environment,
    code: Code = None,
    user: OfUser = None,
    include_replayed: IncludeReplayed = False,
    as_json: AsJson = False,
) -> None:
    """Show the dead letters that Kafka still holds, each once."""
    from ...sinks.dead_letters import read_letters

    entries = _matching(await read_letters(env.stores), code, user, include_replayed)
    if as_json:
        for letter, _, replayed in entries:
            print(json.dumps(letter.model_dump(mode="json") | {"replayed": replayed}))
        return
    rows = [
        [
            letter.id[:_ID_CHARS],
            f"{letter.occurred_at:%Y-%m-%d %H:%M}",
            "/".join(letter.user or "?"),
            letter.code + (" (replayed)" if replayed else ""),
            letter.reason,
            letter.source,
        ]
        for letter, _, replayed in entries
    ]
    print_table(f"Dead letters: {len(rows):,}", ["id", "time", "user", "code", "reason", "source"], rows)


@app.command()
async def replay(
    env: Environment,
    ids: Annotated[list[str] | None, typer.Argument(help="As `dlq list` shows them.", show_default="all")] = None,
    code: Code = None,
    user: OfUser = None,
    include_replayed: IncludeReplayed = False,
) -> None:
    """Publish the original records again, once their cause is fixed. One that still fails is listed again."""
    from ...sinks.dead_letters import read_letters
    from ...sinks.dead_letters import replay as publish

    everything = await read_letters(env.stores)
    chosen = _matching(everything, code, user, include_replayed or bool(ids))
    for start in ids or ():
        if not (start and any(entry.letter.id.startswith(start) for entry in chosen)):
            raise SetupError(f"there is no dead letter {start!r}: see `memstream dlq list`")
    chosen = [entry for entry in chosen if not ids or entry.letter.id.startswith(tuple(ids))]
    gone = await publish(chosen, everything, env.stores)
    for letter, *_ in gone:
        console.print(
            plain(f"{letter.id[:_ID_CHARS]}: Kafka no longer holds {letter.source}; `dlq list --json` has its copy")
        )
    output.print(f"Dead letters replayed: {len(chosen) - len(gone):,}.")
    raise typer.Exit(1 if gone else 0)


def _matching(entries: list["Entry"], code: str | None, user: str | None, include_replayed: bool) -> list["Entry"]:
    return [
        entry
        for entry in entries
        if code in (None, entry.letter.code)
        and user in (None, entry.letter.user_id)
        and (include_replayed or not entry.replayed)
    ]
