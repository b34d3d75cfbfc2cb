"""The order of the moves in one iteration."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.inference.slice_sampling import adapt_axes
from bnp_models.loops import as_one_routine, loop, on_cpu, when
from bnp_models.partitions import anchors
from bnp_models.traits.moves.blocked_sweep import blocked_sweep
from bnp_models.traits.moves.clusters import Clusters, gather_clusters, labels_by_first_appearance
from bnp_models.traits.moves.hyperparameters import update_hyperparameters
from bnp_models.traits.moves.parameters import parameters_at
from bnp_models.traits.moves.shift import Shift
from bnp_models.traits.moves.split_merge import Outcome, split_merge
from bnp_models.traits.moves.sweep import gibbs_sweep
from bnp_models.traits.problem import Problem
from bnp_models.traits.state import State

# Warm-up starts with hyperparameter updates alone. A sweep at arbitrary hyperparameters would
# gather every subject into one cluster, and the starts would no longer be dispersed.
_SETTLING_ITERATIONS = 20
# For the first half of warm-up. Clusters of under 32 subjects are refreshed at every move.
_EARLY_LAXITY = 1 / 32
# With fewer traits, a split moves the hyperparameters' conditional too little to follow.
_MANY_TRAITS = 64
# Proposals an iteration: the fewest while warm-up looks for favourites, and those between them.
_SCOUTING_ATTEMPTS, _AIMED_ATTEMPTS = 3, 4
# With less promise than this in all of warm-up, no favourite is likely ever to pass.
_LEAST_PROMISE = 1e-3
# Axes that warm-up learned from several modes overstate the Newton step, so its share is random.
_LARGEST_SHARE = 1.2


class _Progress(NamedTuple):
    clusters: Clusters
    values: dict[str, Array]
    outcome: Outcome
    favourites: anchors.Favourites


def _split_and_merge(
    key: Array, progress: _Progress, state: State, problem: Problem, capacity: int
) -> _Progress:
    """Proposals between any two subjects and then, after warm-up, between favourites."""
    is_tuned = state.i >= state.num_warmup
    is_learning = ~is_tuned & (state.i >= state.num_warmup // 4)
    num_blind = jnp.maximum(state.attempts, _SCOUTING_ATTEMPTS * is_learning)
    num_aimed = _AIMED_ATTEMPTS * (is_tuned & (state.favourites.promise > _LEAST_PROMISE))
    can_shift = len(problem.rows.seen) >= _MANY_TRAITS and problem.learned

    def attempt(index: Array, progress: _Progress) -> _Progress:
        choice_key, jump_key = jax.random.split(jax.random.fold_in(key, index))
        uniforms, is_aimed = jax.random.uniform(choice_key, (3,)), index >= num_blind
        pair = jnp.where(
            is_aimed,
            anchors.favourite_pair(uniforms[0], progress.favourites),
            anchors.any_pair(uniforms, problem.rows.num_subjects),
        )
        shift = Shift(state.axes, _LARGEST_SHARE * is_aimed * uniforms[1]) if can_shift else None
        jump = split_merge(jump_key, pair, *progress[:2], problem, capacity, shift)
        promise = is_learning * anchors.promise_of(jump.log_ratio, jump.smaller)
        return _Progress(
            jump.clusters,
            jump.values,
            jax.tree.map(jnp.logical_or, jump.outcome, progress.outcome),
            anchors.remember(progress.favourites, pair, promise, uniforms[2]),
        )

    return loop(0, num_blind + num_aimed, attempt, progress)


def _apply_moves(capacity: int, state: State, problem: Problem) -> tuple[State, Array]:
    rows = problem.rows
    next_key, sweep_key, jump_key, update_key, unseen_key = jax.random.split(state.rng_key, 5)
    values = {name: state.values[name] for name in problem.prior}
    z = state.values["z"] if problem.groups is None else problem.groups
    clusters, no = gather_clusters(z, rows, capacity), jnp.array(False)
    progress = _Progress(clusters, values, Outcome(no, no, no), state.favourites)

    def move_partition(progress: _Progress) -> _Progress:
        parameters = parameters_at(problem.family, values)
        is_early, overflow = state.i < state.num_warmup // 2, no
        if rows.at_once:
            swept = blocked_sweep(sweep_key, progress.clusters, rows, parameters, ~is_early)
        else:
            swept, overflow = gibbs_sweep(
                sweep_key, progress.clusters, rows, parameters, capacity, is_early * _EARLY_LAXITY
            )
        progress = progress._replace(clusters=swept, outcome=Outcome(no, no, overflow))
        return _split_and_merge(jump_key, progress, state, problem, capacity)

    if problem.groups is None and rows.num_subjects > 1:
        settled = state.i >= jnp.minimum(_SETTLING_ITERATIONS, state.num_warmup // 4)
        progress = when(settled, move_partition, progress)
    clusters, values, outcome, favourites = progress
    update, position = update_hyperparameters(
        update_key, values, clusters, problem, state.axes, state.i
    )
    draw = state.values | update.values
    if "rate" in draw:
        draw["num_unseen"] = jax.random.poisson(unseen_key, draw["rate"] * jnp.exp(update.log_p0))
    if problem.groups is None:
        draw |= {
            "z": labels_by_first_appearance(clusters, rows),
            "num_clusters": clusters.num_clusters,
        }
    moved = state._replace(
        i=state.i + 1,
        values=draw,
        lp=update.log_density,
        favourites=favourites,
        rng_key=next_key,
        **outcome._asdict(),
    )
    return moved, position


@partial(jax.jit, static_argnames="capacity")
def next_state(state: State, problem: Problem, capacity: int) -> State:
    """One iteration: a sweep, splits and merges, the hyperparameters, and the unseen traits."""
    if not on_cpu():
        problem = replace(problem, rows=problem.rows.all_at_once())
    apply = partial(_apply_moves, capacity)
    moved, position = (apply if problem.rows.at_once else as_one_routine(apply))(state, problem)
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
