"""Commands about memories, each carried out once."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import datetime

from ...cognition.lifecycle.memories.commands import carry_out, named_by
from ...cognition.lifecycle.memories.user_memories import Cause, UserMemories
from ...cognition.lifecycle.memories.writing import Writer
from ...cognition.reading.reader import TextReader
from ...schemas.commands import AlreadyErased, IdConflict, Move, Receipt, Remember, Update, command_key, scope_of
from ...schemas.errors import BadInput
from ...schemas.facts import Description
from ...schemas.ids import User
from ...schemas.internal import RoutedCommand
from ...schemas.memories import Change, ScopedKey
from ...schemas.results import CommandOutcome
from ...schemas.topics import StageName
from ...sinks.kafka.publisher import Outgoing
from ..results import command_refused, command_result
from ..stage import Run, count_decision
from .loading import Draft, Needs
from .repository import MemoryRepository

_SIDE_EFFECTS = ("supersede", "merge", "flag", "revise", "prune")


async def run_commands(
    run: Run[RoutedCommand], now: datetime, reader: TextReader, repository: MemoryRepository
) -> list[Outgoing]:
    mongo, users = repository.mongo, {routed.user for routed in run.messages}
    live = [routed for routed in run.messages if not any(tombstone.blocks(routed) for tombstone in run.tombstones)]
    receipts = await mongo.receipts.get(users, map(_key, live))
    new = {_key(routed): routed for routed in reversed(live) if _key(routed) not in receipts}
    fresh = [routed for routed in live if new.get(_key(routed)) is routed]
    said = await _describe(fresh, reader, repository)
    async with repository.open(_needs(fresh)) as loaded:
        writers = await repository.writers_for({own: _drafts(own, fresh, said) for own in loaded.values()})
        # A worker may have died between a change and its receipt. Loading has put that change in the audit trail.
        done = {c.cause: c for c in await mongo.audits.caused_by(users, new) if c.action not in _SIDE_EFFECTS}
        made = await asyncio.to_thread(
            lambda: [_carry_out(r, said.get(_key(r)), writers[r.user], done, now) for r in fresh]
        )
        # A refusal leaves no other trace, and a replay must not try it against what later commands did.
        await mongo.receipts.keep_first(receipt for receipt in made if receipt.outcome.code)
    await mongo.receipts.keep_first(receipt for receipt in made if not receipt.outcome.code)
    receipts |= {receipt.id: receipt for receipt in made}

    messages = await repository.announce(users, [_key(routed) for routed in live])
    answered = {id(routed) for routed in live}
    for routed in run.messages:
        receipt = receipts.get(_key(routed)) if id(routed) in answered else None
        if receipt and receipt.fingerprint == routed.fingerprint:
            messages.append(command_result(routed.user, receipt.outcome))
        else:
            error = IdConflict() if receipt else AlreadyErased()
            messages.append(command_refused(routed.user, routed.command.command_id or "", routed.command.type, error))
    return messages


def _key(routed: RoutedCommand) -> str:
    return command_key(routed.user, routed.command.command_id or "")


async def _describe(
    commands: Sequence[RoutedCommand], reader: TextReader, repository: MemoryRepository
) -> dict[str, Description]:
    """Read each command's content as if the user had said it, so that it has a category and reaches the graph."""
    texts = [(r, r.command, r.command.content) for r in commands if isinstance(r.command, Remember | Update)]
    vectors = await repository.embed(text for *_, text in texts if text)

    def describe(routed: RoutedCommand, command: Remember | Update, text: str) -> Description:
        said_at = (isinstance(command, Remember) and command.timestamp) or routed.published_at
        return reader.describe(text, vectors[text], said_at, command.category)

    return await asyncio.to_thread(lambda: {_key(r): describe(r, command, text) for r, command, text in texts if text})


def _needs(commands: Sequence[RoutedCommand]) -> dict[User, Needs]:
    ids: dict[User, list[str]] = {routed.user: [] for routed in commands}
    keys: dict[User, set[ScopedKey]] = {user: set() for user in ids}
    imports: dict[User, set[str]] = {user: set() for user in ids}
    for routed in commands:
        command = routed.command
        ids[routed.user] += command.model_dump(include={"memory_id", "other_id"}, exclude_none=True).values()
        if isinstance(command, Remember | Move) and command.key:
            keys[routed.user].add(ScopedKey(command.scope, command.key))
        if isinstance(command, Remember) and command.imported:
            imports[routed.user].update(command.imported.ids)
    return {user: Needs(memory_ids=ids[user], keys=keys[user], import_ids=imports[user]) for user in ids}


def _drafts(memories: UserMemories, commands: Sequence[RoutedCommand], said: Mapping[str, Description]) -> list[Draft]:
    """Return what the user's commands may compare with other memories: new content, and what they bring back."""
    drafts = []
    for routed in (routed for routed in commands if routed.user == memories.user):
        command, new = routed.command, said.get(_key(routed))
        memory = None if isinstance(command, Remember) else named_by(command, memories)
        if new:
            drafts.append(Draft(new, memory.scope if memory else scope_of(command)))
        elif memory and memory.content and isinstance(command, Move):
            drafts.append(Draft.of(memory))
    return drafts


def _carry_out(
    routed: RoutedCommand, said: Description | None, writer: Writer, done: Mapping[str, Change], now: datetime
) -> Receipt:
    command, key = routed.command, _key(routed)
    outcome = CommandOutcome(command_id=command.command_id or "", command_type=command.type)
    if change := done.get(key):
        outcome.memory_id, outcome.memory_version = change.memory_id, change.version
        outcome.deduplicated = change.action == "reinforce"
    else:
        try:
            memory = carry_out(routed, said, writer, Cause(key, now, command.actor))
        except BadInput as error:
            outcome.code, outcome.reason = error.code, error.reason
        else:
            outcome.memory_id, outcome.memory_version = memory.id, memory.version
            if isinstance(command, Remember):
                first = (
                    memory.imported.observation_id
                    if command.imported and memory.imported
                    else memory.observations[0].id
                )
                outcome.deduplicated = first != key
            else:
                outcome.deduplicated = command.memory_id not in (None, memory.id)
        count_decision(StageName.GRAPH, "refused" if outcome.code else command.type)
    return Receipt(
        **routed.user._asdict(),
        id=key,
        fingerprint=routed.fingerprint,
        outcome=outcome,
        position=routed.position,
        session_id=command.session_id if isinstance(command, Remember) else None,
        scope=scope_of(command),
        created_at=now,
    )
