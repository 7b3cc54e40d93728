"""`memstream keys`."""

import json
from typing import Annotated

import typer

from ...schemas.base import utc_now
from ...schemas.errors import SetupError
from ...schemas.keys import Right, new_key
from ...schemas.limits import MAX_ID_CHARS
from ..console import console, output, print_table
from .environment import App, Environment
from .options import AsJson

app = App(no_args_is_help=True, help="Create, list and revoke API keys.")


@app.command()
async def create(
    env: Environment,
    tenant: Annotated[str, typer.Option(help="The only tenant that the key reaches.")],
    rights: Annotated[str, typer.Option(help="Comma-separated, of: read, write, admin.")] = "read,write",
    name: Annotated[str, typer.Option(help="A label, to tell keys apart.")] = "",
    as_json: AsJson = False,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    wanted = [right.strip().lower() for right in rights.split(",")]
    if unknown := [right for right in wanted if right not in list(Right)]:
        raise SetupError(f"there is no right {unknown[0]!r}: choose from {', '.join(Right)}")
    if not tenant.strip() or len(tenant) > MAX_ID_CHARS:
        raise SetupError(f"--tenant must have 1 to {MAX_ID_CHARS} characters")
    key, stored = new_key(tenant, name, [Right(right) for right in wanted])
    await env.stores.mongo.keys.add(stored)
    print(json.dumps(stored.model_dump(mode="json", exclude={"hash"}) | {"key": key}) if as_json else key)
    if not env.settings.authenticates:
        console.print("The API demands a key only when it runs with MEMSTREAM_REQUIRE_AUTH=true.")


@app.command("list")
async def list_keys(
    env: Environment,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the keys' ids, tenants and rights."""
    keys = await env.stores.mongo.keys.all(tenant)
    if as_json:
        print(json.dumps([key.model_dump(mode="json", exclude={"hash"}) for key in keys]))
        return
    rows = [
        [
            key.id,
            key.tenant_id,
            key.name,
            ",".join(key.rights),
            f"{key.created_at:%Y-%m-%d}",
            "revoked" if key.revoked_at else "valid",
        ]
        for key in keys
    ]
    print_table("API keys", ["id", "tenant", "name", "rights", "created", "state"], rows)


@app.command()
async def revoke(
    env: Environment, key_id: Annotated[str, typer.Argument(metavar="ID", help="As `keys list` shows it.")]
) -> None:
    """Stop a key from working, at once."""
    if not await env.stores.mongo.keys.revoke(key_id, utc_now()):
        raise SetupError("there is no key with that id: see `memstream keys list`")
    output.print("The key is revoked.")
