"""The graph sink's part of an erasure: memories lose their erased observations, and go if they had no others."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from ...cognition.lifecycle.memories.maintenance import without
from ...cognition.lifecycle.memories.user_memories import Cause
from ...schemas.base import utc_now
from ...schemas.chains import observation_id
from ...schemas.commands import Receipt
from ...schemas.erasure import ErasedItem, Tombstone
from ...schemas.internal import Purge
from ...schemas.memories import Memory, Observation
from ...schemas.topics import Topic
from ...sinks.kafka.publisher import Outgoing
from ...sinks.stores import Stores
from ..erasure_outcomes import items_to_finish
from ..results import erased_results, fact_erased
from .repository import MemoryRepository


async def erase_memories(
    tombstone: Tombstone, purge: Purge, stores: Stores, repository: MemoryRepository
) -> list[Outgoing]:
    mongo, user = stores.mongo, tombstone.user
    stated = {
        observation_id(segment, fact)
        for segment in await mongo.segments.of_user(user)
        for fact in (*segment.facts, *(segment.earlier_facts or ()))
    }

    def is_erased(scope: str | None, seen: Observation) -> bool:
        if seen.position is None:
            return seen.id not in stated
        is_named = tombstone.takes(scope, seen.session_id, seen.source)
        return is_named and tombstone.precedes(seen.position, seen.recorded_at)

    commands = [
        receipt
        for receipt in await mongo.receipts.of_user(user)
        if receipt.outcome.command_type != "erase" and tombstone.precedes(receipt.position)
        if tombstone.takes(receipt.scope, receipt.session_id, receipt.outcome.command_id)
    ]
    repository.drop_caches(user)  # a stale owner may have added rows that this worker has not seen
    async with repository.open_all(user) as memories:
        cause, rows = Cause(tombstone.id, utc_now()), memories.rows
        versions = [
            (row.id, seen.version)
            for row in rows.values()
            for seen in (*row.observations, *row.withdrawn)
            if is_erased(row.scope, seen)
        ]
        erased = dict(sorted([*versions, *_keyed_writes(commands, rows)], reverse=True))  # the lowest version of each
        left = {key: without(rows[key], partial(is_erased, rows[key].scope)) for key in erased}
        # An earlier write of a key may have been long-term.
        facts = [row for row in left.values() if row.type == "long-term" or (row.key and row.version > 1)]
        await mongo.erased_items.record(
            [ErasedItem.of(tombstone, "memory", row.id, row.version + 1, removed=not row.observations) for row in facts]
        )
        # Every audit entry from that version on may show what the erased observation said.
        await mongo.audits.delete_from(user, erased)
        await asyncio.to_thread(memories.erase, left, cause)
    repository.drop_caches(user)  # its indexes still hold the erased words
    await repository.reconcile(user, rows.values())
    await mongo.audits.retain(user, rows)
    await mongo.receipts.delete(user, (receipt.id for receipt in commands))

    if not (purge.command or tombstone.failed or erased):
        return []
    erased_items = [item for item in await items_to_finish(tombstone, mongo) if item.kind == "memory"]
    return [
        *await repository.announce(user, [cause.id, *(item.tombstone_id for item in erased_items)]),
        *(fact_erased(item, tombstone.created_at) for item in erased_items if item.removed),
        *erased_results(Topic.FACTS, purge, erased_items),
    ]


def _keyed_writes(commands: Iterable[Receipt], rows: Mapping[str, Memory]) -> Iterator[tuple[str, int]]:
    """Yield ids and versions. A keyed memory holds only its last write, so the receipts tell of the earlier ones."""
    for outcome in (receipt.outcome for receipt in commands if receipt.outcome.command_type in ("remember", "update")):
        if outcome.memory_version and (row := rows.get(outcome.memory_id or "")) and row.key:
            yield row.id, outcome.memory_version
