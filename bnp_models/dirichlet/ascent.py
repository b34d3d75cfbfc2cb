"""Newton's method with a line search, for the likelihoods and priors that `solve` does not fit."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from bnp_models.dirichlet.family import Information
from bnp_models.dirichlet.likelihoods import Complete, Likelihood
from bnp_models.dirichlet.solvers import advance

# Past this total, float64 no longer resolves the rows' spread to the solvers' tolerance.
MAX_TOTAL = 1e9
# Stands for an alpha of 0, which every formula would otherwise have to mask.
PINNED = 1e-30
_MAX_STEP = 10.0
_TOLERANCE = 1e-6


class Penalty(NamedTuple):
    """A log prior: that of pseudo-rows with these `sums`, plus Σ shape log alpha - rate alpha."""

    sums: Array
    shape: Array
    rate: Array


class DenseInformation(NamedTuple):
    """The methods of `Information`, through the eigenvalues of the matrix with a unit diagonal."""

    scale: Array
    values: Array
    vectors: Array

    def solve(self, vector: Array) -> Array:
        weights = (vector / self.scale) @ self.vectors / jnp.maximum(jnp.abs(self.values), 1e-14)
        return self.vectors @ weights / self.scale

    def variances(self) -> Array:
        variances = self.vectors**2 @ (1 / self.values) / self.scale**2
        return jnp.where(self.values.min() > 0, variances, jnp.nan)

    def log_determinant(self) -> Array:
        return jnp.log(self.values * self.scale**2).sum()


class Objective(NamedTuple):
    likelihood: Likelihood
    sums: Array
    penalty: Penalty

    def value(self, alpha: Array) -> Array:
        return self.likelihood.log_likelihood(alpha, self.sums) + log_penalty(alpha, self.penalty)

    def derivatives(self, alpha: Array) -> tuple[Array, Information | DenseInformation]:
        data = self.likelihood.derivatives(alpha, self.sums)
        prior = Complete().derivatives(alpha, self.penalty.sums)
        gradient, diagonal, shared = (x + y for x, y in zip(data, prior, strict=True))
        free = alpha > PINNED
        gradient = jnp.where(free, gradient + self.penalty.shape / alpha - self.penalty.rate, 0.0)
        diagonal = jnp.where(free, diagonal + self.penalty.shape / alpha**2, 1e200)
        if shared.ndim == 1:
            return gradient, Information(diagonal, shared, 1 / shared - jnp.sum(1 / diagonal))
        matrix = jnp.diag(diagonal) - shared
        scale = jnp.sqrt(jnp.abs(jnp.diag(matrix)))
        return gradient, DenseInformation(scale, *jnp.linalg.eigh(matrix / jnp.outer(scale, scale)))


def log_penalty(alpha: Array, penalty: Penalty) -> Array:
    gamma = penalty.shape * jnp.log(alpha) - penalty.rate * alpha
    return Complete().log_likelihood(alpha, penalty.sums) + gamma.sum()


class Ascent(NamedTuple):
    alpha: Array
    value: Array
    iterations: Array
    distance: Array

    @property
    def converged(self) -> Array:
        return self.distance <= _TOLERANCE


def ascend(objective: Objective, start: Array, max_steps: Array | int) -> Ascent:
    """No step lowers the objective by more than rounding, so EM may stop after any number."""

    def improve(state: Ascent) -> Ascent:
        gradient, information = objective.derivatives(state.alpha)
        step = information.solve(gradient) / state.alpha
        distance = jnp.abs(step).max()
        # The objective is a sum of terms about as large as this.
        size = jnp.abs(state.value) + jnp.abs(objective.sums).max() * (1 + state.alpha.sum())
        least = state.value - 1e-14 * size

        def shorten(trial: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            alpha = advance(state.alpha, trial[0] * step)
            return trial[0] / 4, alpha, objective.value(alpha)

        def rejected(trial: tuple[Array, Array, Array]) -> Array:
            return ~(trial[2] >= least) & (trial[0] * distance > 1e-14)

        first = jnp.minimum(1.0, _MAX_STEP / distance), state.alpha, jnp.nan * state.value
        _, alpha, value = lax.while_loop(rejected, shorten, first)
        alpha = jnp.where(value >= least, alpha, state.alpha)
        value = jnp.where(value >= least, value, state.value)
        return Ascent(alpha, value, state.iterations + 1, distance)

    def unfinished(state: Ascent) -> Array:
        bounded = state.alpha.sum() <= MAX_TOTAL
        return (state.distance > _TOLERANCE) & (state.iterations < max_steps) & bounded

    first = Ascent(start, objective.value(start), jnp.int32(0), jnp.full((), jnp.inf, start.dtype))
    return lax.while_loop(unfinished, improve, first)
