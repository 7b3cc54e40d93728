"""What `only_relevant` costs the right user, and how often it gives another user nothing."""

import asyncio
import re
from collections.abc import Sequence
from statistics import fmean

from pydantic import BaseModel

from ...client import Client
from ...schemas.errors import SetupError
from ...schemas.settings import Settings
from ...sinks.stores import Stores
from ..console import progress_bar
from ..searching import open_client
from .recall import Conversation, Question, refuse_degraded, send_turns

_DEPTH = 10


class RelevanceScores(BaseModel):
    """The speakers' names are left out of the questions, since they would give the user away."""

    questions: int
    recall_at_10: float
    recall_at_10_only_relevant: float
    nothing_for_another_user: float  # each question is put to every other conversation's user


async def evaluate(conversations: Sequence[Conversation], settings: Settings) -> RelevanceScores:
    """The stack must be empty."""
    async with Stores(settings) as stores:
        await send_turns((conversation.turns for conversation in conversations), stores)
    with open_client(settings) as client:
        return await asyncio.to_thread(_ask_all, client, conversations)


def check_several(conversations: Sequence[Conversation]) -> None:
    if len(conversations) < 2:
        raise SetupError("the file has one conversation, and a question must be put to another: give two or more")


def without_names(question: Question, conversation: Conversation) -> str:
    text = question.question
    for name in {turn.speaker for turn in conversation.turns if turn.speaker}:
        text = re.sub(rf"\b{re.escape(name)}\b(?:['’]s?)?", "", text)
    return " ".join(text.split()) or question.question


def _ask_all(client: Client, conversations: Sequence[Conversation]) -> RelevanceScores:
    def ids(query: str, user: int, *, only_relevant: bool, only_events: bool = True) -> list[str]:
        kinds = ("event",) if only_events else None
        found = client.search(
            query, user_id=str(user), limit=_DEPTH, kinds=kinds, only_relevant=only_relevant, touch=False
        )
        refuse_degraded(found.degraded)
        return [hit.id for hit in found.results]

    asked = [(user, one, question) for user, one in enumerate(conversations) for question in one.questions]
    recalls: dict[bool, list[float]] = {False: [], True: []}
    is_empty: list[bool] = []
    with progress_bar() as progress:
        for user, conversation, question in progress.track(asked, description="Asking"):
            query, evidence = without_names(question, conversation), set(question.evidence)
            for only_relevant, shares in recalls.items():
                shares.append(len(evidence.intersection(ids(query, user, only_relevant=only_relevant))) / len(evidence))
            others = (other for other in range(len(conversations)) if other != user)
            is_empty += [not ids(query, other, only_relevant=True, only_events=False) for other in others]
    return RelevanceScores(
        questions=len(asked),
        recall_at_10=round(fmean(recalls[False]), 4),
        recall_at_10_only_relevant=round(fmean(recalls[True]), 4),
        nothing_for_another_user=round(fmean(is_empty), 4),
    )
