"""The law of a table of counts given its groups, with every theta integrated out."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpyro.distributions import Distribution, constraints

from bnp_models.inference.hyperparameters import check_hyperparameter
from bnp_models.numerics import as_float, log_rising
from bnp_models.partitions.pitman_yor import compact_labels
from bnp_models.pytrees import is_traced, warn_if
from bnp_models.traits.families import Family
from bnp_models.traits.simulation import (
    MAX_SIMULATED_COUNT,
    latent_traits,
    observed_traits,
)


def log_trait_count_factor(rate: Array, num_seen: Array, log_p0: Array) -> Array:
    """The pEPPF's factor for the number of traits: rate^k / k! exp(-rate (1 - P0))."""
    return num_seen * jnp.log(rate) - log_rising(1.0, num_seen) + rate * jnp.expm1(log_p0)


def _observed_terms(
    counts: Array, family: Family, groups: Array, num_groups: int | None
) -> tuple[Array, Array, Array]:
    """The observed traits' summed log marginals, their number, and log P0."""
    counts, groups = as_float(counts), compact_labels(groups)
    valid = jnp.all((counts >= 0) & (counts <= family.max_count) & (counts % 1 == 0))
    seen = jnp.any(counts > 0, axis=0)
    totals = jax.ops.segment_sum(counts, groups, num_groups or len(groups))
    sizes = as_float(jnp.bincount(groups, length=len(totals)))

    def group_terms(totals: Array, size: Array) -> Array:
        marginals = family.log_marginal(jnp.append(totals, 0.0), size)
        return jnp.stack([jnp.where(seen, marginals[:-1], 0.0).sum(), marginals[-1]])

    def unless_empty(group: tuple[Array, Array]) -> Array:
        return lax.cond(group[1] > 0, group_terms, lambda *_: jnp.zeros(2), *group)

    # Traced labels need a slot for every subject, and most of those are empty.
    each = (
        jax.vmap(group_terms)(totals, sizes)
        if num_groups
        else lax.map(unless_empty, (totals, sizes))
    )
    marginals, log_p0 = each.sum(axis=0)
    total = jnp.where(valid, marginals + family.log_base(counts).sum(), -jnp.inf)
    return total, as_float(seen.sum()), log_p0


class _CountTable(Distribution):
    """What the two laws share: a family, groups, and batching over tables."""

    support = constraints.independent(constraints.nonnegative_integer, 2)
    pytree_data_fields: tuple[str, ...] = ("family", "groups")
    pytree_aux_fields: tuple[str, ...] = ("num_groups",)
    groups: Any

    def __init__(self, family: Family, groups: Any, num_columns: int) -> None:
        for name, value in vars(family).items():
            check_hyperparameter(name, value)
        self.family, self.groups = family, groups if is_traced(groups) else np.asarray(groups)
        if self.groups.ndim != 1:
            raise ValueError(f"`groups` must hold one label a subject, got {self.groups.shape}.")
        self.num_groups = None if is_traced(groups) else len(np.unique(self.groups))
        super().__init__(event_shape=(len(self.groups), num_columns))

    def _draw(self, key: Array) -> Array:
        raise NotImplementedError

    def _log_density(self, counts: Array) -> Array:
        raise NotImplementedError

    @partial(jax.jit, static_argnames="sample_shape")
    def _draw_many(self, key: Array, sample_shape: tuple[int, ...]) -> Array:
        keys = jax.random.split(key, math.prod(sample_shape))
        return lax.map(self._draw, keys).reshape(self.shape(sample_shape))

    @jax.jit
    def _log_densities(self, value: Array) -> Array:
        return jnp.vectorize(self._log_density, signature="(n,k)->()")(value)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        tables = self._draw_many(key, sample_shape)
        warn_if(
            self.is_clipped(tables),
            "A simulated table ran out of room, so it is clipped: it fills all `max_traits` "
            "columns, or a count reached 2**30. Raise `max_traits`, or narrow the prior.",
        )
        return tables

    def log_prob(self, value: ArrayLike, intermediates: Any = None) -> Array:
        counts = jnp.asarray(value)
        if counts.ndim < 2 or counts.shape[-2] != len(self.groups):
            raise ValueError(f"Expected a table of {len(self.groups)} rows, got {counts.shape}.")
        return self._log_densities(counts)

    def is_clipped(self, tables: Array) -> Array:
        """Whether each simulated table ran out of room."""
        return jnp.any(tables == MAX_SIMULATED_COUNT, axis=(-2, -1))


class TraitAllocation(_CountTable):
    """The observed traits of subjects in known groups, when a Poisson number of traits exist.

    `log_prob` is the closed-form pEPPF, and ignores columns of zeros. `sample` simulates every
    trait, puts the observed ones first and pads with zeros. It warns if no padding is left, since
    traits may then be missing.

    Args:
        family: A trait family with its hyperparameters, such as `Bernoulli(a=0.4, b=1.5)`.
        rate: The expected number of traits, seen and unseen.
        groups: An integer label for each subject.
        max_traits: The number of columns in a simulated table.
    """

    pytree_data_fields = ("rate",)

    def __init__(self, family: Family, rate: ArrayLike, groups: Any, max_traits: int) -> None:
        check_hyperparameter("rate", rate)
        self.rate = rate
        super().__init__(family, groups, max_traits)

    @jax.jit
    def unseen_rate(self) -> Array:
        """rate P0: the Poisson mean of the number of unseen traits, whatever was observed."""
        sizes = jnp.bincount(compact_labels(self.groups), length=len(self.groups))
        return as_float(self.rate) * jnp.exp(self.family.log_miss(as_float(sizes)).sum())

    def is_clipped(self, tables: Array) -> Array:
        return super().is_clipped(tables) | jnp.any(tables[..., -1] > 0, axis=-1)

    def _draw(self, key: Array) -> Array:
        return observed_traits(key, self.family, self.rate, self.groups, self.event_shape[1])

    def _log_density(self, counts: Array) -> Array:
        marginals, num_seen, log_p0 = _observed_terms(
            counts, self.family, self.groups, self.num_groups
        )
        return marginals + log_trait_count_factor(as_float(self.rate), num_seen, log_p0)


class LatentClass(_CountTable):
    """The naive law, in which the number of traits is known.

    Args:
        family: A trait family with its hyperparameters.
        groups: An integer label for each subject.
        num_traits: The number of traits, counting any that nobody shows.
        max_traits: The number of columns, if zeros pad the table beyond `num_traits`.
    """

    pytree_data_fields = ("num_traits",)

    def __init__(
        self, family: Family, groups: Any, num_traits: Any, max_traits: int | None = None
    ) -> None:
        self.num_traits = num_traits
        super().__init__(family, groups, num_traits if max_traits is None else max_traits)

    def _draw(self, key: Array) -> Array:
        return latent_traits(key, self.family, self.groups, self.num_traits, self.event_shape[1])

    def _log_density(self, counts: Array) -> Array:
        marginals, num_seen, log_p0 = _observed_terms(
            counts, self.family, self.groups, self.num_groups
        )
        num_missed = as_float(self.num_traits) - num_seen
        return jnp.where(num_missed >= 0, marginals + num_missed * log_p0, -jnp.inf)
