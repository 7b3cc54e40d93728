"""From the tags of single words to the names that they make up."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ...embedding.embedder import Vector
from .features import PRONOUNS, describe, find_tokens, read_token
from .model import TAGS, Tagger

_LIKELY = 0.3  # for a word to start a name
_JOINS = 0.15  # for the word next to it to be part of the same name
_MAX_WORDS = 5


class Span(NamedTuple):
    tag: str
    start: int
    end: int
    probability: float


class Tagged:
    """A clause, with the probability of each tag for each word that could be part of a name."""

    def __init__(self, clause: str, vector: Vector | None, tagger: Tagger) -> None:
        self.text, self._tokens = clause, find_tokens(clause)
        self._vector, self._tagger = vector, tagger

    @cached_property
    def _tags(self) -> dict[int, list[float]]:
        described = describe([token[0] for token in self._tokens], self._tagger.words)
        rows = self._tagger.probabilities(described, self._vector).tolist() if described.places else []
        return dict(zip(described.places, rows, strict=True))

    def names_something(self, *, has_antecedent: bool) -> bool:
        """A quick test, which spares most small talk the cost of tagging."""
        tokens = (read_token(token[0]) for token in self._tokens)
        return any(token.is_telling or (has_antecedent and token.word in PRONOUNS) for token in tokens)

    def belief_in(self, name: str) -> float:
        """The probability that the subject is linked in some way to a word of the name."""
        said = name.split()
        return max((1 - tags[0] for place, tags in self._tags.items() if self._tokens[place][0] in said), default=0)

    def spans(self) -> Iterator[Span]:
        last = -1
        for place, tags in self._tags.items():
            if place > last and (best := max(tags[1:])) >= _LIKELY:
                tag = tags.index(best)
                first, last = max(self._reach(place, tag, -1), last + 1), self._reach(place, tag, 1)
                if last - first < _MAX_WORDS:
                    yield Span(TAGS[tag], self._tokens[first].start(), self._tokens[last].end(), best)

    def _reach(self, place: int, tag: int, step: int) -> int:
        """The furthest word in one direction that is part of the same name."""
        while self._tokens[place][0].lower() not in PRONOUNS:
            other = place + step
            if 0 <= other < len(self._tokens) and re.fullmatch("&|of", self._tokens[other][0]):
                other += step
            if other not in self._tags or (word := self._tokens[other][0]).lower() in PRONOUNS:
                break
            capitals = min(place, other) > 0 and word[0].isupper() and self._tokens[place][0][0].isupper()
            if not capitals and self._tags[other][tag] < _JOINS:
                break
            place = other
        return place
