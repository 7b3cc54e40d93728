"""The default judge. It takes two statements as compatible unless it is sure, as a wrong merge loses a fact."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from ..embedding.embedder import Vector
from ..language.text import STOP_WORDS
from .features import NUMBER, describe, read_statement
from .judge import Comparison, Embedded
from .model import DIMENSIONS, EMBEDDER, Model, shipped_model
from .subjects import Subjects
from .thesaurus import is_within
from .tokens import tokens

_LONGEST_STATEMENT = 600  # characters; a longer text is a document, which no one sentence replaces
_SAME_SUBJECT, _SURELY_SAME_SUBJECT = 0.4, 0.75  # the least probability to flag a pair, and to change one of it
_PAIRS_PER_RUN = 32
_DUPLICATE, _SUPERSEDES, _UNSURE = 0.7, 0.7, 0.55


class FittedJudge:
    def __init__(self, embedding_model: str) -> None:
        self._knows_vectors = embedding_model.rstrip("/").rpartition("/")[2].lower() == EMBEDDER
        self._model = shipped_model()

    def compare(self, pairs: Sequence[tuple[Embedded, Embedded]]) -> list[Comparison]:
        return judge_pairs(self._model, pairs, use_vectors=self._knows_vectors)

    def covers(self, keeper: Embedded, other: Embedded) -> bool:
        forward, backward = self.compare([(keeper, other), (other, keeper)])
        if not {forward, backward} <= {Comparison.DUPLICATE, Comparison.COMPATIBLE}:
            return False
        return forward is Comparison.DUPLICATE or _continues(keeper.text, other.text)


def judge_pairs(model: Model, pairs: Sequence[tuple[Embedded, Embedded]], *, use_vectors: bool) -> list[Comparison]:
    vectors = {statement.text: statement.vector for pair in pairs for statement in pair}
    use_vectors = use_vectors and all(len(vector) == DIMENSIONS for vector in vectors.values())
    readable = {text for text in vectors if _is_readable(text)}
    # One run answers for both orders of a pair. Pairs of like length run together, so that little is padding.
    wanted = {(min(texts), max(texts)) for a, b in pairs if readable.issuperset(texts := (a.text, b.text))}
    related = _related(model.subjects, sorted(wanted), vectors if use_vectors else None)
    ordered = sorted(related, key=lambda texts: (max(map(len, texts)), texts))
    verdicts: dict[tuple[str, str], Comparison] = {}
    for start in range(0, len(ordered), _PAIRS_PER_RUN):
        run = ordered[start : start + _PAIRS_PER_RUN]
        batch = describe([(read_statement(one), read_statement(other)) for one, other in run])
        run += [(other, one) for one, other in run]
        stacked = np.array([vectors[earlier] for earlier, _ in run], np.float32) if use_vectors else None
        for texts, odds in zip(run, model.probabilities(batch, stacked).tolist(), strict=True):
            verdicts[texts] = _verdict(odds, related[min(texts), max(texts)], *texts)
    return [verdicts.get((earlier.text, later.text), Comparison.COMPATIBLE) for earlier, later in pairs]


def _is_readable(text: str) -> bool:
    return len(text) <= _LONGEST_STATEMENT and read_statement(text).is_readable


def _related(
    subjects: Subjects, pairs: Sequence[tuple[str, str]], vectors: Mapping[str, Vector] | None
) -> dict[tuple[str, str], float]:
    """Return the pairs that may be about one thing, each with the probability of that."""
    if not (places := {text: place for place, text in enumerate(dict.fromkeys(chain(*pairs)))}):
        return {}
    stacked = None if vectors is None else np.array([vectors[text] for text in places], np.float32)
    chances = subjects.are_same(list(map(read_statement, places)), stacked, [(places[a], places[b]) for a, b in pairs])
    return {pair: chance for pair, chance in zip(pairs, chances.tolist(), strict=True) if chance >= _SAME_SUBJECT}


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
    old, new = ({word.key for word in read_statement(text).words if word.traits[NUMBER]} for text in (earlier, later))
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
