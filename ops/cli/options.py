"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from ...schemas.errors import SetupError
from ...schemas.ids import DEFAULT, User

EnvFile = Annotated[
    Path | None, typer.Option("--env-file", help="KEY=VALUE settings, such as the file that `up` writes.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Tenant = Annotated[str, typer.Option("--tenant", help="The tenant id.")]
TenantUnlessKeyed = Annotated[str | None, typer.Option(help="The tenant id, unless the API key decides it.")]
UserId = Annotated[str, typer.Option("--user", help="The user id.")]
Processes = Annotated[
    int | None, typer.Option(min=1, max=256, help="The processes of one worker.", show_default="by the cores")
]
Timeout = Annotated[float, typer.Option("--timeout", min=1, help="Give up after this many seconds without progress.")]


def check_scope(scope: str | None) -> None:
    """An unset shell variable leaves it blank, and what was meant for one scope would then reach them all."""
    if scope is not None and not scope.strip():
        raise SetupError("--scope is blank: name the scope, or leave the option out")


def one_user_or_all(user: str | None, tenant: str | None) -> User | None:
    """A blank id must not widen a command to everybody."""
    if user == "" or (tenant and not user):
        raise SetupError("--user needs an id, and --tenant goes with --user")
    return User(tenant or DEFAULT, user) if user else None
