"""How common an English word is. A word that English lacks is most likely a name, however it is written."""

import gzip
import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .caches import by_word

_RARE, _UNLISTED = 20_000, 30_000
_NEWER_WORDS = """backend frontend repo repos config dev devs api apis url urls json webhook webhooks workflow workflows
codebase chatbot chatbots plugin plugins auth async dataset datasets wifi ui ux db ci pr prs cli sdk readme tagline
storyline storytelling screenshot playlist"""


class _Lexicon(NamedTuple):
    ranks: dict[str, int]
    proper_names: frozenset[str]


@cache
def _lexicon() -> _Lexicon:
    """data/words.NOTICE says where the words come from."""
    packed = (Path(__file__).parents[1] / "data" / "words.txt.gz").read_bytes()
    common, rare, proper = map(str.split, gzip.decompress(packed).decode().splitlines())
    ranks = dict.fromkeys([*rare, *_NEWER_WORDS.split()], _RARE) | {word: n for n, word in enumerate(common, 1)}
    return _Lexicon(ranks, frozenset(proper))


@by_word
def rank(word: str) -> int:
    """Rank a lower-case word by frequency, from 1 for "the". A plural ranks no worse than its singular."""
    ranks, word = _lexicon().ranks, word.removesuffix("'s")
    return min(ranks.get(word, _UNLISTED), ranks.get(word.removesuffix("s"), _UNLISTED)) if len(word) > 1 else 1


@by_word
def rarity(word: str) -> float:
    """Return 0 for the commonest words, rising to 1 for unlisted ones."""
    return max(0.0, math.log(rank(word) / 50) / math.log(_UNLISTED / 50))


@by_word
def is_unlisted(word: str) -> bool:
    """Return whether English lacks the word, as it does "lisbon" and "zellij"."""
    return any(len(part) > 2 and part[0].isalpha() and rank(part) == _UNLISTED for part in word.split("-"))


@by_word
def is_coined(word: str) -> bool:
    """Return whether an unlisted word is also no known place or first name: "zellij", but not "lisbon"."""
    return is_unlisted(word) and word.removesuffix("'s") not in _lexicon().proper_names
