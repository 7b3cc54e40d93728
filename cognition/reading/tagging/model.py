"""The probability of each tag: a small network plus weights for exact wordings, fitted by ops/fitting/triples.py."""

from collections.abc import Mapping
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ...embedding.embedder import Vector
from .features import Described, Matrix, Words

WEIGHTS = Path(__file__).parents[2] / "data" / "triples.npz"
# None, then as in ops/fitting/examples/triples.txt.
TAGS = "-CEHIJKPRSTUW"
WORD_STEP = 0.3  # word vectors are stored as whole multiples of this


class Network(NamedTuple):
    hidden: Matrix  # features by units
    sentence: Matrix  # the dimensions of the sentence's vector by units
    hidden_bias: Matrix
    output: Matrix  # units by tags
    direct: Matrix  # cues by tags. Row 0 is for unknown cues, and is all zeros.
    bias: Matrix


class Tagger(NamedTuple):
    words: Words
    cues: Mapping[str, int]
    network: Network

    def probabilities(self, described: Described, vector: Vector | None) -> Matrix:
        """Return places by tags. Some examples were fitted with no sentence vector, so it may be left out."""
        network, row_of = self.network, self.cues.get
        inputs = described.numbers @ network.hidden + network.hidden_bias
        if vector is not None and len(vector) == len(network.sentence):
            inputs += vector @ network.sentence
        rows = [row_of(cue, 0) for cues in described.cues for cue in cues]
        starts = [0, *accumulate(map(len, described.cues[:-1]))]
        scores = (
            np.maximum(inputs, 0) @ network.output
            + np.add.reduceat(network.direct.take(rows, axis=0), starts)
            + network.bias
        )
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def save(self, path: Path) -> None:
        names = (np.frombuffer("\n".join(rows).encode(), np.uint8) for rows in (self.words.rows, self.cues))
        steps = np.round(self.words.vectors / WORD_STEP).astype(np.int8)
        # Rounded weights compress to a third of the size.
        weights = ((np.round(array * 64) / 64).astype(np.float16) for array in self.network)
        with path.open("wb") as file:
            np.savez_compressed(file, *names, steps, *weights)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            words, cues, *arrays = (stored[name] for name in stored.files)
        steps, *weights = (array.astype(np.float32) for array in arrays)
        words, cues = (numbered(names.tobytes().decode().split("\n")) for names in (words, cues))
        return cls(Words(words, steps * np.float32(WORD_STEP)), cues, Network(*weights))


def numbered(names: list[str]) -> dict[str, int]:
    return {name: row for row, name in enumerate(names, 1)}


@cache
def shipped_tagger() -> Tagger:
    return Tagger.load(WEIGHTS)
