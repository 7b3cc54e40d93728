"""Whether two statements are about the same thing, such as where a person lives.

The networks of the judge see that a statement announces a change. This model sees what the change is of.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..embedding.embedder import Vector, unit
from .features import NAME, NUMBER, WEIGHT, Statement
from .vocabulary import vocabulary

_BUCKETS = 1_021  # a prime, into which words are hashed
_VALUE_SHARE = 0.4  # a name or a number says less about the subject than other words do


class Words(NamedTuple):
    """What the model sees of a statement, apart from its sentence vector."""

    tokens: Vector  # each token's vector and traits
    meaning: Vector  # the weighted mean of those vectors
    bag: Vector  # which words it has


def read_words(statement: Statement) -> Words:
    meanings, traits = vocabulary().vectors[statement.codes[:, 0]], statement.traits
    weights = traits[:, WEIGHT] ** 2 * np.where(traits[:, NAME] + traits[:, NUMBER] > 0, _VALUE_SHARE, 1)
    bag = np.bincount(statement.codes[:, 1] % _BUCKETS, weights, _BUCKETS).astype(np.float32)
    return Words(np.concatenate([meanings, traits], axis=1), unit(weights @ meanings), unit(bag))


class Subjects(NamedTuple):
    """Each layer has its bias as its last row."""

    by_token: Vector
    by_words: Vector
    by_sentence: Vector
    of_cosines: Vector  # a column for use without sentence vectors, then one for use with them

    def views(self, statements: Sequence[Statement], vectors: Vector | None) -> list[Vector]:
        """Return several tables of unit vectors, each with a row for each statement."""
        words = list(map(read_words, statements))
        states = [np.maximum(one.tokens @ self.by_token[:-1] + self.by_token[-1], 0) for one in words]
        meanings = np.array([one.meaning for one in words])
        pooled = np.concatenate([np.array([state.max(axis=0) for state in states]), meanings], axis=1)
        subject = pooled @ self.by_words[:-1] + self.by_words[-1]
        views = [meanings, np.array([one.bag for one in words])]
        if vectors is None:
            return [unit(subject), *views]
        return [unit(subject + vectors @ self.by_sentence[:-1] + self.by_sentence[-1]), *views, vectors]

    def are_same(
        self, statements: Sequence[Statement], vectors: Vector | None, pairs: Sequence[tuple[int, int]]
    ) -> Vector:
        """Return a probability for each pair of places in `statements`."""
        one, other = np.array(pairs).T
        cosines = np.array([(view[one] * view[other]).sum(axis=1) for view in self.views(statements, vectors)])
        weights = self.of_cosines[:, int(vectors is not None)]
        return 1 / (1 + np.exp(-(weights[: len(cosines)] @ cosines + weights[-1])))
