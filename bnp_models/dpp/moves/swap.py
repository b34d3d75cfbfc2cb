"""Exchange two components' rows and means, leaving held weights and covariances where they are.

Held values tell the slots apart, and no other move takes a cluster from the wrong slot to its own.
"""

import jax.numpy as jnp
from jax import Array

from bnp_models.dpp.gaussians import factor, moments
from bnp_models.dpp.moves.layout import Layout
from bnp_models.dpp.randomness import draw_noise
from bnp_models.loops import as_index, loop


def swap_slots(key: Array, layout: Layout, held: dict[str, Array]) -> Layout:
    """One proposal for each slot. What is not held is integrated out, and suits any slot alike."""
    count, sizes = len(layout.means), layout.sizes
    fits = jnp.zeros((count, count))  # of each cluster, in each slot
    if "weights" in held:
        fits += sizes[:, None] * jnp.log(held["weights"])
    if "covariances" in held:
        factored, scatter = factor(held["covariances"]), moments(layout.sums).scatter(layout.means)
        fits -= jnp.einsum("cij,sij->cs", scatter, factored.precisions()) / 2
        fits -= sizes[:, None] * factored.log_dets / 2
    uniforms = draw_noise(key, (count,), 2)[0]

    def propose(slot: Array, occupants: Array) -> Array:
        pair = jnp.stack([slot, as_index((1 - uniforms[slot, 0]) * count)])
        swapped = occupants[pair[::-1]]
        log_ratio = fits[swapped, pair].sum() - fits[occupants[pair], pair].sum()
        accept = jnp.log(uniforms[slot, 1]) < log_ratio
        return jnp.where(accept, occupants.at[pair].set(swapped), occupants)

    occupants = loop(0, count, propose, layout.slots)
    z = as_index(jnp.argsort(occupants))[layout.z]
    return layout._replace(z=z, means=layout.means[occupants], sums=layout.sums[occupants])
