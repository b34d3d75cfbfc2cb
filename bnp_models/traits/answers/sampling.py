"""Forward draws in NumPy, whose shapes may change from one draw to the next."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnp_models.traits.answers.draws import Conditioned
from bnp_models.traits.answers.elementwise import evaluate
from bnp_models.traits.families import Bernoulli, Family, NegativeBinomial, Poisson

_BELOW_ONE = np.nextafter(1.0, 0.0)
# Past this a Poisson count is its mean to seven digits, and NumPy soon refuses to draw it.
_LARGE_MEAN = 1e15


def poisson(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
    return np.where(mean < _LARGE_MEAN, rng.poisson(np.minimum(mean, _LARGE_MEAN)), np.round(mean))


def _key(seeds: Array) -> Array:
    return jax.random.key(seeds[0].astype(int))


def _theta(family: Family, seeds: Array, total: Array, size: Array) -> Array:
    return jnp.asarray(family.updated(total, size).theta_prior().sample(_key(seeds)))


def _count(family: Family, seeds: Array, theta: Array) -> Array:
    return jnp.asarray(family.likelihood(theta).sample(_key(seeds)), float)


def _through_jax(
    formula: Callable[..., Array],
    rng: np.random.Generator,
    family: type[Family],
    values: dict[str, Any],
    *arguments: np.ndarray,
) -> np.ndarray:
    """For a user's own family. Every cell has a seed, so that every chunk's first one differs."""
    seeds = rng.integers(2**53, size=arguments[0].shape)
    # Sampling is dear, so a small table should not pay for much padding.
    return evaluate(formula, family, values, seeds, *arguments, chunk_size=256)


def draw_theta(
    rng: np.random.Generator,
    family: type[Family],
    values: dict[str, Any],
    totals: np.ndarray,
    sizes: np.ndarray,
) -> np.ndarray:
    """Theta given a group's data, in the shape of `totals`."""
    if family is Poisson:
        return rng.gamma(values["a"] + totals) / (values["b"] + sizes)
    if family in (Bernoulli, NegativeBinomial):
        failures = sizes - totals if family is Bernoulli else sizes * values["r"]
        return np.minimum(rng.beta(values["a"] + totals, values["b"] + failures), _BELOW_ONE)
    return _through_jax(_theta, rng, family, values, totals, sizes)


def draw_counts(
    rng: np.random.Generator, family: type[Family], values: dict[str, Any], theta: np.ndarray
) -> np.ndarray:
    if family is Bernoulli:
        return rng.random(theta.shape) < theta
    if family is Poisson:
        return poisson(rng, theta)
    if family is NegativeBinomial:
        return poisson(rng, rng.gamma(values["r"], theta / (1 - theta)))
    return _through_jax(_count, rng, family, values, theta)


def posterior_theta(rng: np.random.Generator, draws: Conditioned) -> np.ndarray:
    """Observed traits by clusters by draws."""
    return draw_theta(rng, draws.family, draws.values, draws.totals[:-1], draws.sizes)


def seat(
    rng: np.random.Generator, sizes: np.ndarray, more: int, values: dict[str, np.ndarray]
) -> np.ndarray:
    """Sizes, as clusters by draws, after `more` subjects arrive under the Pitman-Yor law.

    New clusters take new rows. The cost follows the clusters, not the subjects.
    """
    concentration, discount = values["concentration"], values["discount"]
    num_clusters = np.count_nonzero(sizes, axis=0)
    weights = np.where(sizes > 0, sizes - discount, 0.0)
    later = (
        concentration + discount * num_clusters + np.cumsum(weights[::-1], axis=0)[::-1] - weights
    )
    rows, left = [], np.full(len(discount), more)
    for size, weight, rest in zip(sizes, weights, later, strict=True):
        joining = rng.binomial(left, rng.beta(np.where(size > 0, weight, 1), rest) * (size > 0))
        rows.append(size + joining)
        left = left - joining
    while left.any():
        # The first subject left opens a cluster, which takes its share of the others.
        num_clusters = num_clusters + 1
        share = rng.beta(1 - discount, concentration + discount * num_clusters)
        rows.append((left > 0) + rng.binomial(np.maximum(left - 1, 0), share))
        left = left - rows[-1]
    return np.array(rows)
