"""A partition with its sufficient statistics, and the edits that the moves make to it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.loops import CHUNK, add, as_index, chunked_sum, loop, read, when, window, write
from bnp_models.numerics import as_float
from bnp_models.traits.families import Family
from bnp_models.traits.rows import Rows

# Clusters that the sweep scores at once. Slots come in multiples of this.
LANES = CHUNK


class Clusters(NamedTuple):
    """The first `num_clusters` slots hold the clusters. The rest, at least one, are all zeros."""

    z: Array
    num_clusters: Array
    sizes: Array
    totals: Array


def add_subject(totals: Array, rows: Rows, subject: Array, slot: Array, sign: int = 1) -> Array:
    start, _, stop = rows.span(subject)

    def add_entry(entry: Array, totals: Array) -> Array:
        return add(totals, sign * read(rows.counts, entry), slot, read(rows.traits, entry))

    return loop(start, stop, add_entry, totals)


def gather_clusters(z: Array, rows: Rows, capacity: int) -> Clusters:
    """The statistics of a partition labelled without gaps, with room for `capacity` clusters."""
    slots = (capacity // LANES + 1) * LANES
    if rows.at_once:
        sizes = as_float(jnp.bincount(z, length=slots))
        return Clusters(z, z.max() + 1, sizes, rows.totals_by(z, slots))

    def include(subject: Array, clusters: Clusters) -> Clusters:
        slot = read(z, subject)
        return clusters._replace(
            num_clusters=jnp.maximum(clusters.num_clusters, slot + 1),
            sizes=add(clusters.sizes, 1, slot),
            totals=add_subject(clusters.totals, rows, subject, slot),
        )

    empty = Clusters(z, as_index(0), jnp.zeros(slots), jnp.zeros((slots, len(rows.seen))))
    return loop(0, len(z), include, empty)


def drop_if_empty(clusters: Clusters, slot: Array) -> Clusters:
    """Close the gap that an emptied cluster leaves, by moving the last cluster into it."""

    def drop(clusters: Clusters) -> Clusters:
        last = clusters.num_clusters - 1

        def move_last(array: Array) -> Array:
            moved = read(array, last)
            return write(write(array, moved, slot), jnp.zeros_like(moved), last)

        z = jnp.where(clusters.z == last, slot, clusters.z)
        return Clusters(z, last, move_last(clusters.sizes), move_last(clusters.totals))

    return when(read(clusters.sizes, slot) == 0, drop, clusters)


def labels_by_first_appearance(clusters: Clusters, rows: Rows) -> Array:
    if rows.at_once:
        firsts = jax.ops.segment_min(jnp.arange(len(clusters.z)), clusters.z, len(clusters.sizes))
        return as_index(jnp.argsort(jnp.argsort(firsts)))[clusters.z]

    def visit(subject: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        labels, count = carry
        slot = read(clusters.z, subject)
        labels = write(labels, jnp.minimum(read(labels, slot), count), slot)
        return labels, jnp.maximum(count, read(labels, slot) + 1)

    unlabelled = jnp.full(len(clusters.sizes), len(clusters.z), jnp.int32)
    return loop(0, len(clusters.z), visit, (unlabelled, as_index(0)))[0][clusters.z]


def log_unseen_probability(clusters: Clusters, family: Family) -> Array:
    """log P0: the chance that every cluster misses a trait."""
    return chunked_sum(
        0, clusters.num_clusters, lambda q: family.log_miss(window(clusters.sizes, q))
    )
