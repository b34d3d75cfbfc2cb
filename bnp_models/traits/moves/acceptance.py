"""The threshold of a Metropolis step."""

import jax
import jax.numpy as jnp
from jax import Array


def log_uniform(key: Array) -> Array:
    """Never -inf: one float32 uniform in eight million is 0, which would pass any proposal."""
    uniform = jax.random.uniform(key)
    return jnp.log(jnp.maximum(uniform, jnp.finfo(uniform.dtype).eps / 2))
