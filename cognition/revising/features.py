"""What the network sees of two statements: each token, and how it is matched in the other statement."""

import struct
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
_CODES, _TRAITS = struct.Struct("4q"), struct.Struct(f"{13 + len(_KINDS)}f")


class _Word(NamedTuple):
    """The numbers are packed, since joining bytes is much quicker than stacking small arrays."""

    key: str  # the same for all forms of the word
    is_number: bool
    codes: bytes  # its row in the vocabulary, then hashes of its key, its spelling and its outline
    traits: bytes
    opening_traits: bytes  # any first word has a capital, so there it marks a name only if English lacks the word


class Statement(NamedTuple):
    words: tuple[_Word, ...]
    is_readable: bool


class Tokens(NamedTuple):
    """The tokens of some statements, in one run."""

    codes: NDArray[np.int64]
    traits: Vector
    lengths: NDArray[np.int64]  # of each statement

    @classmethod
    def of(cls, statements: Sequence[Statement]) -> "Tokens":
        codes, traits = [], []
        for words, _ in statements:
            _, _, own_codes, own_traits, opening = zip(*words, strict=False)
            codes += own_codes
            traits += (opening[0], *own_traits[1:])
        return cls(
            np.frombuffer(b"".join(codes), np.int64).reshape(len(codes), -1),
            np.frombuffer(b"".join(traits), np.float32).reshape(len(codes), -1),
            np.array([len(words) for words, _ in statements]),
        )

    def take(self, statements: NDArray[np.int64]) -> "Tokens":
        run = run_of(self.lengths, statements)
        return Tokens(self.codes.take(run, axis=0), self.traits.take(run, axis=0), self.lengths[statements])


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
            starts=starts_of(lengths[kept]),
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
    opening = (*traits[:NAME], traits[NAME] and is_unlisted(word), *traits[NAME + 1 :])
    packed = _TRAITS.pack(*traits)
    packed_opening = packed if opening == traits else _TRAITS.pack(*opening)
    return _Word(key, number is not None, _CODES.pack(*codes), packed, packed_opening)


@by_text
def read_statement(text: str) -> Statement:
    found = tokens(text)
    return Statement(tuple(map(_word, found[:_MAX_TOKENS] or ["."])), len(found) <= _MAX_TOKENS and is_english(found))


def describe(pairs: Sequence[tuple[Statement, Statement]]) -> Batch:
    firsts, seconds = zip(*pairs, strict=True)
    return describe_tokens(Tokens.of([*firsts, *seconds]))


def describe_tokens(paired: Tokens) -> Batch:
    """`paired` has the first statement of each pair, and then the second of each."""
    codes, traits, lengths = paired
    count, starts = len(lengths) // 2, starts_of(lengths)
    present = np.arange(lengths.max()) < lengths[:, None]
    owner, place = np.nonzero(present)
    partner_length, last = partners(lengths)[owner], starts + lengths - 1

    # In these tables a column is a token, and a row is a place of its partner. NumPy reduces fastest that way round.
    def of_partner(values: NDArray) -> NDArray:
        return np.repeat(partners(padded(values, present)).T, lengths, axis=1)

    def equal(column: int) -> NDArray[np.bool_]:
        values = codes[:, column].astype(np.uint32)
        return (of_partner(values) == values) & (values != 0)

    meanings = vocabulary().vectors[codes[:, 0]]
    vectors, hits = padded(meanings, present), equal(1)
    keys = padded(codes[:, 1].astype(np.uint32), present)
    same = (keys[:count, :, None] == keys[count:, None, :]) & (keys[:count, :, None] != 0)
    likeness = np.maximum(0.9 * (vectors[:count] @ vectors[count:].transpose(0, 2, 1)), same)
    likeness = np.concatenate([likeness, likeness.transpose(0, 2, 1)])
    near = np.ascontiguousarray(likeness[present].T)

    is_shared = np.asarray(hits.any(axis=0))
    is_own = ~is_shared
    unshared = of_partner(is_own)
    left = np.add.reduceat(traits[:, :3] * is_own[:, None], starts)  # unshared numbers, names and weight
    partner_has = np.repeat(partners(left) > 0, lengths, axis=0)
    follows = np.zeros_like(hits)
    follows[1:, 1:] = hits[:-1, :-1] & (place[1:] > 0)
    follows[0, starts] = True
    precedes = np.zeros_like(hits)
    precedes[:-1, :-1] = hits[1:, 1:] & (place[1:] > 0)
    precedes[partners(lengths) - 1, last] = True
    open_near = near * unshared
    best = near.max(axis=0)
    first_hit = len(hits) - (hits * np.arange(len(hits), 0, -1, dtype=np.uint8)[:, None]).max(axis=0)
    along = place / lengths[owner]
    matching = [
        is_shared,
        equal(2).any(axis=0),
        best,
        open_near.max(axis=0),
        (hits & follows).any(axis=0),
        (hits & precedes).any(axis=0),
        # Another word stands where this one does, after or before the same word.
        (follows & unshared).any(axis=0) & is_own,
        (precedes & unshared).any(axis=0) & is_own,
        (open_near * (follows | precedes)).max(axis=0) * is_own,
        traits[:, NUMBER] * (is_own & partner_has[:, NUMBER]),
        traits[:, NAME] * (is_own & partner_has[:, NAME]),
        traits[:, WEIGHT] * (1 - best),
        is_shared * np.abs(first_hit / partner_length - along),
        place == 0,
        along,
    ]

    weight = traits[:, WEIGHT]
    sums = np.add.reduceat(np.stack([weight, weight * is_shared, weight * best], axis=1), starts)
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
        starts=starts,
    )


def starts_of(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.cumsum(lengths) - lengths


def run_of(lengths: NDArray[np.int64], chosen: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the places of the chosen statements' tokens, in a run of statements that have these lengths."""
    own = lengths[chosen]
    return np.arange(own.sum()) + np.repeat(starts_of(lengths)[chosen] - starts_of(own), own)


def partners(values: NDArray) -> NDArray:
    """Give each statement its partner's row."""
    half = len(values) // 2
    return np.concatenate([values[half:], values[:half]])


def padded(values: NDArray, present: NDArray[np.bool_]) -> NDArray:
    """Lay a run of tokens out by statement and place."""
    grid = np.zeros((*present.shape, *values.shape[1:]), values.dtype)
    grid[present] = values
    return grid
