"""Scores the sentences of a segment's messages with the selector."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...schemas.events import Event
from ..embedding.embedder import Vector
from ..language.text import is_english
from .features import features
from .own_words import own_sentences
from .selector import Scores, Selector

_WORTH_EMBEDDING = {"user": 0.04, "agent": 0.15}  # by words alone


@dataclass
class Scored:
    text: str
    features: list[str]
    scores: Scores
    lead_in: "Scored | None" = None
    needs_vector: bool = False
    vector: Vector | None = None

    @property
    def asks(self) -> bool:
        return self.text.endswith(("?", "？"))


@dataclass
class Message:
    event: Event
    sentences: list[Scored]


def score_by_words(events: Sequence[Event], selector: Selector) -> list[Message]:
    """Only people's and agents' own words are read. A system prompt and a tool's output state nothing."""
    messages: list[Message] = []
    for event in events:
        if not (event.is_user_message or (event.role == "agent" and event.type != "observation")):
            continue
        before = messages[-1] if messages and not is_one_speaker(messages[-1].event, event) else None
        answers, scored = bool(before and before.sentences and before.sentences[-1].asks), []
        for text, lead_in in own_sentences(event.content):
            scored.append(score_sentence(text, event.role, selector, answers=answers and not scored))
            if lead_in and event.role == "user":
                scored[-1].lead_in = score_sentence(lead_in, event.role, selector)
        messages.append(Message(event, scored))
    return messages


def score_sentence(text: str, role: str, selector: Selector, *, answers: bool = False) -> Scored:
    found = features(text, answers)
    scores = selector.by_words.score(found)
    chance = scores.lesson if role == "agent" else max(scores.keep, 1 - scores.frames["none"])
    is_open = chance >= _WORTH_EMBEDDING[role] or (selector.is_multilingual and not is_english(text))
    return Scored(text, found, scores, needs_vector=bool(selector.with_vectors) and is_open)


def awaiting_vectors(messages: Sequence[Message]) -> Iterator[Scored]:
    for sentence in (sentence for message in messages for sentence in message.sentences):
        yield from (part for part in (sentence, sentence.lead_in) if part and part.needs_vector)


def rescore(sentence: Scored, vectors: Mapping[str, Vector], selector: Selector) -> None:
    if selector.with_vectors:
        sentence.vector = vectors[sentence.text]
        sentence.scores = selector.with_vectors.score(sentence.features, sentence.vector)


def is_one_speaker(one: Event, other: Event) -> bool:
    return (one.role, one.name) == (other.role, other.name)
