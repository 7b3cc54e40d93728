"""A small attention network over two statements, fitted by ops/fitting/judge.py."""

from typing import NamedTuple

import numpy as np

from ..embedding.embedder import Vector
from .features import Batch, padded, partners


class Network(NamedTuple):
    """Each layer has its bias as its last row."""

    word: Vector
    token: Vector
    near: Vector
    wider: Vector
    focus: Vector
    sharpness: Vector
    contrast: Vector
    sentence: Vector
    hidden: Vector
    output: Vector

    def log_odds(self, batch: Batch, vectors: Vector | None) -> Vector:
        """Return a row for each statement of the batch, taken as the earlier of its pair."""
        present, starts = batch.present, batch.starts
        state = _layer(self.word, batch.meanings, self.token[-1])
        state += batch.tokens @ self.token[:-1]
        _relu(state)
        for weights in (self.near, self.wider):
            state += _relu(_layer(weights, _with_neighbours(state, starts)))

        # The partner's places come first in these tables, since NumPy reduces fastest along the first axis.
        focus = padded(_layer(self.focus, state), present)
        scores = focus @ np.ascontiguousarray(partners(focus).transpose(0, 2, 1))
        scores += self.sharpness * batch.likeness
        scores = np.ascontiguousarray(scores.transpose(2, 0, 1))
        scores[~partners(present).T] = -1e4
        attention = np.ascontiguousarray(softmax(scores, axis=0).transpose(1, 2, 0))
        aligned: Vector = (attention @ _padded_as_partners(state, present))[present]
        contrast = _relu(_layer(self.contrast, np.concatenate([state, aligned, state * aligned], axis=1)))

        grid = np.zeros((*present.T.shape, contrast.shape[1]), np.float32)
        grid[np.nonzero(present)[::-1]] = contrast
        mean = grid.sum(axis=0) / present.sum(axis=1, keepdims=True, dtype=np.float32)
        summary = np.concatenate([grid.max(axis=0), mean, batch.overall], axis=1)
        meaning = np.zeros((len(summary), 3 * self.sentence.shape[1] + 2), np.float32)
        if vectors is not None:
            own, cosine = _layer(self.sentence, vectors), (vectors * partners(vectors)).sum(axis=1, keepdims=True)
            parts = [own, partners(own), own * partners(own), 4 * cosine - 2, np.ones_like(cosine)]
            meaning = np.concatenate(parts, axis=1)
        hidden = _relu(_layer(self.hidden, np.concatenate([summary, partners(summary), meaning], axis=1)))
        return _layer(self.output, hidden)


def _layer(weights: Vector, inputs: Vector, extra_bias: Vector | float = 0) -> Vector:
    outputs = inputs @ weights[:-1]
    outputs += weights[-1] + extra_bias
    return outputs


def _relu(values: Vector) -> Vector:
    return np.maximum(values, 0, out=values)


def softmax(scores: Vector, axis: int = -1) -> Vector:
    powers = scores - scores.max(axis=axis, keepdims=True)
    np.exp(np.maximum(powers, -60, out=powers), out=powers)  # any lower would be denormal, and slow
    powers /= powers.sum(axis=axis, keepdims=True)
    return powers


def _padded_as_partners(state: Vector, present: np.ndarray) -> np.ndarray:
    middle = np.count_nonzero(present[: len(present) // 2])
    return padded(np.concatenate([state[middle:], state[:middle]]), partners(present))


def _with_neighbours(state: Vector, starts: np.ndarray) -> Vector:
    """Put each token between the one before it and the one after it in its own statement."""
    window = np.empty((len(state), 3, state.shape[1]), np.float32)
    window[1:, 0], window[:, 1], window[:-1, 2] = state[:-1], state, state[1:]
    window[starts, 0] = window[starts - 1, 2] = 0
    return window.reshape(len(state), -1)
