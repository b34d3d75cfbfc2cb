"""Weighted sufficient statistics, to gather in pieces and merge."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from bnp_models.dirichlet.family import expected_log, mean_log_density
from bnp_models.numerics import as_float


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Statistics:
    """All that a Dirichlet fit needs of its rows, as a pytree. Leading axes are a batch.

    The rows are not checked: they must be positive and sum to 1. A zero gives an estimate of NaN.

    Attributes:
        weight: The sum of the rows' weights.
        sum_log: The weighted sum of log x.

    Examples:
        >>> first, second = Statistics.of([0.2, 0.8]), Statistics.of([[0.5, 0.5], [0.4, 0.6]])
        >>> float(first.combine(second).weight)
        3.0
    """

    weight: Array
    sum_log: Array

    @classmethod
    def empty(cls, num_parts: int) -> Self:
        """The statistics of no rows."""
        return cls(as_float(0), jnp.zeros(num_parts))

    @classmethod
    def of(cls, x: Any, weights: Any = 1.0) -> Self:
        """Of one row or many. Weights of shape (rows, components) give a batch, for a mixture."""
        return cls.of_logs(jnp.log(as_float(x)), weights)

    @classmethod
    def of_logs(cls, log_x: Any, weights: Any = 1.0) -> Self:
        """As `of`, from the logs of the proportions."""
        logs, w = jnp.atleast_2d(as_float(log_x)), as_float(weights)
        if logs.ndim != 2 or w.shape[:1] not in ((), logs.shape[:1]):
            raise ValueError(
                f"Rows of shape {logs.shape} need two axes, and weights of shape {w.shape} need "
                "one entry a row."
            )
        w = jnp.broadcast_to(w, logs.shape[:1] + w.shape[1:])
        # A row of no weight may be padding, with any value.
        logs = jnp.where(w.any(axis=range(1, w.ndim))[:, None], logs, 0.0)
        return cls(w.sum(axis=0), jnp.tensordot(w, logs, (0, 0), precision="highest"))

    @classmethod
    def stack(cls, members: Sequence[Self]) -> Self:
        """One batch, with the members on its first axis."""
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *members)

    def update(self, x: Any, weights: Any = 1.0) -> Self:
        """With one more row, or a chunk of rows."""
        return self.combine(self.of(x, weights))

    def combine(self, other: Self) -> Self:
        """The statistics of both sets of rows."""
        sizes = self.sum_log.shape[-1], other.sum_log.shape[-1]
        if sizes[0] != sizes[1]:
            raise ValueError(f"Cannot combine statistics of {sizes[0]} and {sizes[1]} parts.")
        return jax.tree.map(jnp.add, self, other)

    def pool(self, keys: Sequence[Hashable] | Array) -> Self:
        """Give each member of a batch the sum over its key, which ties their parameters.

        A key of None ties nothing. Under `jit`, keys may be an array of integers.
        """
        if self.weight.shape[:1] != (len(keys),):
            raise ValueError(f"There are {len(keys)} keys for a batch of {self.weight.shape}.")
        if isinstance(keys, Array):
            owners = jnp.unique(keys, return_inverse=True, size=len(keys))[1]
        else:
            first: dict[Hashable, int] = {}
            owners = jnp.array(
                [i if k is None else first.setdefault(k, i) for i, k in enumerate(keys)]
            )
        return jax.tree.map(lambda x: jax.ops.segment_sum(x, owners, len(owners))[owners], self)

    def with_prior(self, alpha: Any, pseudo_count: Any) -> Self:
        """With `pseudo_count` more rows, typical of Dirichlet(alpha). One alpha is symmetric."""
        count = as_float(pseudo_count)
        typical = expected_log(as_float(alpha) + jnp.zeros_like(self.sum_log))
        return self.combine(type(self)(count, count[..., None] * typical))

    @property
    def mean_log_p(self) -> Array:
        """The input to `solve`."""
        return self.sum_log / self.weight[..., None]

    def log_likelihood(self, alpha: Any) -> Array:
        """Of the rows, each counted by its weight."""
        divisor = jnp.where(self.weight > 0, self.weight, 1.0)[..., None]
        return self.weight * mean_log_density(as_float(alpha), self.sum_log / divisor)
