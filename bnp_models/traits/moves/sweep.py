"""The Gibbs sweep: each subject in turn draws its cluster from its full conditional.

Most subjects stay where they are. So each cluster's predictive probabilities are tabulated, a
subject costs one look-up a non-zero entry, and only a move brings any logarithms.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bnp_models.loops import add, as_index, loop, read, when, window, write
from bnp_models.numerics import as_float
from bnp_models.partitions.pitman_yor import log_join_weight, log_open_weight
from bnp_models.traits.moves.clusters import (
    LANES,
    Clusters,
    add_subject,
    drop_if_empty,
    log_unseen_probability,
)
from bnp_models.traits.moves.parameters import Parameters
from bnp_models.traits.moves.predictive import gain_of_larger_counts, gain_of_ones, profile
from bnp_models.traits.rows import Rows


class Tables(NamedTuple):
    """Each slot's `Profile`, for outsiders ("join") and for its members ("stay").

    The bases include the prior weight of an existing cluster. `join_gain` has shape (blocks,
    traits, LANES), so one look-up serves a block of slots. `reveal` is the chance that a
    subject shows a trait that the cluster's other members have not.
    """

    join_base: Array
    join_gain: Array
    reveal: Array
    stay_base: Array
    stay_gain: Array
    log_keep: Array
    zero: Array


def blank_tables(clusters: Clusters) -> Tables:
    slots, num_traits = clusters.totals.shape
    return Tables(
        join_base=jnp.zeros(slots),
        join_gain=jnp.zeros((slots // LANES, num_traits, LANES)),
        reveal=jnp.zeros((slots, 2)),
        stay_base=jnp.zeros(slots),
        stay_gain=jnp.zeros((slots, num_traits)),
        log_keep=jnp.zeros((slots, 2)),
        zero=jnp.zeros((slots, 2, num_traits)),
    )


def tabulate(
    tables: Tables, stale: Array, clusters: Clusters, rows: Rows, parameters: Parameters
) -> Tables:
    """Bring up to date the stale slots among the clusters and the first empty slot."""

    def refresh(slot: Array, tables: Tables) -> Tables:
        totals, size = read(clusters.totals, slot), read(clusters.sizes, slot)
        member = jnp.arange(2.0)
        both = jax.vmap(lambda m: profile(parameters.family, rows, totals, size, m))(member)
        weight = log_join_weight(jnp.maximum(size - member, 1), parameters.discount)
        weight = jnp.where(size > member, weight, 0.0)
        base = both.empty + weight
        block, lane = lax.div(slot, as_index(LANES)), lax.rem(slot, as_index(LANES))
        return Tables(
            join_base=write(tables.join_base, base[0], slot),
            join_gain=write(tables.join_gain, both.gain[0][:, None], block, 0, lane),
            reveal=write(tables.reveal, -jnp.expm1(both.log_keep), slot),
            stay_base=write(tables.stay_base, base[1], slot),
            stay_gain=write(tables.stay_gain, both.gain[1], slot),
            log_keep=write(tables.log_keep, both.log_keep, slot),
            zero=write(tables.zero, both.zero, slot),
        )

    def visit(slot: Array, tables: Tables) -> Tables:
        return loop(slot, slot + as_index(read(stale, slot)), refresh, tables)

    return loop(0, clusters.num_clusters + 1, visit, tables)


def log_odds_of_moving(
    subject: Array,
    out: Array,
    tables: Tables,
    clusters: Clusters,
    log_p0: Array,
    rows: Rows,
    parameters: Parameters,
) -> tuple[Array, Array]:
    """The log odds of each slot against the subject's own, written to `out`, and the greatest.

    A new cluster is the first empty slot or, for a subject on its own, the slot that it is in.
    """
    family, own = parameters.family, read(clusters.z, subject)
    alone = read(clusters.sizes, own) == 1
    num_others = clusters.num_clusters - as_index(alone)
    log_open = log_open_weight(num_others, parameters.concentration, parameters.discount)

    # The pEPPF's factor exp(rate P0): the subject showed none of the traits unseen by the others.
    own_log_keep = read(tables.log_keep, own, 1)
    unseen = parameters.rate * jnp.exp(log_p0 - own_log_keep)

    def larger_counts(slot: Array, out: Array) -> Array:
        cluster, member = (slot, clusters.totals, clusters.sizes), as_float(slot == own)
        gain = gain_of_larger_counts(family, rows, subject, cluster, tables.zero, member)
        return write(out, gain, slot)

    stay = read(tables.stay_base, own) + gain_of_ones(rows, subject, tables.stay_gain, own)
    stay += jnp.where(alone, log_open, 0.0) - unseen * read(tables.reveal, own, 1)
    if family.max_count > 1:
        out = loop(0, num_others + 1, larger_counts, out)
        stay += read(out, own)

    def score_block(block: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        out, best = carry
        first = block * LANES
        slots = first + jnp.arange(LANES, dtype=jnp.int32)
        score = window(tables.join_base, first, LANES)
        score += gain_of_ones(rows, subject, tables.join_gain, block)
        score -= unseen * window(tables.reveal, first, LANES)[:, 0]
        score += jnp.where(slots == clusters.num_clusters, log_open, 0.0)
        if family.max_count > 1:
            score += window(out, first, LANES)
        log_odds = jnp.where((slots <= num_others) & (slots != own), score - stay, -jnp.inf)
        return write(out, log_odds, first), jnp.maximum(best, log_odds.max())

    num_blocks = lax.div(clusters.num_clusters, as_index(LANES)) + 1
    return loop(0, num_blocks, score_block, (out, as_float(-jnp.inf)))


def _choose(log_odds: Array, best: Array, num_slots: Array, uniform: Array) -> tuple[Array, Array]:
    """A slot to move to, and the log odds of moving at all. Neither depends on the capacity."""

    def accumulate(slot: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        cumulative, total = carry
        total += jnp.exp(read(log_odds, slot) - best)
        return write(cumulative, total, slot), total

    cumulative, total = loop(0, num_slots, accumulate, (jnp.zeros_like(log_odds), as_float(0)))
    target = (1 - uniform) * total

    def count_below(slot: Array, chosen: Array) -> Array:
        return chosen + as_index(read(cumulative, slot) < target)

    return loop(0, num_slots, count_below, as_index(0)), best + jnp.log(total)


class _Progress(NamedTuple):
    """`drift` counts each slot's arrivals and departures since it was last marked `stale`."""

    clusters: Clusters
    log_p0: Array
    stale: Array
    drift: Array
    overflow: Array


