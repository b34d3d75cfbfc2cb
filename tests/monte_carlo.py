"""Comparisons whose tolerance is Monte Carlo error."""

import numpy as np
from scipy import stats

# The chance that a right sampler fails one call below.
FALSE_ALARM = 1e-5
NUM_BATCHES = 100


def assert_mean(draws, exact, reference_error=1e-5):
    """Check draws of shape (chain, draw, ...) against their exact mean, by batch means."""
    draws = np.asarray(draws, float)
    flat = draws.reshape(-1, *draws.shape[2:])
    batches = np.array([batch.mean(axis=0) for batch in np.array_split(flat, NUM_BATCHES)])
    error = batches.std(axis=0, ddof=1) / np.sqrt(NUM_BATCHES)
    limit = stats.t.isf(FALSE_ALARM / 2 / error.size, NUM_BATCHES - 1)
    gap = np.abs(flat.mean(axis=0) - exact)
    assert np.all(gap <= limit * error + reference_error), (flat.mean(axis=0), exact, error)


def assert_pmf(values, pmf):
    """Check correlated draws of 0, 1, ... Values too rare for batch means are pooled."""
    values, pmf = np.asarray(values), np.asarray(pmf)
    common = np.flatnonzero(pmf * values.size > 20 * NUM_BATCHES)
    assert len(common) > 1
    assert_mean(values[..., None] == common, pmf[common])
    assert_mean(values, pmf @ np.arange(len(pmf)))


def assert_frequencies(counts, probabilities):
    """A chi-squared test of independent draws. Cells expected fewer than 10 times are pooled."""
    counts, expected = np.asarray(counts), np.asarray(probabilities) * np.sum(counts)
    rare = expected < 10
    if expected[rare].sum() < 10:
        rare[np.where(rare, np.inf, expected).argmin()] = True
    counts, expected = (np.append(x[~rare], x[rare].sum()) for x in (counts, expected))
    assert stats.chisquare(counts, expected).pvalue > FALSE_ALARM
