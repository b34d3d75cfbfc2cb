"""The repulsive mixture as a NumPyro program."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from bnp_models.dpp.covariances import covariance_prior
from bnp_models.dpp.data import check_held, check_rows
from bnp_models.dpp.distributions import Covariances, GaussianRows, Weights
from bnp_models.dpp.pooling import PooledCovariance
from bnp_models.dpp.prior import Prior
from bnp_models.dpp.problem import make_problem
from bnp_models.dpp.repulsion import GaussianDPP
from bnp_models.inference.hyperparameters import declare
from bnp_models.pytrees import is_traced

# The key under which the site "X" tells `ReversibleJump` what to sample.
SPECIFICATION = "dpp_model"


def _values(X: Any, shape: tuple[int, int] | None) -> np.ndarray:
    if is_traced(X):
        raise ValueError("The mixture's defaults depend on `X`, so it cannot be a traced argument.")
    if getattr(X, "ndim", None) == 2 and X.shape[0] == 0:
        return np.empty(X.shape)  # no rows, so the posterior is the prior
    if X is not None:
        return np.asarray(check_rows(X).values)
    if shape is None or len(shape) != 2 or shape[0] < 0 or shape[1] < 1:
        raise ValueError("Without `X`, give `shape` as (rows, columns).")
    return np.full(shape, np.nan)


def model(
    X: Any = None,
    *,
    covariance: str | None = None,
    prior: Prior | None = None,
    shape: tuple[int, int] | None = None,
    axes: Any = None,
    max_components: int | None = None,
    fixed: dict[str, Any] | None = None,
) -> None:
    """A Gaussian mixture whose means repel one another. It does not standardise the data.

    The sites are the hyperparameters, `points` (the `GaussianDPP` value, from which `means` and
    `num_components` follow), `weights`, `covariances`, `z` and `X`. Slots past `num_components`
    are padding. Without data, `overflow` marks a draw that ran out of room.

    Args:
        X, covariance, prior, axes, fixed: As for `fit`. Without data, the defaults are those for
            standardised columns, and "shared_axes" needs `axes`.
        shape: The rows and columns to simulate.
        max_components: The number of slots, by default 32.
    """
    values = _values(X, shape)
    (num_rows, dimension), held = values.shape, check_held(fixed, values.shape)
    if X is None and covariance == "shared_axes" and axes is None and dimension > 1:
        raise ValueError("Without `X`, covariance='shared_axes' needs `axes`.")
    if max_components is not None and max_components < 1:
        raise ValueError(f"`max_components` must be at least 1, got {max_components}.")
    problem = make_problem(values, covariance, prior, axes, held, max_components=max_components)

    hyper = {name: declare(name, value) for name, value in problem.prior.items()}
    if problem.covariance == "pooled":
        hyper["pooled_covariance"] = numpyro.sample(
            "pooled_covariance", PooledCovariance(problem.variances)
        )
    process = GaussianDPP(
        hyper["theta"],
        hyper["center"],
        hyper["spread"],
        hyper["intensity"],
        dimension=dimension,
        max_points=problem.capacity,
    )
    if problem.num_held and X is None and "means" not in held:
        raise ValueError("To simulate with fixed values, fix `means` too.")
    points = numpyro.sample(
        "points", process, obs=process.pack(held["means"]) if "means" in held else None
    )
    means, live = process.unpack(jnp.asarray(points))
    numpyro.deterministic("means", means)
    numpyro.deterministic("num_components", live.sum())

    weights = numpyro.sample("weights", Weights(hyper["delta"], live), obs=held.get("weights"))
    law = Covariances(covariance_prior(problem.covariance, hyper, problem.axes), live, dimension)
    covariances = jnp.asarray(numpyro.sample("covariances", law, obs=held.get("covariances")))
    label = dist.Categorical(logits=jnp.log(weights), validate_args=False)
    z = numpyro.sample("z", label.expand([num_rows]).to_event(1), obs=problem.held.get("z"))
    numpyro.deterministic("num_clusters", jnp.count_nonzero(jnp.bincount(z, length=len(live))))
    if X is None:
        numpyro.deterministic("overflow", live[-1] & (problem.num_held == 0))
    numpyro.sample(
        "X",
        GaussianRows(means[z], covariances[z]),
        obs=None if X is None else values,
        infer={SPECIFICATION: lambda: problem},
    )
