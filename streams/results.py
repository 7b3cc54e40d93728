"""Stored documents as messages on the result topics.

A message's id comes from its type, its subject and what caused it, so a replay repeats the id.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, get_args

from ..cognition.redaction import redact
from ..schemas.base import Scoped, in_parts, utc_now
from ..schemas.chains import Chain, Segment
from ..schemas.erasure import ErasedItem, ErasedKind
from ..schemas.errors import BadInput
from ..schemas.ids import User, digest
from ..schemas.internal import FlaggedPair, Purge
from ..schemas.memories import Change, FactState
from ..schemas.results import (
    ERASURE_FAILED,
    ChainRemovedResult,
    ChainResult,
    ChainState,
    CommandOutcome,
    CommandResult,
    Erased,
    ErasedResult,
    FactResult,
    MemoryPromotedResult,
    PromotedSegment,
    RemovedChain,
    SegmentResult,
    SegmentState,
)
from ..schemas.topics import Topic
from ..sinks.kafka.publisher import Outgoing

_IDS_PER_MESSAGE = 5_000
_TOPICS = {"chain.promoted": Topic.PROMOTIONS, "chain.archived": Topic.ARCHIVES, "segment.archived": Topic.ARCHIVES}


def _envelope(kind: str, owner: Scoped | User, subject_id: str, version: int, cause: str) -> dict[str, Any]:
    return {
        "id": digest(kind, owner.tenant_id, owner.user_id, subject_id, cause),
        "type": kind,
        "tenant_id": owner.tenant_id,
        "user_id": owner.user_id,
        "subject_id": subject_id,
        "version": version,
        "occurred_at": utc_now(),
    }


def chain_result(kind: str, chain: Chain, cause: str) -> Outgoing:
    state = ChainState(
        **dict(chain),
        chain_id=chain.id,
        segment_ids=[member.segment_id for member in chain.members],
        promoted=[
            PromotedSegment(segment_id=member.segment_id, heat=member.promotion.heat, version=member.promotion.version)
            for member in chain.members
            if member.promotion
        ],
    )
    result = ChainResult(**_envelope(kind, chain, chain.id, chain.version, cause), data=state)
    return Outgoing(_TOPICS.get(kind, Topic.CHAINS), result, chain.user)


def segment_result(kind: str, segment: Segment) -> Outgoing:
    state = SegmentState(**dict(segment), segment_id=segment.id)
    result = SegmentResult(**_envelope(kind, segment, segment.id, segment.version, str(segment.version)), data=state)
    return Outgoing(_TOPICS.get(kind, Topic.CHAINS), result, segment.user)


def chain_removed(item: ErasedItem) -> Outgoing:
    envelope = _envelope("chain.removed", item, item.subject_id, item.version, "")
    result = ChainRemovedResult(**envelope, data=RemovedChain(chain_id=item.subject_id))
    return Outgoing(Topic.CHAINS, result, item.user)


def change_results(change: Change) -> list[Outgoing]:
    if not change.result:
        return []
    user, state, subject = change.user, change.after, (change.memory_id, change.version, change.id)
    if state.type == "short-term":  # a key has left the long-term tier. No erasure could call its new text back
        state = _without_text(change.memory_id, "deleted", change.created_at)
    messages = [Outgoing(Topic.FACTS, FactResult(**_envelope(change.result, user, *subject), data=state), user)]
    if change.action == "promote":
        promoted = MemoryPromotedResult(**_envelope("memory.promoted", user, *subject), data=state)
        messages.append(Outgoing(Topic.PROMOTIONS, promoted, user))
    for other_id in state.contradicts if change.action == "flag" else ():
        pair = FlaggedPair(
            **user._asdict(), memory_id=change.memory_id, other_id=other_id, flagged_at_version=change.version
        )
        messages.append(Outgoing(Topic.TO_FORMATION, pair, user))
    return messages


def _without_text(memory_id: str, reason: Literal["deleted", "erased"], time: datetime) -> FactState:
    times = dict.fromkeys(("valid_from", "created_at", "updated_at"), time)
    return FactState.model_validate(
        {"memory_id": memory_id, "type": "long-term", "status": reason, "reason": reason, "content": ""} | times
    )


def fact_erased(item: ErasedItem, time: datetime) -> Outgoing:
    state = _without_text(item.subject_id, "erased", time)
    result = FactResult(**_envelope("fact.removed", item, item.subject_id, item.version, ""), data=state)
    return Outgoing(Topic.FACTS, result, item.user)


def erased_results(topic: Topic, purge: Purge, erased_items: Sequence[ErasedItem]) -> list[Outgoing]:
    """Return the `erased` messages. A later purge has no command to name, and sends none."""
    if not (command := purge.command):
        return []
    messages = []
    for number, part in enumerate(in_parts([c for c in erased_items if c.removed], _IDS_PER_MESSAGE) or [[]]):
        erased = Erased(
            command_id=command.command_id or "",
            scope=command.extent,
            scope_name=command.scope,
            session_id=command.session_id,
            event_id=command.event_id,
            before=command.before,
            **{f"{kind}_ids": [c.subject_id for c in part if c.kind == kind] for kind in get_args(ErasedKind)},
        )
        subject_id = f"{erased.command_id}#{number}" if number else erased.command_id
        result = ErasedResult(**_envelope("erased", purge, subject_id, 1, topic), data=erased)
        messages.append(Outgoing(topic, result, purge.user))
    return messages


def command_result(user: User, outcome: CommandOutcome) -> Outgoing:
    kind = "command.failed" if outcome.code else "command.succeeded"
    version = 0 if outcome.code == ERASURE_FAILED else 1  # so that the success of a second try wins
    result = CommandResult(**_envelope(kind, user, outcome.command_id, version, outcome.code or ""), data=outcome)
    return Outgoing(Topic.RESULTS, result, user)


def command_refused(user: User, command_id: str, kind: str, error: BadInput) -> Outgoing:
    outcome = CommandOutcome(command_id=command_id, command_type=kind, code=error.code, reason=redact(error.reason))
    return command_result(user, outcome)
