"""Builds cognition/data/thesaurus.txt.gz from WordNet 3.0's database files.

python -m memstream.ops.evaluation.build_thesaurus /usr/share/wordnet
"""

import gzip
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...cognition.language.frequency import is_coined
from ...cognition.language.text import stem
from ...cognition.revising.thesaurus import FILE

_PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
_SENSES = 2  # WordNet lists the commonest first, and the rare ones join words that nobody means alike
_TOO_BROAD = 6  # levels from the top, above which are "person" and "thing"
_EVERYDAY_TOPICS = (13, 15)  # food and places, where people use words that a spelling list lacks
_BROADER, _PLACE_OF = ("@", "@i"), ("#p",)


class _Pointer(NamedTuple):
    kind: str
    target: str


class _Synset(NamedTuple):
    topic: int
    words: list[str]
    pointers: list[_Pointer]


def _rows(path: Path) -> Iterator[list[str]]:
    return (line.partition("|")[0].split() for line in path.read_text().splitlines() if not line.startswith(" "))


def _read(folder: Path) -> tuple[dict[str, _Synset], dict[str, list[str]]]:
    synsets, senses = {}, defaultdict(list)
    for letter, part in _PARTS.items():
        for row in _rows(folder / f"data.{part}"):
            end = 4 + 2 * int(row[3], 16)
            fields = (row[start : start + 4] for start in range(end + 1, end + 1 + 4 * int(row[end]), 4))
            synsets[letter + row[0]] = _Synset(
                int(row[1]),
                [re.sub(r"\(.*", "", word).lower() for word in row[4:end:2]],
                [_Pointer(kind, part.replace("s", "a") + at) for kind, at, part, _ in fields],
            )
        for row in _rows(folder / f"index.{part}"):
            if row[0].isalpha() and len(row[0]) > 1:
                senses[row[0]] += [letter + at for at in row[-int(row[2]) :][:_SENSES]]
    return synsets, senses


def _lines(folder: Path) -> Iterator[str]:
    synsets, senses = _read(folder)

    def named(key: str) -> set[str]:
        return {word for word in synsets[key].words if key in senses.get(word, ())}

    def above(key: str, kinds: tuple[str, ...], levels: int) -> set[str]:
        parents = {pointer.target for pointer in synsets[key].pointers if pointer.kind in kinds and levels}
        return parents.union(*(above(parent, kinds, levels - 1) for parent in parents))

    @cache
    def depth(key: str) -> int:
        return 1 + min(map(depth, above(key, _BROADER, 1)), default=0)

    related: dict[str, set[str]] = defaultdict(set)
    for word, keys in senses.items():
        broader = related[stem(word)]
        for key in keys:
            is_slang = any(pointer.kind == ";u" for pointer in synsets[key].pointers)
            if is_slang or (is_coined(word) and synsets[key].topic not in _EVERYDAY_TOPICS):
                continue
            places = above(key, _PLACE_OF, 3) if above(key, ("@i",), 1) else set()
            kinds = {parent for parent in above(key, _BROADER, 3) if key[0] == "n" and depth(parent) >= _TOO_BROAD}
            broader.update(
                *map(named, places), (name.rpartition("_")[2] for k in kinds for name in synsets[k].words[:1])
            )
    irregular = (row for part in ("noun", "verb") for row in _rows(folder / f"{part}.exc"))
    verbs = {word for word, keys in senses.items() if any(key[0] == "v" for key in keys)}  # "rent" is no form of "rend"
    yield " ".join(f"{a}:{b}" for a, b, *_ in irregular if a.isalpha() and a not in verbs and b in senses)
    for key, broader in sorted(related.items()):
        if stems := {stem(word) for word in broader if word in senses} - {key}:
            yield f"{key}|{' '.join(sorted(stems))}"


if __name__ == "__main__":
    FILE.write_bytes(gzip.compress("\n".join(_lines(Path(sys.argv[1]))).encode(), mtime=0))
