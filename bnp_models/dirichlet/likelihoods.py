"""The likelihood under each reading of a zero.

Each is linear in a row's features: log L(row) = features(row) · terms(alpha) + a constant. So the
weighted sums of the features are sufficient, and fits, mixtures and posteriors need no more.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from bnp_models.dirichlet.censoring import log_undetected
from bnp_models.dirichlet.family import expected_log, log_beta, total_of
from bnp_models.dirichlet.statistics import Statistics
from bnp_models.numerics import digamma, log_rising, log_rising_derivatives

# The gradient, then `diagonal` and `shared` of the information, diag(diagonal) - shared.
# `shared` has length one if all its entries are equal, and is a matrix otherwise.
Derivatives = tuple[Array, Array, Array]


class Likelihood(ABC):
    @abstractmethod
    def terms(self, alpha: Array) -> Array: ...

    def log_likelihood(self, alpha: Array, sums: Array) -> Array:
        return (sums * self.terms(alpha)).sum()

    @abstractmethod
    def derivatives(self, alpha: Array, sums: Array) -> Derivatives: ...


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Complete(Likelihood):
    """Proportions without zeros. The features are log x, and 1."""

    def terms(self, alpha: Array) -> Array:
        return jnp.append(alpha - 1, -log_beta(alpha))

    def log_likelihood(self, alpha: Array, sums: Array) -> Array:
        return Statistics(sums[-1], sums[:-1]).log_likelihood(alpha)

    def derivatives(self, alpha: Array, sums: Array) -> Derivatives:
        weight = sums[-1]
        gradient = sums[:-1] - weight * expected_log(alpha)
        return gradient, weight * digamma(alpha).slope, weight * digamma(total_of(alpha)).slope


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Absent(Likelihood):
    """The parts present are Dirichlet on their own alphas.

    The features are log x where present, and an indicator for each of the `patterns` of presence.
    """

    patterns: Array

    def terms(self, alpha: Array) -> Array:
        return jnp.append(alpha - 1, self.pattern_terms(alpha))

    def pattern_terms(self, alpha: Array) -> Array:
        return gammaln(self.patterns @ alpha) - self.patterns @ gammaln(alpha)

    def derivatives(self, alpha: Array, sums: Array) -> Derivatives:
        logs, weights = sums[: len(alpha)], sums[len(alpha) :]
        parts, wholes, shown = (
            digamma(alpha),
            digamma(self.patterns @ alpha),
            weights @ self.patterns,
        )
        gradient = logs + (weights * wholes.value) @ self.patterns - shown * parts.value
        return (
            gradient,
            shown * parts.slope,
            (self.patterns.T * weights * wholes.slope) @ self.patterns,
        )


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Censored(Absent):
    """As `Absent`, times the probability that the other parts fall below their `limits`."""

    limits: Array

    def pattern_terms(self, alpha: Array) -> Array:
        return super().pattern_terms(alpha) + log_undetected(alpha, self.patterns, self.limits)

    def derivatives(self, alpha: Array, sums: Array) -> Derivatives:
        def undetected(alpha: Array) -> Array:
            return sums[len(alpha) :] @ log_undetected(alpha, self.patterns, self.limits)

        def along(direction: Array) -> tuple[Array, Array]:
            return jax.jvp(jax.grad(undetected), (alpha,), (direction,))

        # All directions at once would hold the quadrature's nodes for every pattern and part.
        slopes, hessian = jax.lax.map(along, jnp.eye(len(alpha), dtype=alpha.dtype))
        gradient, diagonal, shared = super().derivatives(alpha, sums)
        return gradient + slopes[0], diagonal, shared + hessian


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Counts(Likelihood):
    """Dirichlet-multinomial counts.

    The features indicate each non-zero count that occurs in a part, and each total that occurs.
    A total is a count in the part after the last.
    """

    parts: Array
    counts: Array

    def terms(self, alpha: Array) -> Array:
        rising = log_rising(jnp.append(alpha, alpha.sum())[self.parts], self.counts)
        return jnp.where(self.parts < len(alpha), rising, -rising)

    def derivatives(self, alpha: Array, sums: Array) -> Derivatives:
        each = log_rising_derivatives(jnp.append(alpha, alpha.sum())[self.parts], self.counts)
        first, second = (jax.ops.segment_sum(sums * x, self.parts, len(alpha) + 1) for x in each)
        return first[:-1] - first[-1], second[:-1], second[-1:]
