"""What a context is made of: memories, summaries, and the sentences of events."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from ...cognition.language.text import words
from ...cognition.ranking.columns import NOBODY
from ...cognition.ranking.passages import Span
from ...cognition.reading.references import is_vague, opens_with_pronoun, points_back
from ...schemas.chains import Chain
from ...schemas.facts import Days
from ...schemas.memories import Memory, Observation
from ..retrieve.candidates import Candidates

_ANCHOR_CHARS = 24  # of each end of a memory, by which it is found in its event
_FEWEST_WORDS = 4  # of a sentence that another can lean on, and of what a memory leaves of its sentence
_BARE_ANSWER_WORDS = 8
_WITH_QUESTION = re.compile(r"\[(.+?[?？])\] (.+)", re.DOTALL)
_NOWHERE = Span(0, 0)


@dataclass(eq=False)
class Excerpt:
    text: str
    time: datetime
    role: str | None = None
    name: str | None = None
    event_id: str = ""  # or the id of the command that wrote it
    # Only if it is quoted from an event:
    row: int = NOBODY
    source: str = field(default="", repr=False)  # the event's whole text
    span: Span = _NOWHERE
    # Only of a memory:
    memory: Memory | None = None
    refers_to: Days | None = None
    order: int = 0  # it settles equal times
    ended_at: datetime | None = None
    ended_by: str | None = None
    # Only of a summary:
    chain: Chain | None = None

    @property
    def asks(self) -> bool:
        return self.text.endswith(("?", "？"))

    @cached_property
    def plain(self) -> str:
        return plain(self.text)


def plain(text: str) -> str:
    """The words alone, between spaces, by which a repeat is known."""
    return f" {' '.join(words(text)) or text} "


def split_question(content: str) -> tuple[str, str]:
    """A memory of an answer opens with its question, in brackets. Return the two apart."""
    return (found[1], found[2]) if (found := _WITH_QUESTION.fullmatch(content)) else ("", content)


class Excerpts:
    """Cuts excerpts from what one request may see."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._index = candidates, candidates.index
        self._transcript = self._index.transcript
        self._stated: dict[int, list[tuple[Memory, Excerpt]]] = {}

    def whole(self, row: int) -> Excerpt:
        text = self._transcript.texts[row]
        return self._quote(row, Span(0, len(text)), text.strip() or self._transcript.events[row].embedded_text)

    def of_chain(self, chain: Chain) -> Excerpt | None:
        events = self._candidates.events_of(chain)
        if not events or len(events) < len(self._index.chain_rows(chain)):
            return None  # its summary could give away what a filter hides
        return Excerpt(chain.summary, max(event.timestamp for event in events), name=chain.topic, chain=chain)

    def of_memory(self, memory: Memory) -> Excerpt | None:
        """Take the latest time that it was said."""
        seen = self._candidates.history_of(memory)
        return self._of_observation(memory, max(seen, key=lambda one: (one.timestamp, one.order))) if seen else None

    def of_memory_id(self, memory_id: str) -> Excerpt | None:
        return self.of_memory(memory) if (memory := self._index.memories.items.get(memory_id)) else None

    def replaced_by(self, excerpt: Excerpt) -> Sequence[str]:
        """The ids of the memories that this one has ended."""
        return self._index.observations.replaced_by.get(excerpt.memory.id, ()) if excerpt.memory else ()

    def stated_in(self, row: int) -> list[tuple[Memory, Excerpt]]:
        """The memories that an event states, whether or not they still hold."""
        if row not in self._stated:
            event_id, memories = self._transcript.events[row].event_id, self._index.memories.items
            self._stated[row] = [
                (memory, self._of_observation(memory, seen))
                for memory in map(memories.__getitem__, dict.fromkeys(self._index.observations.in_event.get(row, ())))
                for seen in memory.observations
                if seen.source == event_id and not seen.position
            ]
        return self._stated[row]

    def within(self, row: int, part: Span) -> list[Excerpt]:
        """A part of an event, in order: the memories that it states, and the sentences that they leave."""
        text = self._transcript.texts[row]
        stated = [excerpt for _, excerpt in self.stated_in(row) if excerpt.span.overlaps(part)]
        taken = sorted(excerpt.span for excerpt in stated)
        left = (span for sentence in self._transcript.sentences(row, part) for span in _without(text, sentence, taken))
        return sorted([*stated, *(self._quote(row, span, span.of(text)) for span in left)], key=lambda one: one.span)

    def needed_before(self, sentence: Excerpt, earlier: Sequence[Excerpt]) -> list[Excerpt]:
        """What a sentence leans on: the one before it, or the question that it answers. A memory has its own."""
        text, previous = sentence.text, self._transcript.previous[sentence.row]
        leans = (bool(earlier) and text[0].islower()) or opens_with_pronoun(text) or points_back(text) or is_vague(text)
        if leans and earlier and len(words(earlier[-1].text)) >= _FEWEST_WORDS:
            return [earlier[-1]]
        is_brief = len(words(sentence.source)) <= _BARE_ANSWER_WORDS
        if not (leans or is_brief) or previous == NOBODY or not self._candidates.visible[previous]:
            return []
        passages = self._transcript.passages
        end = passages.spans[passages.rows[previous][-1]] if previous in passages.rows else self.whole(previous).span
        before = self.within(previous, end)
        return [one for one in before if one.asks][-1:] or (before[-1:] if leans else [])

    def _quote(self, row: int, span: Span, text: str) -> Excerpt:
        event = self._transcript.events[row]
        source = self._transcript.texts[row]
        return Excerpt(text, event.timestamp, event.role, event.name, event.event_id, row, source, span)

    def _of_observation(self, memory: Memory, seen: Observation) -> Excerpt:
        content, as_of = memory.wordings[seen.wording].content, self._candidates.request.as_of
        row = NOBODY if seen.position else self._index.row_of.get(seen.source, NOBODY)
        if row != NOBODY and self._candidates.visible[row] and (span := _find(content, self._transcript.texts[row])):
            excerpt = self._quote(row, span, content)
        else:
            role = "agent" if memory.category == "lesson" else None
            excerpt = Excerpt(content, seen.timestamp, role, seen.speaker, seen.source)
        excerpt.time, excerpt.memory, excerpt.refers_to, excerpt.order = (
            seen.timestamp,
            memory,
            seen.refers_to,
            seen.order,
        )
        period = next((one for one in reversed(memory.periods) if one.valid_from <= seen.timestamp), memory.periods[0])
        if period.valid_to and period.valid_to <= (as_of or period.valid_to):
            excerpt.ended_at, excerpt.ended_by = period.valid_to, period.ended_by
        return excerpt


