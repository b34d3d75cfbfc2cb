"""Minimal polynomial extrapolation (Cabay and Jackson 1976), for any fixed-point map."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from bnp_models.numerics import as_float


class FixedPoint(NamedTuple):
    """The result of `mpe`.

    Attributes:
        value: The last iterate, shaped like the start.
        converged: Whether `error` is within the tolerance.
        iterations: The number of calls of the map.
        error: The estimated distance to the fixed point, relative to 1 + |value|.
    """

    value: Any
    converged: Array
    iterations: Array
    error: Array


class _Search(NamedTuple):
    x: Array
    calls: Array
    error: Array
    slowness: Array


def extrapolate(f: Callable[[Array], Array], x: Array, window: int) -> tuple[Array, Array]:
    """The last of `window` + 1 iterates of a vector, and their extrapolated limit."""
    last, steps = lax.scan(lambda x, _: (y := f(x), y - x), x, length=window + 1)
    size = jnp.abs(steps).max()
    scaled = steps / jnp.where(size > 0, size, 1.0)
    coefficients = jnp.append(jnp.linalg.lstsq(scaled[:-1].T, -scaled[-1])[0], 1.0)
    # A weighted mean of the iterates, written in their steps, which are free of cancellation.
    weights = jnp.cumsum(coefficients[:-1]) / coefficients.sum()
    return last, last - jnp.where(size > 0, weights @ steps[1:], 0.0)


def mpe(
    f: Callable[[Any], Any],
    start: Any,
    *,
    window: int = 2,
    tolerance: float | None = None,
    max_iterations: int = 1000,
) -> FixedPoint:
    """Solve x = f(x), restarting from each extrapolate.

    It works under `jit` and `vmap`. Derivatives in whatever `f` closes over are implicit, and take
    one dense linear solve.

    Args:
        f: The map, on an array or a pytree of arrays.
        start: The first iterate.
        window: The polynomial's degree. It should cover the map's slow directions.
        tolerance: On the error. By default the square root of the working precision.
        max_iterations: The most calls of the map.

    Examples:
        >>> print(f"{mpe(jnp.cos, 1.0).value:.4f}")
        0.7391
    """
    if window < 1:
        raise ValueError(f"`window` must be at least 1, got {window}.")
    first, unravel = ravel_pytree(jax.tree.map(as_float, start))
    eps = jnp.finfo(first.dtype).eps
    limit = eps**0.5 if tolerance is None else tolerance

    def flat_map(x: Array) -> Array:
        return ravel_pytree(f(unravel(x)))[0]

    def iterate(residual: Callable[[Array], Array], x: Array) -> tuple[Array, tuple[Array, Array]]:
        def cycle(state: _Search) -> _Search:
            x, scale = state.x, 1 + jnp.abs(state.x)
            last, limit_point = extrapolate(lambda x: x + residual(x), x, window)
            step, leap = ((jnp.abs(y - x) / scale).max() for y in (last, limit_point))
            # A slow map takes tiny steps far from its fixed point, so judge by the extrapolate.
            # Its steps can even round to nothing, which the slowness last seen allows for.
            slowness = jnp.where(step > 100 * eps, leap / step, state.slowness)
            error = jnp.nan_to_num(jnp.maximum(step, leap) + eps * slowness, nan=jnp.inf)
            usable = jnp.isfinite(residual(limit_point)).all()
            x = jnp.where(usable, limit_point, last)
            return _Search(x, state.calls + window + 2, error, slowness)

        def unfinished(state: _Search) -> Array:
            return (state.error > limit) & (state.calls + window + 2 <= max_iterations)

        first = _Search(x, as_float(0), as_float(jnp.inf), as_float(0))
        end = lax.while_loop(unfinished, cycle, first)
        return end.x, (end.calls, end.error)

    x, (calls, error) = lax.custom_root(
        lambda x: flat_map(x) - x,
        first,
        iterate,
        lambda linear, y: jnp.linalg.solve(jax.jacfwd(linear)(y), y),
        has_aux=True,
    )
    return FixedPoint(unravel(x), error <= limit, calls.astype(jnp.int32), error)
