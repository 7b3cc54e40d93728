"""Fits the judge's linear model."""

# pyright: reportMissingImports=false

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import optimize, sparse

from ...cognition.embedding.embedder import Vector
from ...cognition.revising.features import describe, partners, read_statement
from ...cognition.revising.linear import BUCKETS, Linear, phrase_buckets, statement_totals
from ...cognition.revising.model import CLASSES
from ...cognition.revising.network import softmax
from .judge_pairs import Pair

_PHRASE_SCALE = 0.35  # small, so that the penalty holds phrases back more than totals
_PENALTY = 1.5
_STEPS = 80
_RUN = 128
_WITHOUT_VECTORS = 0.3


def fit_linear(pairs: Sequence[Pair], vectors: Mapping[str, Vector]) -> Linear:
    random = np.random.default_rng(0)
    pairs = sorted((pair for pair in pairs if random.random() < 2 * pair.chance), key=lambda pair: len(pair.earlier))
    runs = [_describe(pairs[start : start + _RUN], vectors) for start in range(0, len(pairs), _RUN)]
    phrases = sparse.vstack([run[0][side] for side in (0, 1) for run in runs], format="csr")
    totals = np.concatenate([run[1][side] for side in (0, 1) for run in runs])
    totals[np.tile(random.random(len(pairs)) < _WITHOUT_VECTORS, 2), -2 - len(vectors[pairs[0].earlier]) :] = 0
    centre = totals.mean(axis=0)  # centred columns take far fewer steps
    centre[0] = 0
    totals -= centre

    labels = [*(pair.forward for pair in pairs), *(pair.backward for pair in pairs)]
    allowed = np.array([[name in label.classes for name in CLASSES] for label in labels])
    weights = np.array([label.weight for label in labels]) * np.tile([max(pair.chance, 0.5) for pair in pairs], 2)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat.reshape(-1, 2 * len(CLASSES)).astype(np.float32)
        as_earlier, as_later = np.split(phrases @ table[:BUCKETS] + totals @ table[BUCKETS:], 2, axis=1)
        predicted = softmax(as_earlier + partners(as_later))
        likelihood = (predicted * allowed).sum(axis=1, keepdims=True)
        error = (predicted - predicted * allowed / likelihood) * weights[:, None]
        error = np.concatenate([error, partners(error)], axis=1, dtype=np.float32)
        gradient = np.concatenate([phrases.T @ error, totals.T @ error]).ravel()
        return _PENALTY * flat @ flat / 2 - weights @ np.log(likelihood[:, 0]), gradient + _PENALTY * flat

    start = np.zeros((BUCKETS + totals.shape[1]) * 2 * len(CLASSES))
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS, "maxcor": 5}).x
    for_phrases, for_totals = np.split(found.reshape(-1, 2 * len(CLASSES)).astype(np.float32), [BUCKETS])
    for_totals[0] -= centre @ for_totals / totals[0, 0]  # the first column is a constant
    return Linear((for_phrases * _PHRASE_SCALE).astype(np.float32), for_totals)


def _describe(pairs: Sequence[Pair], vectors: Mapping[str, Vector]) -> tuple[list, list[Vector]]:
    """Return the phrase counts and the totals, each for the earlier statements and for the later ones."""
    batch = describe([(read_statement(pair.earlier), read_statement(pair.later)) for pair in pairs])
    texts = [*(pair.earlier for pair in pairs), *(pair.later for pair in pairs)]
    buckets = phrase_buckets(batch)
    cells = (np.tile(np.nonzero(batch.present)[0], len(buckets)), buckets.ravel())
    counts = sparse.csr_array((np.full(buckets.size, _PHRASE_SCALE, np.float32), cells), shape=(len(texts), BUCKETS))
    totals = statement_totals(batch, np.array([vectors[text] for text in texts]))
    return [counts[: len(pairs)], counts[len(pairs) :]], np.split(totals, 2)
