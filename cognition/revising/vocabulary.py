"""A fixed vector for each English word, so that the judge can relate words with no embedder."""

from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..embedding.embedder import Vector, unit
from .thesaurus import root

FILE = Path(__file__).parents[1] / "data" / "judge_words.npz"
UNKNOWN = 0  # a row of zeros


class Vocabulary:
    def __init__(self, words: list[str], codes: NDArray[np.int8]) -> None:
        """`codes` holds the vectors, coarsely rounded so that they compress. The first word is the unknown one."""
        self._words, self._codes = words, codes
        self._rows = {word: row for row, word in enumerate(words)}
        self.vectors: Vector = unit(codes.astype(np.float32))

    def row(self, word: str) -> int:
        """A rare word is listed once, by its root."""
        return self._rows.get(word) or self._rows.get(root(word), UNKNOWN)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, words=np.frombuffer("\n".join(self._words).encode(), np.uint8), codes=self._codes)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(stored["words"].tobytes().decode().split("\n"), stored["codes"])


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary.load(FILE)
