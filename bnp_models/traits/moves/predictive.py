"""How well a cluster predicts a subject's counts, at a cost that follows the non-zero ones."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bnp_models.loops import as_index, chunked_sum, loop, read, sum_of, window
from bnp_models.numerics import as_float
from bnp_models.traits.families import Family
from bnp_models.traits.rows import Rows

_ENTRIES_A_TURN = 4


class Profile(NamedTuple):
    """One cluster's log predictive probabilities.

    Attributes:
        empty: Of a subject with none of the observed traits.
        zero: Of a zero, by trait.
        gain: Of a one, less that of a zero, by trait.
        log_keep: Of a zero for a trait that the cluster has never shown.
    """

    empty: Array
    zero: Array
    gain: Array
    log_keep: Array


def profile(family: Family, rows: Rows, totals: Array, size: Array, member: Array) -> Profile:
    """The profile for an outsider (`member` 0), or for a member left out of it (`member` 1)."""
    others = jnp.maximum(size - member, 0)

    def log_predictive(count: Array, totals: Array) -> Array:
        # Where no member has this count, any finite value will do: it cancels or goes unread.
        rest = jnp.maximum(totals - member * count, 0)
        if family.max_count < jnp.inf:
            rest = jnp.minimum(rest, others * family.max_count)
        return family.log_predictive(count, rest, others)

    nothing = as_float(0)
    zero, one = log_predictive(nothing, totals), log_predictive(as_float(1), totals)
    empty = (jnp.sum if rows.at_once else sum_of)(zero * rows.seen)
    return Profile(empty, zero, one - zero, log_predictive(nothing, nothing))


def gain_of_ones(rows: Rows, subject: Array, gains: Array, *index: Array) -> Array:
    """Sum `gains[*index]` over the traits for which the subject has a one."""
    start, stop, _ = rows.span(subject)

    def add_entries(turn: Array, total: Array) -> Array:
        """Several at a time, since each turn of the loop waits for the one before."""
        entries = [start + turn * _ENTRIES_A_TURN + offset for offset in range(_ENTRIES_A_TURN)]
        terms = (
            jnp.where(entry < stop, read(gains, *index, read(rows.traits, entry)), 0.0)
            for entry in entries
        )
        return sum(terms, total)

    turns = lax.div(stop - start + (_ENTRIES_A_TURN - 1), as_index(_ENTRIES_A_TURN))
    return loop(0, turns, add_entries, jnp.zeros(gains.shape[len(index) + 1 :]))


def gain_of_larger_counts(
    family: Family,
    rows: Rows,
    subject: Array,
    cluster: tuple[Array, Array, Array],
    zeros: Array,
    member: Array,
) -> Array:
    """What the subject's counts above one add. There are too many such values to tabulate.

    `cluster` is a slot with all slots' totals and sizes; `zeros` holds the slots' `Profile.zero`.
    """
    if family.max_count <= 1:
        return jnp.zeros(())
    slot, totals, sizes = cluster
    _, start, stop = rows.span(subject)

    def terms(entry: Array) -> Array:
        traits, counts = window(rows.traits, entry), window(rows.counts, entry)
        rest = jax.vmap(lambda trait: read(totals, slot, trait))(traits) - member * counts
        zero = jax.vmap(lambda trait: read(zeros, slot, member, trait))(traits)
        return family.log_predictive(counts, rest, read(sizes, slot) - member) - zero

    return chunked_sum(start, stop, terms)
