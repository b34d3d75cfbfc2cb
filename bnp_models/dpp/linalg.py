"""Factors of positive definite matrices, and the random draws that the moves share."""

import jax
import jax.numpy as jnp
from jax import Array, lax


def cholesky(matrix: Array) -> Array:
    """The lower factor. The diagonal grows by its rounding error, so that a factor always exists."""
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


def log_gamma_draws(key: Array, shape: Array) -> Array:
    """Logs of Gamma(shape, 1) draws, by Marsaglia and Tsang's method in one batched loop.

    `jax.random.loggamma` loops over the entries, and is several times slower. Each entry's draw
    depends on its position alone, and not on how many follow it.
    """
    d = shape + 2 / 3  # drawn at shape + 1, and scaled by U^(1 / shape)
    Carry = tuple[Array, Array]

    def attempt(carry: Carry) -> Carry:
        round, draws = carry
        uniforms = jax.random.uniform(jax.random.fold_in(key, round), (*shape.shape, 3))
        x = jax.scipy.special.ndtri(uniforms[..., 0])
        log_v = 3 * jnp.log1p(x * lax.rsqrt(9 * d))
        accepted = jnp.log1p(-uniforms[..., 1]) < x * x / 2 + d * (log_v - jnp.expm1(log_v))
        draw = jnp.log(d) + log_v + jnp.log1p(-uniforms[..., 2]) / shape
        return round + 1, jnp.where(jnp.isnan(draws) & accepted, draw, draws)

    def unfinished(carry: Carry) -> Array:
        return jnp.any(jnp.isnan(carry[1]) & (shape > 0) & (shape < jnp.inf))

    return lax.while_loop(unfinished, attempt, (jnp.array(0), jnp.full(shape.shape, jnp.nan)))[1]
