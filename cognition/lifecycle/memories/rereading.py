"""Brings the memories of one segment in line with a new reading of it, and keeps what people have decided."""

from ....schemas.chains import Segment, observation_id
from ....schemas.facts import Statement
from ....schemas.memories import REMOVED, Memory, Observation, wording_key
from ...language.text import content_words, stem
from .statements import observe, write_statement
from .user_memories import Cause, UserMemories
from .writing import Writer


def apply_rereading(segment: Segment, heat: float, writer: Writer, cause: Cause) -> None:
    memories = writer.memories
    earlier = {observation_id(segment, said): said for said in segment.earlier_facts or ()}
    held = [(row.id, seen) for row in memories.rows.values() for seen in row.observations if seen.id in earlier]
    overruled: list[Statement] = []
    found_again: dict[int, tuple[str, Observation]] = {}  # by the new statement's place
    for memory_id, seen in held:
        memory, before = memories.rows[memory_id], earlier[seen.id]
        same = [place for place, statement in enumerate(segment.facts) if _is_same(statement, before)]
        if memory.status == "deleted" or seen.wording != wording_key(before.content):
            overruled.append(before)  # a person has deleted or edited it
        elif same:
            found_again[same[0]] = memory_id, seen
        elif not _was_chosen(memory, memories) and seen not in memory.withdrawn:
            _withdraw(memory, seen, memories, cause)
    # Old and new are numbered again in the order in which they were said, which settles equal timestamps.
    for place, statement in enumerate(segment.facts):
        observation = observe(statement, segment, heat, cause.now)
        if found := found_again.get(place):
            _redescribe(memories.rows[found[0]], found[1], statement, observation, writer, cause)
        elif not any(_says(statement, before) for before in overruled):
            write_statement(statement, segment.scope, observation, writer, cause)


def _is_same(one: Statement, other: Statement) -> bool:
    return one.event_id == other.event_id and wording_key(one.content) == wording_key(other.content)


def _says(statement: Statement, other: Statement) -> bool:
    """Return whether a statement has at least half the words of another from the same event, or a thing it names."""
    own, words = _stems(statement.content), _stems(other.content)
    names = [_stems(triple.object.name) for triple in other.triples]
    is_alike = 2 * len(words & own) >= min(len(words), len(own)) or any(name and name <= own for name in names)
    return statement.event_id == other.event_id and is_alike


def _stems(text: str) -> set[str]:
    return {stem(word) for word in content_words(text)}


def _was_chosen(memory: Memory, memories: UserMemories) -> bool:
    """Return whether a person has pinned the memory, labelled it or ruled on it."""
    is_ruled = any(link.wording is None and link.kind != "doubt" for link in memories.links[memory.id])
    return bool(memory.pinned or memory.tags or memory.metadata or memory.category_given or is_ruled)


def _redescribe(
    memory: Memory, seen: Observation, said: Statement, new: Observation, writer: Writer, cause: Cause
) -> None:
    """The words are the same, so the memory keeps its id and its history, and gains what the new reader adds."""
    kept = {name: getattr(seen, name) for name in ("wording", "recorded_at", "heat", "version")}
    described = new.model_copy(update=kept | {"order": writer.memories.last_order + 1})
    wording = writer.wording(said, memory.scope).model_copy(update={"content": memory.wordings[seen.wording].content})
    update = {
        "observations": [described if one.id == seen.id else one for one in memory.observations],
        "wordings": memory.wordings | {seen.wording: wording},
    }
    if seen in memory.withdrawn:  # an earlier rereading had not found it
        update |= {"withdrawn": [one for one in memory.withdrawn if one != seen], "status": "active"}
    if seen.id == memory.observations[0].id and not memory.category_given:
        update |= {"category": said.category, "health": said.health}
    writer.memories.put(memory.model_copy(update=update), "revise", cause)


def _withdraw(memory: Memory, seen: Observation, memories: UserMemories, cause: Cause) -> None:
    """A memory that rests on nothing else is pruned, so that it can be restored."""
    update: dict[str, object] = {"withdrawn": [*memory.withdrawn, seen]}
    if others := [one for one in memory.observations if one.id != seen.id]:
        memories.put(memory.model_copy(update=update | {"observations": others}), "revise", cause)
    elif memory.status not in REMOVED:
        memories.put(memory.model_copy(update=update | {"status": "pruned", "superseded_by": None}), "prune", cause)
