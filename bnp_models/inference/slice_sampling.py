"""Slice sampling for a few continuous parameters, along axes learned during warm-up.

Each update places an interval at random around the current point and shrinks it (Neal 2003,
"Slice sampling"). That keeps the target whatever the axes and widths, which affect only the cost.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bnp_models.loops import as_index, read
from bnp_models.numerics import as_float

# The narrowest interval, in standard deviations. Wider ones are drawn with a heavy tail, so that
# a chain can cross a long flat stretch that warm-up did not see.
_MIN_WIDTH = 4.0


class Axes(NamedTuple):
    """Running moments of the position. The rows of `directions` decorrelate it."""

    mean: Array
    covariance: Array
    directions: Array


def initial_axes(size: int) -> Axes:
    return Axes(jnp.zeros(size), jnp.eye(size), jnp.eye(size))


def adapt_axes(axes: Axes, position: Array, iteration: Array) -> Axes:
    """Take in one warm-up position. Later ones weigh more, so the start is forgotten."""
    weight = 3 / (as_float(iteration) + 12)
    deviation = position - axes.mean
    covariance = (1 - weight) * (axes.covariance + weight * jnp.outer(deviation, deviation))
    # The ridge keeps the factor real, and every direction alive, in float32.
    ridge = 1e-5 * jnp.diag(jnp.diag(covariance) + 1e-7)
    directions = jnp.linalg.cholesky(covariance + ridge).T
    return Axes(axes.mean + weight * deviation, covariance, directions)


class _Search(NamedTuple):
    evaluations: Array
    updates: Array
    position: Array
    extra: Any
    level: Array
    low: Array
    high: Array


def slice_update(
    key: Array,
    position: Array,
    log_density: Callable[[Array], tuple[Array, Any]],
    axes: Axes,
    first: Array,
    count: Array,
) -> tuple[Array, Any]:
    """Update the position along `count` axes in rotation, from the `first` on.

    `log_density` returns its value and anything else worth keeping; that comes back for the new
    position. NaN counts as zero density.
    """

    def propose(search: _Search) -> _Search:
        draws = jax.random.uniform(jax.random.fold_in(key, search.evaluations), (4,))
        offset = search.low + draws[0] * (search.high - search.low)
        proposal = search.position
        if len(position):
            proposal += offset * read(axes.directions, (first + search.updates) % len(position))
        value, extra = log_density(proposal)
        value = jnp.where(jnp.isfinite(value), value, -jnp.inf)
        width = _MIN_WIDTH * lax.rsqrt(1 - draws[1])
        accepted = _Search(
            search.evaluations + 1,
            search.updates + 1,
            proposal,
            extra,
            level=value + jnp.log1p(-draws[2]),
            low=-draws[3] * width,
            high=(1 - draws[3]) * width,
        )
        shrunk = search._replace(
            evaluations=search.evaluations + 1,
            low=jnp.where(offset < 0, offset, search.low),
            high=jnp.where(offset < 0, search.high, offset),
        )
        inside = value >= search.level
        return jax.tree.map(lambda x, y: jnp.where(inside, x, y), accepted, shrunk)

    # An empty first interval evaluates the current point, so the density is compiled only once.
    shapes = jax.eval_shape(log_density, position)[1]
    blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)
    zero = as_float(0)
    start = _Search(as_index(0), as_index(-1), position, blank, as_float(-jnp.inf), zero, zero)
    end = lax.while_loop(lambda search: search.updates < count, propose, start)
    return end.position, end.extra
