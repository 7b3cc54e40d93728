"""Words and sentences."""

import re

import regex
import snowballstemmer

from .caches import by_text, by_word

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]+(?:['’]\w+)?", regex.V1
)
_ASCII_WORD = re.compile(r"\w+(?:'\w+)?")  # the same, three times as fast
_SENTENCE_END = regex.compile(r"(?<=[.!?])(?<!\b(?:Dr|Mr|Mrs|Ms|Prof|St|vs|e\.g|i\.e|\p{Lu})\.)\s+|(?<=[。！？])|\n+")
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
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rsplit(" ", 1)[0] + "…"


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
