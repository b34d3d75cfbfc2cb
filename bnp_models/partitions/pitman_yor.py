"""The Pitman-Yor law of a partition."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpyro.distributions import Distribution, constraints

from bnp_models.numerics import as_float, log_rising
from bnp_models.pytrees import is_traced


def log_join_weight(size: Array, discount: Array) -> Array:
    """Prior weight of joining a cluster of `size` others."""
    return jnp.log(size - discount)


def log_open_weight(num_clusters: Array, concentration: Array, discount: Array) -> Array:
    """Prior weight of opening a cluster beside `num_clusters` others."""
    return jnp.log(concentration + as_float(num_clusters) * discount)


def log_cohesion(sizes: Array, discount: Array) -> Array:
    """The part of a cluster's factor that depends on its size; 0 for an empty one."""
    return log_rising(1 - discount, jnp.maximum(sizes - 1, 0))


def log_cluster_factors(
    sizes: Array, num_earlier: Array, concentration: Array, discount: Array
) -> Array:
    """Each cluster's factor in a partition's probability, given how many clusters precede it."""
    opening = log_open_weight(jnp.maximum(num_earlier, 1), concentration, discount)
    return jnp.where((num_earlier > 0) & (sizes > 0), opening, 0.0) + log_cohesion(sizes, discount)


def log_normalizer(num_items: int, concentration: Array) -> Array:
    return log_rising(concentration + 1, num_items - 1)


def compact_labels(labels: Array) -> Array:
    """The same partition, labelled 0, 1, ... without gaps."""
    return jnp.unique(labels, return_inverse=True, size=len(labels))[1].astype(jnp.int32)


class PitmanYor(Distribution):
    """A random partition of `num_items` items, as one integer label an item.

    `sample` numbers the clusters in order of first appearance. `log_prob` gives the probability
    of the partition, whichever integers label it.

    Args:
        concentration: γ > -σ.
        discount: σ in [0, 1). At 0 this is the Dirichlet process.
        num_items: n.
    """

    arg_constraints = {"concentration": constraints.real, "discount": constraints.unit_interval}  # noqa: RUF012
    support = constraints.independent(constraints.nonnegative_integer, 1)

    def __init__(
        self,
        concentration: ArrayLike = 1.0,
        discount: ArrayLike = 0.0,
        *,
        num_items: int,
        validate_args: bool | None = None,
    ) -> None:
        check_parameters(concentration, discount)
        self.concentration, self.discount = concentration, discount
        batch_shape = lax.broadcast_shapes(jnp.shape(concentration), jnp.shape(discount))
        super().__init__(batch_shape, (num_items,), validate_args=validate_args)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        uniforms = jax.random.uniform(key, (*self.shape(sample_shape), 2))
        return _seat(uniforms, as_float(self.concentration), as_float(self.discount))

    def log_prob(self, value: ArrayLike, intermediates: Any = None) -> Array:
        labels = jnp.asarray(value)
        if labels.shape[-1:] != self.event_shape:
            raise ValueError(f"Expected {self.event_shape[0]} labels, got shape {labels.shape}.")
        return _log_prob(labels, as_float(self.concentration), as_float(self.discount))


def check_parameters(concentration: Any, discount: Any) -> None:
    if is_traced((concentration, discount)):
        return
    gamma, sigma = np.asarray(concentration), np.asarray(discount)
    if not np.all((sigma >= 0) & (sigma < 1) & (gamma > -sigma)):
        raise ValueError(
            "A Pitman-Yor partition needs 0 <= discount < 1 and concentration > -discount, "
            f"got concentration {concentration} and discount {discount}."
        )


@jax.jit
@partial(jnp.vectorize, signature="(n),(),()->()")
def _log_prob(labels: Array, concentration: Array, discount: Array) -> Array:
    sizes = jnp.bincount(compact_labels(labels), length=len(labels))
    factors = log_cluster_factors(as_float(sizes), jnp.arange(len(labels)), concentration, discount)
    return factors.sum() - log_normalizer(len(labels), concentration)


@jax.jit
@partial(jnp.vectorize, signature="(n,2),(),()->(n)")
def _seat(uniforms: Array, concentration: Array, discount: Array) -> Array:
    """The Chinese restaurant process."""

    def seat(carry: tuple[Array, Array], draw: Array) -> tuple[tuple[Array, Array], Array]:
        sizes, count = carry
        weights = jnp.cumsum(jnp.where(sizes > 0, sizes - discount, 0.0))
        opens = (count == 0) | (draw[0] * (sizes.sum() + concentration) >= weights[-1])
        joined = jnp.minimum(jnp.sum(weights <= draw[1] * weights[-1]), count - 1)
        label = jnp.where(opens, count, joined).astype(jnp.int32)
        return (sizes.at[label].add(1), count + opens.astype(jnp.int32)), label

    return lax.scan(seat, (jnp.zeros(len(uniforms)), jnp.int32(0)), uniforms)[1]
