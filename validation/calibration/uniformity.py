"""An exact test that independent ranks are uniform, and the band that goes with it.

The statistic is the least likely point of the ranks' distribution function, where each point is
judged by its binomial tail.
"""

from bisect import bisect_right
from functools import cache

import numpy as np
from scipy import stats


def cumulative_counts(ranks: np.ndarray, num_draws: int) -> np.ndarray:
    """How many ranks are at most 0, 1, ..., `num_draws`."""
    return np.bincount(ranks, minlength=num_draws + 1).cumsum()


@cache
def _tails(num_ranks: int, num_draws: int) -> np.ndarray:
    """At [rank, count], the smaller tail of that cumulative count for uniform ranks."""
    law = stats.binom(num_ranks, np.arange(1, num_draws + 2)[:, None] / (num_draws + 1))
    counts = np.arange(num_ranks + 1)
    return np.minimum(law.cdf(counts), law.sf(counts - 1))


def _chance_of_leaving(inside: np.ndarray) -> float:
    """That uniform ranks' cumulative counts are not `inside` throughout.

    The counts of each rank are independent Poisson variables, conditioned on their total.
    """
    num_ranks = inside.shape[1] - 1
    counts = np.arange(num_ranks + 1)
    step, mass = stats.poisson.pmf(counts, num_ranks / len(inside)), np.ones(1)
    for allowed in inside:
        mass = np.convolve(mass, step)[: len(counts)] * allowed
    return float(np.clip(1 - mass[-1] / stats.poisson.pmf(num_ranks, num_ranks), 0, 1))


def p_value(ranks: np.ndarray, num_draws: int) -> float:
    """For ranks from 0 to `num_draws`. It is exact to about 1e-12."""
    tails = _tails(len(ranks), num_draws)
    least = tails[np.arange(num_draws + 1), cumulative_counts(ranks, num_draws)].min()
    # Mirror images of one tail differ by rounding.
    return _chance_of_leaving(tails > least * (1 + 1e-9))


@cache
def band(num_ranks: int, num_draws: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest cumulative counts of ranks whose p-value is above `level`."""
    tails = _tails(num_ranks, num_draws)
    candidates = np.unique(tails)
    first_passing = bisect_right(
        candidates, level, key=lambda tail: _chance_of_leaving(tails > tail * (1 + 1e-9))
    )
    inside = tails >= candidates[first_passing]
    return inside.argmax(axis=1), num_ranks - inside[:, ::-1].argmax(axis=1)
