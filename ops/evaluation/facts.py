"""What is remembered: the share of the words that are asked for later, against the share of all words that is kept."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...schemas.ids import DEFAULT, User
from ...schemas.memories import Memory
from ...schemas.settings import Settings
from ...sinks.stores import Stores
from . import recall
from .datasets import read_dataset, share

_SHORTEST_KEY_WORD = 4  # of a preference


class Turn(recall.Turn):
    key_words: list[str] = Field(default_factory=list, exclude=True)


class Wanted(BaseModel):
    """Words that the memories of these turns should hold."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    evidence: list[str]
    key_words: list[str] = Field(default_factory=list)


class Sample(BaseModel):
    turns: list[Turn] = Field(min_length=1)
    questions: list[Wanted] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _from_one_message(cls, row: Any) -> Any:
        if not isinstance(row, dict) or "turns" in row:
            return row
        if not isinstance(text := row.get("preference", row.get("content")), str):
            raise ValueError("a line needs `turns`, `preference` or `content`")
        own = [word for word in words_of(text) if len(word) >= _SHORTEST_KEY_WORD] if "preference" in row else []
        return {"turns": [{"id": "0", "content": text, "key_words": own}]}

    @model_validator(mode="after")
    def _ids_are_sound(self) -> Self:
        recall.check_ids(self.turns, [turn for question in self.questions for turn in question.evidence])
        return self

    @property
    def wanted(self) -> list[Wanted]:
        of_turns = (Wanted(evidence=[turn.id], key_words=turn.key_words) for turn in self.turns)
        return [one for one in (*self.questions, *of_turns) if one.key_words]


class Drawn(BaseModel):
    content: str
    category: str
    speaker: str | None
    source: str


class FactScores(BaseModel):
    samples: int
    memories: int
    key_words_kept: float | None  # None when the file has no key words
    words_kept: float
    with_any_memory: float  # the share of the samples
    superseded: float  # the share of the memories, as is the next
    flagged: float
    categories: dict[str, int]
    drawn: list[Drawn]


def read_samples(path: Path) -> list[Sample]:
    return read_dataset(path, Sample)


async def evaluate(samples: Sequence[Sample], settings: Settings, draw: int = 0) -> FactScores:
    """The stack must be empty. Each sample is one user, whose speakers are told apart by name."""
    async with Stores(settings) as stores:
        await recall.send_turns((sample.turns for sample in samples), stores)
        held = [await stores.mongo.memories.of_user(User(DEFAULT, str(number))) for number in range(len(samples))]
    return score(samples, held, draw)


def score(samples: Sequence[Sample], held: Sequence[Sequence[Memory]], draw: int = 0) -> FactScores:
    """`held` has each sample's memories. Those that a later one replaced count too, since `as_of` finds them."""
    kept = [_kept(wanted, own) for sample, own in zip(samples, held, strict=True) for wanted in sample.wanted]
    said = sum(len(words_of(turn.content)) for sample in samples for turn in sample.turns if turn.role == "user")
    pairs = [(sample, memory) for sample, own in zip(samples, held, strict=True) for memory in own]
    memories = [memory for _, memory in pairs]
    pairs.sort(key=lambda pair: (pair[1].user_id, pair[1].content))
    return FactScores(
        samples=len(samples),
        memories=len(memories),
        key_words_kept=round(fmean(kept), 4) if kept else None,
        words_kept=round(share(sum(len(words_of(memory.content)) for memory in memories), said), 4),
        with_any_memory=round(share(sum(map(bool, held)), len(samples)), 4),
        superseded=round(share(sum(memory.status == "superseded" for memory in memories), len(memories)), 4),
        flagged=round(share(sum(bool(memory.contradicts) for memory in memories), len(memories)), 4),
        categories=Counter(memory.category for memory in memories),
        drawn=[_drawn(*pair) for pair in random.Random(0).sample(pairs, min(draw, len(pairs)))],
    )


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _kept(wanted: Wanted, memories: Sequence[Memory]) -> float:
    own = (memory for memory in memories if not set(wanted.evidence).isdisjoint(memory.sources))
    key_words = {word.lower() for word in wanted.key_words}
    return len(key_words & {word for memory in own for word in words_of(memory.content)}) / len(key_words)


def _drawn(sample: Sample, memory: Memory) -> Drawn:
    source = next(turn.content for turn in sample.turns if turn.id == memory.sources[0])
    return Drawn(content=memory.content, category=memory.category, speaker=memory.speaker, source=source)
