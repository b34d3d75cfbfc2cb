"""Factors of positive definite matrices, batched over leading axes."""

import jax.numpy as jnp
from jax import Array, lax


def cholesky(matrix: Array) -> Array:
    """The lower factor. The diagonal grows by its rounding error, so that one always exists."""
    margin = 16 * jnp.finfo(matrix.dtype).eps * jnp.eye(matrix.shape[-1])
    return lax.linalg.cholesky(matrix * (1 + margin), symmetrize_input=False)


def invert_lower(factor: Array) -> Array:
    identity = jnp.broadcast_to(jnp.eye(factor.shape[-1]), factor.shape)
    return lax.linalg.triangular_solve(factor, identity, left_side=True, lower=True)


def log_det(factor: Array) -> Array:
    """Of the matrix that has this Cholesky factor."""
    return 2 * jnp.log(jnp.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)


def times(matrix: Array, vector: Array) -> Array:
    return (matrix * vector[..., None, :]).sum(axis=-1)


def outer(vector: Array) -> Array:
    return vector[..., :, None] * vector[..., None, :]
