"""What became of one event, and why."""

from collections.abc import Iterator

from ..cognition.lifecycle.heat import heat
from ..schemas.base import Model, utc_now
from ..schemas.chains import Chain, Cut, Segment
from ..schemas.events import Event
from ..schemas.ids import User
from ..schemas.memories import Memory
from ..schemas.results import DeadLetter
from ..sinks.dead_letters import read_letters
from ..sinks.stores import Stores

_CUT_REASONS = {
    "topic": "the topic changed",
    "size": "it reached the size cap",
    "gap": "there was a gap in event time",
    "idle": "the session went silent",
    "close": "it was told to close",
}


class Explanation(Model):
    event: Event | None = None
    cut: Cut | None = None
    segment: Segment | None = None
    chain: Chain | None = None
    heat: float | None = None
    facts: list[Memory] = []  # noqa: RUF012 - pydantic copies defaults
    dead_letters: list[DeadLetter] = []  # noqa: RUF012


async def explain_event(stores: Stores, user: User, event_id: str) -> Explanation:
    mongo, found = stores.mongo, Explanation()
    key = user.event_key(event_id)
    found.event = await mongo.events.one(user, key)
    if found.event and (key := found.event.segment_id):
        found.cut = await mongo.cuts.one(user, key)
        found.segment = await mongo.segments.one(user, key)
    if found.segment and (key := found.segment.chain_id):
        found.chain = await mongo.chains.one(user, key)
        found.heat = found.chain and heat(found.chain, utc_now(), stores.settings)
    found.facts = await mongo.memories.from_events({user: [event_id]})

    letters = (entry.letter for entry in await read_letters(stores))
    found.dead_letters = [letter for letter in letters if (letter.user, letter.event_id) == (user, event_id)]
    return found


def describe_steps(found: Explanation, promoter_threshold: float) -> Iterator[tuple[str, str]]:
    for letter in found.dead_letters:
        yield "dead letter", f"{letter.code} at {letter.source}: {letter.reason}"
    event, cut, segment, chain = found.event, found.cut, found.segment, found.chain
    if event is None:
        return
    scope = f" of scope {event.scope}" if event.scope else ""
    yield "event", f"{event.role}, in session {event.session_id}{scope}: {event.text[:300]}"
    yield "position", f"{event.source}; number {event.seq} for this user"
    if cut is None:
        yield "segment", "still open: it closes when the topic changes, after silence, or on `drain --close`"
        return
    score = "" if cut.score is None else f" (probability {cut.score:.2f})"
    yield "segment", f"{cut.id}, {len(cut.event_keys)} events; closed because {_CUT_REASONS[cut.reason]}{score}"
    if segment is None:
        yield "gate", "waiting for formation"
        return
    fallback = f" (the LLM was tried: {segment.fallback})" if segment.fallback else ""
    yield "summary", f"{segment.summary}\nby the method {segment.method}{fallback}"
    yield "gate", f"{'passed' if segment.gate.passed else 'rejected'}: {segment.gate.reason}"
    if chain is None:
        yield "chain", f"none; the event stays in the log, and its segment is {segment.status}"
        return
    yield "chain", f"{chain.id} ({chain.status}), {chain.topic}; {segment.placement}"
    promotion = next((member.promotion for member in chain.members if member.segment_id == segment.id), None)
    promoted = f"promoted at {promotion.heat:.2f}" if promotion else f"not promoted, which needs {promoter_threshold}"
    yield "heat", f"{found.heat:.2f} now, with recall strength {chain.recall_strength:g}; {promoted}"
    yield (
        "facts",
        "\n".join(f"{m.content} ({m.category}, {m.status}, seen {len(m.sources)}x)" for m in found.facts) or "none",
    )
