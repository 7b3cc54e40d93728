"""What a context holds: the share of a question's key words in the text that `/context` gives for it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from ...client import Client
from ...schemas.errors import SetupError
from ...schemas.settings import Settings
from ...sinks.stores import Stores
from ..console import progress_bar
from ..searching import open_client
from .datasets import read_dataset
from .facts import words_of
from .recall import Turn, check_ids, refuse_degraded, send_turns

_NEW_SESSION = "a new session"
_SHORTEST_KEY_WORD = 5  # of a preference
_REQUESTS_PER_PREFERENCE = 5
_FIRST_DAY = datetime(2026, 1, 1, 9, tzinfo=UTC)


class Question(BaseModel):
    question: str = Field(pattern=r"\S")
    key_words: list[str] = Field(default_factory=list)


class History(BaseModel):
    """What one user has said, and what is then asked."""

    turns: list[Turn] = Field(min_length=1)
    questions: list[Question] = Field(default_factory=list)

    @model_validator(mode="after")
    def _ids_are_distinct(self) -> Self:
        check_ids(self.turns, [])
        return self


class Preference(BaseModel):
    topic: str
    preference: str
    question: str = Field(pattern=r"\S")

    @property
    def asked(self) -> Question:
        own = set(words_of(self.preference)) - set(words_of(self.question))
        return Question(question=self.question, key_words=sorted(w for w in own if len(w) >= _SHORTEST_KEY_WORD))


class Request(BaseModel):
    content: str


class _AnyLine(BaseModel):
    preference: str | None = None


class AtBudget(BaseModel):
    max_tokens: int
    key_words: float
    mean_tokens: float
    p95_ms: float


class ContextScores(BaseModel):
    users: int
    turns: int
    questions: int  # those with key words
    budgets: list[AtBudget]
    search_p95_ms: float  # for the same questions


def read_histories(path: Path, requests: Path | None, *, pool: bool) -> list[History]:
    """Read conversations, or else preferences, which need `requests` to stand between them."""
    if read_dataset(path, _AnyLine)[0].preference is None:
        histories = read_dataset(path, History)
    elif requests:
        histories = from_preferences(read_dataset(path, Preference), read_dataset(requests, Request))
    else:
        raise SetupError(f"{path} holds preferences: give --requests FILE, whose messages are sent between them")
    if not any(question.key_words for history in histories for question in history.questions):
        raise SetupError(f"{path} has no question with `key_words`")
    return [pooled(histories)] if pool else histories


def pooled(histories: Sequence[History]) -> History:
    """Make one user of them all. Each keeps its own sessions."""
    turns = [
        turn.model_copy(update={"id": f"{number}:{turn.id}", "session": f"{number}:{turn.session}"})
        for number, history in enumerate(histories)
        for turn in history.turns
    ]
    return History(turns=turns, questions=[question for history in histories for question in history.questions])


def from_preferences(preferences: Sequence[Preference], requests: Sequence[Request]) -> list[History]:
    """Each user states one preference on every topic. A topic that has run out is stated again, but not asked."""
    by_topic: dict[str, list[Preference]] = defaultdict(list)
    for preference in preferences:
        by_topic[preference.topic].append(preference)
    histories, fillers = [], cycle(request.content for request in requests)
    for user in range(max(map(len, by_topic.values()))):
        turns: list[Turn] = []
        for day, stated in enumerate(by_topic.values()):
            texts = [stated[user % len(stated)].preference, *islice(fillers, _REQUESTS_PER_PREFERENCE)]
            for minute, text in enumerate(texts):
                said_at = _FIRST_DAY + timedelta(days=day, minutes=minute)
                turns.append(Turn(id=f"{day}:{minute}", session=str(day), timestamp=said_at, content=text))
        questions = [stated[user].asked for stated in by_topic.values() if user < len(stated)]
        histories.append(History(turns=turns, questions=questions))
    return histories


def key_words_held(question: Question, text: str) -> float:
    wanted = {word.lower() for word in question.key_words}
    return len(wanted.intersection(words_of(text))) / len(wanted)


async def evaluate(histories: Sequence[History], settings: Settings, budgets: Sequence[int]) -> ContextScores:
    """The stack must be empty."""
    async with Stores(settings) as stores:
        sent = await send_turns((history.turns for history in histories), stores)
    with open_client(settings) as client:
        return await asyncio.to_thread(_ask_all, client, histories, budgets, sent)


def _ask_all(client: Client, histories: Sequence[History], budgets: Sequence[int], turns: int) -> ContextScores:
    asked = [(str(user), q) for user, history in enumerate(histories) for q in history.questions if q.key_words]
    for user in dict.fromkeys(user for user, _ in asked):
        client.search("load the index", user_id=user, touch=False)  # so that no timed read pays for it
    searches: list[float] = []
    contexts: dict[int, list[tuple[float, int, float]]] = {budget: [] for budget in budgets}
    with progress_bar() as progress:
        for user, question in progress.track(asked, description="Asking"):
            read: dict[str, Any] = {"query": question.question, "user_id": user, "touch": False}
            for budget, results in contexts.items():
                started = time.perf_counter()
                found = client.context(**read, session_id=_NEW_SESSION, max_tokens=budget)
                seconds = time.perf_counter() - started
                refuse_degraded(found.degraded)
                results.append((key_words_held(question, found.text), found.tokens, seconds))
            started = time.perf_counter()
            client.search(**read)
            searches.append(time.perf_counter() - started)
    return ContextScores(
        users=len(histories),
        turns=turns,
        questions=len(asked),
        budgets=[_at_budget(budget, results) for budget, results in contexts.items()],
        search_p95_ms=_p95_ms(searches),
    )


def _at_budget(budget: int, results: Sequence[tuple[float, int, float]]) -> AtBudget:
    held, tokens, seconds = zip(*results, strict=True)
    return AtBudget(
        max_tokens=budget, key_words=round(fmean(held), 4), mean_tokens=round(fmean(tokens)), p95_ms=_p95_ms(seconds)
    )


def _p95_ms(seconds: Sequence[float]) -> float:
    return round(1000 * float(np.percentile(seconds, 95)), 1)
