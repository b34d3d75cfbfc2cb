"""A chain's start, and the order of the moves in one iteration."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.inference.hyperparameters import initial_value
from bnp_models.inference.slice_sampling import Axes, adapt_axes, initial_axes
from bnp_models.loops import as_index, as_one_routine, loop, when
from bnp_models.numerics import as_float
from bnp_models.partitions.pitman_yor import compact_labels
from bnp_models.traits.moves.clusters import Clusters, gather_clusters, labels_by_first_appearance
from bnp_models.traits.moves.hyperparameters import update_hyperparameters
from bnp_models.traits.moves.parameters import parameters_at
from bnp_models.traits.moves.split_merge import Outcome, split_merge
from bnp_models.traits.moves.sweep import gibbs_sweep
from bnp_models.traits.problem import Problem

MAX_INITIAL_CLUSTERS = 24

# Warm-up starts with hyperparameter updates alone. A sweep at arbitrary hyperparameters would
# gather every subject into one cluster, and the starts would no longer be dispersed.
_SETTLING_ITERATIONS = 20
# For the first half of warm-up. Clusters of under 32 subjects are refreshed at every move.
_EARLY_LAXITY = 1 / 32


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
        attempts: Split-merge proposals an iteration.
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
        rng_key=jax.random.fold_in(key, 1),
    )


def _apply_moves(capacity: int, state: State, problem: Problem) -> tuple[State, Array]:
    rows = problem.rows
    next_key, sweep_key, jump_key, update_key, unseen_key = jax.random.split(state.rng_key, 5)
    values = {name: state.values[name] for name in problem.prior}
    z = state.values["z"] if problem.groups is None else problem.groups
    clusters, no = gather_clusters(z, rows, capacity), jnp.array(False)
    outcome = Outcome(no, no, no)

    def move_partition(carry: tuple[Clusters, Outcome]) -> tuple[Clusters, Outcome]:
        parameters = parameters_at(problem.family, values)
        laxity = jnp.where(state.i < state.num_warmup // 2, _EARLY_LAXITY, 0.0)
        clusters, overflow = gibbs_sweep(sweep_key, carry[0], rows, parameters, capacity, laxity)

        def attempt(index: Array, carry: tuple[Clusters, Outcome]) -> tuple[Clusters, Outcome]:
            key = jax.random.fold_in(jump_key, index)
            clusters, outcome, _ = split_merge(key, carry[0], rows, parameters, capacity)
            return clusters, jax.tree.map(jnp.logical_or, outcome, carry[1])

        return loop(0, state.attempts, attempt, (clusters, Outcome(no, no, overflow)))

    if problem.groups is None and rows.num_subjects > 1:
        settled = state.i >= jnp.minimum(_SETTLING_ITERATIONS, state.num_warmup // 4)
        clusters, outcome = when(settled, move_partition, (clusters, outcome))
    update, position = update_hyperparameters(
        update_key, values, clusters, problem, state.axes, state.i
    )
    draw = state.values | update.values
    if "rate" in draw:
        draw["num_unseen"] = jax.random.poisson(unseen_key, draw["rate"] * jnp.exp(update.log_p0))
    if problem.groups is None:
        draw |= {"z": labels_by_first_appearance(clusters), "num_clusters": clusters.num_clusters}
    moved = state._replace(
        i=state.i + 1, values=draw, lp=update.log_density, rng_key=next_key, **outcome._asdict()
    )
    return moved, position


@partial(jax.jit, static_argnames="capacity")
def next_state(state: State, problem: Problem, capacity: int) -> State:
    """One iteration: a sweep, a split or merge, the hyperparameters, and the unseen traits."""
    moved, position = as_one_routine(partial(_apply_moves, capacity))(state, problem)
    tuning = state.i < state.num_warmup
    if problem.groups is None:
        # A proposal's cost falls with the number of clusters. That may decide how many to make
        # only during warm-up: afterwards it would bias the number of clusters.
        attempts = jnp.minimum(moved.values["num_clusters"], problem.rows.spare_moves)
        moved = moved._replace(attempts=jnp.where(tuning, attempts, state.attempts))
    if problem.learned:
        axes = when(tuning, lambda axes: adapt_axes(axes, position, state.i), state.axes)
        moved = moved._replace(axes=axes)
    return moved
