"""Sums of log marginals over clusters and traits, each distinct term computed once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.loops import CHUNK, add, as_index, chunked_sum, loop, read, window, write
from bnp_models.traits.families import Family
from bnp_models.traits.moves.clusters import Clusters
from bnp_models.traits.rows import Rows

# Totals below this recur often enough within a cluster to be worth looking for.
_COMMON_TOTALS = 128


class Cells(NamedTuple):
    """The first `length` entries are distinct (total, size) pairs.

    `in_observed` and `in_p0` say how often each pair's log marginal occurs among the observed
    traits' and in log P0. For rows taken at once, the arrays are clusters by traits instead.
    """

    totals: Array
    sizes: Array
    in_observed: Array
    in_p0: Array
    length: Array


def _every_cell(totals: Array, sizes: Array, signs: Array, count: Array, seen: Array) -> Cells:
    signs = jnp.where(jnp.arange(len(signs)) < count, signs, 0.0)[:, None]
    in_observed, in_p0 = jnp.append(seen, 0.0), jnp.append(jnp.zeros_like(seen), 1.0)
    totals = jnp.pad(totals, [(0, 0), (0, 1)])
    return Cells(totals, sizes[:, None], signs * in_observed, signs * in_p0, count)


def distinct_cells(totals: Array, sizes: Array, signs: Array, count: Array, rows: Rows) -> Cells:
    """The cells of the first `count` clusters, each cluster to be summed with its sign."""
    (slots, num_traits), seen = totals.shape, rows.seen
    if rows.at_once:
        return _every_cell(totals, sizes, signs, count, seen)
    Carry = tuple[Cells, Array]

    def add_cluster(slot: Array, carry: Carry) -> Carry:
        cells, places = carry
        start, size, sign = cells.length, read(sizes, slot), read(signs, slot)

        def add_trait(trait: Array, carry: Carry) -> Carry:
            cells, places = carry
            total = read(totals, slot, trait)
            bucket = as_index(jnp.minimum(total, _COMMON_TOTALS))
            last = read(places, bucket)
            known = (last >= start) & (total < _COMMON_TOTALS)
            # Reading the place back, after the write, lets XLA update `places` in place.
            places = write(places, jnp.where(known, last, cells.length), bucket)
            place = read(places, bucket)
            return cells._replace(
                totals=write(cells.totals, total, place),
                sizes=write(cells.sizes, size, place),
                in_observed=add(cells.in_observed, sign * read(seen, trait), place),
                length=jnp.maximum(cells.length, place + 1),
            ), places

        with_zero = cells._replace(
            sizes=write(cells.sizes, size, start),
            in_p0=write(cells.in_p0, sign, start),
            length=start + 1,
        )
        return loop(0, num_traits, add_trait, (with_zero, write(places, start, 0)))

    blank = jnp.zeros(slots * (num_traits + 1) + CHUNK)
    nowhere = jnp.full(_COMMON_TOTALS + 1, -1, jnp.int32)
    return loop(0, count, add_cluster, (Cells(blank, blank, blank, blank, as_index(0)), nowhere))[0]


def cells_of(clusters: Clusters, rows: Rows) -> Cells:
    signs = jnp.ones_like(clusters.sizes)
    return distinct_cells(clusters.totals, clusters.sizes, signs, clusters.num_clusters, rows)


def sum_log_marginals(cells: Cells, family: Family) -> tuple[Array, Array]:
    """The observed traits' log marginals, and log P0."""

    def terms(totals: Array, sizes: Array, in_observed: Array, in_p0: Array) -> tuple[Array, Array]:
        marginals = family.log_marginal(totals, sizes)
        return in_observed * marginals, in_p0 * marginals

    if cells.totals.ndim == 2:
        return jax.tree.map(jnp.sum, terms(*cells[:4]))
    return chunked_sum(0, cells.length, lambda first: terms(*(window(x, first) for x in cells[:4])))
