"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

EnvFile = Annotated[
    Path | None, typer.Option("--env-file", help="KEY=VALUE settings, such as the file that `up` writes.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Tenant = Annotated[str, typer.Option("--tenant", help="The tenant id.")]
TenantUnlessKeyed = Annotated[str | None, typer.Option(help="The tenant id, unless the API key decides it.")]
UserId = Annotated[str, typer.Option("--user", help="The user id.")]
Timeout = Annotated[float, typer.Option("--timeout", min=1, help="Give up after this many seconds without progress.")]
