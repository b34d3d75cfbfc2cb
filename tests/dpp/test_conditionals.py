"""Draws from the conditionals at one fixed state, against closed forms and quadrature."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

from bnp_models.dpp.distributions import covariance_sums
from bnp_models.dpp.gaussians import factor
from bnp_models.dpp.moves.hyperparameters import Evidence, update_hyperparameters
from bnp_models.dpp.transition import _update_components
from bnp_models.inference.slice_sampling import initial_axes
from tests.dpp import densities
from tests.dpp.densities import A0, B0, COUNT, DELTA, DOF, MEANS, ROWS, SCALE, Z
from tests.monte_carlo import assert_mean

pytestmark = pytest.mark.usefixtures("float64")
KEYS = jax.random.split(jax.random.PRNGKey(0), 4000)
AXES = np.array([[0.6, -0.8], [0.8, 0.6]])
RESIDUALS = [ROWS[k == Z] - MEANS[k] for k in range(COUNT)]


def draw_components(covariance, axes=None):
    """Weights, then the live components' covariances followed by one spare from the prior."""
    problem = densities.problem_for(covariance, axes)
    layout, parameters = jax.tree.map(
        jnp.asarray, (densities.small_layout(), densities.parameters_of(problem))
    )

    def draw(key):
        keys = list(jax.random.split(key, 3))
        components, _, spares = _update_components(keys, layout, problem, parameters, 1)
        covariances = jnp.concatenate([components.covariances[:COUNT], spares[0]])
        return jnp.exp(components.log_weights), covariances

    return jax.device_get(jax.jit(lambda keys: jax.lax.map(draw, keys))(KEYS))


def assert_law(draws, law):
    assert_mean(law.cdf(draws)[None, ..., None] ** np.array([1, 2]), [1 / 2, 1 / 3])


def test_weights_and_full_covariances():
    weights, covariances = draw_components("full")
    shapes = DELTA + np.bincount(Z, minlength=COUNT)
    assert_law(weights[:, :COUNT], stats.beta(shapes, shapes.sum() - shapes))
    assert not weights[:, COUNT:].any()
    for k, residuals in enumerate([*RESIDUALS, ROWS[:0]]):
        law = stats.wishart(DOF + len(residuals), np.linalg.inv(SCALE + residuals.T @ residuals))
        precisions = np.linalg.inv(covariances[None, :, k])
        assert_mean(precisions, law.mean())
        assert_mean((precisions - law.mean()) ** 2, law.var())


@pytest.mark.slow
def test_shared_axes_covariances():
    along = AXES.T @ draw_components("shared_axes", AXES)[1] @ AXES
    np.testing.assert_allclose(along[..., 0, 1], 0, atol=1e-9)
    for k, residuals in enumerate([*RESIDUALS, ROWS[:0]]):
        rates = B0 + ((residuals @ AXES) ** 2).sum(axis=0) / 2
        law = stats.invgamma(A0 + len(residuals) / 2, scale=rates)
        assert_law(np.diagonal(along[:, k], axis1=1, axis2=2), law)


def log_likelihood_of_intensity(intensity):
    u, v, levels = 1 / (4 * densities.SPREAD**2), 1 / densities.THETA**2, np.arange(200)
    decay = v / (u + v + np.sqrt(u**2 + 2 * u * v))
    log_det = (levels + 1) @ np.log1p(intensity * (1 - decay) ** 2 * decay**levels)
    return COUNT * np.log(intensity) - np.log(np.expm1(log_det))


@pytest.mark.slow
def test_hyperparameters():
    """Given the components these three are independent, so each is a one-dimensional integral."""
    weights = np.array([0.4, 0.05, 0.3, 0.15, 0.1])
    covariances = densities.COVARIANCE_PRIOR.rvs(COUNT, random_state=0)
    log_likelihoods = {
        "intensity": log_likelihood_of_intensity,
        "delta": lambda delta: stats.dirichlet.logpdf(weights, np.full(COUNT, delta)),
        "b0": lambda b0: stats.invwishart.logpdf(covariances.T, DOF, 2 * b0 * np.eye(2)).sum(),
    }
    problem = densities.problem_for(**dict.fromkeys(log_likelihoods, dist.Gamma(3.0, 1.0)))
    live = jnp.ones(COUNT, bool)
    evidence = Evidence(
        MEANS[:COUNT], live, np.log(weights), covariance_sums(factor(covariances), live)
    )

    def step(values, key):
        values = update_hyperparameters(key, values, evidence, problem, initial_axes(3))[0]
        return values, values

    start = jax.tree.map(jnp.float64, densities.FIXED)
    draws = jax.device_get(jax.lax.scan(step, start, KEYS)[1])
    logs = np.linspace(-4, 4, 200)
    for name, log_likelihood in log_likelihoods.items():
        log_density = [stats.gamma.logpdf(x, 3) + log_likelihood(x) for x in np.exp(logs)]
        masses = special.softmax(log_density + logs)
        assert_mean(np.log(draws[name])[None, :, None] ** [1, 2], masses @ logs[:, None] ** [1, 2])
