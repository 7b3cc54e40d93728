"""Roots and broader words, by WordNet. data/thesaurus.NOTICE says where it comes from."""

import gzip
from functools import cache
from pathlib import Path

from ..language.caches import by_word
from ..language.text import stem

FILE = Path(__file__).parents[1] / "data" / "thesaurus.txt.gz"


@cache
def _load() -> tuple[dict[str, str], str]:
    """Return the irregular forms, and a line for each root. Those are seldom asked for, and take less room as text."""
    irregular, _, lines = gzip.decompress(FILE.read_bytes()).decode().partition("\n")
    return dict(pair.split(":") for pair in irregular.split()), f"\n{lines}\n"


@by_word
def root(word: str) -> str:
    """The same for "bought" and "buying"."""
    return stem(_load()[0].get(word, word))


def is_within(narrow: str, broad: str) -> bool:
    """Return whether one root is a kind of another, or lies in it: a beagle and a dog, Porto and Portugal."""
    lines, opening = _load()[1], f"\n{narrow}|"
    start = lines.find(opening)
    return start >= 0 and broad in lines[start + len(opening) : lines.index("\n", start + 1)].split()
