"""Whether two statements are about the same thing, such as where a person lives.

The networks of the judge see that a statement announces a change. This model sees what the change is of.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..embedding.embedder import Vector, unit
from .features import NAME, NUMBER, WEIGHT, Statement, Tokens, run_of, starts_of
from .vocabulary import vocabulary

_BUCKETS = 1_021  # a prime, into which words are hashed
_VALUE_SHARE = 0.4  # a name or a number says less about the subject than other words do
_STATEMENTS_PER_RUN = 32


class Words(NamedTuple):
    """What the model sees of a statement, apart from its sentence vector."""

    tokens: Vector  # each token's vector and traits
    meaning: Vector  # the weighted mean of those vectors
    bag: Vector  # which words it has


def read_words(statement: Statement) -> Words:
    tokens = Tokens.of([statement])
    meanings, weights = vocabulary().vectors[tokens.codes[:, 0]], _weights(tokens)
    bag = np.bincount(tokens.codes[:, 1] % _BUCKETS, weights, _BUCKETS).astype(np.float32)
    return Words(np.concatenate([meanings, tokens.traits], axis=1), unit(weights @ meanings), unit(bag))


def _weights(tokens: Tokens) -> Vector:
    traits = tokens.traits
    shares = np.where(traits[:, NAME] + traits[:, NUMBER] > 0, _VALUE_SHARE, 1)
    return (traits[:, WEIGHT] ** 2 * shares).astype(np.float32)


class Subjects(NamedTuple):
    """Each layer has its bias as its last row."""

    by_token: Vector
    by_words: Vector
    by_sentence: Vector
    of_cosines: Vector  # a column for use without sentence vectors, then one for use with them

    def profiles(self, tokens: Tokens) -> Vector:
        """Return a row for each statement: what its words say of its subject, and then their mean vector."""
        pooled, by_length = [], np.argsort(tokens.lengths)
        for start in range(0, len(by_length), _STATEMENTS_PER_RUN):
            run = tokens.take(by_length[start : start + _STATEMENTS_PER_RUN])
            # Places by statements. A short statement repeats its last token, which leaves its maximum as it is.
            places = np.arange(run.lengths.max())[:, None]
            grid = starts_of(run.lengths) + np.minimum(places, run.lengths - 1)
            meanings = vocabulary().vectors[run.codes[grid, 0]]
            inputs = np.concatenate([meanings, run.traits[grid]], axis=2).reshape(grid.size, -1)
            strongest = (inputs @ self.by_token[:-1]).reshape(*grid.shape, -1).max(axis=0) + self.by_token[-1]
            mean = np.einsum("ps,psd->sd", _weights(run)[grid] * (places < run.lengths), meanings)
            pooled.append(np.concatenate([np.maximum(strongest, 0), unit(mean)], axis=1))
        both = np.concatenate(pooled)[np.argsort(by_length)]
        subjects = both @ self.by_words[:-1] + self.by_words[-1]
        return np.concatenate([subjects, both[:, self.by_token.shape[1] :]], axis=1)

    def are_same(self, tokens: Tokens, profiles: Vector, vectors: Vector | None, pairs: NDArray[np.int64]) -> Vector:
        """Return a probability for each row of `pairs`, which names two statements by their places in the others."""
        one, other = pairs.T

        def cosine(view: Vector) -> Vector:
            return np.einsum("nd,nd->n", view[one], view[other])

        subjects, meanings = np.split(profiles, [self.by_words.shape[1]], axis=1)
        if vectors is not None:
            subjects = subjects + vectors @ self.by_sentence[:-1] + self.by_sentence[-1]
        cosines = [cosine(unit(subjects)), cosine(meanings), _bag_cosines(tokens, one, other)]
        cosines += [] if vectors is None else [cosine(vectors)]
        weights = self.of_cosines[:, int(vectors is not None)]
        return 1 / (1 + np.exp(-(weights[: len(cosines)] @ np.array(cosines) + weights[-1])))


def _bag_cosines(tokens: Tokens, one: NDArray[np.int64], other: NDArray[np.int64]) -> NDArray[np.floating]:
    """A bag is nearly all zeros, so only the buckets of a statement's own tokens are read."""
    lengths, weights, buckets = tokens.lengths, _weights(tokens), tokens.codes[:, 1] % _BUCKETS
    cells = np.repeat(np.arange(len(lengths)) * _BUCKETS, lengths) + buckets
    bags = np.zeros(len(lengths) * _BUCKETS, np.float32)
    np.add.at(bags, cells, weights)
    sizes = np.maximum(np.sqrt(np.add.reduceat(bags[cells] * weights, starts_of(lengths))), 1e-12)
    run = run_of(lengths, one)
    products = weights[run] * bags[np.repeat(other * _BUCKETS, lengths[one]) + buckets[run]]
    return np.add.reduceat(products, starts_of(lengths[one])) / (sizes[one] * sizes[other])
