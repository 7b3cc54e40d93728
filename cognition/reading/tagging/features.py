"""Describes each word that could be part of a name, by its own shape and by the words around it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...language.caches import by_word
from ...language.frequency import is_coined, is_unlisted, rank, rarity
from ...language.grammar.vocabulary import (
    ADVERBS,
    CALENDAR,
    DETERMINERS,
    PEOPLE,
    PETS,
    PHRASE_ENDS,
    PRAISE,
    PRODUCTS,
    VAGUE_NOUNS,
)
from ...language.names import is_known_tool
from ...language.text import word_set

Matrix = NDArray[np.float32]

MAX_TOKENS = 60
PRONOUNS = word_set("it that them they")
_PERSONAL = word_set("i we my our me us mine you your he she his her they their")
_BEFORE_VERBS = ADVERBS | word_set("i we she to am are is been not will would can ^")
_NAME_SORTS = ("<tool>", "<coined>", "<name>")
_TOKEN = re.compile(r"\.?\w+(?:[-./'&]\w+)*[+#]*|[,&]")
_ENDINGS = ("s", "ed", "d", "ing", "ly", "ness")
_EVERYDAY = 1_000
_EDGE = 3  # the tokens of padding at each end
_SPAN = np.arange(MAX_TOKENS + 2 * _EDGE)
_AHEAD = _SPAN - _SPAN[:, None]
# For each place, how much every other place counts: to its left, then to its right.
_NEARBY = np.stack([(side * _AHEAD > 0) * 0.5 * 0.85 ** np.abs(_AHEAD) for side in (-1, 1)], axis=1).astype(np.float32)


class Token(NamedTuple):
    word: str  # in lower case
    is_open: bool  # it is no word of grammar
    is_telling: bool  # it could be a name on its own
    sort: str  # the word itself, or else what kind of name it is
    is_capital: bool
    shape: bytes  # of float32, since joining bytes is much faster than stacking rows


class Words(NamedTuple):
    """Vectors of common words, so that "baffles" can be read from an example with "confuses". Row 0 is for the rest."""

    rows: Mapping[str, int]
    vectors: Matrix

    def row(self, word: str) -> int:
        if row := self.rows.get(word):
            return row
        head = word.rpartition("-")[2]
        return next(filter(None, (self.rows.get(head.removesuffix(ending)) for ending in _ENDINGS)), 0)


class Described(NamedTuple):
    places: list[int]  # of the tokens that could be part of a name
    numbers: Matrix  # a row for each
    cues: list[list[str]]


def find_tokens(clause: str) -> list[re.Match[str]]:
    return list(_TOKEN.finditer(clause))[:MAX_TOKENS]


@by_word
def read_token(written: str) -> Token:
    word = written.lower()
    capital, tool, unlisted = written != word and word != "i", is_known_tool(word), is_unlisted(word)
    is_open = word not in ",&^$" and (word not in PHRASE_ENDS or word == "running" or (tool and capital))
    sorts = {
        "<tool>": tool,
        "<coined>": is_coined(word),
        "<name>": unlisted,
        "<person>": word in PEOPLE,
        "<date>": word in CALENDAR,
    }
    classes = (word in PETS, word in PRODUCTS, word in VAGUE_NOUNS, word in PRONOUNS, word[0].isdigit())
    endings = (word.endswith(ending) for ending in ("s", "ing", "ed", "ly", ("ist", "er", "or", "ian")))
    shape = (capital, is_open, rarity(word), *sorts.values(), *classes, *endings)
    is_telling = is_open and (tool or rank(word) > _EVERYDAY) and word not in VAGUE_NOUNS and word not in PRAISE
    sort = next((sort for sort, holds in sorts.items() if holds), word)
    return Token(word, is_open, is_telling, sort, capital, np.array(shape, np.float32).tobytes())


def describe(written: list[str], words: Words) -> Described:
    # The first word has a capital whatever it is.
    tokens = [read_token(one if place else one.lower()) for place, one in enumerate(written)]
    tokens = [read_token("^")] * _EDGE + tokens + [read_token("$")] * _EDGE
    places = [place for place, token in enumerate(tokens) if token.is_open or token.word in PRONOUNS]
    if not places:
        return Described([], words.vectors[:0], [])
    around = [_around(tokens, place) for place in places]
    vectors = words.vectors.take([words.row(token.word) if token.word not in "^$," else 0 for token in tokens], axis=0)
    shapes = np.frombuffer(b"".join([token.shape for token in tokens]), np.float32).reshape(len(tokens), -1)
    near = np.array(around)
    parts = (vectors.take(near, axis=0), shapes.take(near, axis=0), _NEARBY[places, :, : len(tokens)] @ vectors)
    numbers = np.concatenate([part.reshape(len(places), -1) for part in parts], axis=1)
    sorts = [token.sort for token in tokens]
    cues = [_cues(sorts, near, tokens[near[0]].is_capital) for near in around]
    return Described([place - _EDGE for place in places], numbers, cues)


def _around(tokens: list[Token], place: int) -> tuple[int, ...]:
    """The word and its neighbours, then the two words before its phrase and the two after it."""
    first = last = place
    while tokens[first - 1].word in DETERMINERS or tokens[first - 1].word in ADVERBS or _joins(tokens, first - 1):
        first -= 1
    while tokens[last + 1].word in ADVERBS or (tokens[last + 1].is_open and tokens[last + 1].is_capital):
        last += 1
    return place, place - 1, place + 1, first - 1, first - 2, first - 3, last + 1, last + 2


def _joins(tokens: list[Token], place: int) -> bool:
    """Whether a word may be in the same phrase as the next. After a subject or "to" it is more likely the verb."""
    return tokens[place].is_open and tokens[place + 1].is_open and tokens[place - 1].word not in _BEFORE_VERBS


def _cues(sorts: list[str], near: tuple[int, ...], is_capital: bool) -> list[str]:
    own, left, right, before, second, third, after, later = [sorts[place] for place in near]
    place = near[0]
    form = "name" if is_capital or own in _NAME_SORTS else own if own in PRONOUNS else "word"
    earlier = sorts[_EDGE:place]
    subject = next((word for word in reversed(earlier) if word in _PERSONAL), "")
    return [
        f"={own}",
        f"l {left}",
        f"l {left} {form}",
        f"r {right}",
        f"lr {left} {right}",
        f"b {before} {form}",
        f"b {second} {before}",
        f"b {third} {second} {before}",
        f"s {subject} {before} {form}",
        f"a {after} {later}",
        f"ba {before} {after}",
        *["< " + word for word in earlier[-6:]],
        *["> " + word for word in sorts[place + 1 : place + 7]],
    ]
