"""Passes over the rows in blocks, so that a block's features stay in a CPU's cache."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
from jax import Array, lax

from bnp_models.dpp.gaussians import features, sum_by_component
from bnp_models.loops import as_index, loop, on_cpu

T = TypeVar("T")

_BLOCK_NUMBERS = 2**15
_FEWEST_ROWS = 128


def block_size(num_rows: int, dimension: int) -> int:
    """Blocks are of one size, and as few as fit the cache. An accelerator takes a single one."""
    most = max(_FEWEST_ROWS, _BLOCK_NUMBERS // max(32, (dimension + 1) * (dimension + 2) // 2))
    if num_rows <= 2 * most or not on_cpu():
        return num_rows
    return -(-num_rows // -(-num_rows // most))


def over_blocks(rows: Array, body: Callable[[Array, Array, Array, T], T], carry: T) -> T:
    """Fold `body(start, block, final, carry)` over the blocks.

    The last block overlaps the one before it. `final` marks the rows that no later block has, so
    a body can overwrite its results unread. Reading them would make XLA copy them at every block.
    """
    num_rows, size = len(rows), block_size(*rows.shape)
    if size == num_rows:
        return body(as_index(0), rows, jnp.ones(size, bool), carry)

    def visit(index: Array, carry: T) -> T:
        start, following = (jnp.minimum(i * size, num_rows - size) for i in (index, index + 1))
        final = (start + jnp.arange(size) < following) | (start == following)
        return body(start, lax.dynamic_slice_in_dim(rows, start, size), final, carry)

    return loop(0, -(-num_rows // size), visit, carry)


def sums_of_features(rows: Array, z: Array, capacity: int) -> Array:
    """Over each component's rows: shape (components, features)."""

    def add(start: Array, block: Array, final: Array, sums: Array) -> Array:
        slots = jnp.where(final, lax.dynamic_slice_in_dim(z, start, len(block)), capacity)
        return sums + sum_by_component(features(block), slots, capacity)

    order = rows.shape[1] + 1
    return over_blocks(rows, add, jnp.zeros((capacity, order * (order + 1) // 2)))
