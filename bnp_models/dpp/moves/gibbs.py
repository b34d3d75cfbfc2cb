"""The updates of the means and of the labels, with the number of components fixed."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from bnp_models.dpp.blocks import over_blocks
from bnp_models.dpp.gaussians import (
    Factored,
    LogDensities,
    factor,
    factor_observed,
    features,
    log_densities,
    log_observed_density,
    moments,
)
from bnp_models.dpp.linalg import cholesky, times
from bnp_models.dpp.moves.layout import Layout
from bnp_models.dpp.problem import Incomplete
from bnp_models.dpp.randomness import draw_categories, draw_noise
from bnp_models.dpp.repulsion import Repulsion
from bnp_models.loops import loop, write


def update_means(
    key: Array, layout: Layout, covariances: Factored, repulsion: Repulsion
) -> tuple[Array, Array]:
    """The new means, and the share of proposals accepted.

    Each mean is proposed from its conditional without repulsion, which leaves only the ratio of
    two Schur complements.
    """
    capacity, dimension = layout.means.shape
    placed, precisions = moments(layout.sums), covariances.precisions()
    posterior = factor(
        placed.size[:, None, None] * precisions + jnp.eye(dimension) / repulsion.spread**2
    )
    pull = times(precisions, placed.first) + repulsion.center / repulsion.spread**2
    uniforms, normals = draw_noise(key, (capacity,), 2, dimension)
    # The jumps leave the slots in an order that depends on the means, so a scan must not follow it.
    order = jnp.argsort(jnp.where(layout.live, uniforms[:, 1], jnp.inf))
    proposals = times(posterior.whiteners.mT, times(posterior.whiteners, pull) + normals)

    def update(turn: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        (means, accepted), slot = carry, order[turn]
        candidates = jnp.stack([means[slot], proposals[slot]])
        old, new = repulsion.log_room(candidates, means, layout.live & (layout.slots != slot))
        accept = jnp.log(uniforms[slot, 0]) < new - old
        return means.at[slot].set(
            jnp.where(accept, candidates[1], candidates[0])
        ), accepted + accept

    means, accepted = loop(0, layout.num_components, update, (layout.means, jnp.zeros(())))
    return means, accepted / layout.num_components


class Components(NamedTuple):
    log_weights: Array
    means: Array
    covariances: Array
    factored: Factored

    def at(self, index: Array | slice) -> "Components":
        return jax.tree.map(lambda x: x[index], self)

    def replace(self, where: Array, new: "Components") -> "Components":
        """`where` is one flag, or one for each component."""

        def choose(old: Array, new: Array) -> Array:
            return jnp.where(where.reshape(-1, *[1] * (old.ndim - 1)), new, old)

        return jax.tree.map(choose, self, new)

    def log_joints(self) -> LogDensities:
        return log_densities(self.means, self.factored, self.log_weights)


def _by_pattern(components: Components, incomplete: Incomplete) -> Factored:
    """Shape (components, patterns)."""
    return factor_observed(components.covariances[:, None], incomplete.patterns)


def log_joint_by_row(
    components: Components, rows: Array, row_features: Array, incomplete: Incomplete | None
) -> Array:
    """log(weight x density of the observed cells): shape (components, rows)."""
    logits = components.log_joints().at(row_features)
    if incomplete is None:
        return logits
    return logits.at[:, incomplete.rows].set(_log_joint_of_incomplete(components, rows, incomplete))


def _log_joint_of_incomplete(components: Components, rows: Array, incomplete: Incomplete) -> Array:
    factored = jax.tree.map(lambda x: x[:, incomplete.pattern], _by_pattern(components, incomplete))
    residuals = rows[incomplete.rows] - components.means[:, None]
    densities = log_observed_density(residuals, incomplete.patterns[incomplete.pattern], factored)
    return components.log_weights[:, None] + densities


class Labels(NamedTuple):
    """Each row's label, and the data's log density with the labels and with them summed out."""

    z: Array
    log_joint: Array
    log_likelihood: Array


def update_labels(
    key: Array,
    components: Components,
    count: Array,
    rows: Array,
    incomplete: Incomplete | None,
    held: Array | None = None,
) -> Labels:
    """Labels among the first `count` components given the observed cells, unless `held`."""
    log_joints = components.log_joints()
    if incomplete is not None:
        partial_logits = _log_joint_of_incomplete(components, rows, incomplete)
        places = jnp.full(len(rows), -1).at[incomplete.rows].set(jnp.arange(len(incomplete.rows)))

    def label(start: Array, block: Array, final: Array, labels: Labels) -> Labels:
        def part(array: Array) -> Array:
            return lax.dynamic_slice_in_dim(array, start, len(block))

        logits = log_joints.at(features(block))
        if incomplete is not None:
            logits = jnp.where(part(places) < 0, logits, partial_logits[:, part(places)])
        z, likelihoods = draw_categories(key, logits, count, stream=start)
        z = z if held is None else part(held)
        joints = jnp.take_along_axis(logits, z[None], 0)[0]
        return Labels(
            write(labels.z, z, start),
            labels.log_joint + jnp.where(final, joints, 0.0).sum(),
            labels.log_likelihood + jnp.where(final, likelihoods, 0.0).sum(),
        )

    return over_blocks(rows, label, Labels(jnp.zeros(len(rows), jnp.int32), *jnp.zeros(2)))


def impute(
    key: Array, components: Components, z: Array, rows: Array, incomplete: Incomplete
) -> Array:
    """The incomplete rows, with their missing cells drawn given the rest."""
    slots, observed = z[incomplete.rows], incomplete.patterns[incomplete.pattern]
    known = rows[incomplete.rows]
    normals = draw_noise(key, known.shape[:1], normals=known.shape[1])[1]
    free = components.means[slots] + times(cholesky(components.covariances)[slots], normals)
    whiteners = _by_pattern(components, incomplete).whiteners[slots, incomplete.pattern]
    pull = times(whiteners.mT, times(whiteners, jnp.where(observed, known - free, 0.0)))
    return jnp.where(observed, known, free + times(components.covariances[slots], pull))
