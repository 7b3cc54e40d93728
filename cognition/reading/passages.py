"""Joins each kept sentence to the neighbours that it needs in order to make sense."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...schemas.events import Event
from ...schemas.facts import Triple
from ..language.small_talk import informative_words
from ..language.text import words
from ..redaction import REDACTED
from .references import is_vague, may_point_back, opens_with_pronoun, points_back
from .scoring import Scored

MAX_CHARS = 600  # a longer sentence is data, or a pasted text
_REMARK_WORDS = 3  # such as "Thanks, Ana!"
_MAX_JOINED_CHARS, _MAX_CONTEXT = 400, 2  # the second counts sentences
# The least probability of leaning at which a sentence takes its neighbour, and at which it is lost if it has none.
_LEANS, _MAY_LEAN = 0.5, 0.1  # the second is enough with a pronoun, or within one story
_LOST, _LOST_IF_VAGUE = 0.8, 0.5
_SURELY_EPISODE = 0.75


@dataclass
class Passage:
    """A kept sentence, with its neighbours if they need each other."""

    sentences: list[Scored]
    triples: list[Triple] = field(default_factory=list)
    question: tuple[Event, Scored] | None = None  # what it answers

    @property
    def text(self) -> str:
        *first, last = (sentence.text for sentence in self.sentences)
        own = " ".join([*(f"{text}." if text[-1].isalnum() or text[-1] == "%" else text for text in first), last])
        return f"[{self.question[1].text}] {own}" if self.question else own


def passages_of(
    judged: Sequence[tuple[Scored, list[Triple], bool]], question: tuple[Event, Scored] | None
) -> list[Passage]:
    """Take each sentence of a message with its triples, and with whether it is worth keeping."""
    passages: list[Passage] = []
    sentences, last_kept = [sentence for sentence, *_ in judged], -1
    for place, (sentence, triples, is_kept) in enumerate(judged):
        if not is_kept or len(sentence.text) > MAX_CHARS or not words(sentence.text.replace(REDACTED, "")):
            continue
        if passages and _continues(passages[-1], since := sentences[last_kept + 1 : place + 1]):
            passages[-1].sentences += since
            passages[-1].triples += triples
        elif passage := _start(sentence, triples, sentences[:place], question):
            passages.append(passage)
        else:
            continue
        last_kept = place
    return passages


def _continues(passage: Passage, since: Sequence[Scored]) -> bool:
    """Say whether the last of the sentences since a passage belongs to it."""
    if len(since) > _MAX_CONTEXT or len(passage.text) + sum(len(one.text) for one in since) > _MAX_JOINED_CHARS:
        return False
    # Joining two kept sentences costs no words. Only episodes join so easily, as a fact must be able to change alone.
    is_one_story = len(since) == 1 and _is_episode(passage.sentences[-1]) and _is_episode(since[0])
    return all(map(leans, since)) or (is_one_story and since[0].scores.leans >= _MAY_LEAN)


def _is_episode(sentence: Scored) -> bool:
    return sentence.scores.kinds["past"] + sentence.scores.kinds["upcoming"] >= _SURELY_EPISODE


def _start(
    sentence: Scored, triples: list[Triple], earlier: Sequence[Scored], question: tuple[Event, Scored] | None
) -> Passage | None:
    """A sentence that leans takes the question that it answers, or the sentence before it. With neither, it is lost."""
    if not leans(sentence):
        return Passage([sentence], [*triples])
    is_health = sentence.is_health
    context = earlier[-_MAX_CONTEXT:] if earlier and leans(earlier[-1]) else earlier[-1:]
    text = " ".join(one.text for one in context)
    if question and not any(informative_words(one.text) for one in earlier if len(words(one.text)) > _REMARK_WORDS):
        if is_health or not is_vague(question[1].text):
            return Passage([*earlier[-1:], sentence], [*triples], question)
    elif informative_words(text) and len(text) <= _MAX_JOINED_CHARS and (is_health or not is_vague(text)):
        return Passage([*context, sentence], [*triples])
    names_nothing = is_vague(sentence.text) or opens_with_pronoun(sentence.text)
    is_lost = sentence.scores.leans >= (_LOST_IF_VAGUE if names_nothing else _LOST) and not (triples or is_health)
    return None if is_lost else Passage([sentence], [*triples])


def leans(sentence: Scored) -> bool:
    is_bare_answer = sentence.answers and len(words(sentence.text)) < _REMARK_WORDS and not sentence.is_health
    if is_bare_answer or sentence.scores.leans >= _LEANS:
        return True
    may_lean = sentence.scores.leans >= _MAY_LEAN and may_point_back(sentence.text)
    return (may_lean or points_back(sentence.text)) and not sentence.surely_instructs
