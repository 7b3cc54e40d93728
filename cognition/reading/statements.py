"""Chooses the statements of a segment from its scored sentences. A statement keeps its speaker's own words."""

import re
from collections.abc import Sequence
from datetime import datetime

from ...schemas.events import Event
from ...schemas.facts import Category, Days, Description, Entity, Statement, Triple
from ...schemas.memories import EVENT_CLOCK_SLACK, SURELY_HEALTH
from ..language.dates import days_named
from ..language.small_talk import informative_words
from ..language.text import words
from .passages import MAX_CHARS, Passage, leans, passages_of
from .scoring import Message, Scored, is_one_speaker
from .selector import Frame, Kind
from .triples import THE_USER, TripleFinder

# The least probability at which a sentence is kept.
_KEEP = 0.7
_KEEP_EPISODE = 0.3  # a needless episode fades, where a needless line of the profile stays
_KEEP_HEALTH = 0.3
_KEEP_WITH_TRIPLE = 0.1  # a triple is a second opinion
_KEEP_QUESTION = 0.9
_LONG_WORDS = 25  # a longer episode costs many words in a context, so it must pass _KEEP
_KEEP_BRIEF, _FEWEST_WORDS = 0.85, 3  # it has fewer informative words than that
_STANDS_ALONE = 0.2  # a brief sentence that leans less than this need only pass _KEEP
_KEEP_ANSWER = 0.35  # as brief, but it comes with its question
_KEEP_LESSON = 0.6
_INSTRUCTS = 0.5
_KEEP_INSTRUCTION_AMONG_PEOPLE = 0.9
_FRAME: dict[Frame, float] = {"next": 0.6, "previous": 0.7, "role": 0.7}
_SURE_TENSE = 0.75
_MAX_STATEMENTS_PER_EVENT = 50
_DOCUMENT_CHARS = 2_000
# "The canteen closes at two" may last, but it is not about the speaker, so it has no place in the profile.
_IMPERSONAL = re.compile(r"(?:the|there)\b(?!.*\b(?:I|me|my|we|us|our|user)\b)", re.IGNORECASE | re.DOTALL)
_CATEGORIES: dict[Category, tuple[Kind, ...]] = {
    "profile": ("profile", "health"),
    "instruction": ("instruction",),
    "episode": ("past", "upcoming"),
}


def choose_statements(messages: Sequence[Message], *, english_vectors: bool) -> list[Statement]:
    finder, in_role, statements = TripleFinder(), set(), []
    among_people = len({m.event.name for m in messages}) > 1 and all(m.event.role != "agent" for m in messages)
    for place, message in enumerate(messages):
        event, own = message.event, message.sentences
        if event.role == "agent":
            finder.hear_agent(event.content)
            passages = [] if in_role else passages_of([(s, [], _is_lesson(s, event)) for s in own], None)
        else:
            own = [] if event.name in in_role else _outside_frames(own)
            if any(_frame(sentence) == "role" for sentence in message.sentences):
                in_role.add(event.name)
            speaker = Entity(name=event.name, kind="Identities") if event.name and event.name.strip() else THE_USER
            found = [
                finder.read(s.text, speaker, s.vector if english_vectors else None, names_only=_is_never_kept(s))
                for s in own
            ]
            finder.end_message()
            judged = [(s, triples, _is_worth_keeping(s, triples)) for s, triples in zip(own, found, strict=True)]
            passages = passages_of(judged, _question_before(messages, place))
        stated = (_statement(one, message, among_people) for one in passages[:_MAX_STATEMENTS_PER_EVENT])
        statements += filter(None, stated)
    return statements


def _frame(sentence: Scored) -> Frame:
    for part in filter(None, (sentence, sentence.lead_in)):
        for frame, least in _FRAME.items():
            if part.scores.frames[frame] >= least:
                return frame
    return "none"


def _outside_frames(sentences: Sequence[Scored]) -> list[Scored]:
    """Leave out what is handed over to be worked on, and what is made up."""
    own: list[Scored] = []
    for sentence in sentences:
        if (frame := _frame(sentence)) == "none":
            own.append(sentence)
        elif frame == "previous" and not sentence.lead_in:
            own = []
        else:
            break
    return own


def _question_before(messages: Sequence[Message], place: int) -> tuple[Event, Scored] | None:
    if not place or is_one_speaker((before := messages[place - 1]).event, messages[place].event):
        return None
    return next(((before.event, sentence) for sentence in reversed(before.sentences[-2:]) if sentence.asks), None)


def _is_never_kept(sentence: Scored) -> bool:
    return sentence.scores.keep < _KEEP_WITH_TRIPLE  # the lowest of the thresholds


