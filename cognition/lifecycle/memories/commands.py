"""What each command does to a user's memories. One that fails raises `BadInput` before it changes anything."""

from datetime import datetime

from ....schemas.commands import Move, Remember, Resolve, Update
from ....schemas.errors import BadInput
from ....schemas.events import Event
from ....schemas.facts import TripleStatement
from ....schemas.ids import DEFAULT, digest
from ....schemas.internal import RoutedCommand
from ....schemas.memories import CURRENT, REMOVED, Link, Memory, Observation, Tier, Wording, wording_key
from ...reading.triples import extract_triples
from .importance import choose_tier, expiry
from .user_memories import Cause, UserMemories
from .validity import in_time, last_said
from .writing import Writer


def carry_out(routed: RoutedCommand, writer: Writer, cause: Cause) -> Memory:
    """Return the memory to answer with."""
    command, memories = routed.command, writer.memories
    if isinstance(command, Remember):
        return _remember(command, routed, writer, cause)
    memory = _find(memories, command.memory_id, cause.now, deleted_too=command.type == "restore")
    match command:
        case Update():
            return _update(memory, command, routed, writer, cause)
        case Resolve():
            return _resolve(memory, _find(memories, command.other_id, cause.now), command, memories, cause)
        case Move(type="promote"):
            return promote(memory, writer, cause)
        case Move(type="delete"):
            return memories.put(memory.model_copy(update={"status": "deleted", "superseded_by": None}), "delete", cause)
        case _:
            return _restore(memory, writer, cause)


def promote(memory: Memory, writer: Writer, cause: Cause) -> Memory:
    """Move a memory to the long-term tier under its own id, or merge it if that tier has the same already."""
    if memory.type == "long-term":
        return memory
    memories = writer.memories
    draft = memory.model_copy(update={"type": "long-term", "expires_at": None, "last_accessed_at": cause.now})
    holder = writer.write(draft, cause, may_add=lambda: _check_quota(memories, "long-term", cause.now))
    if holder.id != memory.id:
        memories.put(memory.model_copy(update={"status": "deleted", "superseded_by": holder.id}), "merge", cause)
    return holder


def _find(memories: UserMemories, memory_id: str, now: datetime, *, deleted_too: bool = False) -> Memory:
    memory = memories.rows.get(memory_id)
    if memory is None or memory.expired(now) or (memory.status == "deleted" and not deleted_too):
        raise BadInput("not_found", "this user has no such memory")
    return memory


def _check_quota(memories: UserMemories, tier: Tier, now: datetime) -> None:
    quota, rows = memories.settings.memory_quota, memories.rows.values()
    held = (row for row in rows if row.type == tier and row.status in CURRENT and not row.expired(now))
    if len(rows) >= quota and sum(1 for _ in held) >= quota:
        raise BadInput("quota_exceeded", f"this user has {quota:,} {tier} memories: delete some, or raise the quota")


def _observation(routed: RoutedCommand, cause: Cause, timestamp: datetime) -> Observation:
    return Observation(
        id=cause.id,
        source=routed.command.command_id or "",
        agent_id=DEFAULT,
        session_id=None,
        timestamp=timestamp,
        recorded_at=cause.now,
        confidence=1.0,
        heat=1.0,
        position=routed.position,
    )


def _read(content: str, routed: RoutedCommand, writer: Writer) -> Wording:
    """Read the text as if the user had said it, so that a direct write reaches the graph as chat does."""
    time = routed.published_at
    said = Event(
        user_id=routed.user_id,
        key="",
        event_id="",
        content=content,
        timestamp=time,
        ingested_at=time,
        fingerprint="",
        source=routed.position,
    )
    return writer.wording(content, (fact for fact in extract_triples([said]) if isinstance(fact, TripleStatement)))


def _remember(command: Remember, routed: RoutedCommand, writer: Writer, cause: Cause) -> Memory:
    memories, tags = writer.memories, list(dict.fromkeys(command.tags))
    tier = command.memory_type
    if tier == "auto":
        tier = choose_tier(command.content, command.ttl, pinned=command.pinned)
    elif tier == "long-term" and command.ttl is not None:
        raise BadInput("invalid_field", "`ttl`: a long-term memory does not expire")
    observation = _observation(routed, cause, command.timestamp or routed.published_at).model_copy(
        update={
            "agent_id": command.agent_id or DEFAULT,
            "session_id": command.session_id,
            "tags": tags,
            "metadata_keys": list(command.metadata),
        }
    )
    # With the position, an id that is used again after an erasure names a new memory.
    memory_id = digest("memory", cause.id, str(routed.position))
    draft = writer.draft(memory_id, _read(command.content, routed, writer), observation)
    draft = draft.model_copy(update={"tags": tags, "metadata": command.metadata, "pinned": command.pinned})
    if tier == "long-term":
        return writer.write(draft, cause, may_add=lambda: _check_quota(memories, tier, cause.now))
    _check_quota(memories, tier, cause.now)
    update = {"type": tier, "expires_at": expiry(command.ttl, cause.now, memories.settings)}
    return memories.put(draft.model_copy(update=update), "create", cause)


