"""`memstream search` and `memstream context`, which ask the API."""

from typing import Annotated, Any, TypeVar

import typer
from pydantic import ValidationError

from ...schemas.api import ContextRequest, ReadRequest, SearchRequest
from ...schemas.errors import SetupError
from ..console import console, output, plain, print_table
from .environment import Environment
from .options import AsJson, TenantUnlessKeyed, UserId

Request = TypeVar("Request", bound=ReadRequest)

Scopes = Annotated[list[str] | None, typer.Option("--scope", help="Read this scope too. May be repeated.")]
Also = Annotated[list[str] | None, typer.Option(metavar="USER", help="Read this user too. May be repeated.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="Only what was said from then on.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Only what was said up to then, inclusive.")]
AsOf = Annotated[str | None, typer.Option(metavar="TIME", help="Only what had been said by then, and was true then.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="Only memories with this tag. May be repeated.")]
Categories = Annotated[
    list[str] | None, typer.Option("--category", help="profile, instruction, episode or lesson. May be repeated.")
]
Metadata = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only what has it. May be repeated.")]
Now = Annotated[str | None, typer.Option(metavar="TIME", help='What "yesterday" counts from, if not the present.')]
Timezone = Annotated[str, typer.Option(help="For days, and for times with no zone, such as Europe/Lisbon.")]


def search(
    env: Environment,
    query: str,
    user: UserId,
    tenant: TenantUnlessKeyed = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's events.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session's events.")] = None,
    kind: Annotated[list[str] | None, typer.Option(help="event, chain, memory or edge. May be repeated.")] = None,
    only_relevant: Annotated[bool, typer.Option("--only-relevant", help="Leave out what is unrelated.")] = False,
    scopes: Scopes = None,
    also: Also = None,
    since: Since = None,
    until: Until = None,
    as_of: AsOf = None,
    tags: Tags = None,
    categories: Categories = None,
    metadata: Metadata = None,
    now: Now = None,
    timezone: Timezone = "UTC",
    limit: Annotated[int, typer.Option(help="How many results at most.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Search one user's memory, through the API."""
    from ..searching import HIT_COLUMNS, hit_row, open_client

    fields = _checked(
        SearchRequest,
        {"tenant_id": tenant, "user_id": user, "agent_id": agent, "session_id": session}
        | {"query": query, "limit": limit, "kinds": kind or None, "only_relevant": only_relevant}
        | {"since": since, "until": until, "as_of": as_of, "now": now, "timezone": timezone}
        | {"scopes": scopes, "also": also}
        | {"tags": tags, "categories": categories, "metadata": _pairs(metadata)},
    )
    with open_client(env.settings, fields.pop("tenant_id")) as client:
        response = client.search(**fields)
    if as_json:
        print(response.model_dump_json())
    elif response.results:
        print_table(query, HIT_COLUMNS, map(hit_row, response.results))
    else:
        output.print(plain(_nothing_found(user)))
    _warn_if(response.degraded)


def context(
    env: Environment,
    user: UserId,
    query: Annotated[str | None, typer.Argument(help="What the conversation is about, if known.")] = None,
    tenant: TenantUnlessKeyed = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's events and topics.")] = None,
    session: Annotated[str | None, typer.Option(help="Take the recent events from this session.")] = None,
    max_tokens: Annotated[int, typer.Option(help="The budget.")] = 2_000,
    window: Annotated[int | None, typer.Option(help="How many recent events at most.")] = None,
    scopes: Scopes = None,
    also: Also = None,
    since: Since = None,
    until: Until = None,
    as_of: AsOf = None,
    tags: Tags = None,
    categories: Categories = None,
    metadata: Metadata = None,
    now: Now = None,
    timezone: Timezone = "UTC",
    as_json: AsJson = False,
) -> None:
    """Print what an assistant would be given for a query, through the API."""
    from ..searching import open_client

    fields = _checked(
        ContextRequest,
        {"tenant_id": tenant, "user_id": user, "agent_id": agent, "session_id": session}
        | {"query": query, "max_tokens": max_tokens, "window": window}
        | {"since": since, "until": until, "as_of": as_of, "now": now, "timezone": timezone}
        | {"scopes": scopes, "also": also}
        | {"tags": tags, "categories": categories, "metadata": _pairs(metadata)},
    )
    with open_client(env.settings, fields.pop("tenant_id")) as client:
        response = client.context(**fields)
    if as_json:
        print(response.model_dump_json())
    elif response.text:
        print(plain(response.text).plain)
    else:
        console.print(plain(_nothing_found(user)))
    _warn_if(response.degraded)


def _checked(model: type[Request], fields: dict[str, Any]) -> dict[str, Any]:
    """Refuse a wrong option here, where the message can be short."""
    try:
        return model.model_validate(fields).model_dump()
    except ValidationError as error:
        problems = (f"{e['loc'][0]}: {e['msg'].removeprefix('Value error, ')}" for e in error.errors())
        raise SetupError("; ".join(problems)) from None


def _pairs(options: list[str] | None) -> dict[str, str] | None:
    if wrong := [option for option in options or () if "=" not in option]:
        raise SetupError(f"--metadata {wrong[0]!r} has no value: write it as KEY=VALUE")
    return {key: value for key, _, value in (option.partition("=") for option in options)} if options else None


def _nothing_found(user: str) -> str:
    return f"Nothing found for user {user}. Check --user, --tenant and --scope, and any filters."


def _warn_if(degraded: bool) -> None:
    if degraded:
        console.print("A store is unavailable, so these results may be incomplete: see `memstream status`.")
