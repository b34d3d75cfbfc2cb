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
    dense: Array
    rows: Array
    features: Array
    weights: Array


class State(NamedTuple):
    """A mixture, with its E step.

    Attributes:
        sums: Components by features: what the next M step fits.
        sizes: Each component's total weight.
        members: Each component's number of rows, whatever their weights above 0.
        objective: The log likelihood plus the log prior, without their constants.
        gains: The objective's last two rises, the latest first.
    """

    log_weights: Array
    alpha: Array
    sums: Array
    sizes: Array
    members: Array
    objective: Array
    gains: Array
    iterations: Array

    @property
    def remaining(self) -> Array:
        """The rise still to come, if the gains go on shrinking geometrically (Aitken)."""
        last, earlier = self.gains
        ratio = jnp.clip(jnp.nan_to_num(last / earlier, nan=1.0), 0.0, 0.999)
        return jnp.abs(last) / (1 - ratio)

    def within(self, tolerance: Array | float) -> Array:
        """Huge counts or totals leave more rounding in the objective than the tolerance."""
        size = 32 * jnp.abs(self.objective) + self.sizes @ self.alpha.sum(axis=1)
        rounding = jnp.finfo(size.dtype).eps * jnp.where(jnp.isfinite(size), size, 0.0)
        return self.remaining <= tolerance + rounding


class Expected(NamedTuple):
    """An E step's sums over rows, so those of a table's partitions add up."""

    sums: Array
    sizes: Array
    members: Array
    log_likelihood: Array


def _gather(problem: Problem, memberships: Array, num_features: int) -> tuple[Array, Array, Array]:
    weighted = memberships * problem.weights
    spread = weighted.T[problem.rows]
    indicated = jax.ops.segment_sum(spread, problem.features, num_features - len(problem.dense))
    sums = jnp.hstack([weighted @ problem.dense.T, indicated.T])
    return sums, weighted.sum(axis=1), memberships @ jnp.sign(problem.weights)


@jax.jit
def expect(problem: Problem, log_weights: Array, alpha: Array) -> Expected:
    terms, split = jax.vmap(problem.likelihood.terms)(alpha), len(problem.dense)
    logits = log_weights[:, None] + terms[:, :split] @ problem.dense
    if len(problem.rows):
        indicated = terms[:, split:].T[problem.features]
        logits += jax.ops.segment_sum(indicated, problem.rows, len(problem.weights), True).T
    top = logits.max(axis=0)
    odds = jnp.exp(logits - top)
    total = odds.sum(axis=0)
    log_likelihood = problem.weights @ (top + jnp.log(total))
    return Expected(*_gather(problem, odds / total, terms.shape[1]), log_likelihood)


@jax.jit
def assign(problem: Problem, memberships: Array, alpha: Array) -> Expected:
    """In place of a first E step, from components by rows. `alpha` gives only its shape."""
    num_features = len(jax.eval_shape(problem.likelihood.terms, alpha))
    return Expected(*_gather(problem, memberships, num_features), jnp.full((), -jnp.inf, float))


@jax.jit
def begin(assigned: Expected, alpha: Array) -> State:
    """Every component's first M step starts at `alpha`."""
    alphas, gains = jnp.tile(alpha, (len(assigned.sizes), 1)), jnp.full(2, jnp.inf, alpha.dtype)
    return State(jnp.zeros_like(assigned.sizes), alphas, *assigned, gains, jnp.int32(0))


@jax.jit
def maximize(likelihood: Likelihood, penalty: Penalty, state: State) -> State:
    """The next weights and alphas. `complete` brings the rest of the state up to date."""
    # One Newton step an iteration converges as fast as a full M step (Lange 1995). A full one is
    # worth its cost at the start, and where it is cheap beside the E step.
    full = isinstance(likelihood, Complete) | (state.iterations == 0)

    def one(component: tuple[Array, Array]) -> Array:
        objective = Objective(likelihood, component[0], penalty)
        return ascend(objective, component[1], jnp.where(full, _FULL_ASCENT, 1)).alpha

    alpha = lax.map(one, (state.sums, state.alpha))
    return state._replace(log_weights=jnp.log(state.sizes / state.sizes.sum()), alpha=alpha)


@jax.jit
def complete(penalty: Penalty, state: State, expected: Expected) -> State:
    sums, sizes, members, log_likelihood = expected
    objective = log_likelihood + jax.vmap(log_penalty, (0, None))(state.alpha, penalty).sum()
    gains = jnp.array([objective - state.objective, state.gains[0]])
    return State(*state[:2], sums, sizes, members, objective, gains, state.iterations + 1)


@jax.jit
def unfinished(state: State, tolerance: Array, max_iterations: Array) -> Array:
    """Until the objective is within `tolerance` of its limit, or a component collapses."""
    bounded = state.alpha.sum(axis=1).max() <= MAX_TOTAL
    bounded &= ~jnp.isnan(state.remaining)
    return ~state.within(tolerance) & (state.iterations < max_iterations) & bounded


@jax.jit
def run(
    problem: Problem, penalty: Penalty, state: State, tolerance: Array, max_iterations: Array
) -> State:
    """Iterate on rows that are in memory."""

    def step(state: State) -> State:
        state = maximize(problem.likelihood, penalty, state)
        return complete(penalty, state, expect(problem, state.log_weights, state.alpha))

    return lax.while_loop(lambda state: unfinished(state, tolerance, max_iterations), step, state)
