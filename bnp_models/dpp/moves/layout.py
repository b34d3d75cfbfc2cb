"""The state that the jumps change, with the weights and covariances integrated out.

The target of the jumps is a density on sets of components, so their slots' order does not matter:

    det L(means) · Γ(K delta) / Γ(K delta + n) · Π (delta)_size · Π p(a component's rows | its mean)
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from bnp_models.dpp.covariances import CovariancePrior
from bnp_models.dpp.repulsion import Repulsion
from bnp_models.numerics import log_rising


class Parameters(NamedTuple):
    repulsion: Repulsion
    covariance: CovariancePrior
    delta: Array


class Layout(NamedTuple):
    """The first `num_components` slots are live. `sums` holds each one's sums of features."""

    z: Array
    num_components: Array
    means: Array
    sums: Array

    @property
    def slots(self) -> Array:
        return jnp.arange(len(self.means), dtype=jnp.int32)

    @property
    def live(self) -> Array:
        return self.slots < self.num_components

    @property
    def is_full(self) -> Array:
        return self.num_components == len(self.means)

    @property
    def sizes(self) -> Array:
        return self.sums[:, 0]


class Outcome(NamedTuple):
    """Of a proposal to add a component (`up`) or to remove one."""

    up: Array
    accepted: Array
    overflow: Array
    log_ratio: Array


def decide(up: Array, log_ratio: Array, log_uniform: Array, is_full: Array) -> Outcome:
    wanted = log_uniform < log_ratio
    overflow = wanted & up & is_full
    return Outcome(up, wanted & ~overflow, overflow, log_ratio)


def log_dilution(count: Array, num_rows: int, delta: Array) -> Array:
    """The change in the labels' log probability from `count` components to one more."""
    return log_rising(count * delta, delta) - log_rising(count * delta + num_rows, delta)


def without(layout: Layout, slot: Array) -> Layout:
    """Remove a component that holds no rows, by moving the last one into its slot."""
    last = layout.num_components - 1
    return Layout(
        jnp.where(layout.z == last, slot, layout.z),
        last,
        layout.means.at[slot].set(layout.means[last]),
        layout.sums.at[slot].set(layout.sums[last]).at[last].set(0.0),
    )
