"""Commands that only read."""

import json
from contextlib import suppress
from typing import Annotated, Any

import orjson
import typer
from pydantic import TypeAdapter

from ...schemas.errors import SetupError
from ...schemas.ids import DEFAULT, User
from ...schemas.results import TOPIC_MODELS
from ...schemas.topics import Topic
from ..console import plain, print_table
from .environment import Environment
from .options import AsJson, Tenant, UserId

TopicName = Annotated[str, typer.Argument(metavar="TOPIC", help="With or without its prefix, such as chains.")]


def tail(
    env: Environment,
    topic: TopicName,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing what arrives.")] = False,
    new: Annotated[bool, typer.Option("--new", help="Skip what is there already. Implies --follow.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a topic's messages, one a line."""
    from ...sinks.kafka.reader import read_records

    settings = env.settings
    topics = [_topic(topic.removeprefix(settings.topic_prefix), list(Topic))]

    async def print_messages() -> None:
        ends = await env.stores.cluster.end_offsets(topics)
        starts = ends if new else await env.stores.cluster.start_offsets(topics)
        async for record in read_records(settings, starts, None if follow or new else ends):
            message = _as_json(record.value)
            print(json.dumps(message) if as_json else plain(_headline(message)).plain, flush=True)

    with suppress(KeyboardInterrupt):
        env.run(print_messages())


def _topic(name: str, known: list[Topic]) -> Topic:
    if name not in known:
        raise SetupError(f"there is no topic {name!r} here: choose from {', '.join(known)}")
    return Topic(name)


def _as_json(value: bytes | None) -> Any:
    try:
        return orjson.loads(value or b"null")
    except orjson.JSONDecodeError:
        return (value or b"").decode(errors="replace")  # an input topic can hold anything


def _headline(message: Any) -> str:
    if not (isinstance(message, dict) and "schema_version" in message and "occurred_at" in message):
        return json.dumps(message, ensure_ascii=False)[:500]
    data = message.get("data") or message
    about = [data.get(name) for name in ("topic", "content", "command_id", "code", "reason")]
    scope = f"{message.get('tenant_id') or '?'}/{message.get('user_id') or '?'}"
    return " ".join(
        f"{message['occurred_at'][:19]} {message.get('type')} {scope}: {' '.join(filter(None, about))}".split()
    )


async def status(env: Environment, as_json: AsJson = False) -> None:
    """Show the stores' health, each stage's lag and what is stored. Exits with 1 if a store is down."""
    from ..status import read_status

    found = await read_status(env.stores)
    if as_json:
        print(found.model_dump_json())
    else:
        print_table("Stores", ["store", "state"], found.stores.items())
        if found.lag is not None:
            print_table("Stages", ["stage", "records waiting"], found.lag.items())
        counts = (found.counts or {}) | ({} if found.dead_letters is None else {"dead_letters": found.dead_letters})
        print_table("Stored", ["what", "count"], [[name.replace("_", " "), f"{n:,}"] for name, n in counts.items()])
    raise typer.Exit(0 if found.healthy else 1)


async def explain(
    env: Environment,
    user: UserId,
    event: Annotated[str, typer.Option(help="The event_id.")],
    tenant: Tenant = DEFAULT,
    as_json: AsJson = False,
) -> None:
    """Show what became of one event, and why."""
    from ..explain import describe_steps, explain_event

    found = await explain_event(env.stores, User(tenant, user), event)
    if not (found.event or found.dead_letters):
        raise SetupError(
            f"user {user!r} of tenant {tenant!r} has no event {event!r}: "
            "check --tenant and the ids, or run `memstream drain` if it was only just sent"
        )
    if as_json:
        print(found.model_dump_json())
    else:
        print_table(f"Event {event}", ["step", "outcome"], describe_steps(found, env.settings.promoter_threshold))


def schema(topic: TopicName) -> None:
    """Print the JSON Schema of a result topic."""
    model = TOPIC_MODELS[_topic(topic.rpartition(".")[2], list(TOPIC_MODELS))]
    document = TypeAdapter(model).json_schema(mode="serialization")
    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | document, indent=2))
