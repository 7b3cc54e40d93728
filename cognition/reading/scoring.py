"""Scores the sentences of a segment's messages with the selector."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...schemas.events import Event
from ...schemas.memories import SURELY_HEALTH
from ..embedding.embedder import Vector
from ..language.text import is_english
from .own_words import added_clauses, own_sentences
from .selector import Scores, Selector

_WORTH_EMBEDDING = {"user": 0.04, "agent": 0.15}  # by words alone
_FILLER, _CONTRASTING_FILLER = 0.4, 0.1
_SURELY_INSTRUCTS = 0.6


@dataclass
class Scored:
    text: str
    words: Vector | None
    answers: bool
    scores: Scores
    lead_in: "Scored | None" = None
    needs_vector: bool = False
    vector: Vector | None = None

    @property
    def asks(self) -> bool:
        return self.text.endswith(("?", "？"))

    @property
    def is_health(self) -> bool:
        return self.scores.kinds["health"] >= SURELY_HEALTH

    @property
    def surely_instructs(self) -> bool:
        return not self.asks and self.scores.keep * self.scores.kinds["instruction"] >= _SURELY_INSTRUCTS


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
        for text, lead_in, is_listed in own_sentences(event.content):
            if is_listed and event.role == "agent":  # its lists are advice, and most of a long answer
                continue
            text = _without_filler(text, selector) if event.role == "user" else text
            scored.append(score_sentence(text, event.role, selector, answers=answers and not scored))
            if lead_in and event.role == "user":
                scored[-1].lead_in = score_sentence(lead_in, event.role, selector)
        messages.append(Message(event, scored))
    return messages


def _without_filler(text: str, selector: Selector) -> str:
    """Cut the clauses that tell nothing off the end of a run-on sentence."""
    for joint in reversed(added_clauses(text)):
        clause = text[joint.end() :]
        if selector.score(selector.read_words(clause), None, answers=False).keep >= (
            _CONTRASTING_FILLER if joint["contrast"] else _FILLER
        ):
            break
        text = text[: joint.start()]
    return text


def score_sentence(text: str, role: str, selector: Selector, *, answers: bool = False) -> Scored:
    """The words of another language are left out where the sentence's vector can speak for them."""
    words = None if selector.is_multilingual and not is_english(text) else selector.read_words(text)
    scores = selector.score(words, None, answers=answers)
    chance = scores.lesson if role == "agent" else max(scores.keep, 1 - scores.frames["none"])
    is_open = words is None or chance >= _WORTH_EMBEDDING[role]
    return Scored(text, words, answers, scores, needs_vector=bool(selector.dimensions) and is_open)


def awaiting_vectors(messages: Sequence[Message]) -> Iterator[Scored]:
    for sentence in (sentence for message in messages for sentence in message.sentences):
        yield from (part for part in (sentence, sentence.lead_in) if part and part.needs_vector)


def rescore(sentence: Scored, vectors: Mapping[str, Vector], selector: Selector) -> None:
    if selector.dimensions:
        sentence.vector = vectors[sentence.text]
        sentence.scores = selector.score(sentence.words, sentence.vector, answers=sentence.answers)


def is_one_speaker(one: Event, other: Event) -> bool:
    return (one.role, one.name) == (other.role, other.name)
