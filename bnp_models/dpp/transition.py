"""The order of the moves in one iteration."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnp_models.dpp.blocks import sums_of_features
from bnp_models.dpp.distributions import covariance_sums, draw_log_weights
from bnp_models.dpp.gaussians import Factored, factor, moments
from bnp_models.dpp.moves.birth_death import birth_death
from bnp_models.dpp.moves.gibbs import Components, impute, update_labels, update_means
from bnp_models.dpp.moves.hyperparameters import (
    Evidence,
    log_prior,
    parameters_at,
    update_hyperparameters,
)
from bnp_models.dpp.moves.layout import Layout, Outcome, Parameters
from bnp_models.dpp.moves.seeded_birth import seeded_birth
from bnp_models.dpp.moves.split_merge import split_merge
from bnp_models.dpp.moves.swap import swap_slots
from bnp_models.dpp.pooling import PooledCovariance
from bnp_models.dpp.problem import Problem
from bnp_models.dpp.repulsion import GaussianDPP
from bnp_models.dpp.state import MOVES, State
from bnp_models.inference.slice_sampling import adapt_axes
from bnp_models.loops import as_index, as_one_routine, loop, when
from bnp_models.numerics import as_float

# If this share of iterations changes the number of clusters, one split or merge will do.
_BRISK = 0.02
_FEW_ROWS, _FEW_COLUMNS = 500, 8


class _Tally(NamedTuple):
    """Proposals and acceptances of each of the moves, and whether one overflowed."""

    proposed: Array
    accepted: Array
    overflow: Array

    def with_jump(self, outcome: Outcome, upward_move: str) -> "_Tally":
        move = MOVES.index(upward_move) + 1 - as_index(outcome.up)
        this = (jnp.arange(len(MOVES)) == move) & (outcome.log_ratio > -jnp.inf)
        return _Tally(
            self.proposed + this,
            self.accepted + this * outcome.accepted,
            self.overflow | outcome.overflow,
        )


def _num_splits_or_merges(state: State, num_rows: int) -> Array:
    """More while a chain sheds its first clusters, and on a small table if births do too little."""
    is_brisk = state.changes > _BRISK * state.num_warmup / 2
    usual = jnp.where(is_brisk, 1, 4) if num_rows <= _FEW_ROWS else 1
    return jnp.where(state.i < jnp.minimum(state.num_warmup // 2, 200), 8, usual)


def _num_candidates(problem: Problem) -> int:
    """For a seeded birth. Each costs a covariance and a pass, which pays only on a small table."""
    num_rows, dimension = problem.rows.shape
    is_small = 0 < num_rows <= _FEW_ROWS and dimension <= _FEW_COLUMNS
    return 16 if is_small and not problem.num_held else 0


def _jump(
    keys: list[Array],
    layout: Layout,
    tally: _Tally,
    rows: Array,
    parameters: Parameters,
    count: Array,
) -> tuple[Layout, _Tally]:
    layout, outcome = birth_death(keys[0], layout, parameters)
    order = as_index(np.random.default_rng(0).permutation(len(rows)))

    def attempt(index: Array, carry: tuple[Layout, _Tally]) -> tuple[Layout, _Tally]:
        key = as_one_routine(jax.random.fold_in)(keys[1], index)
        layout, outcome = split_merge(key, carry[0], rows, order, parameters)
        return layout, carry[1].with_jump(outcome, "split")

    born = layout, tally.with_jump(outcome, "birth")
    return loop(0, count, attempt, born) if len(rows) > 1 else born


def _update_components(
    keys: list[Array], layout: Layout, problem: Problem, parameters: Parameters, tries: int
) -> tuple[Components, Array, tuple[Array, Factored]]:
    """Covariances and weights come first, because the jumps integrated them out.

    Also gives the share of means accepted, and `tries` covariances from the prior with their
    factors, which cost little in the same batch.
    """
    held = problem.held
    covariance_key, weight_key, mean_key = keys
    if "covariances" in held:
        covariances = held["covariances"]
    else:
        before = [(tries, 0), (0, 0)]
        placed = moments(jnp.pad(layout.sums, before))
        scatter = placed.scatter(jnp.pad(layout.means, before))
        covariances = jnp.where(
            (jnp.arange(len(scatter)) < tries + layout.num_components)[:, None, None],
            parameters.covariance.draw(covariance_key, scatter, placed.size),
            jnp.diag(problem.variances),
        )
    both = covariances, factor(covariances)
    spares = jax.tree.map(lambda x: x[:tries], both)
    covariances, factored = jax.tree.map(lambda x: x[tries:], both)
    if "weights" in held:
        log_weights = jnp.log(held["weights"])
    else:
        log_weights = draw_log_weights(weight_key, parameters.delta + layout.sizes, layout.live)
    means, accepted = layout.means, as_float(0)
    if "means" not in held:
        means, accepted = update_means(mean_key, layout, factored, parameters.repulsion)
    return Components(log_weights, means, covariances, factored), accepted, spares


def _count_proposals(state: State, tally: _Tally) -> State:
    counts = state.i >= state.num_warmup
    proposals = state.proposals + counts * tally.proposed
    rates = jnp.stack([getattr(state, move) for move in MOVES])
    rates += counts * (tally.accepted - tally.proposed * rates) / jnp.maximum(proposals, 1)
    return state._replace(
        proposals=proposals, overflow=tally.overflow, **dict(zip(MOVES, rates, strict=True))
    )


@partial(jax.jit, static_argnames="capacity")
def next_state(state: State, problem: Problem, capacity: int) -> State:
    """Jumps, components, a seeded birth, hyperparameters, then labels and missing cells."""
    next_key, *keys = as_one_routine(lambda key: jax.random.split(key, 11))(state.rng_key)
    *move_keys, seed_key, pool_key, hyper_key, label_key, fill_key = keys
    values, rows, incomplete = state.values, problem.rows, problem.incomplete
    if incomplete is not None:
        rows = rows.at[incomplete.rows].set(state.filled)
    parameters, sums = parameters_at(values, problem), sums_of_features(rows, values["z"], capacity)
    layout = Layout(values["z"], values["num_components"], values["means"] - problem.origin, sums)

    proposed = as_index(
        np.array([move == "mean" and "means" not in problem.held for move in MOVES])
    )
    tally = _Tally(proposed, jnp.zeros(len(MOVES)), jnp.array(False))
    if not problem.num_held:
        attempts = _num_splits_or_merges(state, len(rows))
        layout, tally = _jump(move_keys[:2], layout, tally, rows, parameters, attempts)
    elif problem.held and not {"z", "means"} & problem.held.keys():
        layout = swap_slots(move_keys[0], layout, problem.held)
    tries = _num_candidates(problem)
    components, means_accepted, spares = _update_components(
        move_keys[2:], layout, problem, parameters, tries
    )
    if tries:
        components, count, outcome = seeded_birth(
            seed_key, components, layout.num_components, spares, rows, parameters
        )
        layout, tally = layout._replace(num_components=count), tally.with_jump(outcome, "birth")
    state = _count_proposals(
        state, tally._replace(accepted=tally.accepted + proposed * means_accepted)
    )

    sums_of_covariances = covariance_sums(components.factored, layout.live)
    evidence = Evidence(components.means, layout.live, components.log_weights, sums_of_covariances)
    lp = as_float(0)
    if problem.covariance == "pooled":
        pooling = PooledCovariance(problem.variances)
        count, precision_sum, _ = sums_of_covariances
        pooled = pooling.update(
            pool_key, values["pooled_covariance"], count, parameters.covariance[0], precision_sum
        )
        values, lp = values | {"pooled_covariance": pooled}, pooling.log_prob(pooled)
    axes = state.axes
    if problem.learned:
        values, position = update_hyperparameters(hyper_key, values, evidence, problem, axes)
        axes = when(
            state.i < state.num_warmup, lambda axes: adapt_axes(axes, position, state.i), axes
        )

    z, log_joint, log_likelihood = update_labels(
        label_key, components, layout.num_components, rows, incomplete, problem.held.get("z")
    )
    lp += log_prior(values, evidence, problem) + log_joint
    if incomplete is not None:
        state = state._replace(filled=impute(fill_key, components, z, rows, incomplete))
    means = problem.held.get("means", components.means + problem.origin)
    draw = {
        "z": z,
        "num_components": layout.num_components,
        "num_clusters": as_index(jnp.any(z == layout.slots[:, None], axis=1).sum()),
        "means": means,
        "points": GaussianDPP.pack(means, layout.num_components),
        "weights": problem.held.get("weights", jnp.exp(components.log_weights)),
        "covariances": components.covariances,
    }
    is_tuning = (state.i >= state.num_warmup // 2) & (state.i < state.num_warmup)
    return state._replace(
        i=state.i + 1,
        changes=state.changes + (is_tuning & (draw["num_clusters"] != values["num_clusters"])),
        values=values | draw,
        lp=lp,
        mixture_lp=log_likelihood,
        axes=axes,
        rng_key=next_key,
    )
