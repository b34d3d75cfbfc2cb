"""A family's formulas on NumPy arrays of any shape, in float64, compiled once each."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnp_models.traits.families import Family
from bnp_models.traits.prior import FAMILY_FIELDS, family_at


def log_predictive(family: Family, count: Array, total: Array, size: Array) -> Array:
    return family.log_predictive(count, total, size)


def log_base(family: Family, count: Array) -> Array:
    return family.log_base(count)


def log_miss(family: Family, more: Array, total: Array, size: Array) -> Array:
    """The chance that `more` further members of a group all lack a trait."""
    return family.updated(total, size).log_miss(more)


def count_moments(family: Family, total: Array, size: Array) -> Array:
    return jnp.stack(jnp.broadcast_arrays(*family.updated(total, size).count_moments()))


@partial(jax.jit, static_argnames=("formula", "family", "names"))
def _apply(
    formula: Callable[..., Array], family: type[Family], names: tuple[str, ...], chunk: Array
) -> Array:
    values = dict(zip(names, chunk[: len(names)], strict=True))
    return formula(family_at(family, values), *chunk[len(names) :])


def evaluate(
    formula: Callable[..., Array],
    family: type[Family],
    values: dict[str, Any],
    *arguments: Any,
    chunk_size: int = 8192,
) -> np.ndarray:
    """`formula(family(**values), *arguments)`. The values and the arguments broadcast."""
    names = tuple(name for name in FAMILY_FIELDS if name in values)
    inputs = np.broadcast_arrays(*(values[name] for name in names), *arguments)
    shape, size = inputs[0].shape, inputs[0].size
    # Ones are valid everywhere, and fill the last chunk.
    flat = np.ones((len(inputs), chunk_size * max(1, -(-size // chunk_size))))
    for row, given in zip(flat, inputs, strict=True):
        row[:size].reshape(shape)[...] = given
    with jax.enable_x64(True):
        chunks = np.split(flat, flat.shape[1] // chunk_size, axis=1)
        results = [_apply(formula, family, names, chunk) for chunk in chunks]
    joined = np.concatenate(results, axis=-1)[..., :size]
    return joined.reshape(joined.shape[:-1] + shape)
