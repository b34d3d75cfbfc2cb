"""A few steps of k-means, seeded far apart (Arthur and Vassilvitskii 2007), to start a chain."""

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.loops import as_index, loop
from bnp_models.numerics import as_float

_LLOYD_STEPS = 5


def centroids(rows: Array, z: Array, if_empty: Array) -> Array:
    members = as_float(z == jnp.arange(len(if_empty))[:, None])
    sizes = members.sum(axis=1, keepdims=True)
    return jnp.where(sizes > 0, members @ rows / sizes, if_empty)


def k_means(key: Array, rows: Array, count: Array, capacity: int) -> Array:
    """Labels below `count`."""
    slots = jnp.arange(capacity)

    def distances(means: Array, count: Array) -> Array:
        squares = (rows**2).sum(axis=1) - 2 * means @ rows.T + (means**2).sum(axis=1)[:, None]
        return jnp.where(slots[:, None] < count, jnp.maximum(squares, 0), jnp.inf)

    def seed(slot: Array, means: Array) -> Array:
        weights = jnp.cumsum(jnp.where(slot == 0, 1.0, distances(means, slot).min(axis=0)))
        row = jnp.sum(weights < uniforms[slot] * weights[-1])
        return means.at[slot].set(rows[row])

    def step(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        z = as_index(distances(carry[0], count).argmin(axis=0))
        return centroids(rows, z, carry[0]), z

    uniforms = jax.random.uniform(key, (capacity,))
    means = loop(0, count, seed, jnp.zeros((capacity, rows.shape[1])))
    return loop(0, _LLOYD_STEPS, step, (means, jnp.zeros(len(rows), jnp.int32)))[1]
