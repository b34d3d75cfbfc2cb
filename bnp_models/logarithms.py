"""Float64 logarithms that a CPU computes several at a time.

JAX 0.10 calls the C library for each element, which is a quarter of the trait sampler's time.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bnp_models.loops import on_cpu

_ROOT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.int64)
_MANTISSA_BITS = 52
_SERIES_TERMS = 10


def _log_of(x: Array, less_one: Array | None = None) -> Array:
    """Of x = 2^e (1 + f), as e log 2 + 2 artanh(f / (2 + f)). `less_one` is x - 1, unrounded."""
    bits = lax.bitcast_convert_type(x, np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    f = lax.bitcast_convert_type(bits - (exponent << _MANTISSA_BITS), np.float64) - 1
    if less_one is not None:
        f = lax.select(exponent == 0, less_one, f)
    ratio = f / (2 + f)
    square, series = ratio * ratio, jnp.zeros(())
    for power in reversed(range(_SERIES_TERMS)):
        series = series * square + 2 / (2 * power + 1)
    result = exponent.astype(np.int32) * math.log(2) + ratio * series
    at_edge = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, jnp.inf, jnp.nan))
    return jnp.where((x > 0) & (x < jnp.inf), result, at_edge)


def _gains(x: Array) -> bool:
    return x.dtype == np.float64 and x.size > 3 and on_cpu() and jax.__version_info__ < (0, 11)


@jax.custom_jvp
@jax.jit
def log(x: Array) -> Array:
    return _log_of(x) if _gains(x) else jnp.log(x)


@jax.custom_jvp
@jax.jit
def log1p(x: Array) -> Array:
    return _log_of(1 + x, x) if _gains(x) else jnp.log1p(x)


log.defjvps(lambda tangent, _, x: tangent / x)
log1p.defjvps(lambda tangent, _, x: tangent / (1 + x))
