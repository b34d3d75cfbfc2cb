"""The updates of the means and of the labels, with the number of components fixed."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.dpp.gaussians import (
    Factored,
    factor,
    factor_observed,
    log_densities,
    log_observed_density,
    moments,
)
from bnp_models.dpp.linalg import cholesky, times
from bnp_models.dpp.moves.layout import Layout
from bnp_models.dpp.problem import Incomplete
from bnp_models.dpp.randomness import draw_noise
from bnp_models.dpp.repulsion import Repulsion
from bnp_models.loops import loop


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


def _by_pattern(components: Components, incomplete: Incomplete) -> Factored:
    """Shape (components, patterns)."""
    return factor_observed(components.covariances[:, None], incomplete.patterns)


def log_joint_by_row(
    components: Components, rows: Array, row_features: Array, incomplete: Incomplete | None
) -> Array:
    """log(weight x density of the observed cells): shape (components, rows)."""
    logits = log_densities(
        row_features, components.means, components.factored, components.log_weights
    )
    if incomplete is None:
        return logits
    factored = jax.tree.map(lambda x: x[:, incomplete.pattern], _by_pattern(components, incomplete))
    residuals = rows[incomplete.rows] - components.means[:, None]
    densities = log_observed_density(residuals, incomplete.patterns[incomplete.pattern], factored)
    return logits.at[:, incomplete.rows].set(components.log_weights[:, None] + densities)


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
