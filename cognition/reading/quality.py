"""Whether a segment deserves a chain, and how much it matters. The gate and density start from Athena's formulas."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...schemas.chains import Quality, Verdict
from ...schemas.events import Event, Role
from ..language.small_talk import informative_words
from ..language.text import sentences, stem, words

THRESHOLDS = {"permissive": 0.4, "balanced": 0.5, "strict": 0.7}

_CUES = [
    (re.compile(r"\b(decision|decided|resolved)", re.IGNORECASE), 0.18),
    (re.compile(r"\b(problem|incident|bug|failure|error)", re.IGNORECASE), 0.12),
    (re.compile(r"\b(milestone|launch|release|deadline)", re.IGNORECASE), 0.10),
]
_QUESTION = re.compile(r"[?？]|^\s*(what|how)\b", re.IGNORECASE)
_READ_CHARS = 4_000
_INFORMATIVE_SHARE = 0.2  # of all words; at or below it, the talk may be small talk
_ENOUGH_WORDS = 4  # with this many different informative words from the user, it is never small talk


class _Read(NamedTuple):
    role: Role
    text: str
    length: int
    informative: list[str]


def score_quality(events: Sequence[Event]) -> Quality:
    # A system prompt is not the conversation.
    read = [_read(event) for event in events if (event.role, event.type) != ("system", "message")]
    # Small talk counts for nothing, however long it runs.
    told = [] if _is_small_talk(read) else [one for one in read if one.informative]
    length = sum(one.length for one in told)

    stated = any(one.role == "user" and _states_something(one.text) for one in told)
    coherence = (
        0.8 if length >= 30 else 0.6 if length >= 10 else 0.5 if stated or len(events) == len(told) == 1 else 0.3
    )

    asked = any(one.role == "user" and _QUESTION.search(one.text) for one in told)
    answered = any(one.role == "agent" and len(one.text.encode()) > 100 for one in told)
    completeness = 0.9 if asked and answered else 0.6 if answered or stated else 0.5 if asked else 0.3

    repeated = sum(count > 1 for count in Counter(stem(word) for one in told for word in one.informative).values())
    relevance = 0.2 if length < 5 and not stated else 0.4 if repeated == 0 else 0.6 if repeated < 3 else 0.9

    thoughts, actions = (sum(event.type == kind for event in events) / len(events) for kind in ("thought", "action"))
    depth = round(0.5 + 0.2 * thoughts + 0.15 * actions + (0.15 if thoughts and actions else 0), 4)

    score = round(0.30 * coherence + 0.30 * completeness + 0.25 * relevance + 0.15 * depth, 4)
    return Quality(coherence=coherence, completeness=completeness, relevance=relevance, depth=depth, score=score)


def _read(event: Event) -> _Read:
    text = event.text[:_READ_CHARS]
    return _Read(event.role, text, len(words(text)), informative_words(text))


def _is_small_talk(read: Sequence[_Read]) -> bool:
    """The user's side is weighed separately, because an assistant's pleasantries are long and varied."""

    def is_thin(part: Sequence[_Read]) -> bool:
        return sum(len(one.informative) for one in part) <= _INFORMATIVE_SHARE * sum(one.length for one in part)

    users = [one for one in read if one.role == "user"]
    return is_thin(read) and is_thin(users) and len({word for one in users for word in one.informative}) < _ENOUGH_WORDS


def _states_something(text: str) -> bool:
    return any(
        not _QUESTION.search(sentence) and len(words(sentence)) >= 4 and len(set(informative_words(sentence))) >= 2
        for sentence in sentences(text)
    )


def apply_gate(quality: Quality, statement_count: int, mode: str) -> Verdict:
    if statement_count:
        return Verdict(passed=True, reason="it states a fact")
    passed = quality.score >= THRESHOLDS[mode]
    comparison = "reaches" if passed else "is below"
    return Verdict(
        passed=passed, reason=f"quality {quality.score:.2f} {comparison} the {THRESHOLDS[mode]} of {mode} mode"
    )


def cue_bonus(text: str) -> float:
    return sum(bonus for pattern, bonus in _CUES if pattern.search(text))


def score_importance(events: Sequence[Event], statement_count: int) -> float:
    text = " ".join(event.content[:_READ_CHARS] for event in events)
    return round(min(1.0, 0.35 + cue_bonus(text) + (0.25 if statement_count else 0)), 4)


def score_density(events: Sequence[Event], entities: Sequence[str]) -> float:
    """How much of an agent's work the events hold."""
    worked = any(event.type in ("thought", "action") for event in events)
    observed = any(event.type == "observation" and (event.workflows or event.blob_uri) for event in events)
    services = {event.metadata.get("origin_service") for event in events} - {None}
    return round(0.15 * bool(entities) + 0.20 * worked + 0.25 * observed + 0.20 * (len(services) > 1), 4)
