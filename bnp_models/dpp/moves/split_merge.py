"""Split a cluster in two, or merge two, by proposals that follow the data.

Two rows are drawn as anchors. If they share a cluster, its other rows join one anchor or the other
in batches, each scored against the rows placed before it. If not, their clusters are merged, and
the same allocation gives the probability of the split that would undo it. A new mean is its rows'
average plus noise, on the scale of that average's standard error.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bnp_models.dpp.blocks import block_size
from bnp_models.dpp.gaussians import LOG_2PI, factor, features, log_densities, moments
from bnp_models.dpp.linalg import cholesky, invert_lower, log_det, times
from bnp_models.dpp.moves.layout import Layout, Outcome, Parameters, decide, log_dilution, without
from bnp_models.dpp.randomness import draw_noise
from bnp_models.numerics import as_float, log_rising
from bnp_models.partitions.anchors import any_pair


class _Halves(NamedTuple):
    """Two clusters' sums of features, who is in the second, and their log proposal chance."""

    sums: Array
    in_second: Array
    log_proposal: Array


def _batch_limit(num_rows: int, dimension: int) -> int:
    return min(block_size(num_rows, dimension), max(32, num_rows // 24))


def _allocate(
    key: Array, z: Array, anchors: Array, rows: Array, order: Array, parameters: Parameters
) -> _Halves:
    """Draw a split of the anchors' cluster or, if they are apart, retrace the present one.

    Rows are taken in `order`, from a random place. Nothing but the choice between drawing and
    retracing may depend on which of the two partitions is the present one.
    """
    num_rows, limit = len(z), _batch_limit(*rows.shape)
    first, second = z[anchors]
    uniforms = 1 - draw_noise(key, (), num_rows + 2, stream=1)[0]
    # The prior suits whole clusters. At a random share of its scale it can also suit their halves.
    weight = 16.0 ** -uniforms[-1]
    order = jnp.roll(order, (uniforms[-2] * num_rows).astype(int))
    belongs = ((z == first) | (z == second)).at[anchors].set(False)[order]
    count = belongs.sum()
    members = order[jnp.nonzero(belongs, size=num_rows + limit, fill_value=0)[0]]
    Carry = tuple[Array, _Halves]

    def place_batch(carry: Carry) -> Carry:
        start, halves = carry
        size = jnp.minimum(jnp.minimum(start + 2, limit), count - start)
        batch, inside = lax.dynamic_slice(members, (start,), (limit,)), jnp.arange(limit) < size
        batch_features, placed = features(rows[batch]), moments(halves.sums)
        guess = parameters.covariance.estimate(placed.scatter(placed.mean()), placed.size, weight)
        predictive = factor(guess * (1 + 1 / placed.size)[:, None, None])
        log_shares = jnp.log(placed.size + parameters.delta)
        scores = log_densities(placed.mean(), predictive, log_shares).at(batch_features)
        log_odds = scores[1] - scores[0]
        side = jnp.where(
            first == second, uniforms[batch] < jax.nn.sigmoid(log_odds), z[batch] == second
        )
        log_choices = jax.nn.log_sigmoid(jnp.where(side, log_odds, -log_odds))
        return start + size, _Halves(
            halves.sums
            + jnp.stack([inside & ~side, inside & side]).astype(float) @ batch_features.T,
            halves.in_second.at[jnp.where(inside, batch, num_rows)].set(side, mode="drop"),
            halves.log_proposal + jnp.where(inside, log_choices, 0.0).sum(),
        )

    seeded = _Halves(features(rows[anchors]).T, jnp.arange(num_rows) == anchors[1], as_float(0))
    return lax.while_loop(
        lambda carry: carry[0] < count, place_batch, (jnp.zeros_like(count), seeded)
    )[1]


def exchange_means(
    sums: Array, means: Array, noise: Array, is_new: Array, parameters: Parameters
) -> tuple[Array, Array, Array]:
    """The jump's bijection, for the two halves and their union.

    New means come from their noise, and the old means give the noise that would propose them. Also
    returns the log Jacobian of each mean with respect to its noise.
    """
    placed = moments(sums)
    guess = parameters.covariance.estimate(placed.scatter(placed.mean()), placed.size, as_float(1))
    lower = cholesky(guess / placed.size[:, None, None])
    means = jnp.where(is_new[:, None], placed.mean() + times(lower, noise), means)
    noise = jnp.where(is_new[:, None], noise, times(invert_lower(lower), means - placed.mean()))
    return means, noise, log_det(lower) / 2


def split_merge(
    key: Array, layout: Layout, rows: Array, order: Array, parameters: Parameters
) -> tuple[Layout, Outcome]:
    """One proposal among two or more rows. `order` is any fixed permutation of them."""
    num_rows, dimension = rows.shape
    uniforms, normals = draw_noise(key, (), 3, 3 * dimension)
    anchors, threshold = any_pair(uniforms, num_rows), jnp.log(uniforms[2])
    noise = normals.reshape(3, dimension)
    first, second = layout.z[anchors]
    is_split = first == second
    others = layout.live & (layout.slots != first) & (layout.slots != second)
    old_means = layout.means[jnp.stack([first, second, first])]

    def weigh(halves: Array) -> tuple[Array, Array]:
        """The split's log ratio, bar its allocation, and the halves' and union's means."""
        sums, signs = jnp.concatenate([halves, halves[:1] + halves[1:]]), jnp.array([1, 1, -1])
        is_new = jnp.stack([is_split, is_split, ~is_split])
        means, noises, log_jacobians = exchange_means(sums, old_means, noise, is_new, parameters)
        placed = moments(sums)
        each = (
            parameters.covariance.log_marginal(placed.scatter(means), placed.size)
            + log_rising(parameters.delta, placed.size)
            + ((noises**2).sum(axis=1) + dimension * LOG_2PI) / 2
            + log_jacobians
        )
        points = jnp.concatenate([means, layout.means])
        apart, together = (
            parameters.repulsion.log_det(points, jnp.concatenate([live, others]))
            for live in (signs > 0, signs < 0)
        )
        dilution = log_dilution(others.sum() + 1, num_rows, parameters.delta)
        return (each * signs).sum() + apart - together + dilution, means

    def attempt(carry: tuple[Array, _Halves, Array, Array]) -> tuple[Array, _Halves, Array, Array]:
        """A split allocates, then weighs. A merge weighs, and allocates only if it may pass."""
        stage, halves, _, _ = carry
        halves = lax.cond(
            is_split | (stage == 1),
            lambda: _allocate(key, layout.z, anchors, rows, order, parameters),
            lambda: halves,
        )
        log_ratio, means = weigh(halves.sums)
        log_ratio = jnp.where(is_split, 1, -1) * (log_ratio - halves.log_proposal)
        return (
            jnp.where(is_split | ~(threshold < log_ratio), 2, stage + 1),
            halves,
            log_ratio,
            means,
        )

    # The reverse allocation has probability at most 1, so leaving it out bounds a merge's ratio.
    present = _Halves(layout.sums[jnp.stack([first, second])], layout.z == second, as_float(0))
    start = jnp.array(0), present, as_float(0), old_means
    _, halves, log_ratio, means = lax.while_loop(lambda carry: carry[0] < 2, attempt, start)
    outcome = decide(is_split, log_ratio, threshold, layout.is_full)

    def split() -> Layout:
        pair = jnp.stack([first, layout.num_components])
        return Layout(
            jnp.where(halves.in_second, pair[1], layout.z),
            layout.num_components + 1,
            layout.means.at[pair].set(means[:2]),
            layout.sums.at[pair].set(halves.sums),
        )

    def merge() -> Layout:
        merged = layout._replace(
            z=jnp.where(halves.in_second, first, layout.z),
            means=layout.means.at[first].set(means[2]),
            sums=layout.sums.at[first].set(halves.sums.sum(axis=0)),
        )
        return without(merged, second)

    branch = outcome.accepted * (1 + is_split.astype(jnp.int32))
    return lax.switch(branch, [lambda: layout, merge, split]), outcome
