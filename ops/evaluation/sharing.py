"""What `also` costs: each question is put to its own user alone, and then with another user's memory beside it."""

import asyncio
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from ...client import Client
from ...schemas.settings import Settings
from ...sinks.stores import Stores
from ..console import progress_bar
from ..searching import open_client
from . import context, recall
from .relevance import without_names

_DEPTH = 10
_BUDGETS = (500, 2_000)


class Question(recall.Question, context.Question):
    """It has both evidence and key words."""


class Conversation(recall.Conversation):
    questions: list[Question]  # pyright: ignore[reportIncompatibleVariableOverride]


class Scores(BaseModel):
    recall_at_10: float
    key_words: dict[int, float]  # by the context's budget


class SharingScores(BaseModel):
    """The speakers' names are left out of the questions, since they would give the user away."""

    questions: int
    alone: Scores
    own: Scores  # the answer is the user's, and `also` names another
    shared: Scores  # the answer is in the memory that `also` names


async def evaluate(conversations: Sequence[Conversation], settings: Settings) -> SharingScores:
    """The stack must be empty."""
    async with Stores(settings) as stores:
        await recall.send_turns((conversation.turns for conversation in conversations), stores)
    with open_client(settings) as client:
        return await asyncio.to_thread(score, client, conversations)


def score(client: Client, conversations: Sequence[Conversation]) -> SharingScores:
    return SharingScores(
        questions=sum(len(conversation.questions) for conversation in conversations),
        **{way: _ask_all(client, conversations, way) for way in ("alone", "own", "shared")},
    )


def _ask_all(client: Client, conversations: Sequence[Conversation], way: str) -> Scores:
    asked = [(number, one, question) for number, one in enumerate(conversations) for question in one.questions]
    recalls: list[float] = []
    held: dict[int, list[float]] = {budget: [] for budget in _BUDGETS}
    with progress_bar() as progress:
        for number, conversation, question in progress.track(asked, description=f"Asking: {way}"):
            holder, other = str(number), str((number + 1) % len(conversations))
            user_id, *also = {"alone": [holder], "own": [holder, other], "shared": [other, holder]}[way]
            query = without_names(question, conversation)
            read: dict[str, Any] = {"user_id": user_id, "also": also, "touch": False}
            found = client.search(query, limit=_DEPTH, kinds=["event"], **read)
            recall.refuse_degraded(found.degraded)
            evidence = set(question.evidence)
            recalls.append(sum(hit.user_id == holder and hit.id in evidence for hit in found.results) / len(evidence))
            for budget in _BUDGETS if question.key_words else ():
                text = client.context(query, max_tokens=budget, window=0, **read).text
                held[budget].append(context.key_words_held(question, text))
    key_words = {budget: round(fmean(shares), 4) for budget, shares in held.items() if shares}
    return Scores(recall_at_10=round(fmean(recalls), 4), key_words=key_words)
