"""Split a cluster in two, or merge two.

If two anchors share a cluster, its other members are allocated to one or the other. If not, their
clusters are merged, and the same allocation gives the probability of the split that would undo it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bnp_models.loops import as_index, read, when, write
from bnp_models.numerics import as_float
from bnp_models.partitions.pitman_yor import log_cohesion, log_open_weight
from bnp_models.traits.moves.acceptance import log_uniform
from bnp_models.traits.moves.allocation import Halves, allocate
from bnp_models.traits.moves.cells import distinct_cells, sum_log_marginals
from bnp_models.traits.moves.clusters import Clusters, drop_if_empty, log_unseen_probability
from bnp_models.traits.moves.parameters import parameters_at
from bnp_models.traits.moves.shift import Change, Shift, shifted
from bnp_models.traits.problem import Problem


class Outcome(NamedTuple):
    split: Array
    merged: Array
    overflow: Array


class Jump(NamedTuple):
    """The state after a proposal.

    Attributes:
        log_ratio: The proposal's or, for a merge that failed early, an upper bound on it.
        smaller: The size of the smaller half.
    """

    clusters: Clusters
    values: dict[str, Array]
    outcome: Outcome
    log_ratio: Array
    smaller: Array


def _weigh(
    halves: Halves,
    is_split: Array,
    clusters: Clusters,
    present: Change,
    problem: Problem,
    shift: Shift | None,
) -> Change:
    """Where the proposal leads, with its log posterior odds against the present state."""
    parameters = parameters_at(problem.family, present.values)
    direction = jnp.where(is_split, 1.0, -1.0)
    sizes = jnp.append(halves.sizes, halves.sizes.sum())
    totals = jnp.concatenate([halves.totals, halves.totals[:1] + halves.totals[1:]])
    signs = direction * jnp.array([1.0, 1.0, -1.0])
    cells = distinct_cells(totals, sizes, signs, as_index(3), problem.rows)

    def in_place() -> Change:
        log_odds, p0_change = sum_log_marginals(cells, parameters.family)
        log_odds += parameters.rate * jnp.exp(present.log_p0) * jnp.expm1(p0_change)
        return Change(present.values, log_odds, present.log_p0 + p0_change)

    if shift is None:
        change = in_place()
    else:
        change = lax.cond(
            shift.scale > 0,
            lambda: shifted(cells, clusters, present.values, problem, shift),
            in_place,
        )
    merged_count = clusters.num_clusters - as_index(~is_split)
    opening = log_open_weight(merged_count, parameters.concentration, parameters.discount)
    prior_odds = direction * opening + (signs * log_cohesion(sizes, parameters.discount)).sum()
    return change._replace(log_odds=change.log_odds + prior_odds)


def split_merge(
    key: Array,
    anchors: Array,
    clusters: Clusters,
    values: dict[str, Array],
    problem: Problem,
    capacity: int,
    shift: Shift | None = None,
) -> Jump:
    """One proposal. The choice of `anchors` and `shift` must not depend on the chain's state."""
    threshold_key, allocation_key = jax.random.split(key)
    threshold = log_uniform(threshold_key)
    first, second = read(clusters.z, anchors[0]), read(clusters.z, anchors[1])
    is_split = first == second
    log_p0 = log_unseen_probability(clusters, parameters_at(problem.family, values).family)
    present = Change(values, as_float(0), log_p0)
    Carry = tuple[Array, Halves, Change]

    def allocated(halves: Halves, merged: Change) -> tuple[Halves, Change]:
        parameters = parameters_at(problem.family, merged.values)
        unseen = parameters.rate * jnp.exp(merged.log_p0)
        halves = allocate(allocation_key, clusters.z, anchors, unseen, problem.rows, parameters)
        return halves, merged

    def weighed(halves: Halves, _: Change) -> tuple[Halves, Change]:
        return halves, _weigh(halves, is_split, clusters, present, problem, shift)

    def advance(carry: Carry) -> Carry:
        """A split allocates, then weighs. A merge weighs, and allocates only if it may pass."""
        stage, halves, change = carry
        halves, change = lax.cond(is_split == (stage == 0), allocated, weighed, halves, change)
        # The reverse split has probability at most 1, so leaving it out bounds a merge's ratio.
        hopeful = is_split | (threshold < change.log_odds)
        return jnp.where(hopeful, stage + 1, 2), halves, change

    def pair(array: Array) -> Array:
        return jnp.stack([read(array, first), read(array, second)])

    halves = Halves(pair(clusters.sizes), pair(clusters.totals), clusters.z == second, as_float(0))
    start = as_index(0), halves, present
    _, halves, change = lax.while_loop(lambda carry: carry[0] < 2, advance, start)
    log_ratio = change.log_odds + jnp.where(is_split, -1, 1) * halves.log_proposal
    accepted = threshold < log_ratio
    overflow = accepted & is_split & (clusters.num_clusters == capacity)
    accepted &= ~overflow

    def apply(clusters: Clusters) -> Clusters:
        slot = jnp.where(is_split, clusters.num_clusters, second)

        def store(array: Array, two: Array) -> Array:
            array = write(array, jnp.where(is_split, two[0], two[0] + two[1]), first)
            return write(array, jnp.where(is_split, two[1], 0.0), slot)

        changed = Clusters(
            z=jnp.where(halves.in_second, jnp.where(is_split, slot, first), clusters.z),
            num_clusters=clusters.num_clusters + as_index(is_split),
            sizes=store(clusters.sizes, halves.sizes),
            totals=store(clusters.totals, halves.totals),
        )
        return drop_if_empty(changed, slot)

    return Jump(
        when(accepted, apply, clusters),
        jax.tree.map(lambda new, old: jnp.where(accepted, new, old), change.values, values),
        Outcome(accepted & is_split, accepted & ~is_split, overflow),
        log_ratio,
        halves.sizes.min(),
    )
