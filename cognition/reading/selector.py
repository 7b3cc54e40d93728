"""The model that says which sentences are worth keeping, and as what. ops/fitting/selector.py fits it.

Two convolutions look at each run of five tokens, and the highest value of each is kept, so one telling clause is
enough in a long sentence. A hidden layer joins that with the sentence's vector, if it was fitted for the embedder.
A few such networks are averaged, since any one of them is sure of some wrong answers.
"""

import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar, get_args

import numpy as np

from ...schemas.errors import SetupError, one_line
from ...schemas.settings import Settings
from ..embedding.embedder import Vector
from ..segmenting.model import embedder_family, probability
from .features import token_features, tokens_of

SHIPPED = Path(__file__).parents[1] / "data" / "selector.npz"
ENGLISH_EMBEDDER = "all-minilm-l6-v2"

Kind = Literal["profile", "health", "instruction", "past", "upcoming"]
# How a sentence marks other text as not the speaker's own: not at all, what follows it, what precedes it, or all
# that the speaker says from then on.
Frame = Literal["none", "next", "previous", "role"]
KINDS: tuple[Kind, ...] = get_args(Kind)
FRAMES: tuple[Frame, ...] = get_args(Frame)

T = TypeVar("T")


class Scores(NamedTuple):
    """Probabilities."""

    keep: float  # if a person said it
    lesson: float  # if an agent said it
    leans: float  # it needs the sentence before it
    kinds: dict[Kind, float]
    frames: dict[Frame, float]


class Selector:
    def __init__(self, arrays: Mapping[str, np.ndarray], embedder: str, version: str = "") -> None:
        """`arrays` has the frequent `words`, and each layer's `weight` and `bias` for each network."""
        self.embedder, self.version = embedder, version
        self._rows = {word: row for row, word in enumerate(arrays["words"].tobytes().decode().split("\n"))}
        self._weights = {name: array.astype(np.float32) for name, array in arrays.items() if name != "words"}
        self._of_vector = f"vectors.{embedder.replace('.', '_')}"

    @property
    def dimensions(self) -> int | None:
        """The length of the vectors that it reads, or None if it was not fitted for the embedder."""
        weight = self._weights.get(f"{self._of_vector}.weight")
        return None if weight is None else weight.shape[-1]

    @property
    def is_multilingual(self) -> bool:
        return self.dimensions is not None and self.embedder != ENGLISH_EMBEDDER

    def read_words(self, sentence: str) -> Vector:
        said = tokens_of(sentence)
        learnt = self._weights["frequent.weight"][:, [self._rows.get(token.lower(), 0) for token in said]]
        state = np.maximum(self._layer("token", token_features(said)) + learnt, 0)
        for name in ("near", "wider"):
            padded = np.concatenate([edge := np.zeros_like(state[:, :1]), state, edge], axis=1)
            window = np.concatenate([padded[:, :-2], state, padded[:, 2:]], axis=2)
            state = state + np.maximum(self._layer(name, window), 0)
        return self._layer("pooled", np.concatenate([state.max(1), state.mean(1)], axis=1)[:, None])

    def score(self, words: Vector | None, vector: Vector | None, *, answers: bool) -> Scores:
        """`words` is from `read_words`. `answers` says that the sentence follows somebody else's question."""
        hidden = self._layer("situation", np.array([[answers, words is None]], dtype=np.float32))
        hidden += 0 if words is None else words
        hidden += 0 if vector is None else self._layer(self._of_vector, vector[None])
        odds = self._layer("output", np.maximum(hidden, 0)).mean((0, 1), dtype=np.float64)
        keep, lesson, leans = probability(odds[:3]).tolist()
        kinds, frames = odds[3 : -len(FRAMES)], odds[-len(FRAMES) :]
        return Scores(keep, lesson, leans, _shares(KINDS, kinds), _shares(FRAMES, frames))

    def _layer(self, name: str, inputs: Vector) -> Vector:
        """Return a result for each network and each row of the inputs."""
        return inputs @ self._weights[f"{name}.weight"].swapaxes(1, 2) + self._weights[f"{name}.bias"][:, None]


def _shares(names: Sequence[T], odds: np.ndarray) -> dict[T, float]:
    raised = np.exp(odds - odds.max())
    return dict(zip(names, (raised / raised.sum()).tolist(), strict=True))


def load_selector(settings: Settings) -> Selector:
    try:
        selector = _load(settings.selector_file or SHIPPED, embedder_family(settings))
    except (OSError, ValueError, TypeError, EOFError, KeyError) as error:
        raise SetupError(f"MEMSTREAM_SELECTOR_FILE is not a fitted selector ({one_line(error)})") from None
    # A model of a known name but of another size is another model, and then the selector reads words only.
    fits = selector.dimensions in (None, settings.embedding_dimensions)
    return selector if fits else _load(settings.selector_file or SHIPPED, "")


@cache
def _load(path: Path, embedder: str) -> Selector:
    with np.load(path) as stored:
        return Selector(dict(stored), embedder, f"{zlib.crc32(path.read_bytes() + embedder.encode()):08x}")
