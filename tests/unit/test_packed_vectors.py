"""The vectors of search pages give nearly the cosines that exact ones do."""

import numpy as np
import pytest

from memstream.cognition.embedding.embedder import unit
from memstream.cognition.ranking.columns import best_first, highest
from memstream.cognition.ranking.vectors import Quantised, Vectors, quantise


@pytest.mark.parametrize("dimensions", [100, 384])
def test_the_nearest_of_many_is_found_with_its_cosine(dimensions):
    dice = np.random.default_rng(0)
    stored = unit(dice.normal(size=(3_000, dimensions)).astype(np.float32))
    query, stored[7] = unit(stored[[42]] + stored[[43]] + stored[[44]])[0], 0
    vectors = Vectors(dimensions, Quantised(*quantise(stored), dimensions))
    assert np.abs(vectors.cosines(query) - stored @ query).max() < 0.05
    assert highest(vectors.best_cosines(query, 60), 3).tolist() == [42, 43, 44]
    assert np.flatnonzero(~vectors.has_vector).tolist() == [7]


def test_later_rows_win_ties_however_many_there_are():
    values = np.arange(300.0) % 3
    assert list(best_first(values, values > 0)) == [*range(299, 0, -3), *range(298, 0, -3)]
    assert highest(values, 2).tolist() == [296, 299]
    assert highest(np.array([-np.inf, 1, -np.inf]), 2).tolist() == [1]
