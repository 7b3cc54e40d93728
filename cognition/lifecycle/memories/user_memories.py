"""The memories of one user that are at hand, and the changes to them that are not stored yet."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from ....schemas.facts import Entity
from ....schemas.ids import User, digest
from ....schemas.memories import (
    CURRENT,
    PERIODS_IN_A_CHANGE,
    REMOVED,
    SOURCES_IN_A_CHANGE,
    Action,
    Change,
    FactResultType,
    Link,
    Memory,
    ScopedKey,
)
from ....schemas.outlines import Outline
from ....schemas.settings import Settings
from ...embedding.embedder import Vector
from ...graph.derivation import Times
from .importance import importance
from .neighbours import Neighbours
from .validity import derived, is_held_back

_RESULTS: dict[Action, FactResultType] = {
    "reinforce": "fact.reinforced",
    "flag": "fact.flagged",
}


class Cause(NamedTuple):
    id: str  # the same on redelivery
    now: datetime
    actor: str = "system"


class UserMemories:
    """Every row comes with all the rows that it is linked to, so its state can be derived from those at hand.

    Without `held`, the user's number of current memories in each tier, `rows` are all that the user has.
    """

    def __init__(
        self, user: User, rows: Iterable[Memory], settings: Settings, held: Mapping[str, int] | None = None
    ) -> None:
        self.user = user
        self.settings = settings
        self.is_complete = held is None
        self.neighbours: Neighbours | None = None  # only writing needs the vectors
        self.vector_of: Callable[[str], Vector] | None = None  # it is given with `neighbours`
        self.entities: dict[str, Entity] = {}  # by node key: the spelling and kind that it first had
        self.node_times: dict[str, Times | None] = {}  # by node key, where known; None if no current fact names it
        self.last_order = 0
        self._hold_no_rows()
        self.stored: dict[str, Memory | None] = {}  # for each row changed since the last commit, what it was
        self.add_stored(rows)
        current = (row.type for row in self.rows.values() if row.status in CURRENT)
        self.held = Counter[str](current if held is None else held)

    def _hold_no_rows(self) -> None:
        self.rows: dict[str, Memory] = {}
        self.links: dict[str, set[Link]] = defaultdict(set)
        self.observed: set[str] = set()
        self.text_length = 0  # of the rows' own texts, which tells their size
        self._ids_by_key: dict[ScopedKey, str] = {}
        self._ids_by_import: dict[str, str] = {}
        self._ids_by_wording: dict[str, tuple[str, ...]] = {}

    def release_rows(self) -> None:
        """Let go of the rows, whose changes must have been stored. What is known of the user as a whole stays."""
        self.is_complete = False
        self._hold_no_rows()

    def add_stored(self, rows: Iterable[Memory]) -> None:
        """Take in more of the user's stored rows. Whoever writes next must first give `neighbours` their vectors."""
        for row in rows:
            self._index(row)

    def with_key(self, scope: str | None, key: str) -> Memory | None:
        """A key has one row, which stays when it is deleted or has expired."""
        return self.rows.get(self._ids_by_key.get(ScopedKey(scope, key), ""))

    def worded(self, key: str) -> list[Memory]:
        """Return the long-term memories that have a wording with this key."""
        rows = filter(None, map(self.rows.get, self._ids_by_wording.get(key, ())))
        return [row for row in rows if row.type == "long-term" and key in row.wordings]

    def imported_as(self, import_id: str) -> Memory | None:
        """Return the memory that has this id in the system that it came from."""
        row = self.rows.get(self._ids_by_import.get(import_id, ""))
        return row if row and row.imported else None

    def put(self, memory: Memory, action: Action, cause: Cause) -> Memory:
        """Record a new version of this memory, and of every memory whose state depends on it."""
        before = self.rows.get(memory.id)
        affected = self._around(memory.id)
        self._relink(before, memory)
        self._record(derived(memory, ChainMap({memory.id: memory}, self.rows), self.links), action, cause)
        self.rederive((affected | self._around(memory.id)) - {memory.id}, cause)
        return self.rows[memory.id]

    def put_unversioned(self, memory: Memory) -> None:
        """Store a change that callers do not see, with no new version and no audit entry."""
        before = self.rows.get(memory.id)
        self.stored[memory.id] = self.stored.pop(memory.id, before)  # rows are saved in the order of their last change
        self._count(before, -1)
        self._count(memory, 1)
        self._index(memory)
        if self.neighbours is None or self.vector_of is None:
            return
        if not memory.has_vector:
            self.neighbours.hide(memory.id)
        elif not self.neighbours.update(outline := Outline.of(memory)):
            is_stored = before and before.has_vector and before.content == memory.content
            if not is_stored:  # a stored vector is fetched when it is needed
                self.neighbours.add(outline, self.vector_of(memory.content))

    def remove(self, memory_ids: Iterable[str], cause: Cause) -> None:
        """Remove the rows for good. A memory with the status `deleted`, in contrast, can be restored."""
        affected: set[str] = set()
        for key in memory_ids:
            affected |= self._around(key)
            memory = self.rows.pop(key)
            self.stored.setdefault(key, memory)
            self._count(memory, -1)
            self._relink(memory, None)
            if self.neighbours is not None:
                self.neighbours.hide(key)
        self.rederive(affected, cause)

    def erase(self, left: Mapping[str, Memory], cause: Cause) -> None:
        """`left` is what remains of each memory that loses observations."""
        kept = {key: memory for key, memory in left.items() if memory.observations}
        # All are stripped before any is recorded, or a knock-on change would put erased words in the audit trail.
        for memory in kept.values():
            self.put_unversioned(memory)
        self.remove(left.keys() - kept, cause)
        for key in kept:
            self.put(self.rows[key], "erase", cause)

    def unlink(self, memory_id: str, unwanted: Callable[[Link], bool]) -> set[str]:
        """Take back decisions about a memory, wherever they are stored. Return the rows to pass to `rederive`."""
        affected, gone = self._around(memory_id), set(filter(unwanted, self.links.get(memory_id, ())))
        for key in {end for link in gone for end in (link.by, link.of)} & self.rows.keys():
            row = self.rows[key]
            if not gone.isdisjoint(row.links):
                self.put_unversioned(row.model_copy(update={"links": [link for link in row.links if link not in gone]}))
        return affected

    def rederive(self, memory_ids: Iterable[str], cause: Cause) -> None:
        for key in sorted(self.rows.keys() & memory_ids):
            before = self.rows[key]
            if before.status not in REMOVED and (after := derived(before, self.rows, self.links)) != before:
                self._record(after, _describe(before, after), cause)

    def has_replaced_another(self, memory: Memory) -> bool:
        """Pruning such a memory would make the other current again."""
        return any(link.by == memory.id and link.kind in ("ends", "covers") for link in self.links.get(memory.id, ()))

    def _around(self, memory_id: str) -> set[str]:
        """Return the memories linked to this one, and those whose flag or merge depends on one of them."""
        near = {end for link in self.links.get(memory_id, ()) for end in (link.by, link.of)}
        for _ in range(2):
            links = (link for key in near for link in self.links.get(key, ()))
            beyond = [link for link in links if link.kind in ("covers", "doubt") or is_held_back(link, self.rows)]
            near |= {end for link in beyond for end in (link.by, link.of)}
        return near

    def _record(self, memory: Memory, action: Action, cause: Cause) -> None:
        before = self.rows.get(memory.id)
        version = before.version + 1 if before else 1
        update = {"version": version, "updated_at": cause.now}
        if action != "decay":
            update |= {"edited_version": version, "importance": importance(memory, cause.now, self.settings)}
        memory = memory.model_copy(update=update)
        change = Change(
            **self.user._asdict(),
            id=digest("change", memory.id, version),
            memory_id=memory.id,
            version=version,
            action=action,
            result=_result(before, memory, action),
            cause=cause.id,
            actor=cause.actor,
            created_at=cause.now,
            after=memory.state(SOURCES_IN_A_CHANGE, PERIODS_IN_A_CHANGE),
        )
        self.put_unversioned(memory.model_copy(update={"pending": [*(before.pending if before else []), change]}))

    def _index(self, memory: Memory) -> None:
        before = self.rows.get(memory.id)
        self._relink(before, memory)
        old, new = before.observations if before else [], memory.observations
        if new[: len(old)] == old:  # a repeat only adds to them
            old, new = [], new[len(old) :]
        self.observed.difference_update(observation.id for observation in old)
        self.rows[memory.id] = memory
        self.text_length += _text_length(memory) - (_text_length(before) if before else 0)
        for key in memory.wordings:
            if memory.id not in (ids := self._ids_by_wording.get(key, ())):
                self._ids_by_wording[key] = (*ids, memory.id)
        if memory.key:
            self._ids_by_key[ScopedKey(memory.scope, memory.key)] = memory.id
        if memory.imported:
            self._ids_by_import[memory.imported.id] = memory.id
        self.observed.update(observation.id for observation in new)
        self.last_order = max([self.last_order, *(observation.order for observation in new)])
        for triple in memory.triples:
            for key, entity in triple.ends:
                self.entities.setdefault(key, entity)

    def _count(self, memory: Memory | None, step: int) -> None:
        if memory and memory.status in CURRENT:
            self.held[memory.type] += step

    def _relink(self, before: Memory | None, after: Memory | None) -> None:
        for link in before.links if before else ():
            self.links[link.by].discard(link)
            self.links[link.of].discard(link)
        for link in after.links if after else ():
            self.links[link.by].add(link)
            self.links[link.of].add(link)


def _text_length(memory: Memory) -> int:
    labels = sum(map(len, memory.metadata.values())) if memory.metadata else 0
    return len(memory.content) * (1 + len(memory.wordings)) + len(memory.value or "") + labels


def _describe(before: Memory, after: Memory) -> Action:
    if after.status == "superseded" and before.status != "superseded":
        return "supersede" if after.valid_to else "merge"
    return "flag" if set(after.contradicts) - set(before.contradicts) else "revise"


def _result(before: Memory | None, after: Memory, action: Action) -> FactResultType | None:
    if after.type == "short-term":  # a key's new write can move it there
        return "fact.removed" if before and before.is_known_to_consumers else None
    if after.status in REMOVED:
        return "fact.removed"
    if before is None or not before.is_known_to_consumers:
        return "fact.added"
    if after.status == "superseded" and before.status != "superseded":
        return "fact.superseded"
    return _RESULTS.get(action, "fact.updated")
