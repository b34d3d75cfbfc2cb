"""The mixture's densities in SciPy, from their definitions, and a small state to try them on."""

import numpy as np
from scipy import stats

from bnp_models.dpp import Prior
from bnp_models.dpp.gaussians import features, sum_by_component
from bnp_models.dpp.moves.hyperparameters import parameters_at
from bnp_models.dpp.moves.layout import Layout
from bnp_models.dpp.problem import make_problem

THETA, CENTER, SPREAD, INTENSITY, DELTA, A0, B0 = 2.0, 0.3, 1.3, 5.0, 1.5, 2.5, 0.8
FIXED = {"theta": THETA, "center": CENTER, "spread": SPREAD, "intensity": INTENSITY}
FIXED |= {"delta": DELTA, "a0": A0, "b0": B0}
DOF, SCALE = 2 * A0 + 1, 2 * B0 * np.eye(2)
BASE = stats.multivariate_normal([CENTER] * 2, SPREAD**2)
COVARIANCE_PRIOR = stats.invwishart(DOF, SCALE)

ROWS = np.array(
    [[-1.4, -0.9], [-0.9, -1.1], [0.2, 0.7], [-0.3, 0.1], [1.3, 0.6], [1.0, 1.5], [1.9, 1.7]]
)
# Components 1 and 4 are empty, and the last slot is free.
Z, COUNT = np.array([0, 0, 2, 0, 3, 2, 3], np.int32), 5
MEANS = np.array([[-0.8, -0.5], [2.0, -1.5], [0.4, 1.2], [1.7, 1.0], [-1.8, 2.1], [0.0, 0.0]])


def problem_for(covariance="full", axes=None, **learned):
    prior = Prior(**FIXED | learned)
    return make_problem(ROWS, covariance, prior, axes, {}, standardized=True)


def parameters_of(problem):
    return parameters_at(problem.prior, problem)


def small_layout():
    return Layout(Z, np.int32(COUNT), MEANS, sum_by_component(features(ROWS), Z, len(MEANS)))


def log_det_correlations(means, theta=THETA):
    """For any leading axes. The rest of log det L is Σ log(intensity p(mean))."""
    squares = ((means[..., :, None, :] - means[..., None, :, :]) ** 2).sum(axis=-1)
    return np.linalg.slogdet(np.exp(-squares / theta**2))[1]


def log_det_l(means):
    return log_det_correlations(means) + np.sum(np.log(INTENSITY) + BASE.logpdf(means))


def log_marginal(residuals):
    """With the covariance integrated out, each row is Student's t given the earlier ones."""
    total = 0.0
    for i, residual in enumerate(residuals):
        dof, scale = DOF + i - 1, SCALE + residuals[:i].T @ residuals[:i]
        total += stats.multivariate_t.logpdf(residual, np.zeros(2), scale / dof, dof)
    return total


def log_posterior_with_labels(z, means):
    """Of a set of components, up to a constant, with weights and covariances integrated out."""
    sizes = np.bincount(z, minlength=len(means))
    even = np.ones(len(means))
    # The Dirichlet-multinomial counts every order of the labels, and z is one of them.
    log_orders = stats.multinomial.logpmf(sizes, len(z), even / len(means))
    log_orders += len(z) * np.log(len(means))
    return (
        log_det_l(means)
        + stats.dirichlet_multinomial.logpmf(sizes, DELTA * even, len(z))
        - log_orders
        + sum(log_marginal(ROWS[z == k] - mean) for k, mean in enumerate(means))
    )


def mixture_density(weights, means, covariances):
    each = zip(weights, means, covariances, strict=True)
    return sum(w * stats.multivariate_normal.pdf(ROWS, m, c) for w, m, c in each)


def log_posterior_without_labels(weights, means, covariances):
    """Of a set of components, up to a constant."""
    return (
        log_det_l(means)
        + stats.dirichlet.logpdf(weights, np.full(len(weights), DELTA))
        + sum(map(COVARIANCE_PRIOR.logpdf, covariances))
        + np.log(mixture_density(weights, means, covariances)).sum()
    )
