"""Splits JSON Lines, a JSON array, or a series of indented objects into records."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[\s\ufeff]*")  # a BOM turns up mid-file when files are concatenated
_SPACE_OR_COMMA = re.compile(r"[\s\ufeff,]*")


class Item(NamedTuple):
    line: int
    value: bytes  # one record, which may not be valid JSON
    last: bool = False  # the rest of the file cannot be read


def split_items(text: str) -> Iterator[Item]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    index = _skip(_SPACE, text, 0)
    in_array = bool(re.match(r"\[\s*[{\]]", text[index : index + 10_000]))
    index += in_array
    line, counted = 1, 0
    while (index := _skip(_SPACE_OR_COMMA, text, index)) < len(text):
        if in_array and text[index] in "[]":  # also lets one array follow another
            index += 1
            continue
        line, counted = line + text.count("\n", counted, index), index
        end = _end_of_value(text, index)
        readable = end is not None
        if end is None:
            end = _end_of_broken(text, index, in_array)
        yield Item(
            line, text[index:end].encode(errors="surrogateescape"), last=not readable and end == len(text) and in_array
        )
        index = end


def _skip(pattern: re.Pattern[str], text: str, index: int) -> int:
    match = pattern.match(text, index)
    return match.end() if match else index


def _end_of_value(text: str, index: int) -> int | None:
    if text[index] != "{":
        return None
    try:
        return _DECODER.raw_decode(text, index)[1]
    except (ValueError, RecursionError):
        return None


def _end_of_broken(text: str, index: int, in_array: bool) -> int:
    """A broken record ends at the next line that starts no further right than it did."""
    column = index - text.rfind("\n", 0, index) - 1
    opener = r"\{" if in_array else r"[^\s}\]]"
    following = re.compile(rf"\n(?=[ \t]{{0,{min(column, 200)}}}{opener})").search(text, index)
    return following.start() if following else len(text)
