"""A start for a large table, from a chain on a sample of its rows.

A jump costs in proportion to the rows that it allocates, and among many rows merges are seldom
accepted. So the clusters are far quicker to find in a sample.
"""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.dpp.gaussians import factor
from bnp_models.dpp.moves.gibbs import Components, update_labels
from bnp_models.dpp.problem import Problem
from bnp_models.dpp.state import State, initial_state
from bnp_models.dpp.transition import next_state
from bnp_models.loops import loop

# Below this, compiling a second chain takes longer than it saves.
_FEWEST_ROWS = 50_000
_SAMPLE_SIZE = 5000
_ITERATIONS = 400


def needs_pilot(problem: Problem, given: dict[str, Array]) -> bool:
    num_incomplete = 0 if problem.incomplete is None else len(problem.incomplete.rows)
    is_free = not problem.num_held and "num_components" not in given
    return is_free and len(problem.rows) - num_incomplete >= _FEWEST_ROWS


@partial(jax.jit, static_argnames="capacity")
def piloted_state(
    key: Array, problem: Problem, num_warmup: int, given: dict[str, Array], capacity: int
) -> State:
    """Each chain has a sample of complete rows to itself, so that the starts stay dispersed."""
    rows, incomplete = problem.rows, problem.incomplete
    sample_key, pilot_key, label_key, chain_key = jax.random.split(key, 4)
    complete = jnp.arange(len(rows))
    if incomplete is not None:
        complete = jnp.delete(complete, incomplete.rows, assume_unique_indices=True)
    sample = rows[jax.random.choice(sample_key, complete, (_SAMPLE_SIZE,))]
    small = replace(problem, rows=sample, incomplete=None)
    start = initial_state(pilot_key, small, _ITERATIONS, given, capacity)
    values = loop(0, _ITERATIONS, lambda _, state: next_state(state, small, capacity), start).values

    means, covariances = values["means"] - problem.origin, values["covariances"]
    components = Components(jnp.log(values["weights"]), means, covariances, factor(covariances))
    z = update_labels(label_key, components, values["num_components"], rows, incomplete).z
    filled = start.filled
    if incomplete is not None:
        observed = incomplete.patterns[incomplete.pattern]
        filled = jnp.where(observed, rows[incomplete.rows], means[z[incomplete.rows]])
    return start._replace(
        num_warmup=jnp.asarray(num_warmup, start.num_warmup.dtype),
        values=values | {"z": z},
        filled=filled,
        rng_key=chain_key,
    )
