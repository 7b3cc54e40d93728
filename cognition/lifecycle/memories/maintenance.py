"""What reads and time do to a user's memories."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ....schemas.base import in_parts
from ....schemas.errors import BadInput
from ....schemas.limits import MAX_TAGS
from ....schemas.memories import REMOVED, Link, Memory, Observation, Read
from ...revising.judge import Embedded
from .commands import promote
from .importance import has_earned_promotion, importance, may_be_pruned
from .neighbours import Neighbours
from .user_memories import Cause, UserMemories
from .writing import Writer, may_merge

_REMEMBERED_READS = 20
_WORTH_WRITING = 0.01
_MERGE_CANDIDATES = 20
_KEEPERS_AT_ONCE = 64


class Merge(NamedTuple):
    keeper: Memory
    other: Memory
    similarity: float


def count_read(memories: UserMemories, memory_ids: Iterable[str], cause: Cause) -> int:
    """Count a read once, and return for how many memories it was new.

    It is a repeat if it is among the recent reads, or older than all of them.
    """
    counted = 0
    for memory in filter(None, map(memories.rows.get, memory_ids)):
        reads = memory.recent_reads
        forgotten = len(reads) == _REMEMBERED_READS and cause.now <= reads[0].at
        if forgotten or memory.expired(cause.now) or memory.status in REMOVED or any(r.id == cause.id for r in reads):
            continue
        reads = sorted([*reads, Read(id=cause.id, at=cause.now)], key=lambda read: read.at)[-_REMEMBERED_READS:]
        last = max(reads[-1].at, memory.last_accessed_at or cause.now)
        update = {"access_count": memory.access_count + 1, "last_accessed_at": last, "recent_reads": reads}
        _rescore(memories, memory.model_copy(update=update), cause, always=True)
        counted += 1
    return counted


def due_for_promotion(memories: UserMemories, memory_ids: Iterable[str]) -> list[Memory]:
    rows = filter(None, map(memories.rows.get, dict.fromkeys(memory_ids)))
    return [memory for memory in rows if has_earned_promotion(memory, memories.settings)]


def promote_all(due: Iterable[Memory], writer: Writer, cause: Cause) -> None:
    for memory in due:
        with suppress(BadInput):  # over the quota it stays short-term, and each pass tries again
            promote(memory, writer, cause)


def decay(memories: UserMemories, cause: Cause) -> None:
    for memory in [memory for memory in memories.rows.values() if memory.is_current_fact]:
        if may_be_pruned(memory, cause.now, memories.settings) and not memories.has_replaced_another(memory):
            memories.put(memories.rows[memory.id].model_copy(update={"status": "pruned"}), "prune", cause)
        else:
            _rescore(memories, memories.rows[memory.id], cause)


def _rescore(memories: UserMemories, memory: Memory, cause: Cause, *, always: bool = False) -> None:
    score = importance(memory, cause.now, memories.settings)
    status = "stale" if memory.fades and score < memories.settings.stale_importance else "active"
    if memory.is_current_fact and status != memory.status:
        memories.put(memory.model_copy(update={"importance": score, "status": status}), "decay", cause)
    elif always or abs(score - memory.importance) > _WORTH_WRITING:
        memories.put_unversioned(memory.model_copy(update={"importance": score}))


def plan_merges(writer: Writer) -> list[Merge]:
    """Pair near-duplicates with a keeper that says all that they say. A high cosine alone is not enough."""
    memories, merges, taken = writer.memories, [], set()
    eligible = [row for row in memories.rows.values() if row.is_current_fact and not (row.contradicts or row.key)]
    ranked = sorted(eligible, key=lambda row: (-row.importance, -row.created_at.timestamp(), row.id))
    neighbours, judge = writer.candidates.neighbours, writer.candidates.judge

    def embedded(memory: Memory) -> Embedded:
        return Embedded(memory.content, neighbours.vector(memory.id))

    for keeper, near in _with_nearest(ranked, neighbours, memories.settings.consolidation_similarity):
        if keeper.id in taken:
            continue
        ruled = {end for link in memories.links[keeper.id] for end in (link.by, link.of)} | {keeper.id}
        for other, similarity in near:
            if (
                not (other.pinned or other.id in taken or other.id in ruled)
                and other.speaker == keeper.speaker
                and other.category == keeper.category
                and may_merge(keeper, other)
                and judge.covers(embedded(keeper), embedded(other))
            ):
                merges.append(Merge(keeper, other, similarity))
                taken |= {keeper.id, other.id}
    return merges


def _with_nearest(
    rows: Sequence[Memory], neighbours: Neighbours, floor: float
) -> Iterator[tuple[Memory, Iterator[tuple[Memory, float]]]]:
    """Yield each row with the nearest of the rows in its scope, and their cosines."""
    by_id = {row.id: row for row in rows}
    for part in in_parts(rows, _KEEPERS_AT_ONCE):
        vectors = [neighbours.vector(row.id) for row in part]
        for row, vector, cosines in zip(part, vectors, neighbours.cosines(vectors), strict=True):
            near = zip(*neighbours.nearest(vector, cosines, row.scope, floor, neighbours.count), strict=True)
            found = ((by_id[one.id], float(cosine)) for one, cosine in near if one.id in by_id)
            yield row, islice(found, _MERGE_CANDIDATES + 1)


def consolidate(writer: Writer, cause: Cause) -> None:
    memories = writer.memories
    for merge in plan_merges(writer):
        keeper = memories.rows[merge.keeper.id]
        update = {
            "links": [*keeper.links, Link(kind="covers", by=keeper.id, of=merge.other.id)],
            "tags": list(dict.fromkeys([*keeper.tags, *merge.other.tags]))[:MAX_TAGS],
        }
        memories.put(keeper.model_copy(update=update), "update", cause)


def without(memory: Memory, is_erased: Callable[[Observation], bool]) -> Memory:
    """Return the memory without the erased observations, and without the tags, metadata and value that they brought."""
    erased = list(filter(is_erased, memory.observations))
    tags, keys = {tag for seen in erased for tag in seen.tags}, {key for seen in erased for key in seen.metadata_keys}
    mark = memory.imported
    return memory.model_copy(
        update={
            "imported": None if mark and any(seen.id == mark.observation_id for seen in erased) else mark,
            "observations": [seen for seen in memory.observations if not is_erased(seen)],
            "withdrawn": [seen for seen in memory.withdrawn if not is_erased(seen)],
            "tags": [tag for tag in memory.tags if tag not in tags],
            "metadata": {key: value for key, value in memory.metadata.items() if key not in keys},
            "value": None if is_erased(memory.observations[0]) else memory.value,
        }
    )