def _is_worth_keeping(sentence: Scored, triples: Sequence[Triple]) -> bool:
    keep, kinds = sentence.scores.keep, sentence.scores.kinds
    if triples and keep >= _KEEP_WITH_TRIPLE:
        return True
    if sentence.asks:
        tells = len(informative_words(sentence.text)) > _FEWEST_WORDS  # "Is my deadline 4 May?" only asks
        return tells and keep >= (_KEEP if sentence.is_health else _KEEP_QUESTION) and kinds["instruction"] < _INSTRUCTS
    if sentence.is_health:
        return keep >= _KEEP_HEALTH
    if len(informative_words(sentence.text)) < _FEWEST_WORDS and not sentence.surely_instructs:
        if sentence.answers and leans(sentence):
            return keep >= _KEEP_ANSWER
        return keep >= (_KEEP if sentence.scores.leans < _STANDS_ALONE else _KEEP_BRIEF)
    if len(words(sentence.text)) > _LONG_WORDS:
        return keep >= _KEEP
    return keep >= _KEEP + (_KEEP_EPISODE - _KEEP) * (kinds["past"] + kinds["upcoming"])


def _is_lesson(sentence: Scored, event: Event) -> bool:
    """The body of a long answer is advice, or a draft in which "I" is the user."""
    if sentence.scores.lesson < _KEEP_LESSON:
        return False
    paragraphs = event.content.strip().split("\n\n")
    edges = " ".join(words(f"{paragraphs[0]} {paragraphs[-1]}"))
    return len(event.content) <= _DOCUMENT_CHARS or " ".join(words(sentence.text)) in edges


def _statement(passage: Passage, message: Message, among_people: bool) -> Statement | None:
    event, is_lesson = message.event, message.event.role == "agent"
    said = describe(passage.text, passage.sentences, passage.triples, said_at(event))
    if is_lesson:
        said = said.model_copy(update={"category": "lesson", "health": 0})
    elif said.category == "instruction" and not _may_instruct(passage, message):
        return None
    elif said.category == "instruction" and not any(_instructs(one, among_people) for one in passage.sentences):
        said = said.model_copy(update={"category": "episode"})
    return Statement(
        **dict(said),
        confidence=round(max(0.5, *(s.scores.lesson if is_lesson else s.scores.keep for s in passage.sentences)), 2),
        event_id=event.event_id,
        timestamp=event.timestamp,
        speaker=event.name,
        leans_on=passage.question[0].event_id if passage.question else None,
    )


def _instructs(sentence: Scored, among_people: bool) -> bool:
    """With no assistant in the conversation, what sounds like an instruction is mostly said to the other person."""
    return sentence.surely_instructs and (not among_people or sentence.scores.keep >= _KEEP_INSTRUCTION_AMONG_PEOPLE)


def _may_instruct(passage: Passage, message: Message) -> bool:
    """A model may follow an instruction, so it holds nobody else's words, and does not come from a pasted document."""
    text = message.event.content.strip()
    is_document = (
        len(text) > _DOCUMENT_CHARS and passage.sentences[0].text[1:] not in text.partition("\n")[0][:MAX_CHARS]
    )
    return not (passage.question or is_document)


def describe(text: str, sentences: Sequence[Scored], triples: Sequence[Triple], time: datetime) -> Description:
    """Each sentence has a say in the category, by how surely it is worth keeping."""
    total = sum(sentence.scores.keep for sentence in sentences) or 1

    def share(*kinds: Kind) -> float:
        return sum(s.scores.keep * s.scores.kinds[kind] for s in sentences for kind in kinds) / total

    health = max(s.scores.kinds["health"] for s in sentences if s.scores.keep * len(sentences) >= total / 2)
    category = "profile" if health >= SURELY_HEALTH else max(_CATEGORIES, key=lambda name: share(*_CATEGORIES[name]))
    if category == "profile" and health < SURELY_HEALTH and _IMPERSONAL.match(text):
        category = "episode"
    ahead = True if share("upcoming") >= _SURE_TENSE else False if share("past") >= _SURE_TENSE else None
    return Description(
        content=text,
        category=category,
        health=round(health, 2),
        refers_to=refers_to(text, time, ahead),
        triples=list({triple.model_dump_json(): triple for triple in triples}.values()),
    )


def said_at(event: Event) -> datetime:
    """Return the event's time, unless that comes from a wrong clock."""
    return event.ingested_at if event.timestamp - event.ingested_at > EVENT_CLOCK_SLACK else event.timestamp


def refers_to(text: str, time: datetime, ahead: bool | None = None) -> Days | None:
    days = days_named(text, time.date(), ahead=ahead)
    return days and Days(start=days[0], end=days[1])
