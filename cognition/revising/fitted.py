"""The default judge. It takes two statements as compatible unless it is sure, as a wrong merge loses a fact."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..embedding.embedder import Vector
from ..language.text import STOP_WORDS
from .features import Tokens, describe_tokens, read_statement
from .judge import Comparison, Embedded
from .model import CLASSES, DIMENSIONS, EMBEDDER, Model, shipped_model
from .profiles import Profiles
from .thesaurus import is_within
from .tokens import tokens

_LONGEST_STATEMENT = 600  # characters; a longer text is a document, which no one sentence replaces
_SAME_SUBJECT, _SURELY_SAME_SUBJECT = 0.4, 0.75  # the least probability to flag a pair, and to change one of it
_PAIRS_AT_ONCE = 2_048  # which bounds the memory that a call takes
_PLACES_PER_RUN = 2_000  # pairs times their longest statement, so that a run's tables stay in the processor's cache
_DUPLICATE, _SUPERSEDES, _UNSURE = 0.7, 0.7, 0.55

_Pairs = Sequence[tuple[Embedded, Embedded]]


class FittedJudge:
    def __init__(self, embedding_model: str) -> None:
        self._knows_vectors = embedding_model.rstrip("/").rpartition("/")[2].lower() == EMBEDDER
        self._model = shipped_model()
        self._profiles = Profiles(self._model.subjects)

    def compare(self, pairs: _Pairs) -> list[Comparison]:
        return judge_pairs(self._model, pairs, use_vectors=self._knows_vectors, profiles=self._profiles)

    def covers(self, keeper: Embedded, other: Embedded) -> bool:
        forward, backward = self.compare([(keeper, other), (other, keeper)])
        if not {forward, backward} <= {Comparison.DUPLICATE, Comparison.COMPATIBLE}:
            return False
        return forward is Comparison.DUPLICATE or _continues(keeper.text, other.text)


def judge_pairs(
    model: Model, pairs: _Pairs, *, use_vectors: bool, profiles: Profiles | None = None
) -> list[Comparison]:
    profiles, verdicts = profiles or Profiles(model.subjects), []
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        verdicts += _judge(model, pairs[start : start + _PAIRS_AT_ONCE], profiles, use_vectors)
    return verdicts


def _judge(model: Model, pairs: _Pairs, profiles: Profiles, use_vectors: bool) -> list[Comparison]:
    verdicts = [Comparison.COMPATIBLE] * len(pairs)
    # A text may come with several vectors, so statements are told apart as objects.
    distinct = {id(statement): statement for pair in pairs for statement in pair}
    readings = {key: read_statement(one.text) for key, one in distinct.items() if len(one.text) <= _LONGEST_STATEMENT}
    places = {key: place for place, key in enumerate(key for key, one in readings.items() if one.is_readable)}
    ends = np.array([places.get(id(statement), -1) for pair in pairs for statement in pair]).reshape(-1, 2)
    if not len(asked := np.flatnonzero(ends.min(axis=1) >= 0)):
        return verdicts
    said, read = [distinct[key] for key in places], Tokens.of([readings[key] for key in places])
    use_vectors = use_vectors and all(len(one.vector) == DIMENSIONS for one in said)
    vectors = np.array([one.vector for one in said], np.float32) if use_vectors else None

    # One run answers for both orders of a pair.
    earlier, later = ends[asked].T
    numbers, which = np.unique(np.minimum(earlier, later) * len(said) + np.maximum(earlier, later), return_inverse=True)
    wanted = np.stack(np.divmod(numbers, len(said)), axis=1)
    same_subject = model.subjects.are_same(read, profiles.of([one.text for one in said], read), vectors, wanted)
    odds = _odds(model, read, vectors, wanted, np.flatnonzero(same_subject >= _SAME_SUBJECT))
    odds, same_subject = odds[(earlier > later).astype(np.intp), which], same_subject[which]
    for row in np.flatnonzero((odds[:, 2:].sum(axis=1) >= _UNSURE) | (odds[:, 1] >= _DUPLICATE)):
        old, new = pairs[asked[row]]
        verdicts[asked[row]] = _verdict(odds[row].tolist(), float(same_subject[row]), old.text, new.text)
    return verdicts


def _odds(
    model: Model, read: Tokens, vectors: Vector | None, pairs: NDArray[np.int64], related: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return a table of orders by pairs by classes. It has zeros for the pairs that are not `related`."""
    odds, widths = np.zeros((2, len(pairs), len(CLASSES))), read.lengths[pairs].max(axis=1)
    left = related[np.argsort(-widths[related], kind="stable")]  # like lengths run together, so little is padding
    while len(left):
        run, left = np.split(left, [_PLACES_PER_RUN // widths[left[0]]])
        statements = pairs[run].T.ravel()
        batch = describe_tokens(read.take(statements))
        found = model.probabilities(batch, None if vectors is None else vectors[statements])
        odds[:, run] = found.reshape(2, len(run), -1)
    return odds


def _is_readable(text: str) -> bool:
    return len(text) <= _LONGEST_STATEMENT and read_statement(text).is_readable


def _verdict(odds: list[float], same_subject: float, earlier: str, later: str) -> Comparison:
    _, duplicate, supersedes, unsure = odds
    is_sure = same_subject >= _SURELY_SAME_SUBJECT
    if supersedes + unsure >= _UNSURE and not _one_is_broader(earlier, later):
        return Comparison.SUPERSEDES if is_sure and supersedes >= _SUPERSEDES else Comparison.UNSURE
    if is_sure and duplicate >= _DUPLICATE and not (_numbers_differ(earlier, later) or _cuts_short(earlier, later)):
        return Comparison.DUPLICATE
    return Comparison.COMPATIBLE


def _one_is_broader(earlier: str, later: str) -> bool:
    """The model has no geography, and takes a town and its country for two homes."""
    old, new = ({word.key for word in read_statement(text).words} for text in (earlier, later))
    if len(old - new) != 1 or len(new - old) != 1:
        return False
    one, other = old ^ new
    return is_within(one, other) or is_within(other, one)


def _numbers_differ(earlier: str, later: str) -> bool:
    old, new = ({word.key for word in read_statement(text).words if word.is_number} for text in (earlier, later))
    return bool(old - new and new - old)


def _continues(longer: str, shorter: str) -> bool:
    """Return whether one statement is the other and a further phrase, such as "for its logs"."""
    is_readable = _is_readable(longer) and _is_readable(shorter)
    return is_readable and (word := _next_word(longer, shorter)) is not None and (word in STOP_WORDS or word == ",")


def _cuts_short(longer: str, shorter: str) -> bool:
    """Return whether one statement ends within a phrase of the other, as "I have a cat" does in "a cat allergy"."""
    return (word := _next_word(longer, shorter)) is not None and word.isalpha() and word not in STOP_WORDS


def _next_word(longer: str, shorter: str) -> str | None:
    whole, start = tokens(longer.lower()), tokens(shorter.lower())
    return whole[len(start)] if len(whole) > len(start) and whole[: len(start)] == start else None
