"""Create an empty component with a mean from the base density, or remove an empty one."""

import jax.numpy as jnp
from jax import Array, lax

from bnp_models.dpp.moves.layout import Layout, Outcome, Parameters, decide, log_dilution, without
from bnp_models.dpp.randomness import draw_noise


def birth_death(key: Array, layout: Layout, parameters: Parameters) -> tuple[Layout, Outcome]:
    repulsion, count = parameters.repulsion, layout.num_components
    uniforms, normals = draw_noise(key, (), 3, layout.means.shape[1])
    is_birth = uniforms[0] <= 0.5
    empty = layout.live & (layout.sizes == 0)
    num_empty = empty.sum()
    victim = jnp.argmax(jnp.cumsum(empty) >= uniforms[1] * num_empty).astype(jnp.int32)
    newborn = repulsion.center + repulsion.spread * normals

    # Both ways round, this is the ratio for the birth. The base density cancels with its proposal.
    mean = jnp.where(is_birth, newborn, layout.means[victim])
    others = layout.live & (is_birth | (layout.slots != victim))
    log_ratio = (
        jnp.log(repulsion.intensity)
        + repulsion.log_room(mean[None], layout.means, others)[0]
        + log_dilution(jnp.maximum(others.sum(), 1), len(layout.z), parameters.delta)
        - jnp.log(num_empty + is_birth)
    )
    can_die = (num_empty > 0) & (count > 1)
    log_ratio = jnp.where(is_birth, log_ratio, jnp.where(can_die, -log_ratio, -jnp.inf))
    outcome = decide(is_birth, log_ratio, jnp.log(uniforms[2]), layout.is_full)

    def born() -> Layout:
        return layout._replace(num_components=count + 1, means=layout.means.at[count].set(newborn))

    branch = outcome.accepted * (1 + is_birth.astype(jnp.int32))
    return lax.switch(branch, [lambda: layout, lambda: without(layout, victim), born]), outcome
