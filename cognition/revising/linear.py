"""A linear model of the phrases that two statements share and do not share. It errs elsewhere than the networks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..embedding.embedder import Vector
from .features import NAME, NUMBER, WEIGHT, Batch, padded, partners

BUCKETS = 32_749  # a prime, into which phrases are hashed
_MIXER = 1_000_003
_LITTLE = 0.85  # about one rare word and a few small ones


class Linear(NamedTuple):
    """Both tables have columns for a statement as the earlier one, then as the later one."""

    phrases: Vector  # buckets by twice the classes
    totals: Vector

    def log_odds(self, batch: Batch, vectors: Vector | None) -> Vector:
        """Return a row for each statement of the batch, taken as the earlier of its pair."""
        sums = np.add.reduceat(self.phrases.take(phrase_buckets(batch), axis=0).sum(axis=0), batch.starts)
        totals = statement_totals(batch, vectors)
        as_earlier, as_later = np.split(sums + totals @ self.totals[: totals.shape[1]], 2, axis=1)
        return as_earlier + partners(as_later)


def phrase_buckets(batch: Batch) -> NDArray[np.int64]:
    """Return rows that each have a phrase around each token. In an outline, only the small words are spelt out."""
    _, key, spelling, outline = batch.codes.T
    is_value = (batch.tokens[:, NUMBER] + batch.tokens[:, NAME]) > 0
    word, spelling, outline = (
        (2 * code + batch.is_shared) % _MIXER for code in (np.where(is_value, outline, key), spelling, outline)
    )

    def joined(left: NDArray[np.int64], right: NDArray[np.int64]) -> NDArray[np.int64]:
        before = np.concatenate([left[-1:], left[:-1]])
        before[batch.starts] = 0
        return before * _MIXER + right

    after = np.concatenate([outline[1:], outline[:1]])
    after[batch.starts - 1] = 0
    two = joined(outline, outline)
    # "Live" and "use" tell most when little but a value differs, so words are also counted by the kind of difference.
    left = batch.overall[:, -3:]
    swaps_value = (np.minimum(left, partners(left))[:, [NUMBER, NAME]] > 0).any(axis=1)
    differs_little = np.maximum(left, partners(left))[:, WEIGHT] < _LITTLE
    kind = np.repeat(swaps_value + 2 * differs_little, batch.present.sum(axis=1))
    phrases = np.array([word, spelling, 4 * word + kind, joined(word, word), two, two * 8191 + after])
    return (phrases * len(phrases) + np.arange(len(phrases))[:, None]) % BUCKETS


def statement_totals(batch: Batch, vectors: Vector | None) -> Vector:
    """The columns that need sentence vectors come last, and are left off if there are none."""
    present, shared = batch.present, padded(batch.is_shared, batch.present)
    sides = np.stack([present & ~shared, shared], axis=1).astype(np.float32)  # so that a product sums over each side
    own_count, shared_count = np.split(sides.sum(axis=2), 2, axis=1)
    meanings = sides @ padded(batch.meanings, present)
    # Places by statements by sides, since NumPy reduces fastest along the first axis.
    split = np.zeros((present.shape[1], len(present), 2, batch.tokens.shape[1]), np.float32)
    owner, place = np.nonzero(present)
    split[place, owner, batch.is_shared.astype(np.intp)] = batch.tokens
    columns = [
        np.full_like(own_count, 3),
        split.max(axis=0).reshape(len(present), -1),
        split.sum(axis=0).sum(axis=1) / (shared_count + own_count),
        batch.tokens[batch.starts],
        batch.overall,
        meanings[:, 0] / np.sqrt(1 + own_count),
        meanings[:, 1] / np.sqrt(2 + 2 * shared_count),
    ]
    if vectors is not None:
        cosine = (vectors * partners(vectors)).sum(axis=1, keepdims=True)
        columns += [np.ones_like(cosine), 4 * cosine - 2, vectors - partners(vectors) / 2]
    return np.concatenate(columns, axis=1, dtype=np.float32)
