"""The default judge. It takes two statements as compatible unless it is sure, as a wrong merge loses a fact."""

from collections.abc import Sequence

import numpy as np

from ..embedding.embedder import Vector
from .features import NUMBER, Statement, describe, read_statement
from .judge import Comparison, Embedded
from .network import DIMENSIONS, EMBEDDER, Network, shipped_networks

_LONGEST_STATEMENT = 600  # characters; a longer text is a document, which no one sentence replaces
_PAIRS_PER_RUN = 32
_PLAINLY_COMPATIBLE = 0.9  # by the first network, which spares the others most pairs
_DUPLICATE, _SUPERSEDES, _UNSURE = 0.7, 0.55, 0.45


class FittedJudge:
    def __init__(self, embedding_model: str) -> None:
        self._knows_vectors = embedding_model.rstrip("/").rpartition("/")[2].lower() == EMBEDDER
        self._networks = shipped_networks()

    def compare(self, pairs: Sequence[tuple[Embedded, Embedded]]) -> list[Comparison]:
        return judge_pairs(self._networks, pairs, use_vectors=self._knows_vectors)

    def covers(self, keeper: Embedded, other: Embedded) -> bool:
        return self.compare([(keeper, other)]) == [Comparison.DUPLICATE]


def judge_pairs(
    networks: Sequence[Network], pairs: Sequence[tuple[Embedded, Embedded]], *, use_vectors: bool
) -> list[Comparison]:
    # One run answers for both orders of a pair.
    wanted = {
        (one.text, other.text) if one.text <= other.text else (other.text, one.text): sorted((one, other), key=_text)
        for one, other in pairs
        if _is_readable(one.text) and _is_readable(other.text)
    }
    keys = sorted(wanted, key=lambda texts: (max(map(len, texts)), texts))
    odds: dict[tuple[str, str], list[float]] = {}
    for start in range(0, len(keys), _PAIRS_PER_RUN):
        run = keys[start : start + _PAIRS_PER_RUN]
        forward, backward = _probabilities(networks, [wanted[key] for key in run], use_vectors).tolist()
        odds |= zip(run, forward, strict=True)
        odds |= zip((key[::-1] for key in run), backward, strict=True)
    return [
        _verdict(odds[key], *key) if (key := (earlier.text, later.text)) in odds else Comparison.COMPATIBLE
        for earlier, later in pairs
    ]


def _text(statement: Embedded) -> str:
    return statement.text


def _is_readable(text: str) -> bool:
    return len(text) <= _LONGEST_STATEMENT and read_statement(text).is_readable


def _probabilities(networks: Sequence[Network], pairs: list[list[Embedded]], use_vectors: bool) -> Vector:
    """Return an array of the two orders, by pairs, by classes."""

    def ask(asked: Sequence[Network], about: list[list[Embedded]]) -> Vector:
        batch = describe([(read_statement(one.text), read_statement(other.text)) for one, other in about])
        vectors = [pair[side].vector for side in (0, 1) for pair in about]
        is_known = use_vectors and len(vectors[0]) == DIMENSIONS
        stacked = np.array(vectors, np.float32) if is_known else None
        return np.sum([network.probabilities(batch, stacked) for network in asked], axis=0).reshape(2, len(about), -1)

    odds = ask(networks[:1], pairs)
    if len(networks) > 1 and len(doubted := np.flatnonzero(odds[..., 0].min(axis=0) < _PLAINLY_COMPATIBLE)):
        odds[:, doubted] = (odds[:, doubted] + ask(networks[1:], [pairs[index] for index in doubted])) / len(networks)
    return odds


def _verdict(odds: list[float], earlier: str, later: str) -> Comparison:
    _, duplicate, supersedes, unsure = odds
    if supersedes >= _SUPERSEDES:
        return Comparison.SUPERSEDES
    if supersedes + unsure >= _UNSURE:
        return Comparison.UNSURE
    if duplicate >= _DUPLICATE and not _numbers_differ(read_statement(earlier), read_statement(later)):
        return Comparison.DUPLICATE
    return Comparison.COMPATIBLE


def _numbers_differ(earlier: Statement, later: Statement) -> bool:
    old, new = ({word.key for word in side.words if word.traits[NUMBER]} for side in (earlier, later))
    return bool(old - new and new - old)