def _find(content: str, text: str) -> Span | None:
    """Find a memory in its event. One that an LLM or an edit has reworded is not there."""
    # The reader may have changed the first letter's case, and the closing mark.
    own = split_question(content)[1][1:].rstrip(".,;: ")
    if own and (start := text.find(own, 1)) > 0:
        return Span(start - 1, start + len(own))
    # It may also have left out an opening such as "By the way," between two sentences.
    start = text.find(own[:_ANCHOR_CHARS], 1)
    end = text.find(own[-_ANCHOR_CHARS:], start) + _ANCHOR_CHARS
    is_there = 0 < start < end - _ANCHOR_CHARS < start + 2 * len(own) and set(words(own)[1:]) <= set(
        words(text[start - 1 : end])
    )
    return Span(start - 1, end) if is_there else None


def _without(text: str, sentence: Span, stated: Sequence[Span]) -> Iterator[Span]:
    """Yield the sentence, or what the memories leave of it."""
    if not (taken := [span for span in stated if span.overlaps(sentence)]):
        yield sentence
        return
    starts, ends = [sentence.start, *(one.end for one in taken)], [*(one.start for one in taken), sentence.end]
    for start, end in zip(starts, ends, strict=True):
        if len(words(left := text[start:end].lstrip(".,;:-–— "))) >= _FEWEST_WORDS:
            yield Span(end - len(left), end - len(left) + len(left.rstrip()))
