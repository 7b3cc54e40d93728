"""Pairs of statements through the real write path: is the later merged, does it retire the earlier, or do both stay?"""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, get_args

import orjson
from pydantic import BaseModel, BeforeValidator

from ...schemas.commands import Content, Remember, Verdict
from ...schemas.ids import DEFAULT, User
from ...schemas.memories import Memory
from ...schemas.settings import Settings
from ...schemas.topics import Topic
from ...sinks.kafka.publisher import Outgoing
from ...sinks.stores import Stores
from ..drain import drain
from .datasets import share

Route = Literal["remember", "chat"]
Outcome = Literal["supersedes", "duplicate", "compatible", "flagged", "reversed", "missed"]

_START = datetime(2026, 1, 1, tzinfo=UTC)
_PATIENCE_SECONDS = 300


class Pair(BaseModel):
    earlier: Content
    later: Content
    label: Annotated[Verdict, BeforeValidator(lambda label: str(label).strip().lower())]


class Mistake(Pair):
    outcome: Outcome


class UpdateScores(BaseModel):
    pairs: int
    accuracy: float
    compatible_lost: float  # the share of compatible pairs that were merged, or of which one was retired
    flagged: int
    right_by_label: dict[str, float]
    mistakes: list[Mistake]


async def evaluate(pairs: Sequence[Pair], settings: Settings, route: Route) -> UpdateScores:
    """The stack must be empty. Each pair has its own user, who says the two a month apart."""
    users = [User(DEFAULT, str(number)) for number in range(len(pairs))]
    async with Stores(settings) as stores:
        await stores.publisher.publish(
            _say(user, name, getattr(pair, name), _START + timedelta(days=30 * month), route)
            for month, name in enumerate(("earlier", "later"))
            for user, pair in zip(users, pairs, strict=True)
        )
        await drain(stores, _PATIENCE_SECONDS, close=True)
        return score(pairs, [outcome_of(await stores.mongo.memories.of_user(user)) for user in users])


def _say(user: User, name: str, content: str, time: datetime, route: Route) -> Outgoing:
    if route == "chat":
        event = user._asdict() | {"event_id": name, "content": content, "timestamp": time}
        return Outgoing(Topic.EVENTS, orjson.dumps(event), user)
    command = Remember(**user._asdict(), command_id=name, content=content, timestamp=time, memory_type="long-term")
    return Outgoing(Topic.COMMANDS, command, user)


def outcome_of(memories: Sequence[Memory]) -> Outcome:
    earlier, later = ([memory for memory in memories if name in memory.sources] for name in ("earlier", "later"))
    if not (earlier and later):
        return "missed"  # in chat, one of them gave no fact
    if any(memory.status == "superseded" for memory in later):
        return "reversed"
    if any(memory.status == "superseded" for memory in earlier):
        return "supersedes"
    if any("later" in memory.sources for memory in earlier):
        return "duplicate"
    return "flagged" if any(memory.contradicts for memory in memories) else "compatible"


def score(pairs: Sequence[Pair], outcomes: Sequence[Outcome]) -> UpdateScores:
    """Both memories of a flagged pair are kept, so flagging counts as `compatible`."""
    wrong: list[tuple[Pair, Outcome]] = [
        (p, got)
        for p, got in zip(pairs, outcomes, strict=True)
        if p.label != ("compatible" if got == "flagged" else got)
    ]
    labels, missed = Counter(pair.label for pair in pairs), Counter(pair.label for pair, _ in wrong)
    lost = sum(pair.label == "compatible" and got != "missed" for pair, got in wrong)
    return UpdateScores(
        pairs=len(pairs),
        accuracy=round(1 - share(len(wrong), len(pairs)), 4),
        compatible_lost=round(share(lost, labels["compatible"]), 4),
        flagged=outcomes.count("flagged"),
        right_by_label={
            label: round(1 - missed[label] / labels[label], 4) for label in get_args(Verdict) if labels[label]
        },
        mistakes=[Mistake(**dict(pair), outcome=got) for pair, got in wrong],
    )
