"""Commands about all that is held on a user, or on all the users of a tenant."""

import sys
import uuid
from typing import Annotated

import typer

from ...schemas.commands import parse_command
from ...schemas.errors import SetupError
from ...schemas.ids import DEFAULT, User
from ...schemas.limits import MAX_ID_CHARS
from ..console import console, output, plain
from .environment import Environment


def _named_for_all_users(context: typer.Context, tenant: str) -> str:
    """An option that is left out is processed after those that are given, so `all_users` is known by then."""
    source = context.get_parameter_source("tenant")
    if context.params.get("all_users") and source and source.name == "DEFAULT":
        raise SetupError("--all-users needs --tenant, even for the tenant `default`")
    return tenant


Tenant = Annotated[str, typer.Option("--tenant", help="The tenant id.", callback=_named_for_all_users)]
UserId = Annotated[str | None, typer.Option("--user", help="The user id.")]
AllUsers = Annotated[bool, typer.Option("--all-users", help="Every user of --tenant, in place of --user.")]
Scope = Annotated[str | None, typer.Option("--scope", help="Only this scope.")]

_CHECK_WORKER = "check that `memstream worker` is running, and see `memstream status`"


def _chosen_user(tenant: str, user: str | None, all_users: bool, scope: str | None) -> User | None:
    """None stands for all users, and only --all-users gives it."""
    if all_users == (user is not None):
        raise SetupError("give either --user, or --all-users with --tenant")
    for option, value in (("--tenant", tenant), ("--user", user), ("--scope", scope)):
        if value is not None and not (value.strip() and len(value) <= MAX_ID_CHARS):
            raise SetupError(f"{option} must not be blank, or longer than {MAX_ID_CHARS} characters")
    return None if user is None else User(tenant, user)


async def erase(
    env: Environment,
    user: UserId = None,
    tenant: Tenant = DEFAULT,
    session: Annotated[str | None, typer.Option(help="Only this session.")] = None,
    event: Annotated[str | None, typer.Option(help="Only this event_id, or a direct write's command_id.")] = None,
    before: Annotated[str | None, typer.Option(metavar="TIME", help="Only events whose timestamp is earlier.")] = None,
    scope: Scope = None,
    all_users: AllUsers = False,
    wait: Annotated[float, typer.Option("--timeout", min=1, help="Stop waiting after this many seconds.")] = 300,
) -> None:
    """Remove a user, a scope, a session, an event or a tenant from every store, for good, and wait for that."""
    from ...sinks.outbox import send_command

    only = {"scope": scope, "session_id": session, "event_id": event, "before": before}
    if not (owner := _chosen_user(tenant, user, all_users, scope)):
        if any(value is not None for value in only.values()):
            raise SetupError("--all-users erases everything: --scope, --session, --event and --before need --user")
        return await _erase_tenant(env, tenant, wait)
    command = parse_command("erase", only, owner, uuid.uuid4().hex)

    collections = env.stores.mongo.events, env.stores.mongo.memories
    held = any([await (one.scopes_among(owner, [scope]) if scope else one.ids_of(owner)) for one in collections])
    if (outcome := await send_command(command, owner, env.stores, wait)) is None:
        raise SetupError(
            f"the erasure is not done after {wait:g} seconds. Kafka has it as command {command.command_id}, "
            f"and it will run: {_CHECK_WORKER}"
        )
    if outcome.code:
        raise SetupError(f"the erasure is not done ({outcome.code}): {outcome.reason}")
    if not held:
        where, options = (f" in scope {scope!r}", "--scope, --user") if scope else ("", "--user")
        console.print(
            plain(f"User {user!r} of tenant {tenant!r} had nothing stored{where}. Check {options} and --tenant.")
        )
    what = f"event {event!r} of " if event else f"session {session!r} of " if session else ""
    what += f"scope {scope!r} of " if scope else ""
    earlier = f"what is dated before {before} of " if before else ""
    output.print(plain(f"Erased {earlier}{what}user {user!r} from every store."))
    return None


async def _erase_tenant(env: Environment, tenant: str, wait: float) -> None:
    from ...sinks.tenants.erasing import TenantEraser

    state = await TenantEraser(env.stores, tenant, uuid.uuid4().hex, "producer").run(wait)
    if state.status == "pending":
        raise SetupError(
            f"the erasure is not done after {wait:g} seconds. {state.summary} "
            f"Run this again until it succeeds; {_CHECK_WORKER}"
        )
    if state.status == "failed":
        raise SetupError(f"the erasure failed. {state.summary} Fix that, and run this again")
    if state.erased:
        output.print(plain(f"Erased every user of tenant {tenant!r} from every store: {state.erased:,} in all."))
    else:
        console.print(plain(f"Tenant {tenant!r} had nothing stored. Check --tenant."))


async def export(
    env: Environment, user: UserId = None, tenant: Tenant = DEFAULT, all_users: AllUsers = False, scope: Scope = None
) -> None:
    """Write all that is held on a user, a scope or a whole tenant to standard output, as JSON Lines."""
    from ...sinks.export import export_lines
    from ...sinks.tenants.users import users_of

    owner, count = _chosen_user(tenant, user, all_users, scope), 0
    async for line in export_lines(env.stores, [owner] if owner else await users_of(env.stores, tenant), scope):
        sys.stdout.buffer.write(line)
        count += 1
    whom = f"user {user!r} of tenant {tenant!r}" if owner else f"tenant {tenant!r}"
    whom = f"scope {scope!r} of {whom}" if scope else whom
    console.print(plain(f"Exported {count:,} records." if count else f"Nothing is held on {whom}."))
