"""How well each text answers a query. docs/recall.md has the method and what each signal adds.

The answer to a question often shares no word with it ("What did you cook?" "Risotto"), so an event is
scored by its neighbours and its segment as well as by itself. Signals are standardised for each query,
which lets them be added.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..embedding.embedder import Vector
from .columns import NOBODY, Column, at, best_of_each
from .keywords import query_terms
from .matching import Match, Matcher
from .observations import Observations
from .periods import refers_within, said_within
from .query import Query
from .relevance import NEARLY_INSIDE, Relevance
from .transcript import Texts, Transcript

_MAX_TERMS = 48
_SUBSTANTIAL_TERMS, _WORDY_TERMS = 50, 80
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


class Ranker:
    """Scores one user's texts for one query. Events outside `visible` count for nothing, not even as neighbours."""

    def __init__(
        self,
        transcript: Transcript,
        memories: Texts,
        observations: Observations,
        query: Query,
        vector: Vector | None,
        visible: Column,
        weights: Weights,
    ) -> None:
        self._transcript, self._observations, self._query = transcript, observations, query
        self._visible, self._weights = visible, weights
        has_subject = not query.is_only_period
        terms = query_terms(query.subject)[:_MAX_TERMS] if weights.keywords and has_subject else []
        self.matcher = Matcher(transcript, terms, vector if weights.vectors and has_subject else None, visible)

        self._passages, self._memories = self.matcher.passages(), self.matcher.texts(memories)
        whole = self.matcher.events()
        part = self.matcher.best_parts(whole, self._passages, self._memories, observations)
        self._events = whole._replace(
            cosines=whole.cosines + weights.parts * (part.cosines - whole.cosines),
            coverage=whole.coverage + weights.parts * (part.coverage - whole.coverage),
        )
        self._events_at_best = self._events._replace(cosines=np.maximum(whole.cosines, part.cosines))
        sample = self._events.cosines[whole.embedded & visible]
        rows = len(sample) + _PRIOR_ROWS
        self._mean = (sample.sum() + _PRIOR_ROWS * _PRIOR_COSINE) / rows
        self._spread = np.sqrt((((sample - self._mean) ** 2).sum() + _PRIOR_ROWS * _PRIOR_SPREAD**2) / rows)

        self._event_in_period, self._memory_in_period = self._in_period(len(memories))
        written = observations.memory[observations.event == NOBODY]
        # The passages of one text are alike, so they have fewer chances to match than as many events have.
        passages = np.bincount(np.array(transcript.passages.event), minlength=len(transcript))
        self.relevance = Relevance(
            query,
            np.concatenate([np.sqrt(np.maximum(1, passages[visible])), np.ones(len(written))]),
            np.concatenate([self._event_in_period[visible], self._memory_in_period[written]]),
        )

    def events(self) -> tuple[Scores, Column]:
        """Also return each event's bearing together with its neighbours, which says whether the subject is known."""
        transcript, matcher, weights, visible = self._transcript, self.matcher, self._weights, self._visible
        if not visible.any():
            nothing = np.zeros(len(visible))
            return Scores(nothing, nothing, visible, nothing), nothing
        own, meaning = self._own_points(self._events), self._meaning(self._events) * visible
        counts, lengths = matcher.counts, transcript.keywords.lengths * visible

        previous, following = np.array(transcript.previous), np.array(transcript.following)
        near = [previous, following, at(previous, previous, NOBODY), at(following, following, NOBODY)]
        window_counts = counts + sum(at(counts, rows) for rows in near)
        window_words = matcher.bm25(window_counts, lengths + sum(at(lengths, rows) for rows in near))
        window_meaning = (meaning + sum(at(meaning, rows) for rows in near)) / (
            1 + sum(at(visible, rows) for rows in near)
        )
        asked = (meaning + matcher.bm25(counts, lengths)) * np.array(transcript.asks) * visible
        points = own + weights.neighbours * (0.35 * window_words + 0.9 * window_meaning + 0.2 * at(asked, previous))

        segments = np.array(transcript.segment)
        segment_counts = np.array([np.bincount(segments, row)[segments] for row in counts]).reshape(counts.shape)
        points += weights.chains * matcher.bm25(segment_counts, np.bincount(segments, lengths)[segments])
        points += weights.speaker * np.isin(np.array(transcript.speaker), self._query.speakers)
        points += weights.period * self._event_in_period + weights.statement * self._substance(lengths)

        matched = self._events.embedded | (window_counts if weights.neighbours else counts).any(axis=0)
        matched |= self._event_in_period >= NEARLY_INSIDE
        best = self._events_at_best
        alone = self.relevance.bearing(best, self._event_in_period) * visible
        as_reply = _REPLY_SHARE * np.array(transcript.is_reply) * at(alone, previous)
        with_window = best._replace(coverage=(best.coverage + matcher.coverage(window_counts)) / 2)
        scores = Scores(points, own, matched & visible, np.maximum(alone, as_reply))
        return scores, self.relevance.bearing(with_window, self._event_in_period) * visible

    def passages(self) -> Scores:
        """Score them by their own words alone. What surrounds a passage is what surrounds its event."""
        passages, match = self._transcript.passages, self._passages
        own, events = self._own_points(match), np.array(passages.event)
        own -= _ROUTINE * np.array(passages.is_routine) * (1 - match.coverage)
        bearing = self.relevance.bearing(self._passages, self._event_in_period[events])
        return Scores(own, own, self._visible[events], bearing)

    def memories(self) -> Scores:
        return self._standalone(self._memories, self._memory_in_period, substance=1)

    def chains(self, texts: Texts, chain_of_event: Column) -> Scores:
        """`chain_of_event` has the row of each event's chain."""
        in_period = best_of_each(len(texts), chain_of_event, self._event_in_period * self._visible)
        return self._standalone(self.matcher.texts(texts), in_period, substance=-0.5)

    def _standalone(self, match: Match, in_period: Column, substance: float) -> Scores:
        """Score texts on the events' scale. They have no neighbours, so their own match weighs more."""
        points = 1.4 * self._meaning(match) + 3.5 * match.coverage + self._weights.period * in_period + substance
        matched = match.embedded | (match.coverage > 0) | (in_period >= NEARLY_INSIDE)
        return Scores(points, self._own_points(match), matched, self.relevance.bearing(match, in_period))

    def _substance(self, lengths: Column) -> Column:
        transcript, match = self._transcript, self._events
        # Being short counts against a text only as far as it fails to match: "I keep bees" is short too.
        mismatch = 1 - np.maximum(match.coverage, np.clip((match.cosines - 0.2) / 0.4, 0, 1))
        shortness = np.maximum(0, np.log(_SUBSTANTIAL_TERMS / (1 + lengths)))
        is_remembered = np.isin(np.arange(len(transcript)), self._observations.event)
        points = 0.7 * (np.array(transcript.personal) + is_remembered)
        points -= mismatch * (np.array(transcript.ends_asking) + 0.4 * shortness)
        if self._query.asks_of_agent or self._query.speakers:
            return points
        # An assistant restates the user's words at length, and so matches wherever they do.
        return points - np.array(transcript.by_agent) * (2 + 0.5 * np.log(np.maximum(1, lengths / _WORDY_TERMS)))

    def _in_period(self, memories: int) -> tuple[Column, Column]:
        """How well each event, and each memory, fits the period: by when it was said, or by the days that it names."""
        seen, period, events = self._observations, self._query.period, len(self._transcript)
        if period is None:
            return np.zeros(events), np.zeros(memories)
        said = said_within(period, self._query.now, np.concatenate([self._transcript.milliseconds, seen.milliseconds]))
        named = refers_within(period, seen.first_day, seen.last_day)
        of_events = np.maximum(said[:events], best_of_each(events, seen.event, named))
        return of_events, best_of_each(memories, seen.memory, np.maximum(said[events:], named))

    def _own_points(self, match: Match) -> Column:
        return self._meaning(match) + 2 * match.coverage

    def _meaning(self, match: Match) -> Column:
        """Where there is no vector, as after archiving, keywords stand in for it."""
        return np.where(match.embedded, (match.cosines - self._mean) / self._spread, 4 * match.coverage)


def as_score(points: Column) -> Column:
    """Put points between 0 and 1, as a hit shows them."""
    return 1 / (1 + np.exp((6 - points) / 4))
