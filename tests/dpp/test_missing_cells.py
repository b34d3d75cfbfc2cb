"""A whole chain on a table with gaps, against importance sampling from the prior."""

import numpy as np
import pytest
from scipy import stats

import bnp_models as bnp
from tests.dpp.cases import together
from tests.dpp.densities import log_det_correlations
from tests.monte_carlo import FALSE_ALARM, assert_mean

X = np.array([[-1.0, -0.6], [-0.5, np.nan], [np.nan, 1.5], [1.3, 0.9], [2.0, np.nan]])
PRIOR = {"theta": 1.5, "center": 0.4, "spread": 1.2, "intensity": 3.0, "delta": 1.5, "a0": 2.5}
DOF = int(2 * PRIOR["a0"] + 1)


def statistics(count, z, means, covariances):
    """Bounded, and free of the components' order. The last three are of each row's component."""
    own = np.arange(len(z))[:, None], z
    variances = np.diagonal(covariances[own], axis1=2, axis2=3)
    each = [
        count[:, None] == np.arange(1, 5),
        together(z)[:, *np.triu_indices(len(X), 1)],
        np.tanh(means[own] - 0.5),
        variances / (0.5 + variances),
        covariances[own][..., 0, 1] / np.sqrt(variances.prod(axis=2)),
    ]
    return np.hstack([values.reshape(len(z), -1) for values in each])


def pooled_roots(rng, size):
    """Cholesky factors of the bounded Wishart(3), by Bartlett's decomposition, and their weights.

    Small diagonals are drawn too often. Otherwise a few narrow components take all the weight.
    """
    proposal = stats.gamma([1, 0.4], scale=[3, 5])
    squares = proposal.rvs((size, 2), random_state=rng)
    weights = stats.chi2.pdf(squares, [3, 2]) / proposal.pdf(squares) * (squares / 6 > 1e-6)
    factors = np.tril(rng.standard_normal((size, 2, 2)), -1)
    factors += np.sqrt(np.maximum(squares, 6e-4))[..., None] * np.eye(2)
    return np.sqrt(np.nanvar(X, axis=0) / 6)[:, None] * factors, weights.prod(axis=1)


def observed_density(row, means, covariances):
    """The first cell's density times the second's given it, of those that are observed."""
    (first, second), (v, c, _, w) = np.moveaxis(row - means, -1, 0), covariances.reshape(-1, 4).T
    first, second = first.ravel(), second.ravel()
    if np.isnan(row[0]):
        return stats.norm.pdf(second, 0, np.sqrt(w))
    rest = 1 if np.isnan(row[1]) else stats.norm.pdf(second, c / v * first, np.sqrt(w - c**2 / v))
    return stats.norm.pdf(first, 0, np.sqrt(v)) * rest


def weighted_draws(rng, size, count):
    """The means are drawn without repulsion, which enters their weight."""
    roots, weights = pooled_roots(rng, size)
    normals = rng.standard_normal((size, count, 2, DOF))
    inverses = np.linalg.inv(normals @ normals.swapaxes(-1, -2))
    covariances = DOF * roots[:, None] @ inverses @ roots[:, None].swapaxes(-1, -2)
    means = rng.normal(PRIOR["center"], PRIOR["spread"], (size, count, 2))
    shares = rng.dirichlet([PRIOR["delta"]] * count, size)

    joints = [shares * observed_density(row, means, covariances).reshape(size, count) for row in X]
    cumulative = np.cumsum(np.stack(joints, axis=1), axis=2)
    likelihoods = cumulative[..., -1]
    z = np.sum(cumulative < (rng.random(likelihoods.shape) * likelihoods)[..., None], axis=2)
    repulsion = np.exp(log_det_correlations(means, PRIOR["theta"]))
    weights *= repulsion * likelihoods.prod(axis=1)
    return weights, statistics(np.full(size, count), z, means, covariances)


def exact_means(num_batches=100, size=30_000):
    """The statistics' posterior means, and a bound on their Monte Carlo error."""
    rng = np.random.default_rng(0)
    totals, sums = np.zeros((num_batches, 1)), [0] * num_batches
    for batch in range(num_batches):
        counts = np.bincount(rng.poisson(PRIOR["intensity"], size))
        for count in np.flatnonzero(counts[1:]) + 1:
            weights, values = weighted_draws(rng, counts[count], count)
            totals[batch] += weights.sum()
            sums[batch] += weights @ values
    means = np.sum(sums, axis=0) / totals.sum()
    errors = stats.sem(sums - totals * means) / totals.mean()
    return means, stats.t.isf(FALSE_ALARM / 2 / len(means), num_batches - 1) * errors


@pytest.mark.slow
def test_pooled_posterior_with_missing_cells():
    prior = bnp.dpp.Prior(**PRIOR)
    options = {"covariance": "pooled", "prior": prior, "standardize": False}
    posterior = bnp.dpp.fit(X, num_samples=10_000, progress_bar=False, **options).posterior
    names = "num_components", "z", "means", "covariances"
    draws = statistics(*(np.concatenate(posterior[name].values) for name in names))
    assert_mean(draws[None], *exact_means())
