"""What the network sees of two statements: each token, and how it is matched in the other statement."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..embedding.embedder import Vector
from ..language.caches import by_text, by_word
from ..language.frequency import is_coined, is_unlisted, rarity
from ..language.text import STOP_WORDS
from .thesaurus import root
from .tokens import as_number, is_english, tokens
from .vocabulary import UNKNOWN, vocabulary

_MAX_TOKENS = 160
_SMALL_WORD = 0.2  # of WEIGHT
NUMBER, NAME, WEIGHT = 0, 1, 2  # columns of a statement's traits
# Kinds of word that the vectors do not hold together: calendar, denial, wish or doubt, addition, the past, a while.
_KINDS = [
    frozenset(kind.split())
    for kind in """monday tuesday wednesday thursday friday saturday sunday mondays tuesdays wednesdays thursdays
    fridays saturdays sundays january february march april june july august september october november december,
    not no never none nothing nobody neither nor without,
    might maybe perhaps may could would wish hope hoping want wants considering thinking planning someday if should,
    also too another second additional extra plus besides both still,
    was were had did ago before previously formerly originally once,
    today tonight tomorrow yesterday temporarily until while occasionally sometimes""".split(",")
]


class _Word(NamedTuple):
    key: str  # the same for all forms of the word
    codes: tuple[int, ...]  # its row in the vocabulary, then hashes of its key, its spelling and its outline
    traits: Vector


class Statement(NamedTuple):
    words: list[_Word]
    codes: NDArray[np.int64]
    traits: Vector
    topics: frozenset[str]  # the keys of all but its small words
    is_readable: bool


class Batch(NamedTuple):
    """The statements of n pairs, with the partner of statement i at i + n. Tokens are in one run, with no padding."""

    present: NDArray[np.bool_]  # statements by places
    codes: NDArray[np.int64]  # as a word has them
    meanings: Vector  # each token's vector
    is_shared: NDArray[np.bool_]  # whether the partner has the token too
    tokens: Vector  # tokens by features
    likeness: Vector  # statements by places by the partner's places
    overall: Vector  # statements by features, ending with how much of NUMBER, NAME and WEIGHT is not shared
    starts: NDArray[np.int64]  # where each statement begins in the run

    def only(self, kept: NDArray[np.bool_]) -> "Batch":
        """`kept` marks statements, and with each its partner."""
        lengths = self.present.sum(axis=1)
        run, width = np.repeat(kept, lengths), lengths[kept].max()
        return Batch(
            present=self.present[kept, :width],
            codes=self.codes[run],
            meanings=self.meanings[run],
            is_shared=self.is_shared[run],
            tokens=self.tokens[run],
            likeness=self.likeness[kept, :width, :width],
            overall=self.overall[kept],
            starts=np.cumsum(lengths[kept]) - lengths[kept],
        )


@by_word
def _word(token: str) -> _Word:
    word = token.lower()
    number = as_number(word)
    key = number or root(word)
    row = vocabulary().row("seven" if word[0].isdigit() else word)
    is_mark, is_stop = not word[0].isalnum(), word in STOP_WORDS
    traits = (
        number is not None,
        token[0].isupper() and not is_stop,
        0 if is_mark else 0.1 if is_stop else 0.8 if number else 0.3 + 0.7 * rarity(word),
        is_stop,
        is_mark,
        is_unlisted(word),
        is_coined(word),
        row == UNKNOWN,
        word.endswith("ed") or not word.startswith(key[:-1]),
        word.endswith("ing"),
        word.endswith("s") and not is_stop,
        number is not None and len(number) == 4 and number[:2] in ("19", "20"),
        min(len(number or ""), 6) / 4,
        *(word in kind for kind in _KINDS),
    )
    outline = "NUMBER" if number else "DATE" if word in _KINDS[0] else word if is_stop or is_mark else "WORD"
    outline = "NAME" if outline == "WORD" and token[0].isupper() else outline
    codes = (row, *(zlib.crc32(form.encode()) for form in (key, word, outline)))
    return _Word(key, codes, np.array(traits, np.float32))


@by_text
def read_statement(text: str) -> Statement:
    found = tokens(text)
    words = [_word(token) for token in found[:_MAX_TOKENS] or ["."]]
    traits = np.array([word.traits for word in words])
    traits[0, NAME] *= is_unlisted(found[0].lower()) if found else 0  # any first word has a capital
    codes = np.array([word.codes for word in words])
    topics = frozenset(word.key for word in words if word.traits[WEIGHT] > _SMALL_WORD)
    return Statement(words, codes, traits, topics, len(found) <= _MAX_TOKENS and is_english(found))


def describe(pairs: Sequence[tuple[Statement, Statement]]) -> Batch:
    firsts, seconds = zip(*pairs, strict=True)
    statements, count = [*firsts, *seconds], len(pairs)
    lengths = np.array([len(statement.words) for statement in statements])
    present = np.arange(lengths.max()) < lengths[:, None]
    codes = np.concatenate([statement.codes for statement in statements])
    traits = np.concatenate([statement.traits for statement in statements])

    def both_ways(grid: NDArray) -> NDArray:
        return np.concatenate([grid, grid.transpose(0, 2, 1)])

    def equal(column: int) -> NDArray[np.bool_]:
        values = padded(codes[:, column], present)
        return both_ways((values[:count, :, None] == values[count:, None, :]) & (values[:count, :, None] != 0))

    meanings = vocabulary().vectors[codes[:, 0]]
    vectors, same = padded(meanings, present), equal(1)
    likeness = np.maximum(0.9 * both_ways(vectors[:count] @ vectors[count:].transpose(0, 2, 1)), same)

    # From here, each row is one token against the places of its partner.
    owner, place = np.nonzero(present)
    partner = (owner + count) % len(statements)
    hits, near = same[present], likeness[present]
    is_shared = np.asarray(hits.any(axis=1))
    unshared = padded(~is_shared, present)
    left = padded(traits[:, :3] * ~is_shared[:, None], present).sum(axis=1)  # unshared numbers, names and weight
    follows = np.zeros_like(hits)
    follows[1:, 1:] = hits[:-1, :-1] & (place[1:, None] > 0)
    follows[place == 0, 0] = True
    precedes = np.zeros_like(hits)
    precedes[:-1, :-1] = hits[1:, 1:] & (place[1:, None] > 0)
    last = np.flatnonzero(place == lengths[owner] - 1)
    precedes[last, lengths[partner[last]] - 1] = True
    open_near = near * unshared[partner]
    best = near.max(axis=1)
    matching = [
        is_shared,
        equal(2)[present].any(axis=1),
        best,
        open_near.max(axis=1),
        (hits & follows).any(axis=1),
        (hits & precedes).any(axis=1),
        # Another word stands where this one does, after or before the same word.
        (follows & unshared[partner]).any(axis=1) & ~is_shared,
        (precedes & unshared[partner]).any(axis=1) & ~is_shared,
        (open_near * (follows | precedes)).max(axis=1) * ~is_shared,
        traits[:, NUMBER] * ~is_shared * (left[partner, NUMBER] > 0),
        traits[:, NAME] * ~is_shared * (left[partner, NAME] > 0),
        traits[:, WEIGHT] * (1 - best),
        is_shared * np.abs(hits.argmax(axis=1) / lengths[partner] - place / lengths[owner]),
        place == 0,
        place / lengths[owner],
    ]

    weight = traits[:, WEIGHT]
    sums = padded(np.stack([weight, weight * is_shared, weight * best], axis=1), present).sum(axis=1)
    total = sums[:, :1] + 0.1
    overall = [np.log(lengths[:, None] / 8), np.log(total), sums[:, 1:] / total, np.log1p(left)]
    return Batch(
        present=present,
        codes=codes,
        meanings=meanings,
        is_shared=is_shared,
        tokens=np.concatenate([traits, np.array(matching, np.float32).T], axis=1),
        likeness=likeness,
        overall=np.concatenate(overall, axis=1, dtype=np.float32),
        starts=np.cumsum(lengths) - lengths,
    )


def partners(values: NDArray) -> NDArray:
    """Give each statement its partner's row."""
    half = len(values) // 2
    return np.concatenate([values[half:], values[:half]])


def padded(values: NDArray, present: NDArray[np.bool_]) -> NDArray:
    """Lay a run of tokens out by statement and place."""
    grid = np.zeros((*present.shape, *values.shape[1:]), values.dtype)
    grid[present] = values
    return grid
