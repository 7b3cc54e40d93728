"""Commands that prepare or rebuild the stores."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from ...schemas.errors import Outage, SetupError
from ...schemas.settings import Settings
from ..console import console, output, plain, print_table
from .options import AsJson, EnvFile, settings_of, with_stores

if TYPE_CHECKING:
    from ...sinks.stores import Stores


def init(
    context: typer.Context,
    only_print: Annotated[
        bool, typer.Option("--print", help="List the topics, groups and ACLs to ask for. Connects to nothing.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Say what is missing, and create nothing.")] = False,
    as_json: AsJson = False,
    env_file: EnvFile = None,
) -> None:
    """Migrate stored data, and create the topics, indexes, collections, graph and bucket. Safe to repeat."""
    settings = settings_of(context, env_file)
    if as_json and not only_print:
        raise SetupError("--json goes with --print")
    if only_print:
        _print_needs(settings, as_json)
    if check:
        problems = with_stores(settings, _problems)
        for problem in problems:
            console.print(plain(f"memstream: {problem}"))
        if problems:
            raise typer.Exit(1)
        output.print("Kafka's topics and ACLs, and the stores, are ready.")
    if not (only_print or check):
        with_stores(settings, lambda stores: stores.initialise())
        output.print("Topics, indexes, vector collections, the graph and the blob store are ready.")


def _print_needs(settings: Settings, as_json: bool) -> None:
    from ...sinks.kafka.access import needs

    needed = needs(settings)
    if as_json:
        print(needed.model_dump_json())
        return
    topics: list[list[object]] = [
        [t.name, f"{t.partitions}, or any" if t.any_partition_count else t.partitions, t.replication]
        for t in needed.topics
    ]
    print_table("Topics", ["name", "partitions", "replication"], topics)
    print_table("Each with", ["config", "value"], [list(pair) for pair in needed.topics[0].configs.items()])
    acls: list[list[object]] = [[acl.resource_type, acl.name, ", ".join(acl.operations)] for acl in needed.acls]
    print_table("Consumer groups, and ACLs to allow", ["resource", "name", "operations"], acls)
    output.print("With CREATE on the topics as well, `memstream init` makes them itself.")


async def _problems(stores: "Stores") -> list[str]:
    from ...sinks.kafka.access import Inspector
    from ...sinks.stores import with_fix

    await stores.cluster.ping()
    problems = await asyncio.to_thread(Inspector(stores.settings).problems)
    try:
        await stores.check()
    except (SetupError, Outage) as error:
        problems.append(with_fix(error) if isinstance(error, Outage) else str(error))
    return problems


def reindex(
    context: typer.Context,
    restart: Annotated[bool, typer.Option("--restart", help="Do not go on where an interrupted run stopped.")] = False,
    env_file: EnvFile = None,
) -> None:
    """Rebuild Milvus, the graph and the Redis windows from MongoDB. Stop the workers before changing the model."""
    from ...cognition.embedding.loading import load_embedder
    from ...sinks.vectors import Encoder
    from ..reindex import reindex as rebuild

    settings = settings_of(context, env_file)
    encoder = Encoder(load_embedder(settings))
    rebuilt = with_stores(settings, lambda stores: rebuild(stores, encoder, restart=restart))
    output.print(f"Users rebuilt: {rebuilt.users:,}, with {rebuilt.vectors:,} vectors, their graphs and their windows.")
