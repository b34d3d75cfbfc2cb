"""The conjugate priors on a component's covariance.

`scatter` is Σ (x - mean)(x - mean)' over a component's `size` rows. Methods broadcast.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln

from bnp_models.dpp.gaussians import LOG_2PI
from bnp_models.dpp.linalg import cholesky, invert_lower, log_det
from bnp_models.dpp.randomness import draw_noise, log_gamma_draws

COVARIANCES = ("pooled", "full", "shared_axes")


def log_multigamma(x: Array, dimension: int) -> Array:
    terms = gammaln(jnp.asarray(x)[..., None] - np.arange(dimension) / 2).sum(axis=-1)
    return terms + dimension * (dimension - 1) / 4 * math.log(math.pi)


def bartlett_factor(normals: Array, gammas: Array) -> Array:
    """A standard Wishart matrix's Cholesky factor, given half its squared diagonal."""
    return jnp.tril(normals, -1) + jnp.sqrt(2 * gammas)[..., None] * jnp.eye(gammas.shape[-1])


class InverseWishart(NamedTuple):
    dof: Array
    scale: Array

    def log_marginal(self, scatter: Array, size: Array) -> Array:
        """Of a component's rows given its mean."""
        dimension = len(self.scale)
        return (
            log_multigamma((self.dof + size) / 2, dimension)
            - log_multigamma(self.dof / 2, dimension)
            + self.dof / 2 * log_det(cholesky(self.scale))
            - (self.dof + size) / 2 * log_det(cholesky(self.scale + scatter))
            - size * dimension / 2 * math.log(math.pi)
        )

    def draw(self, key: Array, scatter: Array, size: Array) -> Array:
        shapes = (self.dof + size[:, None] - np.arange(len(self.scale))) / 2
        normals = draw_noise(key, shapes.shape, normals=len(self.scale))[1]
        bartlett = bartlett_factor(normals, jnp.exp(log_gamma_draws(key, shapes)))
        root = invert_lower(bartlett) @ cholesky(self.scale + scatter).mT
        return root.mT @ root

    def estimate(self, scatter: Array, size: Array, weight: Array) -> Array:
        """A typical covariance given the rows, with the prior's scale multiplied by `weight`."""
        dof = self.dof - len(self.scale) + 1 + size
        return (weight * self.scale + scatter) / dof[..., None, None]

    def log_prob(self, count: Array, precision_sum: Array, log_det_sum: Array) -> Array:
        """Of `count` covariances, from the sums of their inverses and log determinants."""
        dimension = len(self.scale)
        log_normalizer = log_multigamma(self.dof / 2, dimension)
        log_normalizer -= self.dof / 2 * log_det(cholesky(self.scale / 2))
        kernel = (self.dof + dimension + 1) * log_det_sum + jnp.sum(self.scale * precision_sum)
        return -kernel / 2 - count * log_normalizer


class SharedAxes(NamedTuple):
    """Gamma(a0, b0) precisions along the columns of `axes`. Densities are the variances'."""

    a0: Array
    b0: Array
    axes: Array

    def _along_axes(self, matrix: Array) -> Array:
        return ((matrix @ self.axes) * self.axes).sum(axis=-2)

    def _from_variances(self, variances: Array) -> Array:
        return (self.axes * variances[..., None, :]) @ self.axes.T

    def _posterior(self, scatter: Array, size: Array) -> tuple[Array, Array]:
        rate = self.b0 + jnp.maximum(self._along_axes(scatter), 0) / 2
        return jnp.broadcast_to(self.a0 + size[..., None] / 2, rate.shape), rate

    def log_marginal(self, scatter: Array, size: Array) -> Array:
        shape, rate = self._posterior(scatter, size)
        terms = (
            gammaln(shape) - gammaln(self.a0) + self.a0 * jnp.log(self.b0) - shape * jnp.log(rate)
        )
        return terms.sum(axis=-1) - size * len(self.axes) / 2 * LOG_2PI

    def draw(self, key: Array, scatter: Array, size: Array) -> Array:
        shape, rate = self._posterior(scatter, size)
        return self._from_variances(rate * jnp.exp(-log_gamma_draws(key, shape)))

    def estimate(self, scatter: Array, size: Array, weight: Array) -> Array:
        shape, rate = self._replace(b0=weight * self.b0)._posterior(scatter, size)
        return self._from_variances(rate / shape)

    def log_prob(self, count: Array, precision_sum: Array, log_det_sum: Array) -> Array:
        constant = len(self.axes) * (self.a0 * jnp.log(self.b0) - gammaln(self.a0))
        return count * constant - (self.a0 + 1) * log_det_sum - self.b0 * jnp.trace(precision_sum)


CovariancePrior = InverseWishart | SharedAxes


def covariance_prior(kind: str, values: dict[str, Array], axes: Array) -> CovariancePrior:
    if kind == "shared_axes":
        return SharedAxes(values["a0"], values["b0"], axes)
    dof = 2 * values["a0"] + len(axes) - 1
    if kind == "full":
        return InverseWishart(dof, 2 * values["b0"] * jnp.eye(len(axes)))
    return InverseWishart(dof, dof * values["pooled_covariance"])
