"""The Bayesian Dirichlet model, as a NumPyro program."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from bnp_models.dirichlet.data import Compositions, check_data
from bnp_models.dirichlet.distributions import Dirichlet, DirichletMultinomial
from bnp_models.dirichlet.features import Sums, sums_of
from bnp_models.dirichlet.fitting import refuse_identical_rows
from bnp_models.dirichlet.likelihoods import Complete
from bnp_models.dirichlet.statistics import Statistics
from bnp_models.inference.hyperparameters import (
    Hyperparameter,
    check_hyperparameter,
    declare,
    is_learned,
)
from bnp_models.numerics import as_float
from bnp_models.pytrees import is_traced, register_attributes
from bnp_models.tables.table import name_at


@register_attributes
@dataclass(frozen=True, kw_only=True)
class Prior:
    """alpha = total * mean. Each is held fixed, given a NumPyro distribution, or left to default.

    Attributes:
        total: The sum of the alphas. By default LogNormal(log K, 5), for K parts.
        mean: The mean proportions. By default uniform on the simplex.
    """

    total: Hyperparameter | None = None
    mean: Any = None

    def __post_init__(self) -> None:
        if self.total is not None:
            check_hyperparameter("total", self.total)
        if is_learned(self.mean):
            if self.mean.support != dist.constraints.simplex or self.mean.batch_shape:
                raise ValueError("The prior on `mean` must be one distribution on the simplex.")
        elif self.mean is not None and not is_traced(self.mean):
            mean = np.asarray(self.mean, float)
            if mean.ndim != 1 or not (mean.min() > 0 and abs(mean.sum() - 1) < 1e-6):
                raise ValueError(f"`mean` must be positive and sum to 1, got {self.mean!r}.")


def resolve_prior(prior: Prior | None, num_parts: int | None) -> dict[str, Any]:
    prior = Prior() if prior is None else prior
    if not isinstance(prior, Prior):
        raise ValueError(f"`prior` must be a bnp_models.dirichlet.Prior, got {prior!r}.")
    mean = prior.mean
    if mean is None:
        if num_parts is None:
            raise ValueError("Without data, give `num_parts`.")
        mean = dist.Dirichlet(jnp.ones(num_parts))
    elif not is_learned(mean):
        mean = as_float(mean)
    size = mean.event_shape[0] if is_learned(mean) else len(mean)
    if num_parts not in (None, size):
        raise ValueError(f"The prior's `mean` has {size} parts, but the table has {num_parts}.")
    total = dist.LogNormal(np.log(size), 5.0) if prior.total is None else prior.total
    return {"total": total, "mean": mean}


def checked_sums(data: Compositions, prior: Prior | None) -> Sums:
    """Refuses rows that would leave the vague prior alone to bound the total."""
    if data.reading.absent:
        for part in np.flatnonzero(~data.present.any(axis=0))[:1]:
            raise ValueError(
                f"The {name_at('column', data.table.column_names, part)} is always absent, which "
                "says nothing of its alpha or of the total. Leave it out."
            )
    sums = sums_of(data)
    if isinstance(sums.likelihood, Complete) and getattr(prior, "total", None) is None:
        refuse_identical_rows(data, sums.features, "`prior=Prior(total=...)`")
    return sums


def _alpha(prior: dict[str, Any]) -> Array:
    alpha = declare("total", prior["total"]) * declare("mean", prior["mean"])
    return numpyro.deterministic("alpha", alpha)


def posterior_program(prior: dict[str, Any], sums: Sums) -> None:
    log_likelihood = sums.likelihood.log_likelihood(_alpha(prior), as_float(sums.features[0]))
    numpyro.factor("log_likelihood", log_likelihood + sums.constants[0])


def model(
    proportions: Any = None,
    *,
    weights: Any = None,
    prior: Prior | None = None,
    num_rows: int | None = None,
    num_parts: int | None = None,
    totals: Any = None,
    **options: Any,
) -> None:
    """The sites are `total`, `mean` and `alpha`, and without data `proportions` or `counts`.

    Given data, the likelihood is one factor of the sufficient statistics, so that its cost does not
    grow with the rows.

    Args:
        proportions: A table as for `fit`, or `Statistics`. A traced table must be closed and free
            of zeros, and is not checked.
        weights: How many times each row counts.
        prior: On the total and the mean.
        num_rows, num_parts: The shape to simulate, without data.
        totals: Without data, simulate counts with these totals. Otherwise as for `fit`.
        options: As for `fit`: `counts`, `absent`, `detection_limit`, `normalize` and `log`.
    """
    if proportions is None:
        if num_rows is None and np.ndim(totals) != 1:
            raise ValueError("Without data, give `num_rows`.")
        alpha = _alpha(resolve_prior(prior, num_parts))
        with numpyro.plate("row", num_rows or len(totals)):
            if totals is None:
                numpyro.sample("proportions", Dirichlet(alpha))
            else:
                numpyro.sample("counts", DirichletMultinomial(alpha, totals))
        return
    given = [
        value for value in (totals, *options.values()) if value is not None and value is not False
    ]
    if isinstance(proportions, Statistics):
        if given or weights is not None or proportions.sum_log.ndim != 1:
            raise ValueError("`Statistics` must be of one table, and take no option but `prior`.")
    elif is_traced((proportions, weights)):
        if given:
            raise ValueError("A traced table takes no options but `weights` and `prior`.")
        proportions = Statistics.of(proportions, 1.0 if weights is None else weights)
    if isinstance(proportions, Statistics):
        features: Any = jnp.append(proportions.sum_log, proportions.weight)[None]
        sums, num_parts = Sums(Complete(), features, np.zeros(1)), len(proportions.sum_log)
    else:
        data = check_data(proportions, weights=weights, groups=None, totals=totals, **options)
        sums, num_parts = checked_sums(data, prior), len(data.table.column_names)
    posterior_program(resolve_prior(prior, num_parts), sums)
