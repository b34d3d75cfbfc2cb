"""The prior density of the components, and the update of the hyperparameters that it gives."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from numpyro.distributions.transforms import biject_to

from bnp_models.dpp.covariances import covariance_prior
from bnp_models.dpp.distributions import log_weights_density
from bnp_models.dpp.moves.layout import Parameters
from bnp_models.dpp.problem import Problem
from bnp_models.dpp.repulsion import Repulsion
from bnp_models.inference.hyperparameters import constrain, log_hyperprior
from bnp_models.inference.slice_sampling import Axes, slice_update


class Evidence(NamedTuple):
    """All that the hyperparameters' conditional takes from the components."""

    means: Array
    live: Array
    log_weights: Array
    covariance_sums: tuple[Array, Array, Array]


def parameters_at(values: dict[str, Array], problem: Problem) -> Parameters:
    center = values["center"] - problem.origin
    return Parameters(
        Repulsion(values["theta"], center, values["spread"], values["intensity"]),
        covariance_prior(problem.covariance, values, problem.axes),
        values["delta"],
    )


def log_prior(values: dict[str, Array], evidence: Evidence, problem: Problem) -> Array:
    """Of the learned hyperparameters, means, weights and covariances."""
    parameters = parameters_at(values, problem)
    return (
        log_hyperprior(problem.prior, values)
        + parameters.repulsion.log_prob(evidence.means, evidence.live, problem.log_normalizer)
        + log_weights_density(evidence.log_weights, parameters.delta, evidence.live)
        + parameters.covariance.log_prob(*evidence.covariance_sums)
    )


def update_hyperparameters(
    key: Array, values: dict[str, Array], evidence: Evidence, problem: Problem, axes: Axes
) -> tuple[dict[str, Array], Array]:
    """One slice update along each axis. Also gives the new unconstrained position."""
    names = problem.learned

    def log_target(position: Array) -> tuple[Array, dict[str, Array]]:
        learned, log_jacobian = constrain(problem.prior, dict(zip(names, position, strict=True)))
        return log_prior(values | learned, evidence, problem) + log_jacobian, learned

    position = jnp.stack([biject_to(problem.prior[n].support).inv(values[n]) for n in names])
    position, learned = slice_update(
        key, position, log_target, axes, jnp.array(0), jnp.array(len(names))
    )
    return values | learned, position
