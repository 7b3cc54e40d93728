"""Commands about all that is held on a user."""

import sys
import uuid
from typing import Annotated

import orjson
import typer

from ...schemas.commands import parse_command
from ...schemas.errors import SetupError
from ...schemas.ids import DEFAULT, User
from ..console import console, output, plain
from .environment import Environment
from .options import Tenant, UserId


async def erase(
    env: Environment,
    user: UserId,
    tenant: Tenant = DEFAULT,
    session: Annotated[str | None, typer.Option(help="Only this session.")] = None,
    event: Annotated[str | None, typer.Option(help="Only this event_id, or a direct write's command_id.")] = None,
    wait: Annotated[float, typer.Option("--timeout", min=1, help="Stop waiting after this many seconds.")] = 300,
) -> None:
    """Remove a user, a session or an event from every store, for good, and wait until that is done."""
    from ...sinks.outbox import send_command

    owner = User(tenant, user)
    command = parse_command("erase", {"session_id": session, "event_id": event}, owner, uuid.uuid4().hex)

    held = await env.stores.mongo.events.ids_of(owner) or await env.stores.mongo.memories.ids_of(owner)
    if await send_command(command, owner, env.stores, wait) is None:
        raise SetupError(
            f"the erasure is not done after {wait:g} seconds. Kafka has it as command {command.command_id}, "
            "and it will run: check that `memstream worker` is running, and see `memstream status`"
        )
    if not held:
        console.print(plain(f"User {user!r} of tenant {tenant!r} had nothing stored. Check --user and --tenant."))
    what = f"event {event!r} of " if event else f"session {session!r} of " if session else ""
    output.print(plain(f"Erased {what}user {user!r} from every store."))


async def export(env: Environment, user: UserId, tenant: Tenant = DEFAULT) -> None:
    """Write all that is held on a user to standard output, as JSON Lines."""
    from ..export import export as records

    count = 0
    async for record in records(env.stores, User(tenant, user)):
        sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        count += 1
    console.print(
        plain(f"Exported {count:,} records." if count else f"Nothing is held on user {user!r} of tenant {tenant!r}.")
    )
