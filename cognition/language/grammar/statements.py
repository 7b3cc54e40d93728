"""What a verb phrase says of its subject. It must fit from its first word, so a denial or a modal fits nothing."""

import re
from collections.abc import Iterator
from itertools import islice

from .phrases import Phrase, read_things
from .subjects import ADVERB
from .verbs import VERBS, Verb

_MAX_HELPERS, _MAX_JOINTS = 4, 3
_HELPER = re.compile(rf"(?:am|is|are|have|has|been|started|do|kinda|{ADVERB}) ", re.I)
_ANY_VERB = re.compile("|".join(verb.pattern.pattern for verb in VERBS), re.I)
_AND = re.compile(r",? and ")
# In "I want to move and work at Brio" the wish covers both verbs.
_COVERS_THE_REST = re.compile(r"\b(?:not|never|no|would|might|could|should|will|may|to|that|who)\b")


def read_statements(text: str) -> Iterator[tuple[Verb, Phrase]]:
    """Each of "uses Rust and is learning Go"."""
    yield from _statement(text)
    for joint in islice(_AND.finditer(text), _MAX_JOINTS):
        if not _COVERS_THE_REST.search(text, 0, joint.start()):
            yield from _statement(text[joint.end() :])


def _statement(text: str) -> list[tuple[Verb, Phrase]]:
    for rest in filter(_ANY_VERB.match, _after_helpers(text)):
        for verb in VERBS:
            match = verb.pattern.match(rest)
            things = list(read_things(rest[match.end() :])) if match else []
            if things and verb.accepts(things[0]):
                return [(verb, thing) for thing in things]
    return []


def _after_helpers(text: str) -> Iterator[str]:
    """The text, then the text after each auxiliary or adverb that opens it."""
    yield text
    for _ in range(_MAX_HELPERS):
        if not (helper := _HELPER.match(text)):
            return
        yield (text := text[helper.end() :])
