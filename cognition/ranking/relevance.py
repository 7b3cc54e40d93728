"""Whether a text bears on a query at all. A rank cannot say, since something always comes first.

The best of many unrelated texts matches fairly well by chance, so the bar rises with the number of texts. A text's
bearing is its match as a share of that bar. docs/recall.md has the figures.
"""

import math

import numpy as np

from .columns import Column
from .matching import Match
from .query import Query

NEARLY_INSIDE = 0.5  # the fit from which a text counts as one of the query's period

_KEYWORD_SHARE = 0.4
_COSINE_PER_COVERAGE = 0.6  # where there is no vector, as after archiving, keywords stand in for it
_LOWEST_BAR, _RISE, _HIGHEST_BAR = 0.25, 0.048, 0.6
_INSIDE_PERIOD, _OUTSIDE_PERIOD = 0.6, 1.2  # factors of the bar
# To name somebody who speaks in a history is itself a sign that it is the right place to look.
_KNOWN, _KNOWN_OF_SPEAKER, _NEARLY_KNOWN = 1, 0.75, 0.65


class Relevance:
    def __init__(self, query: Query, sizes: Column, in_period: Column) -> None:
        """Take, for each text that the query may find, how many texts it counts as, and how it fits the period."""
        self._query = query
        self._bar, self._bar_in_period = _bar(sizes.sum()), _bar(sizes[in_period >= NEARLY_INSIDE].sum())
        self._is_period_empty = not (in_period >= 1).any()
        self.least_bearing = _LOWEST_BAR / self._bar  # of a relevant text, once the subject is known

    def bearing(self, match: Match, in_period: Column) -> Column:
        if self._query.is_only_period:
            return in_period * ((in_period >= 1) | self._is_period_empty)
        bars = self._bar
        if self._query.period:
            inside, outside = _INSIDE_PERIOD * self._bar_in_period, _OUTSIDE_PERIOD * self._bar
            if self._is_period_empty and self._query.period.is_relative:  # as when an old history is asked today
                outside = self._bar
            bars = np.where(in_period >= NEARLY_INSIDE, inside, outside)
        cosines = np.where(match.embedded, match.cosines, _COSINE_PER_COVERAGE * match.coverage)
        return (cosines + _KEYWORD_SHARE * match.coverage) / bars

    def is_known(self, best_bearing: float) -> bool:
        """Return whether the user has said anything on the subject. If not, no text is relevant."""
        return best_bearing >= (_KNOWN_OF_SPEAKER if self._query.speakers else _KNOWN)

    def nearness(self, best_bearing: float) -> float:
        """For a subject that is not known: 0 if nothing comes near the bar, rising to 1 at the bar."""
        return max(0, best_bearing - _NEARLY_KNOWN) / (_KNOWN - _NEARLY_KNOWN)


def _bar(texts: float) -> float:
    return min(_HIGHEST_BAR, _LOWEST_BAR + _RISE * math.log(1 + texts))
