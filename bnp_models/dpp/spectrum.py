"""The spectrum of L(x, y) = intensity sqrt(p(x) p(y)) exp(-|x - y|² / theta²), for Gaussian p.

Its eigenvalues are intensity (1 - B)^D B^m, each C(m + D - 1, D - 1) times, for m = 0, 1, ...
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from scipy.special import gammaln

from bnp_models.numerics import as_float

# Levels summed one by one. The rest have small eigenvalues, and are summed as a power series.
_LEVELS = 1024
_TAIL_ORDER = 6
_FOURIER_POINTS = 2048


def log_decay(theta: ArrayLike, spread: ArrayLike) -> Array:
    """log B."""
    ratio = (as_float(theta) / (2 * as_float(spread))) ** 2
    return -jnp.log1p(ratio + jnp.sqrt(ratio * (ratio + 2)))


@partial(jax.jit, static_argnames="dimension")
def log_det_i_plus_l(intensity: Array, log_b: Array, dimension: int) -> Array:
    """log det(I + L). The intensity may be complex."""
    levels = np.arange(_LEVELS)
    log_multiplicity = as_float(
        gammaln(levels + dimension) - gammaln(levels + 1) - gammaln(dimension)
    )

    def log_complement(power: Array) -> Array:
        return dimension * jnp.log(-jnp.expm1(power * log_b))

    log_shares = log_complement(as_float(1)) + levels * log_b
    eigenvalues = intensity * jnp.exp(log_shares)
    tiny = jnp.abs(eigenvalues) < 1e-8
    safe = jnp.where(tiny, 1.0, eigenvalues)
    damping = jnp.where(tiny, 1 - eigenvalues / 2, jnp.log1p(safe) / safe)
    head = intensity * jnp.sum(jnp.exp(log_multiplicity + log_shares) * damping)

    powers = as_float(np.arange(1, _TAIL_ORDER + 1))
    terms = log_multiplicity + log_complement(powers)[:, None] + powers[:, None] * levels * log_b
    left = 1 - jnp.exp(terms).sum(axis=1)
    matters = left > 1e4 * jnp.finfo(left.dtype).eps
    power_sums = jnp.exp(powers * log_complement(as_float(1)) - log_complement(powers)) * left
    signed = jnp.cumprod(jnp.where(matters, -intensity, 0.0))
    return head - jnp.sum(signed * power_sums / powers)


@partial(jax.jit, static_argnames="dimension")
def log_normalizer(intensity: Array, theta: Array, spread: Array, dimension: int) -> Array:
    """log(det(I + L) - 1)."""
    total = log_det_i_plus_l(intensity, log_decay(theta, spread), dimension)
    return total + jnp.log(-jnp.expm1(-total))


@partial(jax.jit, static_argnames="dimension")
def count_pmf(intensity: Array, log_b: Array, dimension: int) -> Array:
    """P(K = 0, 1, ...) given K >= 1, from its generating function det(I + s L) / det(I + L)."""
    circle = jnp.exp(2j * jnp.pi * jnp.arange(_FOURIER_POINTS) / _FOURIER_POINTS)
    logs = jax.vmap(lambda s: log_det_i_plus_l(intensity * s, log_b, dimension))(circle)
    pmf = jnp.maximum(jnp.fft.fft(jnp.exp(logs - logs[0])).real, 0).at[0].set(0)
    return pmf / pmf.sum()


@partial(jax.jit, static_argnames="dimension")
def _expected_count(log_intensity: Array, log_b: Array, dimension: int) -> Array:
    total, mean = jax.jvp(
        lambda x: log_det_i_plus_l(jnp.exp(x), log_b, dimension), (log_intensity,), (1.0,)
    )
    return mean / -jnp.expm1(-total)


def intensity_for(expected_count: float, theta: float, spread: float, dimension: int) -> float:
    """The intensity at which K, given K >= 1, has this mean."""
    from scipy.optimize import brentq  # slow to import

    with jax.ensure_compile_time_eval(), jax.enable_x64(True):
        log_b = log_decay(theta, spread)

        def excess(log_intensity: float) -> float:
            return float(_expected_count(log_intensity, log_b, dimension)) - expected_count

        high = next((x for x in np.arange(1.0, 30.0).tolist() if excess(x) > 0), None)
        if high is None:
            raise ValueError(
                f"With theta {theta:g} and spread {spread:g}, the repulsion leaves no room for "
                f"{expected_count:g} components. Lower `theta` or `expected_components`."
            )
        return float(np.exp(brentq(excess, -30.0, high)))
