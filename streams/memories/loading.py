"""Loads the memories that a change needs: all of a user who has few, and otherwise only those that bear on it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, get_args

from ...cognition.graph.derivation import node_key
from ...cognition.lifecycle.memories.user_memories import UserMemories
from ...schemas.base import utc_now
from ...schemas.facts import Description
from ...schemas.ids import User
from ...schemas.memories import Memory, ScopedKey, Tier, wording_key
from ...sinks.stores import Stores

FEW_MEMORIES = 100  # up to this many, one query for all costs less than the look-ups for each write


class Draft(NamedTuple):
    """A text that may be written, and where."""

    said: Description
    scope: str | None

    @classmethod
    def of(cls, memory: Memory) -> "Draft":
        return cls(Description(content=memory.content), memory.scope)


class Needs(NamedTuple):
    """What a batch is about to do to one user's memories."""

    drafts: Sequence[Draft] = ()
    memory_ids: Collection[str] = ()
    event_ids: Collection[str] = ()  # it needs what these events have said already
    keys: Collection[ScopedKey] = ()
    import_ids: Collection[str] = ()


async def load(user: User, stores: Stores, *, everything: bool) -> UserMemories:
    """A user with many memories starts with none at hand, unless a worker died while it was changing some."""
    collection = stores.mongo.memories
    rows = None if everything else await collection.all_if_few(user, FEW_MEMORIES)
    if rows is None and not (everything or await collection.has_unfinished(user)):
        held = {tier: await collection.count_current(user, tier) for tier in get_args(Tier)}
        return UserMemories(user, [], stores.settings, held)
    return UserMemories(user, await collection.of_user(user) if rows is None else rows, stores.settings)


async def add_named(needs: Mapping[UserMemories, Needs], stores: Stores) -> None:
    """Add the memories that a batch names."""
    collection, partial = stores.mongo.memories, [memories for memories in needs if not memories.is_complete]
    said = await collection.from_events({memories.user: needs[memories].event_ids for memories in partial})
    for memories in partial:
        found = [row for row in said if row.user == memories.user]
        found += await collection.with_keys(memories.user, needs[memories].keys)
        found += await collection.imported_as(memories.user, needs[memories].import_ids)
        await add_with_links(memories, found, needs[memories].memory_ids, stores)


async def add_related(drafts: Mapping[UserMemories, Sequence[Draft]], stores: Stores) -> None:
    """Add what writing the drafts takes, apart from the candidates, which a writer fetches once it has judged them."""
    partial = {memories: own for memories, own in drafts.items() if own and not memories.is_complete}
    keys = {memories.user: {wording_key(said.content) for said, _ in own} for memories, own in partial.items()}
    worded = await stores.mongo.memories.worded(keys)
    for memories, own in partial.items():
        found = [row for row in worded if row.user == memories.user]
        found += await _naming(memories, own, stores) + await _giving_way(memories, len(own), stores)
        await add_with_links(memories, found, [], stores)


async def _naming(memories: UserMemories, drafts: Sequence[Draft], stores: Stores) -> list[Memory]:
    """Return a memory for each entity of the drafts that has one, since it keeps its first spelling."""
    user = memories.user
    ends = ((end, scope) for said, scope in drafts for one in said.triples for end in (one.subject, one.object))
    unknown = list({node_key(user, end.name, scope) for end, scope in ends} - memories.entities.keys())
    naming = await stores.mongo.memories.first_naming(user, unknown)
    named = {key for row in naming for triple in row.triples for key, _ in triple.ends}
    memories.node_times |= dict.fromkeys(key for key in unknown if key not in named)
    return naming


async def _giving_way(memories: UserMemories, count: int, stores: Stores) -> list[Memory]:
    """Return what could make room for so many more, if a tier would be full."""
    collection, settings, found = stores.mongo.memories, stores.settings, []
    if memories.held["long-term"] + count > settings.memory_quota:
        found += await collection.least_important(memories.user, 2 * count)
    if memories.held["short-term"] + count > settings.memory_quota:
        found += await collection.to_sweep(memories.user, utc_now(), settings.promotion_reads)
    return found


async def add_with_links(memories: UserMemories, rows: Iterable[Memory], ids: Collection[str], stores: Stores) -> None:
    """Add these rows and those with these ids, and then every row that links lead to."""

    def is_missing(key: str) -> bool:
        return key not in memories.rows and key not in memories.stored  # a row that is only in `stored` was removed

    found = {row.id: row for row in rows if is_missing(row.id)}
    asked: set[str] = set()
    while True:
        linked = (end for row in found.values() for link in row.links for end in (link.by, link.of))
        if not (wanted := set(filter(is_missing, {*ids, *found, *linked})) - asked):
            return memories.add_stored(found.values())
        asked |= wanted
        new = await stores.mongo.memories.with_links(memories.user, wanted, apart_from=found)
        found |= {row.id: row for row in new if is_missing(row.id)}
