"""Summaries and entities, taken from the text itself."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from ...schemas.events import Event
from ..language.frequency import rarity
from ..language.small_talk import informative_words
from ..language.text import FILLER_WORDS, STOP_WORDS, clip, sentences, stem, words
from ..language.tidying import tidy, with_full_stop
from .own_words import without_our_context, without_pasted

MAX_SUMMARY_CHARS = 600
MAX_ENTITIES = 20
_MAX_SENTENCES = 3
_MAX_MERGED_SENTENCES = 5
_MAX_SENTENCE_CHARS = 240
_MAX_NAME_CHARS = 80
_MAX_CANDIDATES = 400
_READ_CHARS = 4_000  # of each event
_ENOUGH_WORDS = 18
_SLACK = 5  # added to a sentence's length, so that a fragment does not win by being short
_OPENING = 4.0  # talk tends to open with its purpose
_STATES_FACT = 2.0  # what users say of themselves is what a memory is for
_PURPOSEFUL = 1.4
_DEPENDENT = 0.8
_SAME_SPEAKER = 0.4  # a summary with one side only tells half
_WORKING_NOTE = 0.6  # a thought or a tool's output
_FRAGMENT_WORDS = 5

_NO_NAMES = STOP_WORDS | FILLER_WORDS - {"new", "great", "go"}
_TOKEN = regex.compile(r"\w+(?:[-.'’]\w+)*[+#]*|[^\w\s]")
_REFERS_BACK = regex.compile(
    r"(?:he|she|they|it|that|this is|these|those|then|yes|no|yeah|also|because|for (?:example|instance))\b",
    regex.IGNORECASE,
)
_PURPOSE = regex.compile(
    r"\b(?:(?:I|we)(?:'d| would) like|(?:I|we) (?:\w+ )?(?:want|need|have to)|looking for|decided|agreed|planning"
    r"|because)\b",
    regex.IGNORECASE,
)
_LABEL = regex.compile(r"([\p{Lu}#@][^\s:]{0,40}(?: \p{Lu}[^\s:]{0,40}){0,2}): (?=\S)")


class _Sentence(NamedTuple):
    speaker: str | None
    text: str
    weight: float = 1.0


def summarise(events: Sequence[Event], statements: Iterable[str] = ()) -> str:
    """The few sentences that cover most of what the events talk about, in order, each under its speaker's name.

    Sentences that are in one of the `statements` are preferred.
    """
    # What people said outranks a tool's output, and a system prompt is not the conversation.
    spoken = [event for event in events if event.role != "system" and event.content.strip()] or events
    candidates, stated = [], "\n".join(statements)
    for turn, event in enumerate(spoken):
        text = without_our_context(event.text)[:_READ_CHARS]
        name = clip(" ".join(event.name.split()), _MAX_NAME_CHARS) if event.name else None
        for sentence in sentences(without_pasted(text)) or sentences(text) or sentences(event.embedded_text):
            said = clip(tidy(sentence), _MAX_SENTENCE_CHARS)
            weight = (1 + _OPENING / (1 + turn / 2)) * (_STATES_FACT if said in stated else _clarity(said))
            candidates.append(_Sentence(name, said, weight * (1 if event.type == "message" else _WORKING_NOTE)))
    return _write(_choose(candidates, _MAX_SENTENCES, _ENOUGH_WORDS))


def condense(texts: Iterable[str]) -> str:
    """Join the summaries of a chain's segments into one that is no longer than any of them may be."""
    candidates = []
    for text in texts:
        speaker = None
        for place, sentence in enumerate(sentences(text)):
            # Only a summary that opens with a name has names, so "Note: ..." further on is left alone.
            if (label := _LABEL.match(sentence)) and (speaker or not place):
                speaker, sentence = label[1], sentence[label.end() :]
            candidates.append(_Sentence(speaker, clip(sentence, _MAX_SENTENCE_CHARS)))
    return _write(_choose(candidates, _MAX_MERGED_SENTENCES, MAX_SUMMARY_CHARS))


def _clarity(sentence: str) -> float:
    """Score how well a sentence reads with nothing around it."""
    depends = _REFERS_BACK.match(sentence) or len(words(sentence)) < _FRAGMENT_WORDS
    return (_DEPENDENT if depends else 1) * (_PURPOSEFUL if _PURPOSE.search(sentence) else 1)


def _choose(candidates: Sequence[_Sentence], most: int, enough_words: int) -> list[_Sentence]:
    """Pick sentences greedily, by the weight of the words that they add. Rare and repeated words weigh most."""
    first_of: dict[str, _Sentence] = {}
    for sentence in candidates:
        first_of.setdefault(sentence.text, sentence)
    pool = list(first_of.values())
    pool = pool[:: len(pool) // _MAX_CANDIDATES + 1]
    vocabularies = [{stem(word): rarity(word) for word in informative_words(sentence.text)} for sentence in pool]
    lengths = [len(words(sentence.text)) for sentence in pool]
    uncovered = Counter(root for vocabulary in vocabularies for root in vocabulary)

    chosen: list[int] = []

    def gain(index: int) -> float:
        covered = sum(uncovered[root] * (0.5 + rare) for root, rare in vocabularies[index].items())
        speaker = pool[index].speaker
        heard = _SAME_SPEAKER if speaker and any(pool[other].speaker == speaker for other in chosen) else 1
        return heard * pool[index].weight * covered / (lengths[index] + _SLACK)

    left = list(range(len(pool)))
    while left and len(chosen) < most and (len(chosen) < 2 or sum(lengths[i] for i in chosen) < enough_words):
        best = max(left, key=gain)
        if chosen and not gain(best):
            break
        left.remove(best)
        if len(_write([pool[index] for index in sorted([*chosen, best])])) <= MAX_SUMMARY_CHARS:
            chosen.append(best)
            for root in vocabularies[best]:
                del uncovered[root]
    return [pool[index] for index in sorted(chosen)]


def _write(chosen: Sequence[_Sentence]) -> str:
    parts = []
    for speaker, run in groupby(chosen, lambda sentence: sentence.speaker):
        said = " ".join(with_full_stop(sentence.text) for sentence in run)
        parts.append(f"{speaker}: {said}" if speaker else said)
    return " ".join(parts)


def find_entities(events: Sequence[Event]) -> list[str]:
    """Proper names, identifiers such as QX-55 and the tools called, most frequent first."""
    found = Counter(call.name for event in events for call in event.tool_calls)
    for sentence in (s for event in events for s in sentences(event.content[:_READ_CHARS])):
        tokens = list(enumerate(_TOKEN.findall(sentence)))
        for is_name, run in groupby(tokens, lambda placed: _is_name(*placed)):
            if is_name:
                found[clip(" ".join(token for _, token in list(run)[:3]), _MAX_NAME_CHARS)] += 1
    return [name for name, _ in found.most_common(MAX_ENTITIES)]


def _is_name(place: int, token: str) -> bool:
    if token.islower():
        return False
    # The capital that opens a sentence proves nothing.
    capitalised = any(letter.isupper() for letter in (token if place else token[1:]))
    return capitalised and token[0].isalpha() and token.lower().replace("’", "'") not in _NO_NAMES
