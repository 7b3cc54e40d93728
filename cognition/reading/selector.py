"""The model that says which sentences are worth keeping, and as what. ops/fitting/selector.py fits it.

It is linear in a sentence's features and, for the embedders that it was fitted for, in the sentence's vector.
"""

import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import SetupError, one_line
from ...schemas.settings import Settings
from ..embedding.embedder import Vector
from ..segmenting.model import embedder_family, probability

SHIPPED = Path(__file__).parents[1] / "data" / "selector"
WORDS_ONLY, ENGLISH_EMBEDDER = "words", "all-minilm-l6-v2"

Kind = Literal["profile", "health", "instruction", "past", "upcoming"]
# How a sentence marks other text as not the speaker's own: not at all, what follows it, what precedes it, or all
# that the speaker says from then on.
Frame = Literal["none", "next", "previous", "role"]
KINDS, FRAMES = get_args(Kind), get_args(Frame)
OUTPUTS = ("keep", "lesson", "leans", *KINDS, *FRAMES)


class Scores(NamedTuple):
    """Probabilities."""

    keep: float  # if a person said it
    lesson: float  # if an agent said it
    leans: float  # it needs the sentence before it
    kinds: dict[Kind, float]
    frames: dict[Frame, float]


class Weights(NamedTuple):
    """Each array of weights has a column for each of `OUTPUTS`."""

    features: dict[str, int]  # the row of `of_features` for each
    of_features: NDArray[np.float32]
    of_vector: NDArray[np.float32]  # no rows if it reads words only
    bias: NDArray[np.float32]

    def score(self, features: Sequence[str], vector: Vector | None = None) -> Scores:
        odds = self.bias + self.of_features[
            [row for name in features if (row := self.features.get(name)) is not None]
        ].sum(0)
        if vector is not None:
            odds = odds + vector @ self.of_vector
        keep, lesson, leans = probability(odds[:3].astype(np.float64)).tolist()
        return Scores(
            keep, lesson, leans, _shares(KINDS, odds[3 : -len(FRAMES)]), _shares(FRAMES, odds[-len(FRAMES) :])
        )

    def save(self, path: Path) -> None:
        names = np.frombuffer("\n".join(self.features).encode(), dtype=np.uint8)
        with path.open("wb") as file:
            np.savez_compressed(file, names, *(array.astype(np.float16) for array in self[1:]))


def _shares(names: Sequence, odds: NDArray[np.float32]) -> dict:
    raised = np.exp(odds - odds.max())
    return dict(zip(names, (raised / raised.sum()).tolist(), strict=True))


@cache
def load_weights(path: Path) -> Weights:
    with np.load(path) as stored:
        names, *arrays = (stored[name] for name in stored.files)
    features = {name: row for row, name in enumerate(names.tobytes().decode().split("\n"))}
    return Weights(features, *(array.astype(np.float32) for array in arrays))


class Selector(NamedTuple):
    by_words: Weights  # it decides which sentences are worth embedding, and all else if `with_vectors` is None
    with_vectors: Weights | None
    embedder: str  # its family
    version: str

    @property
    def is_multilingual(self) -> bool:
        return self.embedder != ENGLISH_EMBEDDER


def load_selector(settings: Settings) -> Selector:
    by_words, shipped = SHIPPED / f"{WORDS_ONLY}.npz", SHIPPED / f"{embedder_family(settings)}.npz"
    path = settings.selector_file or (shipped if shipped.is_file() else by_words)
    try:
        weights = load_weights(path)
    except (OSError, ValueError, TypeError, EOFError) as error:
        raise SetupError(f"MEMSTREAM_SELECTOR_FILE is not a fitted selector ({one_line(error)})") from None
    fits = len(weights.of_vector) == settings.embedding_dimensions
    if settings.selector_file and not fits:
        raise SetupError("MEMSTREAM_SELECTOR_FILE was fitted for an embedder with other dimensions: fit it again")
    return Selector(
        load_weights(by_words),
        weights if fits else None,
        embedder_family(settings),
        f"{zlib.crc32(path.read_bytes()):08x}",
    )
