"""Random draws for the moves. Each entry depends on its position, not on how many follow it."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bnp_models.loops import as_index, as_one_routine, loop, read, write


def draw_noise(
    key: Array, shape: tuple[int, ...], uniforms: int = 0, normals: int = 0, stream: ArrayLike = 0
) -> tuple[Array, Array]:
    """Uniforms in (0, 1] and standard normals, on a last axis after `shape`.

    Each call to JAX's generator compiles and runs a loop of its own, so a move asks once for all it
    needs. The Box-Muller transform compiles far faster than the inverse error function.
    """

    def draw(key: Array, stream: Array) -> tuple[Array, Array]:
        full_shape = *shape, uniforms + 2 * normals
        # The generator's loops are vectorised along the last axis alone, so it draws a flat array.
        flat = jax.random.uniform(jax.random.fold_in(key, stream), (math.prod(full_shape),))
        draws = 1 - lax.optimization_barrier(flat).reshape(full_shape)
        kept, radii, angles = jnp.split(draws, [uniforms, uniforms + normals], axis=-1)
        return kept, jnp.sqrt(-2 * jnp.log(radii)) * jnp.cos(2 * jnp.pi * angles)

    return as_one_routine(draw)(key, as_index(stream))


def log_gamma_draws(key: Array, shape: Array) -> Array:
    """Logs of Gamma(shape, 1) draws, by Marsaglia and Tsang's method in one batched loop.

    `jax.random.loggamma` loops over the entries, and is several times slower. This takes the
    key's streams from 1 on.
    """
    d = shape + 2 / 3  # drawn at shape + 1, and scaled by U^(1 / shape)
    Carry = tuple[Array, Array]

    def attempt(carry: Carry) -> Carry:
        stream, draws = carry
        uniforms, normals = draw_noise(key, shape.shape, 2, 1, stream)
        x = normals[..., 0]
        root = 1 + x * lax.rsqrt(9 * d)
        log_v = 3 * jnp.log(root)
        accepted = jnp.log(uniforms[..., 0]) < x * x / 2 + d * (log_v + 1 - root**3)
        draw = jnp.log(d) + log_v + jnp.log(uniforms[..., 1]) / shape
        return stream + 1, jnp.where(jnp.isnan(draws) & accepted, draw, draws)

    def unfinished(carry: Carry) -> Array:
        return jnp.any(jnp.isnan(carry[1]) & (shape > 0) & (shape < jnp.inf))

    return lax.while_loop(unfinished, attempt, (as_index(1), jnp.full(shape.shape, jnp.nan)))[1]


def draw_categories(
    key: Array, logits: Array, count: Array, stream: ArrayLike = 0
) -> tuple[Array, Array]:
    """One of the first `count` rows for each column, by inverse CDF, and the log normalisers."""
    top = logits.max(axis=0)

    def accumulate(row: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        total = carry[1] + jnp.exp(read(logits, row) - top)
        return write(carry[0], total, row), total

    cumulative, total = loop(
        0, count, accumulate, (jnp.full_like(logits, jnp.inf), jnp.zeros_like(top))
    )
    targets = draw_noise(key, top.shape, 1, stream=stream)[0][:, 0] * total
    return jnp.sum(cumulative < targets, axis=0, dtype=jnp.int32), top + jnp.log(total)
