"""Noun phrases, found with no tagger: a phrase is a run of words that are not grammar."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..caches import by_text
from ..frequency import is_coined, is_unlisted
from ..names import is_known_tool
from .vocabulary import (
    CALENDAR,
    DETERMINERS,
    LIGHT_GERUNDS,
    PHRASE_ENDS,
    POINTERS,
    PRAISE,
    PREPOSITIONS,
    VAGUE_NOUNS,
)

_MAX_WORDS = 6
_MAX_CHARS = 80
_MAX_LISTED = 8

_WORD = re.compile(r" ?(\.?\w+(?:[-./'&]\w+)*[+#]*)")
_AMOUNT = re.compile(
    r"(?:(?:a lot|lots|a bit|a couple|a bunch|a mix|plenty|all|most|some|one|(?:all )?(?:kinds|sorts)) of "
    r"|(?:mostly|mainly|only|just|also|more about|about) |a (?:few|little) )+",
    re.IGNORECASE,
)
_JOINS_NAME = re.compile(r" (?:of(?: the)?|&|de|van|von|da|del|on(?= Rails)) (?=[A-Z])")
_TITLE = re.compile(r"""["']([^"']{1,60})["']""")
_CALLED = re.compile(r",? (?:(?:that is |which is )?(?:called|named|titled|codenamed)) ", re.IGNORECASE)
_NEXT_ITEM = re.compile(r"(?:,? (?:and|plus|as well as|along with|alongside|&|\+)|,) ", re.IGNORECASE)
_VERB_FOLLOWS = re.compile(r" (?:is|are|was|were|has|have|had|does|do|did|can|will|would|keeps|makes|helps|not)\b")
_PARTICLE = re.compile(r" (?:up|out|on|off|about|down|into)\b")
_OBJECT_FOLLOWS = re.compile(r" (?:a|an|the|my|our|your|his|her|their|it|them|me|us|you|him|this|how|what|myself)\b")
_TIME_FOLLOWS = re.compile(r" (?:this |a (?:lot|bit|little|few|couple)|the (?:most|whole|other|last|past))")


class Phrase(NamedTuple):
    name: str
    determiner: str
    rest: str  # what follows it
    sort: str = ""  # "cat", in "a cat named Biscuit"

    @property
    def head(self) -> str:
        return self.sort or self.name.lower().partition(" of ")[0].rpartition(" ")[2]

    @property
    def is_name(self) -> bool:
        first = self.name.partition(" ")[0]
        return (
            (first != first.lower() and first.lower() not in CALENDAR) or is_known_tool(self.name) or is_unlisted(first)
        )

    @property
    def is_vague(self) -> bool:
        """True of "a great idea" and "seeing people", but not of "board games"."""
        said = self.name.lower().split()
        if self.name != self.name.lower():
            return all(word in _NO_NAMES or word.isdigit() for word in said)
        return (
            said[0] in LIGHT_GERUNDS
            or all(word in VAGUE_NOUNS or word in PRAISE or word == "of" or word.isdigit() for word in said)
        ) and not (is_known_tool(self.name) and (self.name != "go" or self.rest[:1] in ".,!"))


def is_well_known(name: str) -> bool:
    """Of a place or a first name."""
    return is_unlisted(name.lower()) and not is_coined(name.lower())


def is_person_or_place(name: str) -> bool:
    return is_well_known(name) and not is_known_tool(name)


def read_phrase(text: str) -> Phrase | None:
    """The noun phrase that opens `text`."""
    place, determiner = amount.end() if (amount := _AMOUNT.match(text)) else 0, ""
    while (word := _WORD.match(text, place)) and _is_determiner(word[1], text[word.end() :]):
        determiner, place = determiner or word[1].lower(), word.end()
    if title := _TITLE.match(text[place:].lstrip()):
        name = title[1].strip(" .,!")
        return Phrase(name, "", text[place:].lstrip()[title.end() :]) if name else None
    start, count = place, 0
    while (word := _WORD.match(text, place)) and not _ends_phrase(word[1], count):
        place, count = word.end(), count + 1
        if word[1][0].isupper() and (joint := _JOINS_NAME.match(text, place)):
            place = joint.end()
        elif text.startswith(" of ", place) and (after := _WORD.match(text, place + 3)):
            place += 0 if after[1].lower() in PHRASE_ENDS else 3
    said = text[start:place].split()
    while len(said) > 1 and said[0] in PRAISE:
        del said[0]
    name = " ".join(said)
    if not name or len(said) > _MAX_WORDS or len(name) > _MAX_CHARS:
        return None
    return Phrase(name, determiner, text[place:])


def _is_determiner(word: str, rest: str) -> bool:
    # "This new game" introduces something, where "this game" points at it.
    return word.lower() in DETERMINERS or (word == "this" and rest.startswith((" new ", " cool ", " great ")))


def _ends_phrase(word: str, count: int) -> bool:
    lower = word.lower()
    if lower in ("i", "we") or (count and lower in CALENDAR):
        return True
    if word != lower:  # a capital makes a name of "Next" and "IT", though not of a pronoun that opens a sentence
        return not count and word.istitle() and lower in _NEVER_NAMES
    if not count and lower in ("running", "go"):
        return False
    return lower in PHRASE_ENDS or (lower.endswith("ally" if not count else "ly") and lower not in _NOUNS_IN_LY)


_NO_NAMES = CALENDAR | POINTERS | {"ok", "okay"}
_NOUNS_IN_LY = {"family", "assembly", "supply", "anomaly", "jelly", "butterfly", "rally", "monopoly"}
_NEVER_NAMES = (PHRASE_ENDS | POINTERS | PREPOSITIONS) - {"next", "will", "may", "last", "first", "best", "back", "go"}


@by_text
def read_thing(text: str) -> Phrase | None:
    """As `read_phrase`, if it names something. "A game called Drift" is named Drift."""
    if (phrase := read_phrase(text)) is None:
        return None
    if (called := _CALLED.match(phrase.rest)) and (named := read_phrase(phrase.rest[called.end() :])):
        return named._replace(sort=phrase.head, determiner=phrase.determiner)
    if phrase.name.islower() and " " not in phrase.name and not phrase.determiner:
        # A word with an object of its own is a verb: "playing the piano" names the piano.
        may_be_verb = not (phrase.is_name or phrase.name.endswith("s") or phrase.name in LIGHT_GERUNDS)
        if may_be_verb and _has_object(phrase):
            return read_thing(phrase.rest[1:])
        if phrase.name.endswith("ing") and _PARTICLE.match(phrase.rest):
            return None
    return None if phrase.is_vague else phrase


def read_things(text: str) -> Iterator[Phrase]:
    """A list: "Rust, Go and Zig"."""
    phrase = read_thing(text)
    for _ in range(_MAX_LISTED):
        if phrase is None:
            return
        yield phrase
        phrase = next_item(phrase)


def next_item(last: Phrase) -> Phrase | None:
    if not (joint := _NEXT_ITEM.match(last.rest)) or not (item := read_thing(last.rest[joint.end() :])):
        return None
    if joint[0] == ", " and not _NEXT_ITEM.match(item.rest):
        return None  # one comma does not make a list, and what follows it is often the person addressed
    if item.determiner not in ("", last.determiner) or _VERB_FOLLOWS.match(item.rest) or _has_object(item):
        return None  # it opens another clause
    if last.is_name and not last.name.islower():
        return item if item.is_name else None
    # With no tagger, "and love it" is told from "and jazz" by what comes after it.
    closed = item.rest[:1] in ("", ".", "!", ",") or item.rest.startswith((" and ", " too", " for "))
    first = item.name.partition(" ")[0]
    return item if (closed or item.is_name) and not (first.endswith("ed") or first in VAGUE_NOUNS) else None


def _has_object(phrase: Phrase) -> bool:
    return bool(_OBJECT_FOLLOWS.match(phrase.rest)) and not _TIME_FOLLOWS.match(phrase.rest)
