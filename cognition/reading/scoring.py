"""Scores the sentences of a segment's messages with the selector."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ...schemas.events import Event
from ...schemas.memories import SURELY_HEALTH
from ..embedding.embedder import Vector
from ..language.text import is_english
from .own_words import added_clauses, own_sentences
from .selector import Scores, Selector

_WORTH_EMBEDDING = {"user": 0.04, "agent": 0.15}  # by words alone
_FILLER, _CONTRASTING_FILLER = 0.4, 0.1
_SURELY_INSTRUCTS = 0.6
_QUESTION_MARKS = ("?", "？")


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
        return self.text.endswith(_QUESTION_MARKS)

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


class Unscored(NamedTuple):
    text: str
    role: str = "user"
    answers: bool = False
    lead_in: str | None = None


def score_by_words(segments: Sequence[Sequence[Event]], selector: Selector) -> list[list[Message]]:
    """All the segments' sentences are scored together, which is quicker than one by one."""
    found = [list(_sentences_in(events, selector)) for events in segments]
    scored = iter(score_sentences([one for messages in found for _, own in messages for one in own], selector))
    return [[Message(event, list(islice(scored, len(own)))) for event, own in messages] for messages in found]


def _sentences_in(events: Sequence[Event], selector: Selector) -> Iterator[tuple[Event, list[Unscored]]]:
    """Only people's and agents' own words are read. A system prompt and a tool's output state nothing."""
    asker: Event | None = None
    for event in events:
        if not (event.is_user_message or (event.role == "agent" and event.type != "observation")):
            continue
        answers, own = bool(asker and not is_one_speaker(asker, event)), []
        for text, lead_in, is_listed in own_sentences(event.content):
            if event.role == "user":
                own.append(Unscored(_without_filler(text, selector), "user", answers and not own, lead_in))
            elif not is_listed:  # an agent's lists are advice, and most of a long answer
                own.append(Unscored(text, event.role, answers and not own))
        asker = event if own and own[-1].text.endswith(_QUESTION_MARKS) else None
        yield event, own


def _without_filler(text: str, selector: Selector) -> str:
    """Cut the clauses that tell nothing off the end of a run-on sentence."""
    for joint in reversed(added_clauses(text)):
        (scores,) = selector.score(selector.read_words([text[joint.end() :]]), [False])
        if scores.keep >= (_CONTRASTING_FILLER if joint["contrast"] else _FILLER):
            break
        text = text[: joint.start()]
    return text


def score_sentences(sentences: Sequence[Unscored], selector: Selector) -> list[Scored]:
    """The words of another language are left out where the sentence's vector can speak for them."""
    if not sentences:
        return []
    distinct = dict.fromkeys(one.text for one in sentences)
    readable = [text for text in distinct if not selector.is_multilingual or is_english(text)]
    words_of = dict(zip(readable, selector.read_words(readable), strict=True))
    words = [words_of.get(one.text) for one in sentences]
    all_scores = selector.score(words, [one.answers for one in sentences])
    lead_ins = iter(score_sentences([Unscored(one.lead_in) for one in sentences if one.lead_in], selector))
    scored, reads_vectors = [], bool(selector.dimensions)
    for one, own_words, scores in zip(sentences, words, all_scores, strict=True):
        chance = scores.lesson if one.role == "agent" else max(scores.keep, 1 - scores.frames["none"])
        needs_vector = reads_vectors and (own_words is None or chance >= _WORTH_EMBEDDING[one.role])
        lead_in = next(lead_ins) if one.lead_in else None
        scored.append(Scored(one.text, own_words, one.answers, scores, lead_in, needs_vector))
    return scored


def awaiting_vectors(messages: Iterable[Message]) -> list[Scored]:
    parts = (part for message in messages for one in message.sentences for part in (one, one.lead_in))
    return [part for part in parts if part and part.needs_vector]


def rescore(sentences: Sequence[Scored], vectors: Mapping[str, Vector], selector: Selector) -> None:
    if selector.dimensions:
        own = [vectors[one.text] for one in sentences]
        all_scores = selector.score([one.words for one in sentences], [one.answers for one in sentences], own)
        for sentence, vector, scores in zip(sentences, own, all_scores, strict=True):
            sentence.vector, sentence.scores = vector, scores


def is_one_speaker(one: Event, other: Event) -> bool:
    return (one.role, one.name) == (other.role, other.name)
