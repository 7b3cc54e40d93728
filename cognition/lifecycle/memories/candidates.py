"""Chooses the memories that a statement could repeat or contradict, and has the judge compare it with them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from ....schemas.outlines import Outline
from ...embedding.embedder import Vector
from ...revising.judge import Comparison, Embedded, Judge
from .neighbours import Neighbours

LEAST_SIMILARITY = 0.15  # statements with a lower cosine are not compared
_CURRENT_CANDIDATES, _ENDED_CANDIDATES = 12, 6  # the first are true now or were at the time
_SCANNED = 200


class Said(NamedTuple):
    outline: Outline
    time: datetime


class Verdicts(NamedTuple):
    forward: Comparison  # with the statement as the later one
    backward: tuple[Comparison, ...]  # with each judged wording of the memory as the later one

    @property
    def are_compatible(self) -> bool:
        return self.forward is Comparison.COMPATIBLE and self.backward.count(self.forward) == len(self.backward)


_Question = tuple[str, str, tuple[str, ...]]  # a statement, and a memory's content and later wordings


class Candidates:
    """One user's, for one batch. It keeps every cosine, choice and verdict, so each is worked out once."""

    def __init__(self, neighbours: Neighbours, judge: Judge, vector_of: Callable[[str], Vector]) -> None:
        self.neighbours = neighbours
        self.judge = judge
        self._vector_of = vector_of
        self._cosines: dict[str, Vector] = {}
        self._embedded: dict[str, Embedded] = {}
        self._chosen: dict[tuple[Said, int], list[Outline]] = {}  # by the history of the index
        self._verdicts: dict[_Question, Verdicts] = {}

    def expect(self, texts: Iterable[str]) -> None:
        if new := [text for text in dict.fromkeys(texts) if text not in self._cosines]:
            vectors = [self._vector_of(text) for text in new]
            self._embedded.update(zip(new, map(Embedded, new, vectors), strict=True))
            self._cosines.update(zip(new, self.neighbours.cosines(vectors), strict=True))

    def choose(self, said: Said) -> list[Outline]:
        if (key := (said, self.neighbours.history)) not in self._chosen:
            self._chosen[key] = self._choose(*said)
        return self._chosen[key]

    def _choose(self, draft: Outline, time: datetime) -> list[Outline]:
        if draft.has_key:
            return []
        self.expect([draft.content])
        vector, cosines = self._embedded[draft.content].vector, self._cosines[draft.content]
        near, _ = self.neighbours.nearest(vector, cosines, draft.scope, LEAST_SIMILARITY, _SCANNED)
        holding = (one for one in near if may_revise(one, draft) and one.holds_at(time))
        chosen = list(islice(holding, _CURRENT_CANDIDATES))
        ended = [one for one in near if one.ended is not None and may_revise(one, draft)][:_ENDED_CANDIDATES]
        return chosen + [one for one in ended if one not in chosen]

    def verdicts(self, text: str, outlines: Sequence[Outline]) -> list[Verdicts]:
        """Compare in both directions, since either statement may yet turn out to be the later."""
        keys = [(text, outline.content, outline.later_wordings) for outline in outlines]
        if not all(map(self._verdicts.__contains__, keys)):
            self.expect([text])
            _ask(self.judge, [(self, self._open_questions(text, outlines))])
        return [self._verdicts[key] for key in keys]

    def _open_questions(self, text: str, outlines: Iterable[Outline]) -> list[_Question]:
        questions = []
        for outline in outlines:
            if outline.content not in self._embedded:
                self._embedded[outline.content] = Embedded(outline.content, self.neighbours.vector(outline.id))
            if (question := (text, outline.content, outline.later_wordings)) not in self._verdicts:
                questions.append(question)
        return questions

    def _likely_questions(self, statements: Sequence[Said]) -> list[_Question]:
        """Most statements become new memories, so suppose that each does."""
        self.expect(said.outline.content for said in statements)
        questions = []
        with self.neighbours.on_trial():
            for said in statements:
                questions += self._open_questions(said.outline.content, self.choose(said))
                self.neighbours.suppose(said.outline, self._embedded[said.outline.content].vector)
        return questions


def judge_ahead(statements: Mapping[Candidates, Sequence[Said]]) -> None:
    """Judge in one call what writing these in order will likely ask. That changes only how soon the answers come."""
    if asked := [(own, own._likely_questions(said)) for own, said in statements.items()]:
        _ask(asked[0][0].judge, asked)


def _ask(judge: Judge, asked: Sequence[tuple[Candidates, Sequence[_Question]]]) -> None:
    pairs = []
    for own, questions in asked:
        for text, content, later_wordings in questions:
            new, old = own._embedded[text], own._embedded[content]
            pairs += (old, new), (new, old)
            for wording in later_wordings:
                pairs.append((new, Embedded(wording, old.vector)))
    answers = iter(judge.compare(pairs))
    for own, questions in asked:
        for question in questions:
            own._verdicts[question] = Verdicts(next(answers), tuple(islice(answers, 1 + len(question[2]))))


def may_revise(memory: Outline, draft: Outline) -> bool:
    """What one message says is taken to be true together, and so is what another system held together."""
    is_one_message = memory.source == draft.source and memory.has_one_source
    return not (is_one_message or (memory.is_imported and draft.is_imported)) and is_comparable(memory, draft)


def is_comparable(memory: Outline, other: Outline) -> bool:
    """One person's "I" says nothing about another's, and an agent's says nothing about the user's.

    Nothing is compared across scopes, and only its caller changes a memory that has a key.
    """
    return (
        (memory.speaker == other.speaker or memory.speaker is None or other.speaker is None)
        and memory.is_lesson == other.is_lesson
        and memory.id != other.id
        and memory.scope == other.scope
        and not (memory.has_key or other.has_key)
    )
