"""The pair of rows around which a split or a merge is proposed.

Few pairs straddle a boundary that is in doubt, so the trait sampler's warm-up keeps those whose
proposals came closest to passing. They are fixed from then on, which leaves every ratio as it is.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from bnp_models.loops import as_index, read
from bnp_models.numerics import as_float

NUM_FAVOURITES = 32


class Favourites(NamedTuple):
    """Draws from the pairs seen so far, in proportion to their promise, and its sum."""

    pairs: Array
    promise: Array


def no_favourites() -> Favourites:
    return Favourites(jnp.tile(jnp.arange(2, dtype=jnp.int32), (NUM_FAVOURITES, 1)), as_float(0))


def _below(count: int, uniform: Array) -> Array:
    return jnp.minimum(as_index(uniform * count), count - 1)


def any_pair(uniforms: Array, num_rows: int) -> Array:
    one, other = _below(num_rows, uniforms[0]), _below(num_rows - 1, uniforms[1])
    return jnp.stack([one, other + as_index(other >= one)])


def favourite_pair(uniform: Array, favourites: Favourites) -> Array:
    return read(favourites.pairs, _below(NUM_FAVOURITES, uniform))


def promise_of(log_ratio: Array, smaller: Array) -> Array:
    """Near misses count too. Small clusters count less, since the sweep opens and closes those."""
    return jnp.nan_to_num(jnp.exp(jnp.minimum(log_ratio, 0) / 2)) * jnp.sqrt(smaller - 1)


def remember(favourites: Favourites, pair: Array, promise: Array, uniform: Array) -> Favourites:
    total = favourites.promise + promise
    # One uniform is spread evenly over the places, so each is replaced with the right chance.
    lots = (uniform + jnp.arange(NUM_FAVOURITES) / NUM_FAVOURITES) % 1
    is_replaced = lots * total < promise
    return Favourites(jnp.where(is_replaced[:, None], pair, favourites.pairs), total)
