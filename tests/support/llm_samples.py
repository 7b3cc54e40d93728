"""A conversation, a model's reply to it and stored memories, for the tests of the LLM reader."""

from datetime import timedelta

from memstream.cognition.reading.reader import Reading
from memstream.ops.evaluation.datasets import Turn, as_events
from memstream.schemas.memories import Memory, Observation

EVENTS = as_events([Turn(content="Ich habe ein Frettchen, Pip."), Turn(role="agent", content="You should try Redis.")])
NOW = EVENTS[0].timestamp  # Thursday 1 January 2026
LINK = {"subject": "user", "subject_kind": "Identities", "predicate": "owns", "relation": "RELATES_TO"}
LINK |= {"object": "Pip", "object_kind": "Identities"}
TRIPLE = LINK | {"turn": 1}
SAID = {"text": "The user owns a ferret, Pip", "turn": 1}
DETAILS = {"category": "profile", "health": False, "refers_to": "", "replaces": [], "triples": [LINK]}
FULL = {"topic": "Pets", "summary": "A ferret.", "importance": 0.7, "statements": [SAID | DETAILS]}
LOCAL = Reading("local topic", "local summary", 0.5, [], "local:test")


def turn(content, **fields):
    return {"content": content} | fields


def events_of(*turns):
    events = as_events([Turn(content="") for _ in turns])
    return [e.model_copy(update=turn(t) if isinstance(t, str) else t) for e, t in zip(events, turns, strict=True)]


def memory(key, content, speaker=None, category="profile"):
    then = NOW - timedelta(days=31)
    seen = {"id": "o", "source": "old", "agent_id": "a", "session_id": None, "confidence": 1, "heat": 1}
    seen = Observation(**seen, speaker=speaker, timestamp=then, recorded_at=then)
    times = {"valid_from": then, "created_at": then, "updated_at": then}
    return Memory(
        id=key, user_id="u", type="long-term", category=category, content=content, observations=[seen], **times
    )
