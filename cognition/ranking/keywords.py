"""Search terms in any script, and an index of them."""

import unicodedata
from array import array
from collections import Counter, defaultdict
from typing import NamedTuple
from zlib import crc32

import numpy as np
import regex
import snowballstemmer

from ..embedding.embedder import Vector
from ..language.caches import by_vocabulary_word
from ..language.text import STOP_WORDS
from .columns import Column

_UNSPACED = r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTERS = r"\p{L}\p{M}\p{N}"
_SPACED = rf"[[{_LETTERS}]--[{_UNSPACED}]]"
_TOKEN = regex.compile(
    rf"(?P<unspaced>[[{_LETTERS}]&&[{_UNSPACED}]]+)"
    rf"|(?P<word>{_SPACED}+(?:[-_.']{_SPACED}+)*(?:\+\+|#)?)"
    r"|\p{Emoji_Presentation}",
    regex.V1,
)
# Marks that writers leave out at will: accents, and Hebrew and Arabic vowels. In other scripts a mark is a letter.
_OPTIONAL_MARKS = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\u0640\ufe0f\u00ad]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"})
_JOINER = regex.compile(r"[-_.']")
_LETTERS_OR_DIGITS = regex.compile(r"\d+|\D+")
_MAX_TERM_CHARS = 64
# A packed posting is a term's hash, a row and a count, in one word. Sorted, those of one term stand together.
_TERM_SHIFT, _ROW_SHIFT, _ROW_MASK, _COUNT_MASK = 32, 8, 0xFFFFFF, 0xFF


def terms(text: str, *, keep_stop_words: bool = False) -> list[str]:
    """Return stems, character pairs for unspaced scripts, and identifiers such as QX-55 whole and in parts."""
    found: list[str] = []
    for match in _TOKEN.finditer(_fold(text)):
        if run := match["unspaced"]:
            found += [run[index : index + 2] for index in range(len(run) - 1)]
            # One Chinese character or Korean syllable can be a word. One letter of the other scripts cannot.
            found += run if len(run) == 1 else regex.findall(r"[\p{Han}\p{Hangul}]", run)
        elif keep_stop_words or match[0] not in STOP_WORDS:
            found += _word_terms(match[0][:_MAX_TERM_CHARS])
    return found


def term_counts(text: str) -> Counter[str]:
    return Counter(terms(text, keep_stop_words=True))


def query_terms(query: str) -> list[str]:
    """Leave out stop words, unless the query has nothing else."""
    return list(dict.fromkeys(terms(query) or terms(query, keep_stop_words=True)))


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


@by_vocabulary_word
def _word_terms(word: str) -> tuple[str, ...]:
    parts = [part for piece in _JOINER.split(word.removesuffix("'s")) for part in _LETTERS_OR_DIGITS.findall(piece)]
    whole = ["".join(parts)] if len(parts) > 1 else []
    # A stemmer keeps state while it works, so each call makes its own.
    stemmer = snowballstemmer.stemmer("russian" if regex.match(r"\p{Cyrillic}", word) else "english")
    return tuple(stemmer.stemWords([*whole, *parts]))


class Postings(NamedTuple):
    """The texts that have one term, and how often each has it."""

    rows: Column
    counts: Column


def rows_of_postings(packed: Column) -> Column:
    return packed.view(np.int64) >> _ROW_SHIFT & _ROW_MASK


def move_postings(packed: Column, rows: Column) -> Column:
    return packed & ~np.uint64(_ROW_MASK << _ROW_SHIFT) | rows.astype(np.uint64) << _ROW_SHIFT


class KeywordIndex:
    """How often each term occurs in each text. Texts are numbered as they are added, after the packed ones."""

    def __init__(self, packed: Column | None = None, lengths: Column | None = None) -> None:
        self._packed = packed  # sorted
        self._postings: dict[str, array[int]] = defaultdict(lambda: array("i"))  # number, count, number, count, ...
        self._lengths = array("f", b"" if lengths is None else lengths.tobytes())

    def add(self, counts: Counter[str]) -> None:
        for term, count in counts.items():
            self._postings[term].extend((len(self._lengths), count))
        self._lengths.append(counts.total())

    @property
    def lengths(self) -> Vector:
        return np.array(self._lengths, dtype=np.float32)

    def postings(self, wanted: list[str]) -> list[Postings]:
        return [self._postings_of(term) for term in wanted]

    def _postings_of(self, term: str) -> Postings:
        rows, counts = np.array(self._postings.get(term, ()), dtype=np.intp).reshape(-1, 2).T
        if self._packed is None:
            return Postings(rows, counts)
        first = _hash(term) << _TERM_SHIFT
        start, end = self._packed.searchsorted(np.array([first, first + 2**_TERM_SHIFT - 1], dtype=np.uint64))
        packed = self._packed[start:end]
        packed_counts = packed.view(np.int64) & _COUNT_MASK
        return Postings(np.concatenate([rows_of_postings(packed), rows]), np.concatenate([packed_counts, counts]))

    def packed(self) -> Column:
        """Pack the texts that were added."""
        rows, counts = np.frombuffer(b"".join(self._postings.values()), np.int32).reshape(-1, 2).T.astype(np.uint64)
        hashes = np.array(list(map(_hash, self._postings)), dtype=np.uint64)
        terms = hashes.repeat([len(own) // 2 for own in self._postings.values()])
        return terms << _TERM_SHIFT | rows << _ROW_SHIFT | np.minimum(counts, _COUNT_MASK)


def _hash(term: str) -> int:
    return crc32(term.encode())
