"""Gaussian likelihoods and sufficient statistics, both linear in the rows' features."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnp_models.dpp.linalg import cholesky, invert_lower, log_det, outer, times

LOG_2PI = math.log(2 * math.pi)

# Up to this many features, calling a matrix product costs more than the product.
_FEW_FEATURES = 15


def features(rows: Array) -> Array:
    """1, each coordinate and each product of two, by row: shape (features, rows)."""
    columns = jnp.concatenate([jnp.ones((1, len(rows))), rows.T])
    first, second = np.triu_indices(len(columns))
    return columns[first] * columns[second]


class Moments(NamedTuple):
    """Sums of 1, x and x x' over each component's rows."""

    size: Array
    first: Array
    second: Array

    def scatter(self, point: Array) -> Array:
        """Σ (x - point)(x - point)'."""
        size, mean = self.size[..., None, None], self.mean()
        return self.second - size * outer(mean) + size * outer(mean - point)

    def mean(self) -> Array:
        return self.first / jnp.maximum(self.size, 1)[..., None]


def moments(sums: Array) -> Moments:
    """Unpack sums of features, which lie on the last axis."""
    order = math.isqrt(2 * sums.shape[-1])
    places = np.zeros((order, order), int)
    places[np.triu_indices(order)] = np.arange(sums.shape[-1])
    square = sums[..., np.maximum(places, places.T)]
    return Moments(square[..., 0, 0], square[..., 0, 1:], square[..., 1:, 1:])


def sum_by_component(row_features: Array, z: Array, capacity: int) -> Array:
    return jax.ops.segment_sum(row_features.T, z, capacity)


class Factored(NamedTuple):
    """Covariances as `whiteners`, the inverses of their Cholesky factors."""

    whiteners: Array
    log_dets: Array

    def precisions(self) -> Array:
        return self.whiteners.mT @ self.whiteners


def factor(covariances: Array) -> Factored:
    lower = cholesky(covariances)
    return Factored(invert_lower(lower), log_det(lower))


class LogDensities(NamedTuple):
    """Log densities as affine functions of a row's features."""

    coefficients: Array
    constants: Array

    def at(self, row_features: Array) -> Array:
        """Shape (components, rows)."""
        if len(row_features) > _FEW_FEATURES:
            return self.coefficients @ row_features + self.constants[:, None]
        terms = (c[:, None] * f for c, f in zip(self.coefficients.T, row_features, strict=True))
        return sum(terms, self.constants[:, None])


def log_densities(means: Array, covariances: Factored, offsets: Array) -> LogDensities:
    """Each component's offset plus its log density."""
    size = means.shape[-1]
    affine = jnp.concatenate(
        [-times(covariances.whiteners, means)[..., None], covariances.whiteners], axis=-1
    )
    first, second = np.triu_indices(size + 1)
    coefficients = (affine.mT @ affine)[:, first, second] * np.where(first == second, -0.5, -1.0)
    constants = offsets - (covariances.log_dets + size * LOG_2PI) / 2
    return LogDensities(coefficients, constants)


def factor_observed(covariances: Array, observed: Array) -> Factored:
    """Of the observed coordinates' covariances, with the identity standing in for the rest."""
    return factor(jnp.where(outer(observed), covariances, jnp.eye(observed.shape[-1])))


def log_observed_density(residuals: Array, observed: Array, covariances: Factored) -> Array:
    """With the other coordinates integrated out. `covariances` is from `factor_observed`."""
    white = times(covariances.whiteners, jnp.where(observed, residuals, 0.0))
    return -((white**2).sum(axis=-1) + covariances.log_dets + observed.sum(axis=-1) * LOG_2PI) / 2
