"""Share a cluster's members between two anchors, one after another (Dahl and Newcomb 2022)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bnp_models.loops import add, as_index, loop, read, when, write
from bnp_models.numerics import as_float
from bnp_models.partitions.pitman_yor import log_join_weight
from bnp_models.traits.moves.clusters import add_subject
from bnp_models.traits.moves.parameters import Parameters
from bnp_models.traits.moves.predictive import Profile, gain_of_larger_counts, gain_of_ones, profile
from bnp_models.traits.rows import Rows


class Halves(NamedTuple):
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


def _profiles(
    halves: Halves, unseen: Array, rows: Rows, parameters: Parameters
) -> tuple[Profile, Array]:
    """Each half's profile, and the log weight of its taking a subject with no traits."""
    both = jax.vmap(
        lambda totals, size: profile(parameters.family, rows, totals, size, as_float(0))
    )(halves.totals, halves.sizes)
    prior = log_join_weight(halves.sizes, parameters.discount)
    return both, both.empty + unseen * jnp.expm1(both.log_keep) + prior


def _choose_side(
    log_odds: Array, uniform: Array, position: Array, label: Array, pair: Array
) -> tuple[Array, Array]:
    """Whether a member joins the second anchor, and the log probability of that choice.

    `pair` holds the anchors' labels. If they differ, the member's own `label` decides.
    """
    side = jnp.where(pair[0] == pair[1], uniform < jax.nn.sigmoid(log_odds), label == pair[1])
    log_choice = jax.nn.log_sigmoid(jnp.where(side, log_odds, -log_odds))
    is_anchor = position < 2
    return jnp.where(is_anchor, position == 1, side), jnp.where(is_anchor, 0.0, log_choice)


def allocate(
    key: Array, z: Array, anchors: Array, unseen: Array, rows: Rows, parameters: Parameters
) -> Halves:
    """Draw a split of the anchors' cluster or, if they are apart, retrace the present one.

    Members are placed in batches that grow by half, each against the members placed before it,
    so a large cluster needs few profiles. `unseen` is the merged partition's expected number of
    unseen traits; nothing else here may depend on which of the two partitions is the present one.
    """
    family, pair = parameters.family, jnp.stack([read(z, anchors[0]), read(z, anchors[1])])
    uniforms, belongs = jax.random.uniform(key, (2, len(z))), (z == pair[0]) | (z == pair[1])
    if rows.at_once:
        lots = jnp.where(belongs, uniforms[0], 2.0).at[anchors].set(jnp.array([-2.0, -1.0]))
        positions, count = jnp.argsort(jnp.argsort(lots)), as_index(belongs.sum())
    else:
        members, count = _shuffled_members(belongs, anchors, uniforms[0])

    def one_by_one(start: Array, stop: Array, before: Halves) -> Halves:
        both, base = _profiles(before, unseen, rows, parameters)

        def place(position: Array, halves: Halves) -> Halves:
            subject = read(members, position)

            def add_side(side: Array, log_odds: Array) -> Array:
                cluster, zeros = (side, before.totals, before.sizes), both.zero[:, None]
                score = read(base, side) + gain_of_ones(rows, subject, both.gain, side)
                score += gain_of_larger_counts(family, rows, subject, cluster, zeros, as_float(0))
                return score - log_odds

            log_odds = loop(0, 2, add_side, as_float(0))  # the second side against the first
            side, log_choice = _choose_side(
                log_odds, read(uniforms, 1, subject), position, read(z, subject), pair
            )
            return Halves(
                add(halves.sizes, 1, side),
                add_subject(halves.totals, rows, subject, side),
                write(halves.in_second, side, subject),
                halves.log_proposal + log_choice,
            )

        return loop(start, stop, place, before)

    def at_once(start: Array, stop: Array, before: Halves) -> Halves:
        both, base = _profiles(before, unseen, rows, parameters)
        gains = family.log_predictive(
            rows.counts, before.totals[:, rows.traits], before.sizes[:, None]
        )
        gains -= both.zero[:, rows.traits]
        log_odds = base[1] - base[0] + rows.sums_by_subject(gains[1] - gains[0])
        sides, log_choices = _choose_side(log_odds, uniforms[1], positions, z, pair)
        in_batch = (start <= positions) & (positions < stop)
        slots = jnp.where(in_batch, as_index(sides), 2)
        return Halves(
            before.sizes + jnp.bincount(slots, length=2),
            before.totals + rows.totals_by(slots, 2),
            before.in_second | (slots == 1),
            before.log_proposal + jnp.where(in_batch, log_choices, 0.0).sum(),
        )

    def place_batch(carry: tuple[Array, Halves]) -> tuple[Array, Halves]:
        start, before = carry
        stop = jnp.minimum(jnp.maximum(start + (start >> 1), 2), count)
        return stop, (at_once if rows.at_once else one_by_one)(start, stop, before)

    empty = Halves(
        jnp.zeros(2), jnp.zeros((2, len(rows.seen))), jnp.zeros(len(z), bool), as_float(0)
    )
    return lax.while_loop(lambda carry: carry[0] < count, place_batch, (as_index(0), empty))[1]
