"""How well each text answers a query. docs/recall.md has the method and what each signal adds.

The answer to a question often shares no word with it ("What did you cook?" "Risotto"), so an event is
scored by its neighbours and its segment as well as by itself. Signals are standardised for each query,
which lets them be added.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..embedding.embedder import Vector
from .columns import NOBODY, Column, at, best_of_each, sum_at
from .focus import Focus
from .keywords import query_terms
from .matching import Match, Matcher, best_passages
from .observations import Observations
from .periods import refers_within, roughly_within, said_within
from .query import Query
from .relevance import NEARLY_INSIDE, Relevance
from .shortlist import shortlist
from .transcript import Texts, Transcript
from .wording import read_wording

_MAX_TERMS = 48
_SUBSTANTIAL_TERMS, _WORDY_TERMS = 50, 80
_BY_AGENT = 2
_ROUTINE = 2.5  # points off a passage that is like most of its text, as far as it lacks the query's rarer terms
_REPLY_SHARE = 0.7  # of the bearing of the event that it replies to, since an answer need not repeat its question
# A user with a handful of events has no statistics, so these stand in until there are some.
_PRIOR_ROWS, _PRIOR_COSINE, _PRIOR_SPREAD = 5, 0.15, 0.12


@dataclass(frozen=True)
class Weights:
    """Each can be set to 0, to measure what its signal adds."""

    vectors: float = 1.0
    keywords: float = 1.0
    parts: float = 0.7  # the share of an event's match that is its best passage's or memory's, and not its whole's
    neighbours: float = 1.0
    chains: float = 0.45
    speaker: float = 3.5  # the query names who said it
    period: float = 4.5  # the query names when it was said, or the days that it speaks of
    statement: float = 1.0  # it tells something, and is not a question, small talk or an assistant's long reply


class Scores(NamedTuple):
    points: Column  # on one scale for every kind of text
    own_points: Column  # the part of them that the text's own words earn
    matched: Column  # there is some reason to return it
    bearing: Column  # see relevance.py


class Asked:
    """A query and its terms in one user's events. This can be worked out while the query is being embedded."""

    def __init__(self, transcript: Transcript, query: Query, visible: Column, weights: Weights) -> None:
        """Events outside `visible` count for nothing, not even as neighbours."""
        self.transcript, self.query, self.weights = transcript, query, weights
        terms = query_terms(query.subject)[:_MAX_TERMS] if weights.keywords and not query.is_only_period else []
        self.matcher = Matcher(transcript, terms, visible)
        # In a long history, the vector has a say in which events are scored.
        self.wording = None if transcript.paged else read_wording(transcript, self.matcher, Focus(len(visible)))


