"""Exact draws of the DPP: choose eigenfunctions, then sample their projection process.

The algorithm is that of Hough, Krishnapur, Peres and Virág (2006). The eigenfunctions are products
of Hermite functions, and points here are in those functions' units.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

_BATCH = 64


def _choose_orders(
    key: Array, intensity: Array, log_b: Array, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """Each eigenfunction with probability λ / (1 + λ), given at least one. Stops when full.

    That is the chance of a Poisson count with mean log(1 + λ) being positive. Such counts come
    from thinning a Poisson(intensity) number of independent, geometrically distributed orders.
    """
    capacity, dimension = shape
    Carry = tuple[Array, Array, Array, Array]

    def add_batch(carry: Carry) -> Carry:
        key, left, orders, count = carry
        key, number_key, draw_key = jax.random.split(key, 3)
        left = jnp.where(left > 0, left, jax.random.poisson(number_key, intensity))
        uniforms = jax.random.uniform(draw_key, (_BATCH, dimension + 1))
        proposed = jnp.floor(jnp.log1p(-uniforms[:, 1:]) / log_b).astype(int)
        log_share = dimension * jnp.log(-jnp.expm1(log_b)) + proposed.sum(axis=1) * log_b
        eigenvalues = intensity * jnp.exp(log_share)
        kept = (jnp.arange(_BATCH) < left) & (
            uniforms[:, 0] * eigenvalues <= jnp.log1p(eigenvalues)
        )
        known = (proposed[:, None] == orders).all(axis=-1).any(axis=1)
        repeated = jnp.tril((proposed[:, None] == proposed).all(axis=-1) & kept, -1).any(axis=1)
        new = kept & ~known & ~repeated
        places = jnp.where(new, count + jnp.cumsum(new) - 1, capacity)
        return key, left - _BATCH, orders.at[places].set(proposed, mode="drop"), count + new.sum()

    start = key, jnp.array(0), jnp.full(shape, -1), jnp.array(0)
    *_, orders, count = lax.while_loop(
        lambda c: (c[3] == 0) | ((c[1] > 0) & (c[3] < capacity)), add_batch, start
    )
    return jnp.maximum(orders, 0), jnp.minimum(count, capacity)


def _log_hermite(orders: Array, x: Array) -> tuple[Array, Array]:
    """The normalised Hermite functions' log sizes and signs. The recurrence rescales as it goes."""
    orders, x = jnp.broadcast_arrays(orders, x)
    Carry = tuple[Array, Array, Array]

    def raise_order(m: Array, carry: Carry) -> Carry:
        previous, current, log_scale = carry
        following = jnp.sqrt(2 / (m + 1)) * x * current - jnp.sqrt(m / (m + 1)) * previous
        norm = jnp.hypot(current, following)
        raised = current / norm, following / norm, log_scale + jnp.log(norm)
        return jax.tree.map(lambda new, old: jnp.where(m < orders, new, old), raised, carry)

    start = jnp.zeros_like(x), jnp.ones_like(x), -x * x / 2 - jnp.log(jnp.pi) / 4
    _, value, log_scale = lax.fori_loop(0, orders.max(), raise_order, start)
    return log_scale + jnp.log(jnp.abs(value)), jnp.sign(value)


def _draw_from_square(key: Array, orders: Array) -> Array:
    """A point whose coordinates have the squared Hermite functions as densities."""
    reach = jnp.sqrt(2 * orders + 1) + 7  # less than 1e-25 of the mass lies beyond

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        key, point = carry
        key, draw_key = jax.random.split(key)
        uniforms = jax.random.uniform(draw_key, (2, len(orders)))
        x = (2 * uniforms[0] - 1) * reach
        accepted = uniforms[1] < jnp.sqrt(jnp.pi) * jnp.exp(2 * _log_hermite(orders, x)[0])
        return key, jnp.where(jnp.isnan(point) & accepted, x, point)

    start = key, jnp.full(len(orders), jnp.nan)
    return lax.while_loop(lambda carry: jnp.isnan(carry[1]).any(), attempt, start)[1]


def draw_points(
    key: Array, intensity: Array, log_b: Array, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """Points in random order, padded with zeros to `shape`, and their number."""
    orders, count = _choose_orders(jax.random.fold_in(key, 0), intensity, log_b, shape)
    live = jnp.arange(shape[0]) < count
    Carry = tuple[Array, Array, Array, Array]

    def propose(carry: Carry) -> Carry:
        key, placed, points, basis = carry
        key, choice_key, point_key, accept_key = jax.random.split(key, 4)
        point = _draw_from_square(point_key, orders[jax.random.randint(choice_key, (), 0, count)])
        log_sizes, signs = _log_hermite(orders, point)
        log_size = jnp.where(live, log_sizes.sum(axis=1), -jnp.inf)
        values = signs.prod(axis=1) * jnp.exp(log_size - log_size.max())
        residual = values - basis.T @ (basis @ values)
        accepted = jax.random.uniform(accept_key) * (values @ values) < residual @ residual
        direction = jnp.where(accepted, residual / jnp.linalg.norm(residual), 0.0)
        return key, placed + accepted, points.at[placed].set(point), basis.at[placed].set(direction)

    start = jax.random.fold_in(key, 1), jnp.array(0), jnp.zeros(shape), jnp.zeros((shape[0],) * 2)
    return lax.while_loop(lambda carry: carry[1] < count, propose, start)[2], count
