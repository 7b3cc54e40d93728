"""The shipped model: one for the subject, then a linear one and a few networks, whose log-odds are averaged."""

from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ..embedding.embedder import Vector
from .features import Batch
from .linear import Linear
from .network import Network, softmax
from .subjects import Subjects

WEIGHTS = Path(__file__).parents[1] / "data" / "judge.npz"
EMBEDDER, DIMENSIONS = "all-minilm-l6-v2", 384  # the sentence vectors that it was fitted with
CLASSES = "CDSU"  # compatible, duplicate, supersedes, unsure
_LINEAR_SHARE = 0.4
_PLAINLY_COMPATIBLE = (0.8, 0.75, 0.7, 0.7)  # in both orders, before each of the networks
NETWORKS = len(_PLAINLY_COMPATIBLE)


class Model(NamedTuple):
    subjects: Subjects
    linear: Linear
    networks: list[Network]

    def probabilities(self, batch: Batch, vectors: Vector | None) -> Vector:
        """Return a row of CLASSES for each statement of the batch, taken as the earlier of its pair.

        `vectors` has a row for each statement. Part of the fitting is done without them.
        """
        log_odds = self.linear.log_odds(batch, vectors)
        linear, votes, rows = log_odds.copy(), np.zeros_like(log_odds), np.arange(len(log_odds))
        # Most pairs are plainly compatible, so each further network hears only those that are still in doubt.
        for count, (network, enough) in enumerate(zip(self.networks, _PLAINLY_COMPATIBLE, strict=False), 1):
            doubted = np.tile(softmax(log_odds[rows])[:, 0].reshape(2, -1).min(axis=0) < enough, 2)
            if not doubted.any():
                break
            if not doubted.all():
                batch, rows = batch.only(doubted), rows[doubted]
            votes[rows] += network.log_odds(batch, None if vectors is None else vectors[rows])
            log_odds[rows] = _LINEAR_SHARE * linear[rows] + (1 - _LINEAR_SHARE) * votes[rows] / count
        return softmax(log_odds)

    def save(self, path: Path) -> None:
        arrays = self.subjects._asdict() | self.linear._asdict()
        arrays |= zip(Network._fields, zip(*self.networks, strict=True), strict=True)
        # Rounded, they take half the room and give the same answers.
        rounded = {name: (np.round(np.array(array) * 256) / 256).astype(np.float16) for name, array in arrays.items()}
        with path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **rounded)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            subjects, linear, layers = (
                [stored[name].astype(np.float32) for name in kind._fields] for kind in (Subjects, Linear, Network)
            )
        return cls(Subjects(*subjects), Linear(*linear), [Network(*weights) for weights in zip(*layers, strict=True)])


@cache
def shipped_model() -> Model:
    return Model.load(WEIGHTS)
