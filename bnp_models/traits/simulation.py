"""Forward simulation of traits, by the model's definition and not through the pEPPF."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bnp_models.numerics import as_float
from bnp_models.partitions.pitman_yor import compact_labels
from bnp_models.traits.families import Family

MAX_SIMULATED_COUNT = 2**30


def latent_traits(
    key: Array, family: Family, groups: Array, num_traits: ArrayLike, num_columns: int
) -> Array:
    """Counts of `num_traits` traits, or of as many as fit, shown or not; then zeros."""
    theta_key, count_key = jax.random.split(key)
    theta = jnp.asarray(family.theta_prior().sample(theta_key, (len(groups), num_columns)))
    counts = as_float(family.likelihood(theta[compact_labels(groups)]).sample(count_key))
    counts = jnp.where((counts >= 0) & (counts < MAX_SIMULATED_COUNT), counts, MAX_SIMULATED_COUNT)
    return jnp.where(jnp.arange(num_columns)[None] < num_traits, counts, 0).astype(int)


def observed_traits(
    key: Array, family: Family, rate: ArrayLike, groups: Array, num_columns: int
) -> Array:
    """Simulate Poisson(rate) traits in batches, and keep those that some subject shows."""
    number_key, trait_key = jax.random.split(key)
    num_traits = jax.random.poisson(number_key, rate)
    Carry = tuple[Array, Array, Array]

    def add_batch(carry: Carry) -> Carry:
        done, filled, table = carry
        batch_key = jax.random.fold_in(trait_key, done)
        batch = latent_traits(batch_key, family, groups, num_traits - done, num_columns)
        shown = jnp.any(batch > 0, axis=0)
        columns = jnp.where(shown, filled + jnp.cumsum(shown) - 1, num_columns)
        return (
            done + num_columns,
            filled + shown.sum(),
            table.at[:, columns].set(batch, mode="drop"),
        )

    start = jnp.zeros((), int), jnp.zeros((), int), jnp.zeros((len(groups), num_columns), int)
    return lax.while_loop(lambda c: (c[0] < num_traits) & (c[1] < num_columns), add_batch, start)[2]
