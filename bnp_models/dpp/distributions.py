"""The laws of the weights, covariances and rows, on arrays padded to a fixed capacity."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln
from numpyro.distributions import Distribution, constraints

from bnp_models.dpp.covariances import CovariancePrior
from bnp_models.dpp.gaussians import Factored, factor, factor_observed, log_observed_density
from bnp_models.dpp.linalg import cholesky, times
from bnp_models.dpp.randomness import log_gamma_draws
from bnp_models.numerics import as_float


def draw_log_weights(key: Array, concentrations: Array, live: Array) -> Array:
    """Logs of a Dirichlet draw over the live slots; -inf elsewhere."""
    return jax.nn.log_softmax(jnp.where(live, log_gamma_draws(key, concentrations), -jnp.inf))


def log_weights_density(log_weights: Array, delta: Array, live: Array) -> Array:
    count = live.sum()
    log_product = jnp.where(live, log_weights, 0.0).sum(axis=-1)
    return gammaln(count * delta) - count * gammaln(delta) + (delta - 1) * log_product


def covariance_sums(covariances: Factored, live: Array) -> tuple[Array, Array, Array]:
    """What a covariance prior's `log_prob` takes."""
    precisions = jnp.where(live[:, None, None], covariances.precisions(), 0.0)
    return live.sum(), precisions.sum(axis=0), jnp.where(live, covariances.log_dets, 0.0).sum()


class _Single(Distribution):
    """A law that is written for one value, and mapped over any leading axes."""

    def _draw(self, key: Array) -> Array:
        raise NotImplementedError

    def _log_density(self, value: Array) -> Array:
        raise NotImplementedError

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        draw = self._draw
        for _ in sample_shape:
            draw = jax.vmap(draw)
        return draw(jax.random.split(key, sample_shape) if sample_shape else key)

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        density = self._log_density
        for _ in range(jnp.ndim(value) - len(self.event_shape)):
            density = jax.vmap(density)
        return density(as_float(value))


class Weights(_Single):
    """Symmetric Dirichlet weights on the live slots, and zeros elsewhere."""

    support = constraints.simplex
    pytree_data_fields = ("delta", "live")

    def __init__(self, delta: Array, live: Array) -> None:
        self.delta, self.live = delta, live
        super().__init__(event_shape=live.shape)

    @jax.jit
    def _draw(self, key: Array) -> Array:
        return jnp.exp(
            draw_log_weights(key, jnp.full(self.live.shape, self.delta, float), self.live)
        )

    @jax.jit
    def _log_density(self, value: Array) -> Array:
        return log_weights_density(jnp.log(value), self.delta, self.live)


class Covariances(_Single):
    """Independent covariances. Those in the live slots count, and the others are padding."""

    support = constraints.independent(constraints.positive_definite, 1)
    pytree_data_fields = ("prior", "live")

    def __init__(self, prior: CovariancePrior, live: Array, dimension: int) -> None:
        self.prior, self.live = prior, live
        super().__init__(event_shape=(len(live), dimension, dimension))

    @jax.jit
    def _draw(self, key: Array) -> Array:
        return self.prior.draw(key, jnp.zeros(self.event_shape), jnp.zeros(len(self.live)))

    @jax.jit
    def _log_density(self, value: Array) -> Array:
        return self.prior.log_prob(*covariance_sums(factor(value), self.live))


class GaussianRows(_Single):
    """Rows with their own means and covariances. NaN cells are integrated out."""

    support = constraints.real_matrix
    pytree_data_fields = ("means", "covariances")

    def __init__(self, means: Array, covariances: Array) -> None:
        self.means, self.covariances = means, covariances
        super().__init__(event_shape=means.shape)

    @jax.jit
    def _draw(self, key: Array) -> Array:
        return self.means + times(
            cholesky(self.covariances), jax.random.normal(key, self.means.shape)
        )

    @jax.jit
    def _log_density(self, value: Array) -> Array:
        observed = ~jnp.isnan(value)
        factored = factor_observed(self.covariances, observed)
        return log_observed_density(value - self.means, observed, factored).sum()
