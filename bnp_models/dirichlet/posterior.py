"""The posterior of alpha, by NUTS on the sufficient statistics."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from bnp_models.dirichlet import checks, plots
from bnp_models.dirichlet.ascent import Objective, ascend
from bnp_models.dirichlet.data import Compositions, check_data
from bnp_models.dirichlet.estimate import data_facts
from bnp_models.dirichlet.features import Sums, sums_of
from bnp_models.dirichlet.penalties import make_penalty, weak_prior
from bnp_models.dirichlet.program import Prior, checked_sums, posterior_program, resolve_prior
from bnp_models.dirichlet.records import data_from
from bnp_models.inference.chains import Sampler
from bnp_models.inference.execution import Execution, FilePath
from bnp_models.inference.fit import Fit
from bnp_models.inference.hyperparameters import describe, initial_value, is_learned
from bnp_models.inference.nuts import ChunkedNUTS, Target
from bnp_models.inference.sampling import sample
from bnp_models.inference.settings import Settings
from bnp_models.inference.summary import Summary


class _Arguments(NamedTuple):
    """`center` is a rough estimate of alpha, and `spread` the standard errors of its logs."""

    prior: dict[str, Any]
    sums: Sums
    center: Array
    spread: Array


def _program(arguments: _Arguments) -> None:
    posterior_program(arguments.prior, arguments.sums)


def _disperse(key: Array, arguments: _Arguments) -> dict[str, Array]:
    noise = jax.random.uniform(key, arguments.center.shape, minval=-3, maxval=3)
    alpha, prior = arguments.center * jnp.exp(noise * arguments.spread), arguments.prior
    values = {"mean": alpha / alpha.sum()} if is_learned(prior["mean"]) else {}
    if is_learned(prior["total"]):
        values["total"] = initial_value(prior["total"], jnp.array(0.5), alpha.sum())
    return values


@jax.jit
def _rough_estimate(objective: Objective) -> tuple[Array, Array]:
    alpha = ascend(objective, jnp.ones_like(objective.penalty.shape), 500).alpha
    spread = jnp.sqrt(objective.derivatives(alpha)[1].variances()) / alpha
    return alpha, jnp.fmin(spread, 0.5)


def make_target(data: Compositions, prior: dict[str, Any], num_warmup: int) -> Target:
    """Chains start near the estimate, since a posterior from many rows is too narrow to find."""
    sums = sums_of(data)
    penalty = make_penalty(data.table.column_names, 0.0, None, weak_prior(data.reading))
    objective = Objective(sums.likelihood, jnp.asarray(sums.features[0]), penalty)
    center, spread = _rough_estimate(objective)
    scale = spread.min() / jnp.sqrt(1 + center.max())
    arguments = jax.tree.map(jnp.asarray, _Arguments(prior, sums, center, spread))
    return Target(arguments, scale, _program, _disperse, num_warmup)


class DirichletFit(Fit):
    """The result of `dirichlet.fit_bayesian`, with draws of `alpha`, `total` and `mean`.

    Attributes:
        data: The checked rows.
        prior: The priors on `total` and `mean`, with defaults filled in.
    """

    kind = "dirichlet posterior"
    plot = plots.overview
    _checks = checks
    _dims: ClassVar = {"alpha": ["part"], "mean": ["part"]}

    def __init__(self, data: Compositions, prior: dict[str, Any]) -> None:
        self.data, self.prior = data, prior

    def _model_record(self) -> dict[str, Any]:
        return {"data": self.data, "prior": self.prior}

    @classmethod
    def _from_model_record(cls, record: dict[str, Any]) -> Self:
        return cls(data_from(record["data"]), record["prior"])

    def _sampler(self, settings: Settings) -> Sampler:
        with jax.enable_x64(True):
            target = make_target(self.data, self.prior, settings.num_warmup)
        return Sampler(ChunkedNUTS(), target, microseconds=100)

    def _coordinates(self) -> dict[str, pd.Index]:
        return {"part": self.data.table.column_names}

    @property
    def _row_names(self) -> pd.Index:
        return self.data.table.row_names

    @property
    def alpha(self) -> np.ndarray:
        """The posterior mean."""
        return self.posterior["alpha"].mean(["chain", "draw"]).to_numpy()

    def summary(self) -> Summary:
        return replace(super().summary(), estimates={"alpha": self.alpha})

    def _facts(self) -> dict[str, Any]:
        prior = {name: describe(value) for name, value in self.prior.items()}
        return data_facts(self.data, "Bayesian {}") | {"prior": prior}

    def _quantities(self) -> dict[str, np.ndarray]:
        alpha = np.moveaxis(self.posterior["alpha"].to_numpy(), -1, 0)
        names = (f"alpha[{name}]" for name in self.data.table.column_names)
        return dict(zip(names, alpha, strict=True)) | {"total": self.posterior["total"].to_numpy()}


def fit_bayesian(
    proportions: Any,
    weights: Any = None,
    *,
    prior: Prior | None = None,
    num_warmup: int = 1000,
    num_samples: int = 1000,
    num_chains: int = 4,
    thinning: int = 1,
    seed: int = 0,
    progress_bar: bool = True,
    checkpoint: FilePath | None = None,
    float32: bool = False,
    device: Any = None,
    chain_method: str | None = None,
    executor: Any = None,
    **options: Any,
) -> DirichletFit:
    """Sample the posterior of alpha. After one pass over the rows, their number does not matter.

    Args:
        proportions, weights: As for `fit`.
        prior: On the total and the mean.
        num_warmup, num_samples, num_chains, thinning, seed, progress_bar: As NumPyro has them.
        checkpoint: A file to save the run to as it goes. If it exists, the run resumes from it.
        float32, device, chain_method, executor: The precision, and where the chains run. See
            docs/fitting.md.
        options: How to read the table, as for `fit`: `counts`, `totals`, `absent`,
            `detection_limit`, `normalize` and `log`.
    """
    settings = Settings(num_warmup, num_samples, num_chains, thinning, seed, float32)
    if options.get("groups") is not None:
        raise ValueError("`fit_bayesian` takes no `groups`. Fit each group's rows on their own.")
    data = check_data(proportions, weights=weights, **options)
    checked_sums(data, prior)
    with jax.enable_x64(True):
        resolved = resolve_prior(prior, len(data.table.column_names))
    if not any(map(is_learned, resolved.values())):
        raise ValueError("The prior holds both `total` and `mean`, so nothing is left to fit.")
    execution = Execution(progress_bar, checkpoint, device, chain_method, executor)
    return sample(DirichletFit(data, resolved), settings, execution)
