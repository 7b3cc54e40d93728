"""A title for a segment: the noun phrases that its events keep coming back to."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...schemas.events import Event
from ..language.frequency import is_unlisted, rarity
from ..language.grammar.phrases import read_phrase
from ..language.grammar.vocabulary import (
    CALENDAR,
    COMMON_VERBS,
    DETERMINERS,
    LIGHT_GERUNDS,
    PEOPLE,
    PREPOSITIONS,
    VAGUE_NOUNS,
)
from ..language.small_talk import informative_words
from ..language.text import clip, sentences, stem, word_set, words

_MAX_CHARS = 80
_MAX_WORDS = 3
_MAX_PHRASES = 500
_READ_CHARS = 1_500  # of each event
_SECOND_SHARE = 0.65  # of the best phrase's weight, for another to join it in the title
_FALLBACK_WORDS = 8

# A noun phrase is likely after these. After "to" a verb is as likely.
_BEFORE_NOUNS = PREPOSITIONS - {"to", "like"} | COMMON_VERBS - word_set("be become get seem let go come keep")
_ADDRESSED = re.compile(
    r"(?:\b(?:[Hh]i|[Hh]ey|[Hh]ello|[Tt]hanks|[Tt]his is|Mrs?\.?|Ms\.?),? |, (?=\w+[?!])"
    r"|^(?=\w+, ))([A-Z][a-z]{1,20})\b"
)
_NOUN_MARKS = DETERMINERS | word_set("your this these those any another each")
_TITLES = word_set("mr mrs ms miss")
_EMPTY = VAGUE_NOUNS | LIGHT_GERUNDS | {"working"}
_ASIDE = re.compile(r"\[[^\[\]]*\]|https?://\S+")
_WORD = re.compile(r"\w[\w'’.+#-]*")


def name_topic(events: Sequence[Event], summary: str) -> str:
    spoken = [event for event in events if event.role != "system" and event.content.strip()]
    texts = [_ASIDE.sub(" ", event.content[:_READ_CHARS]).replace("’", "'") for event in spoken]
    # Who speaks, or is spoken to, is not what the talk is about.
    people = [*(event.name or "" for event in events), *(name for text in texts for name in _ADDRESSED.findall(text))]
    speakers = {word for name in people for word in words(name)}
    spread = Counter(root for text in texts for root in {stem(word) for word in informative_words(text)})
    if not _looks_english(texts):
        return _title(_keywords(texts) or _fallback(events, summary))
    summarised = {stem(word) for word in informative_words(summary)}
    found = Counter([phrase for text in texts for phrase in _noun_phrases(text, speakers)][:_MAX_PHRASES])
    spellings = Counter(phrase.lower() for phrase in found.elements())

    def weight(phrase: str) -> float:
        said = informative_words(phrase)
        parts = [spread[stem(w)] * (0.4 + rarity(w)) * (1.5 if stem(w) in summarised else 1) for w in said]
        return sum(parts) / len(said) ** 0.4 * spellings[phrase.lower()] ** 0.15

    chosen: list[str] = []
    for phrase in sorted(found, key=weight, reverse=True):
        if len(chosen) == 2 or (chosen and weight(phrase) < _SECOND_SHARE * weight(chosen[0])):
            break
        # One ordinary word that was never a phrase twice may be a verb or an aside.
        is_solid = not phrase.islower() or " " in phrase or spellings[phrase] > 1
        if not chosen or (is_solid and not _roots(phrase) & _roots(chosen[0])):
            chosen.append(phrase)
    return _title(" and ".join(chosen) or _fallback(events, summary))


def _looks_english(texts: Sequence[str]) -> bool:
    said = [word for text in texts for word in words(text)]
    return 2 * sum(word.isascii() and not is_unlisted(word) for word in said) >= len(said)


def _keywords(texts: Sequence[str]) -> str:
    """For text that is not English, return the longer words that come up more than once."""
    counts = Counter(word for text in texts for word in dict.fromkeys(re.findall(r"\b[^\W\d]{5,30}\b", text)))
    repeated = [word for word, count in counts.items() if count > 1]
    return ", ".join(sorted(repeated, key=lambda word: -counts[word] * len(word))[:2])


def _title(text: str) -> str:
    title = clip(text, _MAX_CHARS)
    return title[0].upper() + title[1:] if title.partition(" ")[0].islower() else title


def _roots(text: str) -> set[str]:
    return {stem(word) for word in informative_words(text)}


def _noun_phrases(text: str, speakers: set[str]) -> Iterator[str]:
    for sentence in sentences(text):
        before, end = "", 0
        for word in _WORD.finditer(sentence):
            is_name = word[0][0].isupper() and (bool(before) or is_unlisted(word[0].lower().rstrip(".")))
            if word.start() >= end and (before in _NOUN_MARKS or before in _BEFORE_NOUNS or is_name):
                ahead = sentence[word.start() : word.start() + 2 * _MAX_CHARS]
                if phrase := read_phrase(ahead):
                    end = word.start() + len(ahead) - len(phrase.rest)
                    if said := _trimmed(phrase.name.split(), speakers):
                        yield " ".join(said)
            before = word[0].lower()


def _trimmed(said: list[str], speakers: set[str]) -> list[str]:
    """Cut the phrase at its verb. Return nothing if what is left names nothing."""
    for place, word in enumerate(said):
        is_verb = word in COMMON_VERBS or (place and word.removesuffix("s") in COMMON_VERBS)
        if is_verb or (place and word.islower() and word.endswith("ed") and not word.endswith("eed")):
            said = said[:place]
            break
    said = said[-_MAX_WORDS:]
    if len(said) > 1 and said[0] in PEOPLE and said[1][0].isupper():
        said = said[1:]
    while said and (said[0] == "of" or not informative_words(said[0]) or said[0].isdigit()):
        said = said[1:]
    plain = [word.lower() for word in said]
    named = [word for word in plain if word not in _EMPTY and word not in CALENDAR and word not in speakers]
    is_whole = bool(plain) and plain[-1] != "of" and not plain[-1].endswith("'s") and plain[0] not in _TITLES
    return said if is_whole and any(word[0].isalpha() for word in informative_words(" ".join(named))) else []


def _fallback(events: Sequence[Event], summary: str) -> str:
    """With no English noun phrase to use, name the tools called, or else give the summary's first words."""
    if tools := list(dict.fromkeys(call.name for event in events for call in event.tool_calls if call.name.strip())):
        return " and ".join(tools[:2])
    if summary and not informative_words(summary):
        return "Small talk"
    opening = next(iter(sentences(summary)), "").split()[:_FALLBACK_WORDS]
    return " ".join(opening).rstrip(".,:;!?。！？") or "Untitled"
