"""The sweep job's care of tombstones: a last purge for each, and their removal once nothing needs them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import timedelta

from ...schemas.base import Position
from ...schemas.erasure import Tombstone
from ...schemas.ids import User
from ...schemas.internal import Tick
from ...schemas.topics import OWNED_TOPICS, StageName, Topic
from ...sinks.kafka.connection import shard
from ...sinks.kafka.publisher import Outgoing
from ...sinks.mongo.collection import Page
from ...sinks.stores import Stores
from ..stage import start_purge


async def sweep_tombstones(tick: Tick, stores: Stores) -> list[Outgoing]:
    page = Page(tick.partition, stores.settings.partitions, "")
    for user in await _settle(tick, page, stores):
        await _remove(_replaced(await stores.mongo.tombstones.of_user(user)), stores)
    await _remove(await _expired(tick, page, stores), stores)
    # One more purge, some minutes after an erasure, is for a write that landed after its worker gave up or died.
    return [start_purge(tombstone, last=True) for tombstone in await stores.mongo.tombstones.due(page, tick.now)]


async def _settle(tick: Tick, page: Page, stores: Stores) -> set[User]:
    """Note how far each topic that may hold the erased text reaches now. Return the tombstones' users."""
    mongo = stores.mongo
    unsettled = await mongo.tombstones.unsettled(page)
    ended = await mongo.receipts.get((tombstone.user for tombstone in unsettled), [t.id for t in unsettled])
    if not (over := [tombstone for tombstone in unsettled if tombstone.id in ended]):
        return set()
    inputs = await stores.cluster.high_watermarks(stores.settings.inputs(StageName.INTAKE, StageName.COMMANDS))
    keyed = await stores.cluster.high_watermarks([*OWNED_TOPICS, Topic.DEAD_LETTERS])
    counts = Counter(tp.topic for tp in keyed)
    letters = stores.settings.topic(Topic.DEAD_LETTERS)  # a letter whose user could not be read has no key
    for tombstone in over:
        own = {
            tp: end
            for tp, end in keyed.items()
            if tp.topic == letters or tp.partition == shard(tombstone.user) % counts[tp.topic]
        }
        ends = [Position(topic=tp.topic, partition=tp.partition, offset=end) for tp, end in (inputs | own).items()]
        await mongo.tombstones.settle(tombstone, tick.now, ends)
    return {tombstone.user for tombstone in over}


def _replaced(tombstones: Iterable[Tombstone]) -> list[Tombstone]:
    """Return those of one user's tombstones that a later one makes needless."""
    settled = [tombstone for tombstone in tombstones if tombstone.settled_at]
    by_subject: dict[str | None, list[Tombstone]] = defaultdict(list)
    for tombstone in settled:
        by_subject[tombstone.event_key or tombstone.session_key].append(tombstone)
    return [
        earlier
        for earlier in settled
        if any(t.replaces(earlier) for key in {None, earlier.session_key, earlier.event_key} for t in by_subject[key])
    ]


async def _expired(tick: Tick, page: Page, stores: Stores) -> list[Tombstone]:
    """Return those whose records Kafka has deleted. Time alone does not tell, since a topic may keep them longer."""
    long_ago = tick.now - timedelta(hours=stores.settings.retention_hours)
    if not (old := await stores.mongo.tombstones.settled_before(page, long_ago)):
        return []
    topics = {end.topic for tombstone in old for end in (*tombstone.ends, *tombstone.needed_below)}
    found = await stores.cluster.start_offsets(topics & (await stores.cluster.partition_counts()).keys())
    starts = {(tp.topic, tp.partition): start for tp, start in found.items()}

    def is_deleted(end: Position) -> bool:
        return starts.get((end.topic, end.partition), end.offset) >= end.offset

    return [tombstone for tombstone in old if all(map(is_deleted, (*tombstone.ends, *tombstone.needed_below)))]


async def _remove(tombstones: Iterable[Tombstone], stores: Stores) -> None:
    by_user: dict[User, list[str]] = defaultdict(list)
    for tombstone in tombstones:
        by_user[tombstone.user].append(tombstone.id)
    for user, ids in by_user.items():
        await stores.mongo.erased_items.remove_of(user, ids)
        await stores.mongo.tombstones.remove(user, ids)
