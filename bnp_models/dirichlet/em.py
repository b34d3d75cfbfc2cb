"""Expectation-maximisation for a mixture under any of the likelihoods."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bnp_models.dirichlet.ascent import MAX_TOTAL, Objective, Penalty, ascend, log_penalty
from bnp_models.dirichlet.likelihoods import Complete, Likelihood

_FULL_ASCENT = 50


class Problem(NamedTuple):
    """The rows' features, padded with rows of no weight.

    Attributes:
        dense: Features by rows.
        rows, features: The place of each indicator that is 1.
    """

    likelihood: Likelihood
    penalty: Penalty
    dense: Array
    rows: Array
    features: Array
    weights: Array


class State(NamedTuple):
    """A mixture, with its E step.

    Attributes:
        sums: Components by features: what the next M step fits.
        sizes: Each component's total weight.
        objective: The log likelihood plus the log prior, without their constants.
        gains: The objective's last two rises, the latest first.
    """

    log_weights: Array
    alpha: Array
    sums: Array
    sizes: Array
    objective: Array
    gains: Array
    iterations: Array

    @property
    def remaining(self) -> Array:
        """The rise still to come, if the gains go on shrinking geometrically (Aitken)."""
        last, earlier = self.gains
        ratio = jnp.clip(jnp.nan_to_num(last / earlier, nan=1.0), 0.0, 0.999)
        return jnp.abs(last) / (1 - ratio)


def _gather(problem: Problem, memberships: Array, num_features: int) -> tuple[Array, Array]:
    weighted = memberships * problem.weights
    spread = weighted.T[problem.rows]
    indicated = jax.ops.segment_sum(spread, problem.features, num_features - len(problem.dense))
    return jnp.hstack([weighted @ problem.dense.T, indicated.T]), weighted.sum(axis=1)


def _expect(problem: Problem, log_weights: Array, alpha: Array) -> tuple[Array, Array, Array]:
    terms, split = jax.vmap(problem.likelihood.terms)(alpha), len(problem.dense)
    logits = log_weights[:, None] + terms[:, :split] @ problem.dense
    if len(problem.rows):
        indicated = terms[:, split:].T[problem.features]
        logits += jax.ops.segment_sum(indicated, problem.rows, len(problem.weights), True).T
    top = logits.max(axis=0)
    odds = jnp.exp(logits - top)
    total = odds.sum(axis=0)
    prior = jax.vmap(log_penalty, (0, None))(alpha, problem.penalty).sum()
    objective = problem.weights @ (top + jnp.log(total)) + prior
    return *_gather(problem, odds / total, terms.shape[1]), objective


def step(problem: Problem, state: State) -> State:
    """An M step, then an E step."""
    # One Newton step an iteration converges as fast as a full M step (Lange 1995). A full one is
    # worth its cost at the start, and where it is cheap beside the E step.
    full = isinstance(problem.likelihood, Complete) | (state.iterations == 0)

    def maximize(component: tuple[Array, Array]) -> Array:
        objective = Objective(problem.likelihood, component[0], problem.penalty)
        return ascend(objective, component[1], jnp.where(full, _FULL_ASCENT, 1)).alpha

    alpha = lax.map(maximize, (state.sums, state.alpha))
    log_weights = jnp.log(state.sizes / state.sizes.sum())
    sums, sizes, objective = _expect(problem, log_weights, alpha)
    gains = jnp.array([objective - state.objective, state.gains[0]])
    return State(log_weights, alpha, sums, sizes, objective, gains, state.iterations + 1)


@jax.jit
def begin(problem: Problem, memberships: Array, alpha: Array) -> State:
    """From components by rows, and one alpha for every first M step to start at."""
    num_features = len(jax.eval_shape(problem.likelihood.terms, alpha))
    sums, sizes = _gather(problem, memberships, num_features)
    unknown = jnp.full(2, jnp.inf, alpha.dtype)
    alphas = jnp.tile(alpha, (len(sizes), 1))
    return State(jnp.zeros_like(sizes), alphas, sums, sizes, -unknown[0], unknown, jnp.int32(0))


@jax.jit
def run(problem: Problem, state: State, tolerance: Array, max_iterations: Array) -> State:
    """Iterate until the objective is within `tolerance` of its limit, or a component collapses."""

    def unfinished(state: State) -> Array:
        bounded = state.alpha.sum(axis=1).max() <= MAX_TOTAL
        return (state.remaining > tolerance) & (state.iterations < max_iterations) & bounded

    return lax.while_loop(unfinished, lambda state: step(problem, state), state)
