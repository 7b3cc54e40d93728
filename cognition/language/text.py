"""Words and sentences."""

import re
from itertools import accumulate, pairwise

import regex
import snowballstemmer
from sentencex import segment  # pyright: ignore[reportAttributeAccessIssue] - a compiled module with no stubs

from .caches import by_text, by_word
from .frequency import rank

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]+(?:['’]\w+)?", regex.V1
)
_ASCII_WORD = re.compile(r"\w+(?:'\w+)?")  # the same, three times as fast
# A long line that stops short and goes on in lower case was wrapped by an editor or a mail program.
_WRAP = regex.compile(r"(?<=[^\n]{50}[\p{L}\d,]) ?\r?\n(?=\p{Ll})")
_ORDINAL = re.compile(r"\b\d\d?\.\s*$")  # many languages write "1st" as "1."
_OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pl", "pt", "ru")
_EVERYDAY_WORDS = 2_000
_MAX_CHECKED_CHARS = 5_000
_MAX_STEMMED_CHARS = 30

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are aren't as at be because been before being below between
    both but by can can't could couldn't did didn't do does doesn't doing don't down during each few for from further
    had has hasn't have haven't having he he's her here here's hers herself him himself his how how's i i'd i'll i'm
    i've if in into is isn't it it'll it's its itself just let's me more most my myself no nor not now of off on once
    only or other our ours ourselves out over own same she she's should so some such than that that's the their theirs
    them themselves then there there's these they they're they've this those through to too under until up us very was
    wasn't we we'd we'll we're we've were what what's when where which while who whom why will with won't would you
    you'd you'll you're you've your yours yourself""".split()
)
# Common in chat, and never what a chat is about.
FILLER_WORDS = frozenset(
    """actually always amazing anything awesome back bye cool definitely even ever every everything feel first get gets
    getting give glad go going gonna good got great hear hello help hey hi keep keeps kind know last let like look looks
    lot love made make makes many maybe might morning much must need never new next nice noted oh ok okay one please
    pretty put really right see since something soon sorry sounds still stuff super sure take tell thank thanks thing
    things think time today totally try two use want way well wow yeah yep yes yet""".split()
)


@by_text
def words(text: str) -> list[str]:
    lowered = text.lower().replace("’", "'")
    return (_ASCII_WORD if lowered.isascii() else _WORD).findall(lowered)


def is_content_word(word: str) -> bool:
    return word not in STOP_WORDS and word not in FILLER_WORDS


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if is_content_word(word)]


@by_word
def stem(word: str) -> str:
    # A stemmer holds state while it works, so threads cannot share one.
    return snowballstemmer.stemmer("english").stemWord(word) if len(word) <= _MAX_STEMMED_CHARS else word


@by_text
def sentences(text: str) -> list[str]:
    return [
        sentence for line in _WRAP.sub(" ", text).splitlines() for part in _split(line) if (sentence := part.strip())
    ]


def _split(line: str) -> list[str]:
    """The splitter must be told the language. If that may not be English, cut only where no language objects."""
    parts = segment("en", line)
    if len(parts) < 2 or is_english(line):
        return parts
    ends = {end for end, part in zip(accumulate(map(len, parts)), parts, strict=True) if not _ORDINAL.search(part)}
    for language in _OTHER_LANGUAGES if len(line) <= _MAX_CHECKED_CHARS else ():
        ends &= set(accumulate(map(len, segment(language, line))))
    return [line[start:end] for start, end in pairwise([0, *sorted(ends), len(line)])]


def is_english(text: str) -> bool:
    said = [word for word in words(text) if not word.isdigit()]
    return 2 * sum(word in STOP_WORDS or (word.isascii() and rank(word) <= _EVERYDAY_WORDS) for word in said) > len(
        said
    )


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rsplit(" ", 1)[0] + "…"


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
