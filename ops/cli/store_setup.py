"""Commands that prepare or rebuild the stores."""

import asyncio
from typing import Annotated

import typer

from ...schemas.errors import Outage, SetupError
from ...schemas.settings import Settings
from ..console import console, output, plain, print_table
from .environment import Environment
from .options import AsJson, Timeout, one_user_or_all

Restart = Annotated[bool, typer.Option("--restart", help="Do not go on where an interrupted run stopped.")]


async def init(
    env: Environment,
    only_print: Annotated[
        bool, typer.Option("--print", help="List the topics, groups and ACLs to ask for. Connects to nothing.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Say what is missing, and create nothing.")] = False,
    adopt_blobs: Annotated[
        bool, typer.Option("--adopt-blobs", help="Take the blob store that the settings name, in place of a lost one.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Migrate stored data, and create the topics, indexes, collections, graph and bucket. Safe to repeat."""
    settings = env.settings
    if as_json and not only_print:
        raise SetupError("--json goes with --print")
    if adopt_blobs and (only_print or check):
        raise SetupError("--adopt-blobs changes the stores, so it goes with neither --print nor --check")
    if only_print:
        _print_needs(settings, as_json)
    if check:
        problems = await _problems(env)
        for problem in problems:
            console.print(plain(f"memstream: {problem}"))
        if problems:
            raise typer.Exit(1)
        output.print("Kafka's topics and ACLs, and the stores, are ready.")
    if not (only_print or check):
        await env.stores.initialise(adopt_blobs=adopt_blobs)
        output.print("Topics, indexes, vector collections, the graph and the blob store are ready.")


def _print_needs(settings: Settings, as_json: bool) -> None:
    from ...sinks.kafka.access import needs

    needed = needs(settings)
    if as_json:
        print(needed.model_dump_json())
        return
    topics = [
        [t.name, f"{t.partitions}, or any" if t.any_partition_count else t.partitions, t.replication]
        for t in needed.topics
    ]
    print_table("Topics", ["name", "partitions", "replication"], topics)
    print_table("Each with", ["config", "value"], needed.topics[0].configs.items())
    acls = [[acl.resource_type, acl.name, ", ".join(acl.operations)] for acl in needed.acls]
    print_table("Consumer groups, and ACLs to allow", ["resource", "name", "operations"], acls)
    output.print("With CREATE on the topics as well, `memstream init` makes them itself.")


async def _problems(env: Environment) -> list[str]:
    from ...sinks.kafka.access import Inspector
    from ...sinks.stores import with_fix

    await env.stores.cluster.ping()
    problems = await asyncio.to_thread(Inspector(env.settings).problems)
    try:
        await env.stores.check()
    except (SetupError, Outage) as error:
        problems.append(with_fix(error) if isinstance(error, Outage) else str(error))
    return problems


def reindex(env: Environment, restart: Restart = False) -> None:
    """Rebuild Milvus, the graph and the Redis windows from MongoDB. Stop the workers before changing the model."""
    from ..reindex import reindex as rebuild

    rebuilt = env.run(rebuild(env.stores, env.load_storing_encoder(), restart=restart))
    output.print(f"Users rebuilt: {rebuilt.users:,}, with {rebuilt.vectors:,} vectors, their graphs and their windows.")


async def reread(
    env: Environment,
    user: Annotated[str | None, typer.Option(help="Only this user.")] = None,
    tenant: Annotated[str | None, typer.Option(help="That user's tenant.")] = None,
    restart: Restart = False,
    patience: Timeout = 120,
) -> None:
    """Have the workers read stored segments again, with today's reader or LLM. Edits, pins and deletions are kept."""
    from ..reread import reread as read_again

    only = one_user_or_all(user, tenant)
    tally = await read_again(env.stores, patience, only, restart=restart)
    output.print(f"Segments read again: {tally.changed:,} of {tally.segments:,}.")
    if tally.failed:
        console.print(f"memstream: the LLM gave no answer for {tally.failed:,} segments: run `memstream reread` again")
        raise typer.Exit(1)