class Ranker:
    """Scores one user's texts for one query. In a long history, the events that are out of focus match nothing."""

    def __init__(
        self,
        asked: Asked,
        vector: Vector | None,
        memories: Texts,
        observations: Observations,
        wanted_memories: Column | None = None,
    ) -> None:
        transcript, query, weights, visible = asked.transcript, asked.query, asked.weights, asked.matcher.visible
        self._transcript, self._observations, self._query, self._weights = transcript, observations, query, weights
        self.matcher, self._vector = asked.matcher, vector if weights.vectors and not query.is_only_period else None
        self._memories = self.matcher.texts(memories, self._vector, wanted_memories)
        days = observations.first_day, observations.last_day
        self._named = refers_within(query.period, *days) if query.period else np.zeros(0)

        focus = self._focus = self._shortlist(visible) if transcript.paged else Focus(len(visible))
        self._passage_focus = focus.for_parts(events_of_passages := np.array(transcript.passages.event))
        self._passage_events = focus.places(self._passage_focus.of(events_of_passages))
        self._seen_in, self._visible = focus.places(observations.event), focus.of(visible)
        self._stands_for = focus.stands_for * self._visible

        self._wording = asked.wording or read_wording(transcript, self.matcher, focus)
        whole = self.matcher.events(focus, self._vector, self._wording.coverage)
        self._passages, coverage = self.matcher.passages(self._passage_focus, self._vector)
        # An event's parts are the memories that it states, and its passages if it is long, or else its whole text.
        part = best_passages(whole, self._passages, coverage, self._passage_events)
        stated = best_of_each(len(focus), self._seen_in, self._memories.cosines[observations.memory], least=-1)
        best_part = np.maximum(part.cosines, stated)
        self._events = whole._replace(
            cosines=whole.cosines + weights.parts * (best_part - whole.cosines),
            coverage=whole.coverage + weights.parts * (part.coverage - whole.coverage),
        )
        self._events_at_best = self._events._replace(cosines=np.maximum(whole.cosines, best_part))
        sample, cosines = self._stands_for * whole.embedded, self._events.cosines
        rows = sample.sum() + _PRIOR_ROWS
        self._mean = (sample @ cosines + _PRIOR_ROWS * _PRIOR_COSINE) / rows
        self._spread = np.sqrt((sample @ (cosines - self._mean) ** 2 + _PRIOR_ROWS * _PRIOR_SPREAD**2) / rows)

        self._event_in_period, self._memory_in_period = self._in_period(len(memories))
        written = observations.memory[observations.event == NOBODY]
        # The passages of one text are alike, so they have fewer chances to match than as many events have.
        passages = np.bincount(self._passage_events, minlength=len(focus))
        self.relevance = Relevance(
            query,
            np.concatenate(
                [(self._stands_for * np.sqrt(np.maximum(1, passages)))[self._visible], np.ones(len(written))]
            ),
            np.concatenate([self._event_in_period[self._visible], self._memory_in_period[written]]),
        )

    def _shortlist(self, visible: Column) -> Focus:
        transcript, query, weights, seen = self._transcript, self._query, self._weights, self._observations
        bonus = np.where(visible, np.float32(0), np.float32(-np.inf))
        if query.speakers:
            bonus += np.float32(weights.speaker) * self._is_named(np.array(transcript.speaker))
        elif not query.asks_of_agent:
            bonus -= np.float32(weights.statement * _BY_AGENT) * np.array(transcript.by_agent)
        if query.period:
            said = roughly_within(query.period, query.now, np.array(transcript.milliseconds))
            bonus += weights.period * np.maximum(said, best_of_each(len(said), seen.event, self._named))
        return shortlist(transcript, self.matcher, self._vector, self._memories, seen, bonus)

    def events(self) -> tuple[Scores, Column]:
        """Also return each event's bearing together with its neighbours, which says whether the subject is known."""
        transcript, focus, words = self._transcript, self._focus, self._wording
        weights, visible, previous = self._weights, self._visible, words.near[0]
        if not visible.any():
            nothing = np.zeros(len(transcript))
            return Scores(nothing, nothing, nothing > 0, nothing), nothing
        meaning = self._meaning(self._events)
        own, meaning = meaning + 2 * self._events.coverage, meaning * visible
        window_meaning = (meaning + sum_at(meaning, words.near)) / words.window_size
        asked = at((meaning + words.score) * focus.of(transcript.asks) * visible, previous)
        points = own + weights.neighbours * (0.35 * words.window_score + 0.9 * window_meaning + 0.2 * asked)
        points += weights.chains * words.segment_score
        if self._query.speakers:
            points += weights.speaker * self._is_named(focus.of(transcript.speaker))
        points += weights.period * self._event_in_period + weights.statement * self._substance(words.lengths)

        matched = self._events.embedded | ((words.window_coverage if weights.neighbours else words.coverage) > 0)
        matched |= self._event_in_period >= NEARLY_INSIDE
        best = self._events_at_best
        alone = self.relevance.bearing(best, self._event_in_period) * visible
        as_reply = _REPLY_SHARE * focus.of(transcript.is_reply) * at(alone, previous)
        with_window = best._replace(coverage=(best.coverage + words.window_coverage) / 2)
        scores = Scores(*map(focus.by_row, (points, own, matched & visible, np.maximum(alone, as_reply))))
        return scores, focus.by_row(self.relevance.bearing(with_window, self._event_in_period) * visible)

    def passages(self) -> Scores:
        """Score them by their own words alone. What surrounds a passage is what surrounds its event."""
        focus, match, events = self._passage_focus, self._passages, self._passage_events
        own = self._own_points(match)
        own -= _ROUTINE * focus.of(self._transcript.passages.is_routine) * (1 - match.coverage)
        own, bearing = focus.by_row(own), self.relevance.bearing(match, self._event_in_period[events])
        return Scores(own, own, focus.by_row(self._visible[events]), focus.by_row(bearing))

    def memories(self) -> Scores:
        return self._standalone(self._memories, self._memory_in_period, substance=1)

    def chains(self, texts: Texts, chain_of_event: Column) -> Scores:
        """`chain_of_event` has the row of each event's chain."""
        in_period = np.zeros(len(texts))
        if self._query.period:
            in_period = best_of_each(len(texts), self._focus.of(chain_of_event), self._event_in_period * self._visible)
        return self._standalone(self.matcher.texts(texts, self._vector), in_period, substance=-0.5)

    def _standalone(self, match: Match, in_period: Column, substance: float) -> Scores:
        """Score texts on the events' scale. They have no neighbours, so their own match weighs more."""
        meaning = self._meaning(match)
        points = 1.4 * meaning + 3.5 * match.coverage + self._weights.period * in_period + substance
        matched = match.embedded | (match.coverage > 0) | (in_period >= NEARLY_INSIDE)
        return Scores(points, meaning + 2 * match.coverage, matched, self.relevance.bearing(match, in_period))

    def _substance(self, lengths: Column) -> Column:
        transcript, focus, match = self._transcript, self._focus, self._events
        # Being short counts against a text only as far as it fails to match: "I keep bees" is short too.
        mismatch = 1 - np.maximum(match.coverage, np.clip((match.cosines - 0.2) / 0.4, 0, 1))
        shortness = np.maximum(0, np.log(_SUBSTANTIAL_TERMS / (1 + lengths)))
        is_remembered = np.zeros(len(focus), dtype=np.bool_)
        is_remembered[self._seen_in[self._seen_in != NOBODY]] = True
        points = 0.7 * (focus.of(transcript.personal) + is_remembered)
        points -= mismatch * (focus.of(transcript.ends_asking) + 0.4 * shortness)
        if self._query.asks_of_agent or self._query.speakers:
            return points
        # An assistant restates the user's words at length, and so matches wherever they do.
        return points - focus.of(transcript.by_agent) * (
            _BY_AGENT + 0.5 * np.log(np.maximum(1, lengths / _WORDY_TERMS))
        )

    def _in_period(self, memories: int) -> tuple[Column, Column]:
        """How well each event, and each memory, fits the period: by when it was said, or by the days that it names."""
        seen, period, events = self._observations, self._query.period, len(self._focus)
        if period is None:
            return np.zeros(events), np.zeros(memories)
        times = np.concatenate([self._focus.of(self._transcript.milliseconds), seen.milliseconds])
        said, named = said_within(period, self._query.now, times), self._named
        of_events = np.maximum(said[:events], best_of_each(events, self._seen_in, named))
        return of_events, best_of_each(memories, seen.memory, np.maximum(said[events:], named))

    def _is_named(self, speakers: Column) -> Column:
        return np.logical_or.reduce([speakers == number for number in self._query.speakers])

    def _own_points(self, match: Match) -> Column:
        return self._meaning(match) + 2 * match.coverage

    def _meaning(self, match: Match) -> Column:
        """Where there is no vector, as after archiving, keywords stand in for it."""
        return np.where(match.embedded, (match.cosines - self._mean) / self._spread, 4 * match.coverage)


def as_score(points: Column) -> Column:
    """Put points between 0 and 1, as a hit shows them."""
    return 1 / (1 + np.exp((6 - points) / 4))