def _relocate(
    progress: _Progress,
    subject: Array,
    old: Array,
    new: Array,
    tables: Tables,
    rows: Rows,
    laxity: Array,
) -> _Progress:
    clusters = progress.clusters
    moved = Clusters(
        z=write(clusters.z, new, subject),
        num_clusters=jnp.maximum(clusters.num_clusters, new + 1),
        sizes=add(add(clusters.sizes, -1, old), 1, new),
        totals=add_subject(
            add_subject(clusters.totals, rows, subject, old, -1), rows, subject, new
        ),
    )
    moved = drop_if_empty(moved, old)
    log_p0 = progress.log_p0 - read(tables.log_keep, old, 1) + read(tables.log_keep, new, 0)
    stale, drift = progress.stale, progress.drift
    for slot in (old, new):
        moves = read(drift, slot) + 1
        due = (moves > laxity * read(moved.sizes, slot)) | (
            moved.num_clusters != clusters.num_clusters
        )
        stale, drift = write(stale, due, slot), write(drift, jnp.where(due, 0.0, moves), slot)
    stale = when(
        moved.num_clusters != clusters.num_clusters,
        lambda stale: write(stale, True, moved.num_clusters),
        stale,
    )
    return _Progress(moved, log_p0, stale, drift, progress.overflow)


def gibbs_sweep(
    key: Array,
    clusters: Clusters,
    rows: Rows,
    parameters: Parameters,
    capacity: int,
    laxity: ArrayLike = 0.0,
) -> tuple[Clusters, Array]:
    """One sweep, and whether a subject was kept from opening a cluster for want of room.

    With a positive `laxity`, a cluster's tables wait until that share of its members has changed.
    Such a sweep is not exact, and is only for the start of warm-up, when most subjects move.
    """
    n = rows.num_subjects
    uniforms = jax.random.uniform(key, (2, n))
    # A subject moves if its log odds of moving exceed its threshold, a logistic draw.
    thresholds = jnp.log((1 - uniforms[0]) / uniforms[0])
    Carry = tuple[Array, _Progress, Tables, Array]

    def until_one_may_move(carry: Carry) -> Carry:
        subject, progress, tables, log_odds = carry
        clusters, log_p0 = progress.clusters, progress.log_p0
        tables = tabulate(tables, progress.stale, clusters, rows, parameters)
        log_num_options = jnp.log(as_float(clusters.num_clusters))

        def consider(scan: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            subject, out, _ = scan
            return subject + 1, *log_odds_of_moving(
                subject, out, tables, clusters, log_p0, rows, parameters
            )

        def surely_stayed(scan: tuple[Array, Array, Array]) -> Array:
            """Even if every option were as good as the best. This spares their exponentials."""
            subject, _, best = scan
            return (subject < n) & ~(
                best + log_num_options > read(thresholds, jnp.maximum(subject - 1, 0))
            )

        scan = subject, log_odds, as_float(-jnp.inf)
        subject, log_odds, best = lax.while_loop(surely_stayed, consider, scan)
        mover = subject - 1
        old = read(clusters.z, mover)
        new, log_odds_in_all = _choose(
            log_odds, best, clusters.num_clusters + 1, read(uniforms, 1, mover)
        )
        moves = log_odds_in_all > read(thresholds, mover)
        progress = progress._replace(
            stale=jnp.zeros_like(progress.stale),
            overflow=progress.overflow | (moves & (new == capacity)),
        )
        progress = when(
            moves & (new < capacity),
            lambda p: _relocate(p, mover, old, new, tables, rows, as_float(laxity)),
            progress,
        )
        return subject, progress, tables, log_odds

    log_p0 = log_unseen_probability(clusters, parameters.family)
    every = jnp.ones_like(clusters.sizes, bool)
    progress = _Progress(clusters, log_p0, every, jnp.zeros_like(clusters.sizes), jnp.array(False))
    start = as_index(0), progress, blank_tables(clusters), jnp.zeros_like(clusters.sizes)
    progress = lax.while_loop(lambda carry: carry[0] < n, until_one_may_move, start)[1]
    return progress.clusters, progress.overflow
