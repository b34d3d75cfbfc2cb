"""A chain's state, and its start."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.inference.hyperparameters import initial_value
from bnp_models.inference.slice_sampling import Axes, initial_axes
from bnp_models.loops import as_index
from bnp_models.numerics import as_float
from bnp_models.partitions import anchors
from bnp_models.partitions.pitman_yor import compact_labels
from bnp_models.traits.problem import Problem

MAX_INITIAL_CLUSTERS = 24


class State(NamedTuple):
    """A chain between iterations. Nothing in it depends on the capacity.

    Attributes:
        i: The number of iterations so far.
        num_warmup: The number of iterations during which the chain tunes itself.
        values: The draw.
        lp: The model's log density at the draw.
        split, merged: Whether the last iteration accepted such a proposal.
        overflow: Whether the last iteration refused a cluster for want of room.
        warned: Whether this chain has given its warning about overflow.
        axes: The tuning of the hyperparameter updates.
        attempts: Split-merge proposals an iteration, between any two subjects.
        favourites: The pairs for further proposals.
    """

    i: Array
    num_warmup: Array
    values: dict[str, Array]
    lp: Array
    split: Array
    merged: Array
    overflow: Array
    warned: Array
    axes: Axes
    attempts: Array
    favourites: anchors.Favourites
    rng_key: Array


@partial(jax.jit, static_argnames="max_clusters")
def initial_state(
    key: Array, problem: Problem, num_warmup: int, given: dict[str, Array], max_clusters: int
) -> State:
    """The given values where a chain can start from them, and otherwise a random start."""
    n = problem.rows.num_subjects
    draws = jax.random.uniform(key, (n + 1 + len(problem.learned),))
    values = {name: value for name, value in problem.prior.items() if name not in problem.learned}
    for name, draw in zip(problem.learned, draws[n + 1 :], strict=True):
        plausible = (1 + draw) * (problem.rows.num_seen + 1) if name == "rate" else None
        values[name] = initial_value(problem.prior[name], draw, given.get(name, plausible))
    values["num_unseen"] = jnp.zeros((), int)
    if problem.groups is None:
        count = 1 + as_index(draws[n] * min(max_clusters, MAX_INITIAL_CLUSTERS))
        z = compact_labels(given.get("z", as_index(draws[:n] * as_float(count))))
        values["z"] = jnp.minimum(z, max_clusters - 1)
        values["num_clusters"] = values["z"].max() + 1
    no = jnp.array(False)
    return State(
        i=as_index(0),
        num_warmup=as_index(num_warmup),
        values=values,
        lp=as_float(0),
        split=no,
        merged=no,
        overflow=no,
        warned=no,
        axes=initial_axes(len(problem.learned)),
        attempts=as_index(1),
        favourites=anchors.no_favourites(),
        rng_key=jax.random.fold_in(key, 1),
    )
