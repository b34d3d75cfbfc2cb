"""Ratios of gamma functions that stay accurate where differences of `lgamma` cancel."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

# Stirling's series reaches float64 accuracy from this argument up, with these coefficients.
_SERIES_START = 8
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)


def as_float(value: ArrayLike) -> Array:
    """The value in the caller's working precision."""
    return jnp.asarray(value, dtype=float)


def _stirling_remainder(x: Array) -> Array:
    inverse = 1 / x
    series = jnp.zeros_like(x)
    for coefficient in _STIRLING:
        series = series * (inverse * inverse) + coefficient
    return series * inverse


def _shift_up(x: Array) -> tuple[Array, Array]:
    """The shift that brings x into the series' range, and Γ(x + shift) / Γ(x)."""
    small = x < _SERIES_START
    y = jnp.where(small, x, 1.0)
    pairs = y * (y + 7)  # the eight factors pair up as (y + i)(y + 7 - i)
    rising = pairs * (pairs + 6) * (pairs + 10) * (pairs + 12)
    return jnp.where(small, as_float(_SERIES_START), 0.0), jnp.where(small, rising, 1.0)


@jax.jit
def log_rising(x: ArrayLike, n: ArrayLike) -> Array:
    """log Γ(x + n) - log Γ(x), for x > 0 and real n >= 0."""
    x, n = jnp.broadcast_arrays(as_float(x), as_float(n))
    low_shift, low_factor = _shift_up(x)
    high_shift, high_factor = _shift_up(x + n)
    low, high, gap = x + low_shift, x + n + high_shift, n + (high_shift - low_shift)
    return (
        (low - 0.5) * jnp.log1p(gap / low)
        + gap * (jnp.log(high) - 1)
        + (_stirling_remainder(high) - _stirling_remainder(low))
        + jnp.log(low_factor / high_factor)
    )


@jax.jit
def log_beta_ratio(a: ArrayLike, b: ArrayLike, m: ArrayLike, f: ArrayLike) -> Array:
    """log B(a + m, b + f) - log B(a, b), for a, b > 0 and m, f >= 0."""
    a, b, m, f = jnp.broadcast_arrays(*map(as_float, (a, b, m, f)))
    # The ratio is symmetric in (a, m) and (b, f), and the rest of it in a and f. Taking the
    # arrangement with the shortest rising factorials keeps the terms near the result's size.
    swap = m > f
    a, b, m, f = (jnp.where(swap, y, x) for x, y in ((a, b), (b, a), (m, f), (f, m)))
    short, long = jnp.where(a < f, a, f), jnp.where(a < f, f, a)
    return log_rising(a, m) + log_rising(b, short) - log_rising(b + long, short + m)
