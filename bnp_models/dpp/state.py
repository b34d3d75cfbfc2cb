"""A chain's state, its start, and its growth."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bnp_models.dpp.k_means import centroids, k_means
from bnp_models.dpp.problem import Problem
from bnp_models.dpp.repulsion import GaussianDPP
from bnp_models.inference.hyperparameters import initial_value
from bnp_models.inference.slice_sampling import Axes, initial_axes
from bnp_models.loops import as_index
from bnp_models.numerics import as_float

MOVES = ("birth", "death", "split", "merge", "mean")
PADDED = ("points", "means", "weights", "covariances")


class State(NamedTuple):
    """A chain between iterations.

    Attributes:
        i, num_warmup, overflow, warned: See `CapacityKernel`.
        values: The draw.
        filled: The incomplete rows with their missing cells imputed, less the problem's origin.
        lp: The model's log density at the draw.
        mixture_lp: The data's log likelihood, with the labels summed out.
        birth, death, split, merge, mean: Each move's acceptance rate since warm-up.
        proposals: The number of proposals behind each of those rates.
        changes: How often the number of clusters changed in the second half of warm-up.
        axes: The tuning of the hyperparameter updates.
    """

    i: Array
    num_warmup: Array
    values: dict[str, Array]
    filled: Array
    lp: Array
    mixture_lp: Array
    birth: Array
    death: Array
    split: Array
    merge: Array
    mean: Array
    proposals: Array
    changes: Array
    overflow: Array
    warned: Array
    axes: Axes
    rng_key: Array


@partial(jax.jit, static_argnames="capacity")
def initial_state(
    key: Array, problem: Problem, num_warmup: int, given: dict[str, Array], capacity: int
) -> State:
    """A start with more clusters than most data have, since merging is easier than splitting."""
    rows, held = problem.rows, problem.held
    (num_rows, dimension), deviations = rows.shape, jnp.sqrt(problem.variances)
    size = 1 + len(problem.learned)
    uniforms = jax.random.uniform(key, (size + capacity * dimension,))
    values = {name: value for name, value in problem.prior.items() if name not in problem.learned}
    for name, uniform in zip(problem.learned, uniforms[1:size], strict=True):
        values[name] = initial_value(problem.prior[name], uniform, given.get(name))

    fewest, most = problem.bunches.initial_components
    count = jnp.minimum(fewest + as_index(uniforms[0] * (most - fewest + 1)), 1 + num_rows // 4)
    count = as_index(problem.num_held or jnp.clip(given.get("num_components", count), 1, capacity))
    means, z = jnp.zeros((capacity, dimension)), jnp.zeros(num_rows, jnp.int32)
    pooled = 0.1 * jnp.eye(dimension)
    if num_rows:
        points = jnp.clip(rows / deviations, -20, 20)
        z = k_means(jax.random.fold_in(key, 1), points @ problem.bunches.metric, count, capacity)
        means = centroids(points, z, means)
        residuals = points - means[z]
        within = residuals.T @ residuals / num_rows + 1e-4 * jnp.eye(dimension)
        # A wider one would blur the bunches at the first step.
        pooled = jnp.where(problem.bunches.are_found, within, pooled)
    if problem.covariance == "pooled":
        values["pooled_covariance"] = pooled * jnp.outer(deviations, deviations)
    # Tied rows must not give tied means, which the prior rules out.
    means = (means + 0.02 * (uniforms[size:].reshape(means.shape) - 0.5)) * deviations
    if "z" in held:
        members = as_float(held["z"] == jnp.arange(capacity)[:, None])
        means = (means + members @ rows) / (1 + members.sum(axis=1, keepdims=True))
    if "means" in held and num_rows:
        z = as_index(
            (((rows + problem.origin - held["means"][:, None]) / deviations) ** 2)
            .sum(axis=2)
            .argmin(axis=0)
        )
    values |= {
        "z": z,
        "num_components": count,
        "num_clusters": count,
        "means": means + problem.origin,
        "weights": (jnp.arange(capacity) < count) / as_float(count),
        "covariances": jnp.tile(jnp.diag(problem.variances), (capacity, 1, 1)),
    } | held
    values["points"] = GaussianDPP.pack(values["means"], count)
    zero, no = as_float(0), jnp.array(False)
    return State(
        i=as_index(0),
        num_warmup=as_index(num_warmup),
        values=values,
        filled=rows[:0] if problem.incomplete is None else rows[problem.incomplete.rows],
        lp=zero,
        mixture_lp=zero,
        **dict.fromkeys(MOVES, zero),
        proposals=jnp.zeros(len(MOVES), jnp.int32),
        changes=as_index(0),
        overflow=no,
        warned=no,
        axes=initial_axes(len(problem.learned)),
        rng_key=jax.random.fold_in(key, 2),
    )


@partial(jax.jit, static_argnames="capacity")
def with_capacity(state: State, capacity: int) -> State:
    def pad(array: Array) -> Array:
        return lax.pad(
            array, as_float(0), [(0, capacity - len(array), 0)] + [(0, 0, 0)] * (array.ndim - 1)
        )

    return state._replace(values=state.values | {name: pad(state.values[name]) for name in PADDED})
