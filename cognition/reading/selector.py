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

from ...schemas.base import in_parts
from ...schemas.errors import SetupError, one_line
from ...schemas.settings import Settings
from ..embedding.embedder import Vector
from ..segmenting.model import embedder_family, probability
from .features import token_features, tokens_of

SHIPPED = Path(__file__).parents[1] / "data" / "selector.npz"
ENGLISH_EMBEDDER = "all-minilm-l6-v2"
_SENTENCES_PER_RUN = 32  # a larger run falls out of the processor's cache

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

    def read_words(self, sentences: Sequence[str]) -> list[Vector]:
        """Return what each sentence's words add to each network's hidden layer."""
        runs = (self._read_run([tokens_of(one) for one in run]) for run in in_parts(sentences, _SENTENCES_PER_RUN))
        return [words for run in runs for words in run.swapaxes(0, 1)]

    def _read_run(self, sentences: Sequence[list[str]]) -> Vector:
        """The sentences lie end to end, with a row of zeros at each edge, so that no convolution sees across one."""
        distinct = {token: place for place, token in enumerate({token: 0 for said in sentences for token in said})}
        learnt = self._weights["frequent.weight"][:, [self._rows.get(token.lower(), 0) for token in distinct]]
        of_tokens = np.maximum(self._layer("token", token_features(list(distinct))) + learnt, 0)
        lengths = np.array([len(said) for said in sentences])
        edges = np.concatenate([[0], np.cumsum(lengths + 1)])
        state = of_tokens[:, [0, *(place for said in sentences for place in (*map(distinct.__getitem__, said), 0))]]
        state[:, edges] = 0
        for name in ("near", "wider"):
            window = np.concatenate([state[:, :-2], state[:, 1:-1], state[:, 2:]], axis=2)
            state[:, 1:-1] += np.maximum(self._layer(name, window), 0)
            state[:, edges] = 0
        # No value is below zero, so an edge changes neither the highest nor the sum.
        highest, total = (combine.reduceat(state, edges[:-1], axis=1) for combine in (np.maximum, np.add))
        return self._layer("pooled", np.concatenate([highest, total / lengths[:, None]], axis=2, dtype=np.float32))

    def score(
        self, words: Sequence[Vector | None], answers: Sequence[bool], vectors: Sequence[Vector] = ()
    ) -> list[Scores]:
        """`words` is from `read_words`. `answers` says whether each sentence follows somebody else's question."""
        if not words:
            return []
        situations = [[answer, own is None] for own, answer in zip(words, answers, strict=True)]
        hidden = self._layer("situation", np.array(situations, dtype=np.float32))
        if read := {place: own for place, own in enumerate(words) if own is not None}:
            hidden[:, list(read)] += np.array(list(read.values())).swapaxes(0, 1)
        if vectors:
            hidden += self._layer(self._of_vector, np.array(vectors))
        odds = self._layer("output", np.maximum(hidden, 0)).mean(0, dtype=np.float64)
        kinds, frames = _shares(KINDS, odds[:, 3 : -len(FRAMES)]), _shares(FRAMES, odds[:, -len(FRAMES) :])
        rows = zip(probability(odds[:, :3]).tolist(), kinds, frames, strict=True)
        return [Scores(keep, lesson, leans, kind, frame) for (keep, lesson, leans), kind, frame in rows]

    def _layer(self, name: str, inputs: Vector) -> Vector:
        """Return a result for each network and each row of the inputs."""
        result = inputs @ self._weights[f"{name}.weight"].swapaxes(1, 2)
        result += self._weights[f"{name}.bias"][:, None]
        return result


def _shares(names: Sequence[T], odds: np.ndarray) -> list[dict[T, float]]:
    raised = np.exp(odds - odds.max(axis=1, keepdims=True))
    return [dict(zip(names, row, strict=True)) for row in (raised / raised.sum(axis=1, keepdims=True)).tolist()]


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
