"""The pooled covariance, towards which the components' covariances shrink.

Its prior is Wishart(D + 1), with a mean of half the columns' variances. Each column's variance
given the earlier ones is bounded below, or ties and collinearity would make the posterior improper.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution, constraints
from scipy.special import gammaincc

from bnp_models.dpp.covariances import bartlett_factor, log_multigamma
from bnp_models.dpp.gaussians import factor
from bnp_models.dpp.linalg import cholesky
from bnp_models.dpp.randomness import draw_noise, log_gamma_draws
from bnp_models.numerics import is_float32

# As shares of a column's variance.
_MEAN, _FLOOR, _FLOAT32_FLOOR = 0.5, 1e-6, 1e-4


def _floor() -> float:
    return _FLOAT32_FLOOR if is_float32() else _FLOOR


def _gamma_laws(dimension: int) -> tuple[np.ndarray, float]:
    """The prior's Bartlett gammas: their shapes, and their lower bound."""
    return (dimension + 1 - np.arange(dimension)) / 2, _floor() * (dimension + 1) / (2 * _MEAN)


class PooledCovariance(Distribution):
    """The prior, for columns with these variances."""

    support = constraints.positive_definite
    pytree_data_fields = ("variances",)

    def __init__(self, variances: Array) -> None:
        self.variances = variances
        super().__init__(event_shape=(len(variances),) * 2)

    @property
    def _scales(self) -> Array:
        return self.variances * _MEAN / (len(self.variances) + 1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        shapes, bound = _gamma_laws(len(self.variances))
        shapes = np.broadcast_to(shapes, sample_shape + shapes.shape)

        def redraw(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            draws = jnp.exp(log_gamma_draws(jax.random.fold_in(key, carry[0]), jnp.asarray(shapes)))
            return carry[0] + 1, jnp.where(carry[1] < bound, draws, carry[1])

        start = jnp.array(1), jnp.zeros(shapes.shape)
        gammas = jax.lax.while_loop(lambda carry: jnp.any(carry[1] < bound), redraw, start)[1]
        normals = draw_noise(key, shapes.shape, normals=len(self.variances))[1]
        root = jnp.sqrt(self._scales)[:, None] * bartlett_factor(normals, gammas)
        return root @ root.mT

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        dimension = len(self.variances)
        shapes, bound = _gamma_laws(dimension)
        pivots = jnp.diagonal(cholesky(jnp.asarray(value)), axis1=-2, axis2=-1) ** 2
        density = (
            -(jnp.diagonal(value, axis1=-2, axis2=-1) / self._scales).sum(axis=-1) / 2
            - (dimension + 1) / 2 * jnp.log(2 * self._scales).sum()
            - log_multigamma(jnp.asarray((dimension + 1) / 2), dimension)
            - np.log(gammaincc(shapes, bound)).sum()
        )
        # Draws can lie within rounding of the bound.
        return jnp.where(
            jnp.all(pivots > 0.99 * _floor() * self.variances, axis=-1), density, -jnp.inf
        )

    def update(
        self, key: Array, current: Array, count: Array, dof: Array, precision_sum: Array
    ) -> Array:
        """A move that keeps the conditional given `count` covariances: a bounded Wishart.

        In Bartlett's factor the bound falls on independent gammas. Each takes two Metropolis steps:
        one from its unbounded law, and one from an exponential for when the bound is in the tail.
        """
        dimension = len(current)
        uniforms, normals = draw_noise(key, (dimension,), 2, dimension)
        root = cholesky(factor(jnp.diag(1 / self._scales) + dof * precision_sum).precisions())
        units = 2 * jnp.diag(root) ** 2
        shapes = _gamma_laws(dimension)[0] + count * dof / 2
        bounds, gammas = _floor() * self.variances / units, jnp.diag(cholesky(current)) ** 2 / units

        proposed = jnp.exp(log_gamma_draws(key, shapes))
        gammas = jnp.where(proposed > bounds, proposed, gammas)

        exponentials = -jnp.log(uniforms.T)
        rates = jnp.maximum(1 - (shapes - 1) / bounds, jax.lax.rsqrt(shapes))
        proposed = bounds + exponentials[0] / rates
        log_ratio = (shapes - 1) * jnp.log(proposed / gammas) - (1 - rates) * (proposed - gammas)
        gammas = jnp.where(-exponentials[1] < log_ratio, proposed, gammas)

        lower = root @ bartlett_factor(normals, gammas)
        return lower @ lower.T
