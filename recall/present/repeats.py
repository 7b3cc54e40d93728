"""What a context has said so far, so that it says each thing once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ...cognition.language.small_talk import informative_words
from ...cognition.language.text import sentences, stem, words
from ...cognition.ranking.columns import NOBODY
from ..rank.excerpt import Excerpt, plain, split_question, without_sentences
from ..rank.history import Offer

_FEWEST_WORDS = 4  # by which a sentence is known in a summary
_REWORDED_SHARE = 0.75  # of the informative words
_SUMMARISED_CHARS = 4_000  # of an event


class Said:
    def __init__(self) -> None:
        self._facts: set[object] = set()
        self._places: set[tuple[int, int]] = set()  # the event's row, and the start in its text
        self._by_speaker: dict[tuple[bool, str | None, str | None], str] = defaultdict(str)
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
            self._facts.add(excerpt.fact)
            self._answered.add(split_question(excerpt.text)[0])
        elif excerpt.asks:
            self._questions.add((excerpt.row, excerpt.text))
        if excerpt.row != NOBODY:
            self._places.add((excerpt.row, excerpt.span.start))
            self._quoted[excerpt.event_id].append(excerpt)
        else:
            self._reworded[excerpt.event_id] |= _stems(excerpt)

    def add_stated(self, memories: Iterable[Excerpt]) -> None:
        """Note the memories of an event that is shown whole, if it has their words."""
        self._facts.update(excerpt.fact for excerpt in memories if excerpt.row != NOBODY)

    def quotes(self, event: Excerpt) -> bool:
        """Return whether any of the event's words are in the text."""
        if event.event_id in self._quoted or event.event_id in self._reworded:
            return True
        start = sentences(event.text[:_SUMMARISED_CHARS]) if self._summaries else ()
        return any(plain(part) in self._summaries for part in start if len(words(part)) >= _FEWEST_WORDS)

    def not_yet(self, offer: Offer) -> list[Excerpt]:
        """Return what the offer would add. Words that stand elsewhere stay if the rest of the offer needs them."""
        first = offer.excerpts[0]
        if first.chain:
            rest = without_sentences(first, "".join([self._summaries, *self._by_speaker.values()]))
            return [rest] if rest else []
        if offer.is_change:  # its values differ by a word or two, so words cannot tell them apart
            by_fact = {excerpt.fact: excerpt for excerpt in reversed(offer.excerpts)}
            return [excerpt for fact, excerpt in by_fact.items() if fact not in self._facts]
        new = [excerpt for excerpt in offer.excerpts if not self._is_shown(excerpt)]
        return [] if all(map(self._repeats, new)) else list(map(self._without_shown_question, new))

    def _is_shown(self, excerpt: Excerpt) -> bool:
        is_placed = (excerpt.row, excerpt.span.start) in self._places
        return is_placed or excerpt.fact in self._facts or excerpt.text in self._answered

    def _repeats(self, excerpt: Excerpt) -> bool:
        if excerpt.is_corrected or excerpt.is_bare:
            return False
        # "I ran a marathon yesterday", said on two days, is two things.
        if not excerpt.refers_to and excerpt.plain in self._by_speaker[_speaker(excerpt)]:
            return True
        if excerpt.plain in self._summaries:
            return True
        if excerpt.row == NOBODY:
            others = {word for one in self._quoted.get(excerpt.event_id, ()) for word in _stems(one)}
        else:
            others = self._reworded.get(excerpt.event_id)
        return bool(others and (own := _stems(excerpt)) and len(own & others) >= _REWORDED_SHARE * len(own))

    def _without_shown_question(self, excerpt: Excerpt) -> Excerpt:
        question, answer = split_question(excerpt.text)
        is_just_above = question and (excerpt.row - 1, question) in self._questions
        return replace(excerpt, text=answer) if is_just_above else excerpt


def _speaker(excerpt: Excerpt) -> tuple[bool, str | None, str | None]:
    """The same words in two scopes tell of two things."""
    return excerpt.role in (None, "user"), excerpt.name, excerpt.scope


def _stems(excerpt: Excerpt) -> set[str]:
    return set(map(stem, informative_words(excerpt.text)))
