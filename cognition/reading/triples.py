"""Finds triples in plain English sentences, by rule.

Only what a user asserts counts: not the assistant's words, a tool's output, a question, a supposition or a denial.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ...schemas import facts
from ...schemas.events import Event
from ...schemas.facts import Entity
from ..embedding.embedder import Vector
from ..language.grammar.clauses import Clause, split_clauses
from ..language.grammar.context import Context
from ..language.grammar.predicates import Triple
from ..language.grammar.statements import read_clause
from ..language.text import clip, sentences

THE_USER = Entity(name="user", kind="Identities")
_MAX_SENTENCE_CHARS = 400
_MAX_CLAUSES_PER_EVENT = 500
MAX_STATEMENTS_PER_EVENT = 50

# Code, and lines quoted from someone else.
_PASTED = re.compile(r"(?s:```.*?(?:```|\Z))|^>.*", re.MULTILINE)


def _triples(text: str, context: Context) -> Iterator[tuple[str, Triple]]:
    """Yield each triple once, with the sentence that said it."""
    seen = set()
    for sentence, clause in clauses_of(text):
        for triple in read_clause(clause, context):
            key = triple.subject.name.lower(), triple.predicate, triple.object.name.lower()
            if key not in seen:
                seen.add(key)
                yield sentence, triple


def clauses_of(text: str) -> Iterator[tuple[str, Clause]]:
    """Yield each clause with its sentence."""
    return islice(_clauses(text), _MAX_CLAUSES_PER_EVENT)


def _clauses(text: str) -> Iterator[tuple[str, Clause]]:
    for sentence in islice(dict.fromkeys(sentences(_PASTED.sub("\n", text))), _MAX_CLAUSES_PER_EVENT):
        # A long sentence is read only in part, but its last mark still says whether it asks.
        readable = clip(sentence, _MAX_SENTENCE_CHARS) + sentence[_MAX_SENTENCE_CHARS:][-1:]
        for clause in split_clauses(readable):
            yield sentence, clause


class TripleFinder:
    """One for each segment: it remembers what "it" and "she" mean."""

    def __init__(self) -> None:
        self._context = Context(THE_USER)

    def hear_agent(self, text: str) -> None:
        self._context.hear_agent(text)

    def read(self, sentence: str, speaker: Entity, vector: Vector | None) -> list[facts.Triple]:
        self._context.speaker = speaker
        return [
            facts.Triple(subject=one.subject, predicate=one.predicate, relation=one.relation, object=one.object)
            for _, one in islice(_triples(sentence, self._context), 10)
        ]

    def end_message(self) -> None:
        self._context.end_message()
