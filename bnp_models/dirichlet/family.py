"""The Dirichlet as an exponential family: its density, mean parameters and information.

The parts are on the last axis. Differences of large gamma functions are arranged to cancel
exactly, so these hold at any concentration, in float32 too.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.numerics import digamma, log_gamma_excess


def total_of(alpha: Array) -> Array:
    return alpha.sum(axis=-1, keepdims=True)


def if_valid(alpha: Array, value: Array) -> Array:
    """NaN for alphas that are negative, NaN or all 0, which would pass for pinned ones.

    `value` keeps a last axis.
    """
    valid = (alpha >= 0).all(axis=-1, keepdims=True) & (total_of(alpha) > 0)
    return jnp.where(valid, value, jnp.nan)


def log_density(alpha: Array, log_x: Array) -> Array:
    """At a point of the simplex. Where an alpha is 0, this is the density of the other parts."""
    free, positive = alpha > 0, log_x > -jnp.inf
    total, a = total_of(alpha), jnp.where(free, alpha, 1.0)
    log_mean, safe_log_x = jnp.log(a / total), jnp.where(positive, log_x, 0.0)
    # Σ a expm1(log_ratio) is 0 on the simplex, and removes the first-order term from each part.
    log_ratio = jnp.where(positive, safe_log_x - log_mean, 0.0)
    inside = a * (log_ratio - jnp.expm1(log_ratio)) - safe_log_x
    terms = jnp.where(positive, inside, a * (1 - log_mean)) - log_gamma_excess(a)
    finite = jnp.where(free, terms, 0.0).sum(axis=-1) + log_gamma_excess(total)[..., 0]
    zero = jnp.where(positive, ~free, alpha > 1).any(axis=-1)
    infinite = (free & ~positive & (alpha < 1)).any(axis=-1)
    density = jnp.where(zero, -jnp.inf, jnp.where(infinite, jnp.inf, finite))
    return if_valid(alpha, density[..., None])[..., 0]


@jax.jit
def mean_log_density(alpha: Array, mean_log_p: Array) -> Array:
    """The mean of `log_density` over points whose logs have this mean."""
    log_sum = jax.nn.logsumexp(mean_log_p, axis=-1, keepdims=True)
    degree = jnp.where(alpha > 0, alpha - 1, 0.0).sum(axis=-1)
    return log_density(alpha, mean_log_p - log_sum) + degree * log_sum[..., 0]


def log_beta(alpha: Array) -> Array:
    """The log normaliser, over the parts with a positive alpha."""
    total, a = total_of(alpha), jnp.where(alpha > 0, alpha, 1.0)
    terms = jnp.where(alpha > 0, a * jnp.log(a / total) + log_gamma_excess(a), 0.0)
    return terms.sum(axis=-1) - log_gamma_excess(total)[..., 0]


@jax.jit
def expected_log(alpha: Array) -> Array:
    """E log x = ψ(alpha) - ψ(Σ alpha)."""
    parts, total = digamma(jnp.where(alpha > 0, alpha, 1.0)), digamma(total_of(alpha))
    logs = jnp.log(parts.base / total.base) + (parts.rest - total.rest)
    return jnp.where(alpha > 0, logs, -jnp.inf)


def jensen_gap(alpha: Array) -> Array:
    """log E x - E log x, where alpha is positive."""

    def excess(x: Array) -> Array:
        at = digamma(x)
        return jnp.log1p((at.base - x) / x) + at.rest

    return excess(total_of(alpha)) - excess(jnp.where(alpha > 0, alpha, 1.0))


class Information(NamedTuple):
    """The matrix diag(diagonal) - shared, whose systems take O(K) to solve.

    `slack` is 1 / shared - Σ 1 / diagonal, and is positive if the matrix is positive definite.
    It and `shared` keep a last axis of length one.
    """

    diagonal: Array
    shared: Array
    slack: Array

    def matrix(self) -> Array:
        return self.diagonal[..., None] * jnp.eye(self.diagonal.shape[-1]) - self.shared[..., None]

    def solve(self, vector: Array) -> Array:
        """With a matrix that is not positive definite, this is still a direction of ascent."""
        return (vector + total_of(vector / self.diagonal) / jnp.abs(self.slack)) / self.diagonal

    def variances(self) -> Array:
        """The inverse's diagonal, or NaN if the matrix is not positive definite."""
        variances = (1 + 1 / (self.slack * self.diagonal)) / self.diagonal
        return jnp.where(self.slack > 0, variances, jnp.nan)

    def log_determinant(self) -> Array:
        return jnp.log(self.diagonal).sum(axis=-1) + jnp.log(self.shared * self.slack)[..., 0]


def fisher_information(alpha: Array) -> Information:
    """For one observation."""
    total = total_of(alpha)
    parts, whole = digamma(alpha), digamma(total)

    # 1 / ψ'(x) is nearly x - 1/2, so for a large total the slack is in the shortfalls from x.
    def shortfall(x: Array, base: Array, slope_rest: Array, slope: Array) -> Array:
        return ((x - base) / base + x * slope_rest) / slope

    slack = jnp.where(
        total > 1,
        total_of(shortfall(alpha, parts.base, parts.slope_rest, parts.slope))
        - shortfall(total, whole.base, whole.slope_rest, whole.slope),
        1 / whole.slope - total_of(1 / parts.slope),
    )
    return Information(parts.slope, whole.slope, slack)
