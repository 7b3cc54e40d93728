"""Where a reply's words come from: this segment, a user's own writing, or a memory that was only shown."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from ...schemas.events import Event
from ...schemas.memories import Memory
from ..language.frequency import rank
from ..language.text import content_words, is_content_word, sentences, stem, words
from ..language.tidying import tidy
from ..reading.own_words import own_sentences, without_our_context, without_pasted

_COMMON_WORDS = 300  # as when a segment is rebuilt after an erasure
_MAX_CHARS = 200_000  # of one event
_DOCUMENT_CHARS, _OPENING_CHARS = 2_000, 600


class Evidence:
    def __init__(self, events: Sequence[Event], related: Sequence[Memory]) -> None:
        self._events = events
        texts = {e.key: without_our_context(e.text[:_MAX_CHARS]) for e in events}
        self._stems = {key: stems(text) for key, text in texts.items()}
        self._terms = {e.key: _terms(f"{e.name or ''}\n{texts[e.key]}") for e in events}
        shown = _terms("\n".join(f"{memory.speaker or ''} {memory.content}" for memory in related), _COMMON_WORDS)
        self._foreign = shown.difference(*self._terms.values())

    def is_foreign(self, text: str) -> bool:
        """Return whether the text has words that erasing a related memory would leave behind."""
        return not self._foreign.isdisjoint(_terms(text))

    def overlap(self, text: str, event: Event) -> int:
        return len(stems(text) & self._stems[event.key])

    def source(self, text: str, turn: int | None) -> Event:
        if turn is not None and 1 <= turn <= len(self._events):
            return self._events[turn - 1]
        return max(self._events, key=lambda event: (self.overlap(text, event), event.is_user_message))

    def question_before(self, source: Event) -> Event | None:
        place = self._events.index(source)
        before = self._events[place - 1]
        return before if place and before.type == "message" and before.content.rstrip().endswith(("?", "？")) else None

    def leans_on(self, text: str, source: Event) -> Event | None:
        """Return the earlier event that has most of the uncommon words that the source lacks."""
        borrowed = _terms(text, _COMMON_WORDS) - self._terms[source.key]
        earlier = reversed(self._events[: self._events.index(source)])
        lender = max(earlier, key=lambda event: len(borrowed & self._terms[event.key]), default=None)
        return lender if lender and borrowed & self._terms[lender.key] else None


def is_quoted_from(text: str, event: Event) -> bool:
    """Return whether the event's writer wrote all of these words, in this order."""
    own = without_pasted(event.content[:_MAX_CHARS]).strip()
    if len(own) > _DOCUMENT_CHARS:  # probably a document that nothing marks as pasted
        own = own.partition("\n")[0][:_OPENING_CHARS]
    written = (word for sentence in own_sentences(own) for word in words(sentence.text))
    wanted = [word for sentence in sentences(text) for word in words(tidy(sentence))]
    return bool(wanted) and all(word in written for word in wanted)


def own_share(text: str, event: Event) -> float:
    """Return the share of the text's content words that the event has outside what is pasted."""
    wanted = stems(text) - {"user"}
    return len(wanted & stems(without_pasted(event.content[:_MAX_CHARS]))) / max(1, len(wanted))


def stems(text: str) -> set[str]:
    return {stem(word) for word in content_words(text)}


def _terms(text: str, commonest: int = 0) -> set[str]:
    """Return the stems of content words, less the commonest. "user" is the model's word for whoever speaks."""
    said = words(text.replace("_", " "))
    return {stem(word) for word in said if rank(word) > commonest and is_content_word(word)}.union(
        _character_pairs(said)
    ) - {"user"}


def _character_pairs(said: Sequence[str]) -> Iterable[str]:
    """A Chinese or Japanese character counts as a word, and as a common one. It takes two to name something."""
    return (a + b for a, b in pairwise(said) if len(a + b) == 2 and not (a.isascii() or b.isascii()))
