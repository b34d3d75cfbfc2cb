"""Split a cluster in two, or merge two, by sequential allocation (Dahl and Newcomb 2022).

Two subjects are drawn as anchors. If they share a cluster, its other members join one anchor or
the other, in random order. If not, their clusters are merged, and the same allocation gives the
probability of the split that would undo it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bnp_models.loops import add, as_index, loop, read, when, write
from bnp_models.numerics import as_float
from bnp_models.partitions.pitman_yor import log_cohesion, log_join_weight, log_open_weight
from bnp_models.traits.moves.cells import distinct_cells, sum_log_marginals
from bnp_models.traits.moves.clusters import (
    Clusters,
    add_subject,
    drop_if_empty,
    log_unseen_probability,
)
from bnp_models.traits.moves.parameters import Parameters
from bnp_models.traits.moves.predictive import gain_of_larger_counts, gain_of_ones, profile
from bnp_models.traits.rows import Rows


class Outcome(NamedTuple):
    split: Array
    merged: Array
    overflow: Array


class _Halves(NamedTuple):
    """Two clusters, who is in the second, and the log probability of proposing them."""

    sizes: Array
    totals: Array
    in_second: Array
    log_proposal: Array


def _shuffled_members(belongs: Array, anchors: Array, uniforms: Array) -> tuple[Array, Array]:
    """The anchors, then the other members in random order, and the number of them all."""

    def insert(subject: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        def shuffle_in(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            members, count = carry
            place = 2 + as_index(read(uniforms, subject) * as_float(count - 1))
            members = write(members, read(members, place), count)
            return write(members, subject, jnp.minimum(place, count)), count + 1

        return when(read(belongs, subject) & jnp.all(subject != anchors), shuffle_in, carry)

    members = write(jnp.zeros(len(belongs), jnp.int32), anchors, 0)
    return loop(0, len(belongs), insert, (members, as_index(2)))


def _allocate(
    key: Array, z: Array, anchors: Array, unseen: Array, rows: Rows, parameters: Parameters
) -> _Halves:
    """Draw a split of the anchors' cluster or, if they are apart, retrace the present one.

    Members are placed in batches that grow by half, each against the members placed before it,
    so a large cluster needs few profiles. `unseen` is the merged partition's expected number of
    unseen traits; nothing else here may depend on which of the two partitions is the present one.
    """
    family = parameters.family
    first, second = read(z, anchors[0]), read(z, anchors[1])
    uniforms = jax.random.uniform(key, (2, len(z)))
    members, count = _shuffled_members((z == first) | (z == second), anchors, uniforms[0])

    def place_batch(carry: tuple[Array, _Halves]) -> tuple[Array, _Halves]:
        start, before = carry
        outsider = as_float(0)
        both = jax.vmap(lambda totals, size: profile(family, rows, totals, size, outsider))(
            before.totals, before.sizes
        )
        base = both.empty + unseen * jnp.expm1(both.log_keep)
        base += log_join_weight(before.sizes, parameters.discount)

        def place(position: Array, halves: _Halves) -> _Halves:
            subject = read(members, position)

            def add_side(side: Array, log_odds: Array) -> Array:
                cluster, zeros = (side, before.totals, before.sizes), both.zero[:, None]
                score = read(base, side) + gain_of_ones(rows, subject, both.gain, side)
                score += gain_of_larger_counts(family, rows, subject, cluster, zeros, outsider)
                return score - log_odds

            log_odds = loop(0, 2, add_side, as_float(0))  # the second side against the first
            drawn = read(uniforms, 1, position) < jax.nn.sigmoid(log_odds)
            side = jnp.where(first == second, drawn, read(z, subject) == second)
            log_choice = jax.nn.log_sigmoid(jnp.where(side, log_odds, -log_odds))
            is_anchor = position < 2
            side = jnp.where(is_anchor, position == 1, side)
            return _Halves(
                add(halves.sizes, 1, side),
                add_subject(halves.totals, rows, subject, side),
                write(halves.in_second, side, subject),
                halves.log_proposal + jnp.where(is_anchor, 0.0, log_choice),
            )

        stop = jnp.minimum(jnp.maximum(start + (start >> 1), 2), count)
        return stop, loop(start, stop, place, before)

    start = as_index(0), _no_halves(rows)
    return lax.while_loop(lambda carry: carry[0] < count, place_batch, start)[1]


def _no_halves(rows: Rows) -> _Halves:
    nobody = jnp.zeros(rows.num_subjects, bool)
    return _Halves(jnp.zeros(2), jnp.zeros((2, len(rows.seen))), nobody, as_float(0))


def _compare(
    sizes: Array,
    totals: Array,
    count: Array,
    log_p0: Array,
    is_split: Array,
    rows: Rows,
    parameters: Parameters,
) -> tuple[Array, Array]:
    """Log posterior odds of two clusters against their union, and the union's unseen traits.

    `count` and `log_p0` belong to the present partition, which has the union if `is_split`.
    """
    sizes = jnp.append(sizes, sizes.sum())
    totals = jnp.concatenate([totals, totals[:1] + totals[1:]])
    signs = jnp.array([1.0, 1.0, -1.0])
    cells = distinct_cells(totals, sizes, signs, as_index(3), rows.seen)
    change, p0_change = sum_log_marginals(cells, parameters.family)
    unseen = parameters.rate * jnp.exp(jnp.where(is_split, log_p0, log_p0 - p0_change))
    cohesion = log_cohesion(sizes, parameters.discount)
    merged_count = jnp.where(is_split, count, count - 1)
    log_odds = (
        change
        + unseen * jnp.expm1(p0_change)
        + (cohesion[0] + cohesion[1] - cohesion[2])
        + log_open_weight(merged_count, parameters.concentration, parameters.discount)
    )
    return log_odds, unseen


def split_merge(
    key: Array, clusters: Clusters, rows: Rows, parameters: Parameters, capacity: int
) -> tuple[Clusters, Outcome, Array]:
    """One proposal among two or more subjects, with its log ratio (-inf if it failed early)."""
    n = rows.num_subjects
    choice_key, allocation_key = jax.random.split(key)
    draws = jax.random.uniform(choice_key, (3,))
    one = jnp.minimum(as_index(draws[0] * n), n - 1)
    other = jnp.minimum(as_index(draws[1] * (n - 1)), n - 2)
    anchors, threshold = jnp.stack([one, other + as_index(other >= one)]), jnp.log(draws[2])
    first, second = read(clusters.z, anchors[0]), read(clusters.z, anchors[1])
    is_split = first == second
    log_p0 = log_unseen_probability(clusters, parameters.family)

    def compare(sizes: Array, totals: Array) -> tuple[Array, Array]:
        return _compare(sizes, totals, clusters.num_clusters, log_p0, is_split, rows, parameters)

    def pair(array: Array) -> Array:
        return jnp.stack([read(array, first), jnp.where(is_split, 0.0, read(array, second))])

    log_odds, unseen = compare(pair(clusters.sizes), pair(clusters.totals))

    def propose() -> tuple[_Halves, Array]:
        halves = _allocate(allocation_key, clusters.z, anchors, unseen, rows, parameters)
        log_ratio = compare(halves.sizes, halves.totals)[0] - halves.log_proposal
        return halves, jnp.where(is_split, log_ratio, -log_ratio)

    # The reverse split has probability at most 1, so most merges fail without retracing it.
    hopeful = is_split | (threshold < -log_odds)
    halves, log_ratio = lax.cond(hopeful, propose, lambda: (_no_halves(rows), as_float(-jnp.inf)))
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

    outcome = Outcome(accepted & is_split, accepted & ~is_split, overflow)
    return when(accepted, apply, clusters), outcome, log_ratio
