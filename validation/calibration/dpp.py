"""The repulsive mixture: each covariance, with every hyperparameter learned."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro.infer import MCMC
from scipy.special import logsumexp

from bnp_models import dpp
from validation.calibration.case import Case, Values, first_cluster_size, quick_jit

# The prior gives this many components a chance of under 1e-7.
NUM_ROWS, MAX_COMPONENTS = 100, 28
NUM_WARMUP, THINNING = 300, 30


class _Posed(dpp.ReversibleJump):
    """Takes the checked problem as its argument, so that one compilation serves every table."""

    def problem(self, model_args: tuple[Any, ...], model_kwargs: dict[str, Any]) -> Any:
        return model_args[0]


@partial(quick_jit, static_argnames="num_draws")
def _run_chain(key: jax.Array, problem: Any, num_draws: int) -> tuple[Values, jax.Array]:
    mcmc = MCMC(
        _Posed(),
        num_warmup=NUM_WARMUP,
        num_samples=num_draws * THINNING,
        thinning=THINNING,
        progress_bar=False,
    )
    mcmc.run(key, problem)
    return mcmc.get_samples(), mcmc.last_state.warned


@dataclass(frozen=True)
class MixtureCase(Case):
    covariance: str
    dimension: int
    model_name = "dpp"

    @property
    def name(self) -> str:
        return self.covariance

    @cached_property
    def _hyperpriors(self) -> Values:
        """Centred on the defaults for standardised columns, but with more components."""
        is_pooled = self.covariance == "pooled"
        medians = {
            "theta": 2 * np.sqrt(self.dimension),
            "spread": 1.5,
            "intensity": 6.0,
            "delta": 1.0,
            "a0": 2.0 + is_pooled * self.dimension,
        }
        with jax.ensure_compile_time_eval():
            return (
                {name: dist.LogNormal(np.log(median), 0.3) for name, median in medians.items()}
                | {"center": dist.Normal(0.0, 0.5)}
                | ({} if is_pooled else {"b0": dist.LogUniform(1e-3, 10.0)})
            )

    @cached_property
    def _options(self) -> Values:
        axes = np.linalg.qr(np.vander(np.arange(1.0, self.dimension + 1)))[0]
        return {
            "covariance": self.covariance,
            "prior": dpp.Prior(**self._hyperpriors),
            "axes": axes if self.covariance == "shared_axes" else None,
            "max_components": MAX_COMPONENTS,
        }

    def program(self) -> None:
        dpp.model(shape=(NUM_ROWS, self.dimension), **self._options)

    def keeps(self, sites: Values) -> bool:
        if sites["overflow"]:
            raise RuntimeError("Leaving this draw out would bias the ranks: raise MAX_COMPONENTS.")
        return True

    def refit(self, sites: Values, num_draws: int, seed: int) -> Values:
        problem = dpp.ReversibleJump().problem((sites["X"],), self._options)
        if self.covariance == "pooled":
            # No option unties the pooled covariance's prior from the columns' variances. These
            # are the ones that the program takes without data.
            problem = replace(problem, variances=jnp.ones_like(problem.variances))
        draws, overflowed = jax.device_get(_run_chain(jax.random.key(seed), problem, num_draws))
        if overflowed:
            raise RuntimeError("The chain's posterior was truncated: raise MAX_COMPONENTS.")
        return draws

    def quantities(self, values: Values, sites: Values) -> Values:
        first = np.arange(len(values["z"])), values["z"][:, 0]
        names = *self._hyperpriors, "num_components", "num_clusters"
        found = {name: values[name] for name in names} | {
            "log likelihood": _log_likelihood(values, sites["X"]),
            "first row's mean": values["means"][first][:, 0],
            "first row's weight": values["weights"][first],
            "first row's variance": values["covariances"][first][:, 0, 0],
            "first row's covariance": values["covariances"][first][:, 0, 1],
        }
        if self.covariance == "pooled":
            found["pooled determinant"] = np.linalg.det(values["pooled_covariance"])
        return found | first_cluster_size(values["z"])


def _log_likelihood(values: Values, rows: np.ndarray) -> np.ndarray:
    """With the labels summed out, and less a constant. Padding has no weight."""
    gaps = rows - values["means"][:, :, None]
    squares = (gaps @ np.linalg.inv(values["covariances"]) * gaps).sum(axis=-1)
    log_densities = -(squares + np.linalg.slogdet(values["covariances"])[1][..., None]) / 2
    return logsumexp(log_densities, axis=1, b=values["weights"][..., None]).sum(axis=1)


CASES = [MixtureCase("pooled", 2), MixtureCase("full", 2), MixtureCase("shared_axes", 3)]
