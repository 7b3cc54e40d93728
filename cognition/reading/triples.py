"""Finds the triples of a sentence: by grammar where it is plain, and by a fitted tagger where it is not.

Only what a speaker asserts counts: not the assistant's words, a question, a supposition or a denial.
"""

import re
from collections.abc import Iterator

from ...schemas.facts import Entity, Triple
from ..embedding.embedder import Vector
from ..language.grammar.clauses import split_clauses
from ..language.grammar.context import Context
from ..language.grammar.statements import read_statements
from ..language.grammar.subjects import Subject, find_subject, read_equation, read_people
from ..language.text import clip, words
from .tagging.links import may_link, read_links, tagger_text
from .tagging.model import shipped_tagger
from .tagging.spans import Tagged

THE_USER = Entity(name="user", kind="Identities")
_MAX_SENTENCE_CHARS = 400
_MAX_SENTENCES = 200  # of one message
_MAX_CLAUSES = 8
_MAX_TRIPLES = 10
_MAX_ANSWER_WORDS = 5
_OWN_CLAUSE = re.compile(r"\b(?:I|we|my|our|no|not|none|nope|nothing|yes|is|are)\b", re.I)


class TripleFinder:
    """One for each segment: it remembers what "it" and "she" mean."""

    def __init__(self) -> None:
        self._context = Context(THE_USER)
        self._sentences = 0

    def hear_agent(self, text: str) -> None:
        self._context.hear_agent(text)

    def read(self, sentence: str, speaker: Entity, vector: Vector | None, *, names_only: bool = False) -> list[Triple]:
        """`vector` is the sentence's, from all-MiniLM-L6-v2.

        `names_only` is for a sentence that will not be kept, and matters only for what a later one may point back at.
        """
        self._sentences += 1
        if self._sentences > _MAX_SENTENCES:
            return []
        context, found = self._context, {}
        context.speaker = speaker
        # A long sentence is read only in part, but its last mark still says whether it asks.
        readable = clip(sentence, _MAX_SENTENCE_CHARS) + sentence[_MAX_SENTENCE_CHARS:][-1:]
        for text, asserted in split_clauses(readable)[:_MAX_CLAUSES]:
            triples = list(read_people(text, speaker))
            if asserted:
                triples += read_equation(text, speaker)
                triples += [] if names_only else self._asserted(self._as_answer(text), vector, triples)
            context.notice(text)
            context.stem = ""
            for triple in filter(_is_sound, triples):
                context.learn(triple)
                found.setdefault((triple.subject.name.lower(), triple.predicate, triple.object.name.lower()), triple)
        return list(found.values())[:_MAX_TRIPLES]

    def end_message(self) -> None:
        self._context.end_message()
        self._sentences = 0

    def _as_answer(self, text: str) -> str:
        """After "Which database do you use?", "Postgres" reads as "I use Postgres"."""
        is_answer = self._context.stem and len(text.split()) <= _MAX_ANSWER_WORDS and not _OWN_CLAUSE.search(text)
        return f"{self._context.stem} {text}" if is_answer else text

    def _asserted(self, text: str, vector: Vector | None, people: list[Triple]) -> list[Triple]:
        subject = find_subject(text, self._context)
        text = tagger_text(text, subject)
        tagged = Tagged(text, vector, shipped_tagger())
        stated = list(_stated(subject, tagged)) if subject else []
        if stated and subject and not (subject.is_speaker or subject.is_person):
            return stated  # the tagger would take the clause to be about the speaker
        if not (may_link(text) and tagged.names_something(has_antecedent=self._context.antecedent is not None)):
            return stated
        return stated + list(read_links(tagged, subject, people + stated, self._context))


def _stated(subject: Subject, tagged: Tagged) -> Iterator[Triple]:
    for verb, thing in read_statements(subject.rest):
        # The tagger knows only what people are linked to, so it cannot judge "Ledgerline uses Kafka".
        is_judged = verb.needs and (subject.is_speaker or subject.is_person or not thing.is_name)
        if subject.entity and not (is_judged and tagged.belief_in(thing.name) < verb.needs):
            yield verb.meaning.between(subject.entity, thing.name)


def _is_sound(triple: Triple) -> bool:
    subject, thing = words(triple.subject.name), words(triple.object.name)
    return subject != thing and "redacted" not in subject + thing
