"""Update the learned hyperparameters, given the partition.

The data fix the expected number of observed traits, rate (1 - P0), far better than they fix
`rate` or P0. So that product stands in for `rate`, and `a` and `b` can move without waiting for it.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from numpyro.distributions import constraints
from numpyro.distributions.transforms import biject_to

from bnp_models.inference.hyperparameters import constrain, log_hyperprior
from bnp_models.inference.slice_sampling import Axes, slice_update
from bnp_models.loops import CHUNK, as_index, chunked_sum, window
from bnp_models.partitions.pitman_yor import log_cluster_factors, log_normalizer
from bnp_models.traits.distributions import log_trait_count_factor
from bnp_models.traits.families import Family
from bnp_models.traits.moves.cells import cells_of, sum_log_marginals
from bnp_models.traits.moves.clusters import Clusters, log_unseen_probability
from bnp_models.traits.prior import PARTITION_FIELDS, family_at
from bnp_models.traits.problem import Problem


class Update(NamedTuple):
    """The new values, with the model's log density and log P0 there."""

    values: dict[str, Array]
    log_density: Array
    log_p0: Array


def _is_replaced(name: str, problem: Problem) -> bool:
    """Not a bounded `rate`: in the product's terms its bound would be a curved wall."""
    if name != "rate" or name not in problem.learned:
        return False
    return problem.prior["rate"].support is constraints.positive


def _log_seen_probability(log_p0: Array) -> Array:
    return jnp.log(-jnp.expm1(log_p0))


def _log_partition_prior(clusters: Clusters, values: dict[str, Array]) -> Array:
    concentration, discount = values["concentration"], values["discount"]

    def factors(first: Array) -> Array:
        slots = first + jnp.arange(CHUNK, dtype=jnp.int32)
        return log_cluster_factors(window(clusters.sizes, first), slots, concentration, discount)

    return chunked_sum(0, clusters.num_clusters, factors) - log_normalizer(
        len(clusters.z), concentration
    )


def position_of(values: dict[str, Array], clusters: Clusters, problem: Problem) -> Array:
    def coordinate(name: str) -> Array:
        if not _is_replaced(name, problem):
            return biject_to(problem.prior[name].support).inv(values[name])
        log_p0 = log_unseen_probability(clusters, family_at(problem.family, values))
        return jnp.log(values["rate"]) + _log_seen_probability(log_p0)

    return jnp.array([coordinate(name) for name in problem.learned], dtype=float)


def log_target_at(
    position: Array,
    sums: Callable[[Family], tuple[Array, Array]],
    values: dict[str, Array],
    problem: Problem,
) -> tuple[Array, Update]:
    """Without the partition's prior. `sums` is `sum_log_marginals` for the partition's cells."""
    rows, coordinates = problem.rows, dict(zip(problem.learned, position, strict=True))
    plain = {name: x for name, x in coordinates.items() if not _is_replaced(name, problem)}
    learned, log_jacobian = constrain(problem.prior, plain)
    new = values | learned
    family = family_at(problem.family, new)
    density, log_p0 = sums(family)
    if _is_replaced("rate", problem):
        log_rate = coordinates["rate"] - _log_seen_probability(log_p0)
        new["rate"] = jnp.exp(log_rate)
        log_jacobian += log_rate

    def bases(entry: Array) -> Array:
        return window(rows.frequencies, entry) * family.log_base(window(rows.distinct, entry))

    density += chunked_sum(0, rows.num_distinct, bases)
    if "rate" in new:
        density += log_trait_count_factor(new["rate"], rows.num_seen, log_p0)
    density += log_hyperprior(problem.prior, new)
    return density + log_jacobian, Update(new, density, log_p0)


def _updates_an_iteration(problem: Problem) -> Array:
    """One for each axis, or fewer where they would take longer than the sweep."""
    num_axes = as_index(len(problem.learned))
    if problem.groups is not None:
        return num_axes
    return jnp.minimum(problem.rows.spare_moves, num_axes)


def update_hyperparameters(
    key: Array,
    values: dict[str, Array],
    clusters: Clusters,
    problem: Problem,
    axes: Axes,
    iteration: Array,
) -> tuple[Update, Array]:
    """Slice updates along this iteration's axes. Also gives the new unconstrained position."""
    sums = partial(sum_log_marginals, cells_of(clusters, problem.rows))
    learns_partition_prior = any(name in problem.learned for name in PARTITION_FIELDS)

    def log_target(position: Array) -> tuple[Array, Update]:
        target, update = log_target_at(position, sums, values, problem)
        extra = _log_partition_prior(clusters, update.values) if learns_partition_prior else 0.0
        return target + extra, update._replace(log_density=update.log_density + extra)

    position, count = position_of(values, clusters, problem), _updates_an_iteration(problem)
    position, update = slice_update(key, position, log_target, axes, iteration * count, count)
    if problem.groups is None and not learns_partition_prior:
        update = update._replace(
            log_density=update.log_density + _log_partition_prior(clusters, values)
        )
    return update, position
