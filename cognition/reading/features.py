"""What the selector sees of a sentence. Fit it again after any change here."""

import re
from itertools import pairwise

from ..language.frequency import is_unlisted, rank, rarity
from ..language.text import is_english, words

_COMMON = 400  # a word of a higher rank also stands as a placeholder, so that a pattern carries over to other topics
_READ_CHARS = 600
_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_MARKS = re.compile(r"[?？:：\"“`={}()$%/]")


def features(sentence: str, after_question: bool) -> list[str]:
    sentence = sentence[:_READ_CHARS]
    said, names = words(sentence), {name.lower() for name in _CAPITALISED.findall(sentence)}
    shapes = ["^", *(_shape(word, names) for word in said), "$"]
    found = [
        *said,
        *(shape for shape in shapes if shape.isupper()),
        *(f"{one} {two}" for one, two in pairwise(shapes)),
        *(f"{one} {two}" for one, two in pairwise(["^", *said])),
        *(" ".join(shapes[start : start + 3]) for start in range(len(shapes) - 2)),
        *(f"mark {mark}" for mark in _MARKS.findall(sentence)),
        f"ends with {sentence[-1] if sentence[-1:] in ('?', '？', ':') else 'another mark'}",
        *(f"over {count} words" for count in (2, 4) if len(said) > count),
    ]
    if is_english(sentence):
        rare = sum(map(rarity, said))
        found += [f"rarity over {level}" for level in (0.5, 1, 1.5, 2, 3, 4, 6) if rare > level]
    if after_question:
        found += ["answers", f"answers with {shapes[1]}"]
    return list(dict.fromkeys(found))


def _shape(word: str, names: set[str]) -> str:
    if word[0].isdigit():
        return "NUMBER"
    if "'" in word or rank(word) <= _COMMON or not word.isascii():
        return word
    if word in names or is_unlisted(word):
        return "NAME"
    return next((ending.upper() for ending in ("ing", "ed", "ly", "s") if word.endswith(ending)), "WORD")
