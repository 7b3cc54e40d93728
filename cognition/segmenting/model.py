"""The probability of a break: a network with one small hidden layer, fitted by ops/evaluation/fit_chain_break.py."""

from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ...schemas.settings import Settings
from ..embedding.embedder import Vector, model_name
from .features import Matrix

WEIGHTS = Path(__file__).parents[1] / "data" / "chain_break.npz"


class Axes(NamedTuple):
    """The main directions in which one embedder's vectors vary. They tell an opening from a reply."""

    embedder: str
    centre: Matrix
    directions: Matrix  # dimensions by axes

    def locate(self, vectors: Vector, embedder: str) -> Matrix:
        """Another embedder's vectors mean nothing on these axes. They get zeros, as some did in fitting."""
        if embedder != self.embedder or vectors.shape[1] != len(self.centre):
            return np.zeros((len(vectors), self.directions.shape[1]))
        return (vectors - self.centre) @ self.directions


class Network(NamedTuple):
    hidden: Matrix  # features by units
    hidden_bias: Matrix
    output: Matrix
    direct: Matrix  # from the features straight to the log-odds
    bias: Matrix

    def log_odds(self, features: Matrix) -> Matrix:
        active = np.maximum(features @ self.hidden + self.hidden_bias, 0)
        return active @ self.output + features @ self.direct + self.bias


class BreakModel(NamedTuple):
    axes: Axes
    network: Network

    def save(self, path: Path) -> None:
        arrays = (self.axes.centre, self.axes.directions, *self.network)
        with path.open("wb") as file:
            np.savez_compressed(file, self.axes.embedder, *(array.astype(np.float32) for array in arrays))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            embedder, *arrays = (stored[name] for name in stored.files)
        centre, directions, *weights = (array.astype(np.float64) for array in arrays)
        return cls(Axes(str(embedder), centre, directions), Network(*weights))


@cache
def shipped_model() -> BreakModel:
    return BreakModel.load(WEIGHTS)


def embedder_family(settings: Settings) -> str:
    """Return a model's name without its publisher or folder, since its int8 and full builds give like vectors."""
    return model_name(settings).rstrip("/").rpartition("/")[2].lower()


def probability(log_odds: Matrix) -> Matrix:
    return (1 + np.tanh(log_odds / 2)) / 2  # the logistic function, in a form that cannot overflow
