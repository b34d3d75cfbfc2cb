from itertools import product

import numpy as np
import pytest
from scipy import stats

from tests.monte_carlo import assert_frequencies
from validation.calibration.case import rank, typical_ess
from validation.calibration.uniformity import band, cumulative_counts, p_value

NUM_RANKS, NUM_DRAWS = 5, 3


@pytest.fixture(scope="module")
def outcomes():
    """Every list of ranks, all equally likely, and its p-value."""
    ranks = np.array(list(product(range(NUM_DRAWS + 1), repeat=NUM_RANKS)))
    return ranks, np.array([p_value(each, NUM_DRAWS) for each in ranks])


def test_a_p_value_is_the_chance_of_one_as_small(outcomes):
    _, p = outcomes
    assert len(np.unique(p)) > 5
    np.testing.assert_allclose(p, np.mean(p <= p[:, None], axis=1), atol=1e-12)


@pytest.mark.parametrize("level", [0.01, 0.05, 0.3])
def test_ranks_leave_the_band_exactly_when_they_fail(outcomes, level):
    ranks, p = outcomes
    low, high = band(NUM_RANKS, NUM_DRAWS, level)
    counts = np.array([cumulative_counts(each, NUM_DRAWS) for each in ranks])
    np.testing.assert_array_equal(np.any((counts < low) | (counts > high), axis=1), p <= level)


@pytest.mark.parametrize(("shift", "scale"), [(1, 1), (-1, 1), (0, 0.3), (0, 4)])
def test_a_shifted_narrow_or_wide_posterior_is_flagged(shift, scale):
    rng = np.random.default_rng(0)
    ranks = rank(rng.normal(size=160), rng.normal(shift, scale, (160, 39)), rng)
    assert p_value(ranks, 39) < 1e-4


def test_ties_are_broken_uniformly():
    rng = np.random.default_rng(0)
    values = rng.poisson(0.3, (20_000, 10))
    assert_frequencies(np.bincount(rank(values[:, 0], values[:, 1:], rng)), np.full(10, 0.1))


def test_nan_has_no_rank():
    with pytest.raises(ValueError, match="NaN"):
        rank(np.zeros(1), np.array([[1.0, np.nan]]), np.random.default_rng(0))


def test_ess_shows_draws_that_repeat_and_skips_constant_ones():
    draws = stats.norm.rvs(size=(200, 40), random_state=0)
    assert typical_ess(draws) > 36
    repeated = np.repeat(draws[:, :10], 4, axis=1)
    assert typical_ess(np.vstack([repeated, np.zeros((200, 40))])) < 20
