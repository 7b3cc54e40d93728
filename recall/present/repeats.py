"""What a context has said so far, so that it says each thing once."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ...cognition.language.small_talk import informative_words
from ...cognition.language.text import sentences, stem, words
from ...cognition.ranking.columns import NOBODY
from ...schemas.memories import Memory
from ..rank.excerpts import Excerpt, plain, split_question
from ..rank.history import Offer

_FEWEST_WORDS = 4  # a shorter part of a passage is kept even if it is a repeat, as a closing brace must be
_REWORDED_SHARE = 0.75  # of the informative words
_SUMMARISED_CHARS = 4_000  # of an event
_SPEAKER = re.compile(r"^[^:]{1,40}: ")  # as a summary names one


class Said:
    def __init__(self) -> None:
        self._memory_ids: set[str] = set()
        self._places: set[tuple[int, int]] = set()  # the event's row, and the start in its text
        self._by_speaker: dict[tuple[bool, str | None], str] = defaultdict(str)
        self._summaries = ""
        self._questions: set[tuple[int, str]] = set()  # that are quoted from their events, with the rows of those
        self._answered: set[str] = set()  # those that stand in brackets before their answers
        self._reworded: dict[str, set[str]] = defaultdict(set)  # the stems of memories that no event has as they are
        self._quoted: dict[str, list[Excerpt]] = defaultdict(list)  # both are by the event's id

    def add(self, excerpt: Excerpt) -> None:
        if excerpt.chain:
            self._summaries += f"{excerpt.plain}|"
            return
        self._by_speaker[_speaker(excerpt)] += f"{excerpt.plain}|"
        if excerpt.memory:
            self.add_memories([excerpt.memory])
            self._answered.add(split_question(excerpt.text)[0])
        elif excerpt.asks:
            self._questions.add((excerpt.row, excerpt.text))
        if excerpt.row != NOBODY:
            self._places.add((excerpt.row, excerpt.span.start))
            self._quoted[excerpt.event_id].append(excerpt)
        elif excerpt.event_id:
            self._reworded[excerpt.event_id] |= _stems(excerpt)

    def add_memories(self, memories: Iterable[Memory]) -> None:
        self._memory_ids.update(map(_fact_id, memories))

    def quotes(self, event: Excerpt) -> bool:
        """Return whether any of the event's words are in the text."""
        if event.event_id in self._quoted or event.event_id in self._reworded:
            return True
        start = sentences(event.text[:_SUMMARISED_CHARS]) if self._summaries else ()
        return any(plain(part) in self._summaries for part in start if len(words(part)) >= _FEWEST_WORDS)

    def not_yet(self, offer: Offer) -> list[Excerpt]:
        """Return what the offer would add."""
        if offer.is_change:  # its values differ by a word or two, so only their ids tell them apart
            by_id = {_fact_id(one.memory): one for one in reversed(offer.excerpts) if one.memory}
            return [one for key, one in by_id.items() if key not in self._memory_ids]
        if offer.excerpts[0].chain:
            return self._rest_of_summary(offer.excerpts[0])
        new = [one for one in offer.excerpts if not self._is_shown(one)]
        repeats = [self._repeats(one) for one in new]
        if all(repeats):
            return []
        kept = (
            one for one, repeat in zip(new, repeats, strict=True) if not repeat or len(words(one.text)) < _FEWEST_WORDS
        )
        return list(map(self._without_shown_question, kept))

    def _without_shown_question(self, excerpt: Excerpt) -> Excerpt:
        question, answer = split_question(excerpt.text)
        is_just_above = question and (excerpt.row - 1, question) in self._questions
        return replace(excerpt, text=answer) if is_just_above else excerpt

    def _is_shown(self, excerpt: Excerpt) -> bool:
        is_known = excerpt.memory is not None and _fact_id(excerpt.memory) in self._memory_ids
        return is_known or (excerpt.row, excerpt.span.start) in self._places

    def _repeats(self, excerpt: Excerpt) -> bool:
        # "I ran a marathon yesterday", said on two days, is two things.
        if not excerpt.refers_to and excerpt.plain in self._by_speaker[_speaker(excerpt)]:
            return True
        if excerpt.text in self._answered or excerpt.plain in self._summaries:
            return True
        if excerpt.row == NOBODY:
            others = {word for one in self._quoted.get(excerpt.event_id, ()) for word in _stems(one)}
        else:
            others = self._reworded.get(excerpt.event_id)
        return bool(others and (own := _stems(excerpt)) and len(own & others) >= _REWORDED_SHARE * len(own))

    def _rest_of_summary(self, summary: Excerpt) -> list[Excerpt]:
        """A summary that no LLM wrote is made of its events' sentences."""
        everything, parts = "".join([self._summaries, *self._by_speaker.values()]), sentences(summary.text)
        rest, speaker = [], ""
        for part in parts:
            speaker = label[0] if (label := _SPEAKER.match(part)) else speaker
            if plain(own := part.removeprefix(speaker)) not in everything:
                rest.append(speaker + own)
                speaker = ""
        if 2 * len(rest) <= len(parts):  # what is left would be scraps under a title
            return []
        return [summary if len(rest) == len(parts) else replace(summary, text=" ".join(rest))]


def _fact_id(memory: Memory) -> str:
    """A memory that was merged into another is the same fact."""
    return memory.superseded_by if memory.superseded_by and not memory.valid_to else memory.id


def _speaker(excerpt: Excerpt) -> tuple[bool, str | None]:
    return excerpt.role in (None, "user"), excerpt.name


def _stems(excerpt: Excerpt) -> set[str]:
    return set(map(stem, informative_words(excerpt.text)))
