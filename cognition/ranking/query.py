"""What a query asks for: a subject, and perhaps a speaker and a period."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from ..language.frequency import is_unlisted
from ..language.small_talk import informative_words
from ..language.text import stem
from .keywords import query_terms
from .periods import Period, find_period

# "What did you suggest?", unlike "Can you suggest…?", asks for the assistant's own words.
_ASKS_OF_AGENT = re.compile(
    r"\b(?:(?:did|have|had) you|you(?:'ve)? (?:\w+ed|said|told|gave|wrote)"
    r"|your|assistant)\b",
    re.IGNORECASE,
)
_OF_TALKING = frozenset(
    map(stem, "conversation cover discuss mention recap remind summarise summarize summary topic".split())
)


class Query(NamedTuple):
    text: str
    subject: str  # the text without speakers' names and relative dates, which is what gets matched
    speakers: list[int]
    period: Period | None
    now: datetime  # in the caller's time zone
    is_only_period: bool  # as in "what did we talk about yesterday?"
    asks_of_agent: bool


def read_query(text: str, known_speakers: Mapping[str, int], now: datetime) -> Query:
    """A speaker's name says whose words are wanted. Left in, it would match everyone who greets them."""
    subject, speakers, lowered = text, [], text.lower()
    for name, number in known_speakers.items():
        first = name.split()[0]
        if first.lower() in lowered and len(first) > 1:
            subject, found = re.subn(_name_pattern(name, first), "", subject)
            speakers += [number] if found else []
    period = find_period(text, now.date())
    undated = re.sub(rf"(?i)\b{re.escape(period.phrase)}(?:['’]s)?", "", subject) if period else subject
    if period and period.is_relative:
        subject = undated
    return Query(
        text,
        subject if query_terms(subject) else text,
        speakers,
        period,
        now,
        is_only_period=bool(period) and _OF_TALKING.issuperset(map(stem, informative_words(undated))),
        asks_of_agent=bool(_ASKS_OF_AGENT.search(text)),
    )


def _name_pattern(name: str, first: str) -> str:
    """A name that is also a word, as in Will or Billing Assistant, must be written as a name to count as one."""
    word = re.escape(first.capitalize() if first.islower() else first)
    alone = f"(?i:{word})" if is_unlisted(first.lower()) else rf"(?!^){word}|{word}(?=['’]s)"
    whole = f"(?i:{re.escape(name)})|" if name != first else ""
    return rf"\b(?:{whole}{alone})(?:['’]s)?\b"