def _update(memory: Memory, command: Update, routed: RoutedCommand, writer: Writer, cause: Cause) -> Memory:
    memories = writer.memories
    # The caller's own read may have raised the version by rescoring the memory, which is not a conflict.
    if not memory.edited_version <= command.version <= memory.version:
        reason = f"`version` is {command.version}, but the memory is at {memory.version}: read it again"
        raise BadInput("version_conflict", reason)
    if command.ttl is not None and memory.type == "long-term":
        raise BadInput("invalid_field", "`ttl`: a long-term memory does not expire")
    update = command.model_dump(include={"tags", "metadata", "pinned"}, exclude_none=True)
    if command.tags:
        update["tags"] = list(dict.fromkeys(command.tags))
    if command.ttl is not None:
        update["expires_at"] = expiry(command.ttl, cause.now, memories.settings)
    if memory.status == "stale":
        update |= {"status": "active", "last_accessed_at": cause.now}
    if command.content in (None, memory.content):
        return memories.put(memory.model_copy(update=update), "update", cause)

    # An edit corrects the record, so it keeps the memory's times. A change in the world is a new `remember`.
    wording = _read(command.content or "", routed, writer)
    key, latest = wording_key(wording.content), max(memory.observations, key=in_time)
    edit = _observation(routed, cause, latest.timestamp).model_copy(
        update={"order": latest.order, "version": memory.version + 1}
    )
    affected = memories.unlink(memory.id, lambda _: True)
    update |= {
        "content": wording.content,
        "wordings": {key: wording},
        "observations": [seen.model_copy(update={"wording": key}) for seen in (*memory.observations, edit)],
    }
    edited = memories.rows[memory.id].model_copy(update=update)
    memories.put(writer.relinked(edited) if edited.has_vector else edited, "update", cause)
    memories.rederive(affected, cause)
    return memories.rows[memory.id]


def _restore(memory: Memory, writer: Writer, cause: Cause) -> Memory:
    """Undo a delete or a prune, or overrule the decision that superseded it."""
    memories = writer.memories
    if memory.status in CURRENT:
        raise BadInput("not_removed", "the memory is current, so there is nothing to restore")
    if memory.type == "short-term" and memory.superseded_by:
        raise BadInput("merged", f"its promotion made it part of the memory {memory.superseded_by}")
    _check_quota(memories, memory.type, cause.now)
    revived = {"status": "active", "superseded_by": None, "last_accessed_at": cause.now}
    if memory.status in REMOVED:
        restored = memory.model_copy(update=revived)
        return memories.put(writer.relinked(restored) if restored.has_vector else restored, "restore", cause)

    last = last_said(memory)
    winners = {
        link.by
        for link in memories.links[memory.id]
        if link.of == memory.id and (other := memories.rows.get(link.by))
        if link.kind == "covers" or (link.kind == "ends" and last_said(other) >= last)
    }
    affected = memories.unlink(memory.id, lambda link: not winners.isdisjoint((link.by, link.of)))
    rulings = [Link(kind="compatible", by=memory.id, of=other) for other in sorted(winners)]
    memory = memories.rows[memory.id]
    memories.put(memory.model_copy(update=revived | {"links": [*memory.links, *rulings]}), "restore", cause)
    memories.rederive(affected, cause)
    return memories.rows[memory.id]


def _resolve(memory: Memory, other: Memory, command: Resolve, memories: UserMemories, cause: Cause) -> Memory:
    if other.id not in memory.contradicts:
        raise BadInput("not_flagged", "these two memories are not flagged as contradicting each other")
    earlier, later = sorted((memory, other), key=last_said)
    rulings = {
        "supersedes": [Link(kind="ends", by=later.id, of=earlier.id), Link(kind="ends", by=earlier.id, of=later.id)],
        "duplicate": [Link(kind="covers", by=later.id, of=earlier.id)],
        "compatible": [Link(kind="compatible", by=later.id, of=earlier.id)],
    }[command.verdict]
    affected = memories.unlink(memory.id, lambda link: other.id in (link.by, link.of))
    memory = memories.rows[memory.id]
    memories.put(memory.model_copy(update={"links": [*memory.links, *rulings]}), "resolve", cause)
    memories.rederive(affected, cause)
    return memories.rows[memory.id]
