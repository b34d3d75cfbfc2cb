"""Gamma functions, in forms that stay accurate where their differences would cancel."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bnp_models.logarithms import log, log1p

# Stirling's series reaches float64 accuracy from this argument up, with these coefficients.
_SERIES_START = 8
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
# The Bernoulli numbers B(2), B(4), ..., for the series of digamma and trigamma.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798)


def as_float(value: ArrayLike) -> Array:
    """The value in the caller's working precision."""
    return jnp.asarray(value, dtype=float)


def is_float32() -> bool:
    """Whether that is the working precision."""
    return jnp.result_type(float) == jnp.float32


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
        (low - 0.5) * log1p(gap / low)
        + gap * (log(high) - 1)
        + (_stirling_remainder(high) - _stirling_remainder(low))
        + log(low_factor / high_factor)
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


@jax.jit
def log_gamma_excess(x: Array) -> Array:
    """log Γ(x) - x log x + x, which grows only as log x."""
    shift, factor = _shift_up(x)
    high = x + shift
    lowered = jnp.where(shift > 0, high * jnp.log(high) - x * jnp.log(x) - shift, 0.0)
    return 0.5 * jnp.log(2 * jnp.pi / (high * factor**2)) + _stirling_remainder(high) + lowered


class Digamma(NamedTuple):
    """ψ(x) = log(base) + rest, and ψ'(x) = 1 / base + slope_rest.

    The rests vanish as x grows, so a difference can take the ratio of the bases exactly. These
    series are also far faster than `polygamma`.
    """

    base: Array
    rest: Array
    slope_rest: Array

    @property
    def value(self) -> Array:
        return jnp.log(self.base) + self.rest

    @property
    def slope(self) -> Array:
        return 1 / self.base + self.slope_rest


@jax.jit
def digamma(x: Array) -> Digamma:
    """ψ and ψ' at x > 0."""
    small = x < _SERIES_START
    base = jnp.where(small, x + _SERIES_START, x)
    inverse = 1 / base
    rest = slope_rest = jnp.zeros_like(base)
    for n, number in reversed(list(enumerate(_BERNOULLI, start=1))):
        rest = (rest + number / (2 * n)) * (inverse * inverse)
        slope_rest = (slope_rest + number) * (inverse * inverse)
    # The recurrence's eight terms, in pairs 1 / (y + i) + 1 / (y + 7 - i).
    y = jnp.where(small, x, 1.0)
    pairs = [1 / ((y + i) * (y + (7 - i))) for i in range(4)]
    reciprocals = (2 * y + 7) * sum(pairs)
    squares = sum(pair * (2 + (7 - 2 * i) ** 2 * pair) for i, pair in enumerate(pairs))
    return Digamma(
        base,
        -(inverse / 2 + rest + jnp.where(small, reciprocals, 0.0)),
        inverse * (inverse / 2 + slope_rest) + jnp.where(small, squares, 0.0),
    )


def log_rising_derivatives(x: Array, n: Array) -> tuple[Array, Array]:
    """The first derivative of `log_rising` in x, and minus the second."""
    low, high = digamma(x), digamma(x + n)
    gap = jnp.where(x < _SERIES_START, high.base - low.base, n)
    return (
        jnp.log1p(gap / low.base) + (high.rest - low.rest),
        gap / (low.base * high.base) + (low.slope_rest - high.slope_rest),
    )


def rough_inverse_digamma(y: Array) -> Array:
    """Minka's (2000) closed form, which is right in both tails."""
    return jnp.where(y >= -2.22, jnp.exp(y) + 0.5, -1 / (y + jnp.euler_gamma))


def inverse_digamma(y: Array) -> Array:
    """The x > 0 with ψ(x) = y, to the working precision."""

    def newton(_: Array, x: Array) -> Array:
        at = digamma(x)
        return x - (at.value - y) / at.slope

    return jax.lax.fori_loop(0, 6, newton, rough_inverse_digamma(y))
