"""Commands that bring their own servers."""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer
from filelock import FileLock, Timeout

from ...schemas.env_file import default_data_dir
from ...schemas.errors import SetupError
from ...schemas.settings import Settings
from ..console import console, output
from ..local.processes import Supervisor
from ..local.servers import Broker
from .environment import Environment
from .options import Processes
from .reading import Columns, Dates, Encoding, Format, Roles, Zone, read_options

_BROKER_HELP = "`memory` is librdkafka's in-process cluster, which keeps nothing. `auto` falls back to it."
BrokerOption = Annotated[Broker, typer.Option(help=_BROKER_HELP)]

_print_unwrapped = partial(output.print, soft_wrap=True)  # so that an address or a path can be copied whole


def demo(
    env: Environment,
    path: Annotated[Path | None, typer.Argument(help="Your own history, in any format of `send`.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Leave the stack and its page up until Ctrl-C.")] = False,
    user: Annotated[str, typer.Option(help="The user of records that name none.")] = "me",
    broker: BrokerOption = Broker.AUTO,
    file_format: Format = None,
    encoding: Encoding = None,
    column: Columns = None,
    role: Roles = None,
    date_order: Dates = None,
    timezone: Zone = None,
) -> None:
    """Stream a conversation through a throwaway stack, and show what is remembered."""
    from ..demo import bundled_conversation, show_demo
    from ..importing.importer import Importer
    from ..local.stack import throwaway_stack

    options = read_options(file_format, encoding, column, role, date_order, timezone)
    importer = Importer({"user_id": user}, options=options if path else None)
    rest = importer.read_paths([path]) if path else importer.read(bundled_conversation())
    if (first := next(rest, None)) is None:
        raise typer.Exit(1) if importer.refused else SetupError(f"{path} holds no events")
    events = chain([first], rest)
    with throwaway_stack(env.overrides(), broker) as stack:
        # Archiving would leave every chain cold, so a stack that is kept goes without it.
        asyncio.run(show_demo(stack.settings, events, importer, is_bundled=not path, archive=not keep))
        if keep:
            _print_unwrapped(f"\nThe page is at {stack.settings.url}/")
            _print_unwrapped(f"Other commands, and the Python client, need the settings in {stack.env_file}")
            output.print("Ctrl-C stops the stack and deletes its data.")
            with suppress(KeyboardInterrupt):
                stack.supervise()
    raise typer.Exit(1 if importer.refused else 0)


def up(
    env: Environment,
    data_dir: Annotated[Path | None, typer.Option(help="Where the data lives.", show_default="in your home")] = None,
    workers: Annotated[int, typer.Option(min=1, max=16, help="Workers, each with a metrics port of its own.")] = 1,
    processes: Processes = None,
    broker: BrokerOption = Broker.KAFKA,
) -> None:
    """Run the servers, every stage and the API until stopped. The data survives restarts."""
    from ..local.stack import Stack, WorkerPlan
    from ..serving.capacity import count_processes_for_up, find_capacity
    from ..serving.forking import run_forked

    overrides = env.overrides()
    count = processes or count_processes_for_up(Settings.load(overrides), find_capacity(), workers)
    plans = [plan._replace(processes=count) for plan in WorkerPlan.several(workers)]
    folder = (data_dir or default_data_dir()).expanduser().resolve()
    lock = FileLock(folder / "lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise SetupError(f"another `memstream up` is using {folder}: stop it, or choose another --data-dir") from None
    except OSError as error:
        raise SetupError(f"cannot use {folder} ({error.strerror}): choose another --data-dir") from None

    with Supervisor(folder) as supervisor, suppress(KeyboardInterrupt):
        try:
            stack = Stack(supervisor, overrides, broker, plans, set_up=run_forked)
            kafka, url = stack.settings.kafka_bootstrap_servers, stack.settings.url
            _print_unwrapped(f"Ready. Kafka is at {kafka} and the API and its page at {url}/")
            _print_unwrapped(f"Settings are in {stack.env_file}. Ctrl-C stops everything.")
            stack.supervise()
        finally:
            (folder / "env").unlink(missing_ok=True)
            console.print("Stopping")
    lock.release()
