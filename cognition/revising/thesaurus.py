"""How two English words are related, by WordNet. data/thesaurus.NOTICE says where it comes from."""

import gzip
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..language.caches import by_word
from ..language.text import stem

FILE = Path(__file__).parents[1] / "data" / "thesaurus.txt.gz"


class Entry(NamedTuple):
    same: list[str]  # synonyms, and words made from one another: allergy and allergic
    broader: list[str]  # what it is a kind of, or lies in
    opposite: list[str]
    classes: list[str]  # two words that share one are alternatives: cat and dog


@cache
def _load() -> tuple[dict[str, str], dict[str, str]]:
    irregular, *lines = gzip.decompress(FILE.read_bytes()).decode().splitlines()
    return dict(pair.split(":") for pair in irregular.split()), dict(line.split("|", 1) for line in lines)


@by_word
def root(word: str) -> str:
    """The same for "bought" and "buying"."""
    return stem(_load()[0].get(word, word))


def is_irregular(word: str) -> bool:
    return word in _load()[0]


@by_word
def entry(key: str) -> Entry:
    """`key` is a root."""
    return Entry(*(words.split() for words in _load()[1].get(key, "|||").split("|")))
