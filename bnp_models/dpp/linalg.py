"""Factors of positive definite matrices, batched over leading axes."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array, lax

from bnp_models.loops import on_cpu

# JAX hands a larger batch to its thread pool and waits for it. When chains hold all of the pool's
# threads, that wait never ends.
_MAX_BATCH_WORK = 100_000


def _in_small_batches(function: Callable[[Array], Array], matrices: Array) -> Array:
    size = max(1, _MAX_BATCH_WORK // matrices.shape[-1] ** 3)
    stack = matrices.reshape(-1, *matrices.shape[-2:])
    if len(stack) <= size or not on_cpu():
        return function(matrices)
    return lax.map(function, stack, batch_size=size).reshape(matrices.shape)


def rounding_margin(matrix: Array) -> float:
    return 16 * float(jnp.finfo(matrix.dtype).eps)


def cholesky(matrix: Array) -> Array:
    """The lower factor. The diagonal grows by its rounding error, so that one always exists."""
    margin = rounding_margin(matrix) * jnp.eye(matrix.shape[-1])
    return _in_small_batches(
        partial(lax.linalg.cholesky, symmetrize_input=False), matrix * (1 + margin)
    )


def invert_lower(factor: Array) -> Array:
    def invert(lower: Array) -> Array:
        identity = jnp.broadcast_to(jnp.eye(lower.shape[-1]), lower.shape)
        return lax.linalg.triangular_solve(lower, identity, left_side=True, lower=True)

    return _in_small_batches(invert, factor)


def log_det(factor: Array) -> Array:
    """Of the matrix that has this Cholesky factor."""
    return 2 * jnp.log(jnp.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)


def times(matrix: Array, vector: Array) -> Array:
    return (matrix * vector[..., None, :]).sum(axis=-1)


def outer(vector: Array) -> Array:
    return vector[..., :, None] * vector[..., None, :]
