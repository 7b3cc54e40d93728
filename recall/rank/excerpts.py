"""Cuts excerpts from the events, memories and chains that one request may see."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from ...cognition.language.text import words
from ...cognition.ranking.columns import NOBODY
from ...cognition.ranking.labels import label
from ...cognition.ranking.passages import Span
from ...cognition.reading.references import is_vague, opens_with_pronoun, points_back
from ...schemas.chains import Chain
from ...schemas.memories import Memory, Observation
from ..retrieve.candidates import Candidates
from .excerpt import NOWHERE, Excerpt, plain, without_sentences
from .locating import closest_sentence, find_memory, left_of

_FEWEST_WORDS = 4  # of a sentence that another can lean on
_BARE_ANSWER_WORDS = 8


class Excerpts:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates, self._index = candidates, candidates.index
        self._transcript = self._index.transcript
        self._names_scopes = len(set(candidates.request.scopes or ())) > 1
        self._stated: dict[int, list[tuple[Memory, Excerpt]]] = {}

    def fetch_around(self, rows: Sequence[int]) -> None:
        """Fetch together the paged documents that excerpts of these events will need."""
        if self._index.is_paged:
            self._index.fetch_events(near := [*rows, *(self._transcript.previous[row] for row in rows)])
            self._fetch_stated(near)

    def fetch_sources(self, memories: Iterable[Memory]) -> None:
        if self._index.is_paged:
            latest = (max(memory.observations, key=_said_at) for memory in memories)
            self._index.fetch_events(self._index.rows(seen.source for seen in latest if not seen.position))

    def _fetch_stated(self, rows: Iterable[int]) -> None:
        stated_in = self._index.observations.stated_in
        self._index.memories.fetch(memory for row in rows if row != NOBODY for memory in stated_in(row))

    def _memories_in(self, row: int) -> list[Memory]:
        return list(filter(None, map(self._index.memories.at, self._index.observations.stated_in(row))))

    def whole(self, row: int) -> Excerpt:
        text, event = self._transcript.texts[row], self._transcript.events[row]
        shown = text.strip() or ("(empty)" if event.is_empty else event.embedded_text)
        return self._quote(row, Span(0, len(text)), shown)

    def of_chain(self, chain: Chain) -> Excerpt | None:
        passing = self._candidates.rows_of(chain)
        if not len(passing) or len(passing) < len(self._index.memberships.events_in(chain)):
            return None  # its summary could give away what a filter hides
        rows, latest = passing.tolist(), self._transcript.events[self._candidates.latest_of(passing)]
        self._fetch_stated(rows)
        summary = Excerpt(chain.summary, latest.timestamp, name=chain.topic, chain=chain)
        summary.scope = self._shown(chain.scope)
        stale = [
            plain(excerpt.span.of(self._transcript.texts[row]))
            for row in rows
            if self._may_be_stale(row)
            for _, excerpt in self.stated_in(row)
            if excerpt.ended_at or excerpt.is_corrected
        ]
        return without_sentences(summary, "|".join(stale)) if stale else summary

    def of_memory(self, memory: Memory) -> Excerpt | None:
        """Take the latest time that it was said."""
        seen = self._candidates.history_of(memory)
        return self._of_observation(memory, max(seen, key=_said_at)) if seen else None

    def of_memory_id(self, memory_id: str) -> Excerpt | None:
        return self.of_memory(memory) if (memory := self._index.memories.get(memory_id)) else None

    def replaced_by(self, excerpt: Excerpt) -> Sequence[str]:
        """The ids of the memories that this one has ended."""
        if not excerpt.memory:
            return ()
        memories, rows = self._index.memories, self._index.observations.ended_by.get(excerpt.memory.id, [])
        if memories.texts.paged:
            paged = memories.labels.rows_with(label("ended by", excerpt.memory.id))
            rows = paged[memories.is_paged[paged]].tolist() + rows
        return [memory.id for _, memory in memories.each(rows)]

    def stated_in(self, row: int) -> list[tuple[Memory, Excerpt]]:
        """The memories that an event states, whether or not they still hold."""
        if row not in self._stated:
            event_id = self._transcript.events[row].event_id
            self._stated[row] = [
                (memory, self._of_observation(memory, seen))
                for memory in self._memories_in(row)
                for seen in memory.observations
                if seen.source == event_id and not seen.position
            ]
        return self._stated[row]

    def within(self, row: int, part: Span) -> list[Excerpt]:
        """A part of an event, in order: the memories that it states, and the sentences that they leave."""
        text = self._transcript.texts[row]
        stated = [excerpt for _, excerpt in self.stated_in(row) if excerpt.span.overlaps(part)]
        taken = sorted(excerpt.span for excerpt in stated)
        left = (span for sentence in self._transcript.sentences(row, part) for span in left_of(text, sentence, taken))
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
        end = passages.span(rows[-1]) if (rows := passages.rows(previous)) else self.whole(previous).span
        before = self.within(previous, end)
        return [one for one in before if one.asks][-1:] or (before[-1:] if leans else [])

    def _may_be_stale(self, row: int) -> bool:
        return any(memory.periods[0].valid_to or _is_written_too(memory) for memory in self._memories_in(row))

    def _is_corrected(self, memory: Memory) -> bool:
        """An edit gives every observation its wording, which their events then lack."""
        if not _is_written_too(memory):
            return False
        first = memory.observations[0]
        is_rewritten = any(seen.position and seen.wording == first.wording for seen in memory.observations)
        rows = self._index.rows([first.source]) if is_rewritten else ()
        return any(not find_memory(memory.wordings[first.wording].content, self._transcript.texts[row]) for row in rows)

    def _quote(self, row: int, span: Span, text: str) -> Excerpt:
        event = self._transcript.events[row]
        source = self._transcript.texts[row]
        scope = self._shown(event.scope)
        return Excerpt(text, event.timestamp, event.role, event.name, event.event_id, row, source, span, scope=scope)

    def _shown(self, scope: str | None) -> str | None:
        return scope if self._names_scopes else None

    def _of_observation(self, memory: Memory, seen: Observation) -> Excerpt:
        content, as_of = memory.wordings[seen.wording].content, self._candidates.request.as_of
        row = NOBODY if seen.position else self._index.row(seen.source)
        if (
            row != NOBODY
            and self._candidates.visible[row]
            and (span := find_memory(content, self._transcript.texts[row]))
        ):
            excerpt = self._quote(row, span, content)
        else:
            role = "agent" if memory.category == "lesson" else None
            excerpt = Excerpt(content, seen.timestamp, role, seen.speaker, seen.source, scope=self._shown(memory.scope))
            excerpt.is_corrected = self._is_corrected(memory)
            if excerpt.is_corrected and row != NOBODY:  # it takes the place of the sentence that it corrects
                excerpt.span = closest_sentence(content, self._transcript.texts[row]) or NOWHERE
        excerpt.time, excerpt.order = seen.timestamp, seen.order
        excerpt.memory, excerpt.refers_to = memory, seen.refers_to
        period = next((one for one in reversed(memory.periods) if one.valid_from <= seen.timestamp), memory.periods[0])
        if period.valid_to and period.valid_to <= (as_of or period.valid_to):
            excerpt.ended_at, excerpt.ended_by = period.valid_to, period.ended_by
        return excerpt


def _said_at(seen: Observation) -> tuple[datetime, int]:
    return seen.timestamp, seen.order


def _is_written_too(memory: Memory) -> bool:
    return not memory.observations[0].position and any(seen.position for seen in memory.observations)
