"""The order of the moves in one iteration."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnp_models.dpp.distributions import covariance_sums, draw_log_weights
from bnp_models.dpp.gaussians import draw_categories, factor, features, moments, sum_by_component
from bnp_models.dpp.moves.birth_death import birth_death
from bnp_models.dpp.moves.gibbs import Components, impute, log_joint_by_row, update_means
from bnp_models.dpp.moves.hyperparameters import (
    Evidence,
    log_prior,
    parameters_at,
    update_hyperparameters,
)
from bnp_models.dpp.moves.layout import Layout, Parameters
from bnp_models.dpp.moves.split_merge import split_merge
from bnp_models.dpp.pooling import PooledCovariance
from bnp_models.dpp.problem import Problem
from bnp_models.dpp.repulsion import GaussianDPP
from bnp_models.dpp.state import MOVES, State
from bnp_models.inference.slice_sampling import adapt_axes
from bnp_models.loops import as_index, when
from bnp_models.numerics import as_float


def _jump(
    key: Array, layout: Layout, rows: Array, parameters: Parameters
) -> tuple[Layout, Array, Array, Array]:
    """The new layout, which of the four jumps were proposed and accepted, and whether one overflowed."""
    birth_key, split_key = jax.random.split(key)
    layout, born = birth_death(birth_key, layout, parameters)
    split = None
    if len(rows) > 1:
        order = jnp.asarray(np.random.default_rng(0).permutation(len(rows)), jnp.int32)
        layout, split = split_merge(split_key, layout, rows, order, parameters)
    proposed, accepted, overflow = jnp.zeros(4, bool), jnp.zeros(4, bool), jnp.array(False)
    for first, outcome in ((0, born), (2, split)):
        if outcome is not None:
            this = (jnp.arange(4) == first + 1 - outcome.up) & (outcome.log_ratio > -jnp.inf)
            proposed, accepted = proposed | this, accepted | (this & outcome.accepted)
            overflow |= outcome.overflow
    return layout, proposed, accepted, overflow


def _update_components(
    key: Array, layout: Layout, problem: Problem, parameters: Parameters
) -> tuple[Components, Array]:
    """Covariances and weights come first, because the jumps integrated them out."""
    held = problem.held
    covariance_key, weight_key, mean_key = jax.random.split(key, 3)
    if "covariances" in held:
        covariances = held["covariances"]
    else:
        scatter = moments(layout.sums).scatter(layout.means)
        covariances = parameters.covariance.draw(covariance_key, scatter, layout.sizes)
        covariances = jnp.where(
            layout.live[:, None, None], covariances, jnp.diag(problem.variances)
        )
    if "weights" in held:
        log_weights = jnp.log(held["weights"])
    else:
        log_weights = draw_log_weights(weight_key, parameters.delta + layout.sizes, layout.live)
    factored, means, accepted = factor(covariances), layout.means, as_float(0)
    if "means" not in held:
        means, accepted = update_means(mean_key, layout, factored, parameters.repulsion)
    return Components(log_weights, means, covariances, factored), accepted


def _count_proposals(state: State, proposed: Array, accepted: Array) -> State:
    proposed &= state.i >= state.num_warmup
    proposals, rates = (
        state.proposals + proposed,
        jnp.stack([getattr(state, move) for move in MOVES]),
    )
    rates += proposed * (accepted - rates) / jnp.maximum(proposals, 1)
    return state._replace(proposals=proposals, **dict(zip(MOVES, rates, strict=True)))


@partial(jax.jit, static_argnames="capacity")
def next_state(state: State, problem: Problem, capacity: int) -> State:
    """One iteration: jumps, components, hyperparameters, then labels and missing cells."""
    next_key, jump_key, component_key, pool_key, hyper_key, label_key, fill_key = jax.random.split(
        state.rng_key, 7
    )
    values, rows, incomplete = state.values, problem.rows, problem.incomplete
    if incomplete is not None:
        rows = rows.at[incomplete.rows].set(state.filled)
    row_features, parameters = features(rows), parameters_at(values, problem)
    sums = sum_by_component(row_features, values["z"], capacity)
    layout = Layout(values["z"], values["num_components"], values["means"] - problem.origin, sums)

    proposed, accepted, overflow = jnp.zeros(4, bool), jnp.zeros(4, bool), jnp.array(False)
    if not problem.num_held:
        layout, proposed, accepted, overflow = _jump(jump_key, layout, rows, parameters)
    components, means_accepted = _update_components(component_key, layout, problem, parameters)
    state = _count_proposals(
        state,
        jnp.append(proposed, "means" not in problem.held),
        jnp.append(accepted, means_accepted),
    )

    sums_of_covariances = covariance_sums(components.factored, layout.live)
    evidence, lp = (
        Evidence(components.means, layout.live, components.log_weights, sums_of_covariances),
        as_float(0),
    )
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

    logits = log_joint_by_row(components, rows, row_features, incomplete)
    z, row_likelihoods = draw_categories(label_key, logits)
    z = problem.held.get("z", jnp.minimum(z, layout.num_components - 1))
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
    return state._replace(
        i=state.i + 1,
        values=values | draw,
        filled=state.filled
        if incomplete is None
        else impute(fill_key, components, z, rows, incomplete),
        lp=lp
        + log_prior(values, evidence, problem)
        + jnp.take_along_axis(logits, z[None], 0).sum(),
        mixture_lp=row_likelihoods.sum(),
        overflow=overflow,
        axes=axes,
        rng_key=next_key,
    )
