"""Estimate a Dirichlet or a Dirichlet-multinomial in one call."""

import warnings
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnp_models.dirichlet.ascent import MAX_TOTAL, PINNED, Objective, Penalty, ascend
from bnp_models.dirichlet.data import Compositions
from bnp_models.dirichlet.estimate import Estimate
from bnp_models.dirichlet.family import fisher_information
from bnp_models.dirichlet.features import Sums
from bnp_models.dirichlet.likelihoods import Complete, Likelihood
from bnp_models.dirichlet.outline import tally_of
from bnp_models.dirichlet.penalties import is_flat, make_penalty
from bnp_models.dirichlet.reduction import read
from bnp_models.dirichlet.solvers import check_method, solve
from bnp_models.dirichlet.statistics import Statistics
from bnp_models.tables.table import name_at

_MAX_STEPS = 500
_REMEDY = "`pseudo_count=`"


def fit(
    proportions: Any,
    weights: Any = None,
    method: str = "newton",
    *,
    groups: Any = None,
    pseudo_count: float = 0.0,
    prior_alpha: Any = None,
    prior: Any = None,
    normalize: bool = False,
    log: bool = False,
    absent: bool = False,
    detection_limit: Any = None,
    counts: bool = False,
    totals: Any = None,
) -> Estimate:
    """Estimate alpha by maximum likelihood, with standard errors.

    Args:
        proportions: Rows by parts. Rows sum to 1 or to 100, give or take rounding. A Dask
            array or DataFrame is reduced over its partitions, in one pass.
        weights: How many times each row counts, as numbers or a column's name.
        method: "newton", "mpe" or "fixed_point". Zeros, counts and `prior` need "newton".
        groups: A column's name or one label a row, for an estimate of each group.
        pseudo_count: Add this many imaginary rows, typical of Dirichlet(`prior_alpha`).
        prior_alpha: By default all ones.
        prior: A NumPyro Gamma on each alpha. The estimate is then the mode of log alpha.
        normalize: Divide every row by its sum, however far that is from 1.
        log: The table holds the logs of the proportions.
        absent: A zero is a part that is not there. The others are Dirichlet on their own alphas.
        detection_limit: A zero is a value below this, in the table's units. One number, or one
            for each part.
        counts: The rows are Dirichlet-multinomial counts.
        totals: The rows are shares of these numbers of items, and are rounded back to counts.

    Examples:
        >>> estimate = fit([[0.2, 0.3, 0.5], [0.1, 0.5, 0.4], [0.3, 0.3, 0.4]])
        >>> estimate.alpha.round(1).tolist()
        [6.1, 11.6, 13.9]
    """
    check_method(method)
    data, sums, _ = read(
        proportions,
        weights=weights,
        groups=groups,
        totals=totals,
        absent=absent,
        detection_limit=detection_limit,
        counts=counts,
        normalize=normalize,
        log=log,
    )
    penalty = make_penalty(data.table.column_names, pseudo_count, prior_alpha, prior)
    result = estimate(data, sums, penalty, method)
    if not np.all(result.converged):
        warnings.warn(result.verdict, RuntimeWarning, stacklevel=2)
    return result


def estimate(data: Compositions, sums: Sums, penalty: Penalty, method: str) -> Estimate:
    with jax.enable_x64(True):
        if isinstance(sums.likelihood, Complete) and not penalty.shape[0]:
            refuse_identical_rows(data, sums.features + penalty.sums)
            packed = _by_solving(sums.features, penalty.sums, method)
        elif method == "newton":
            packed = _by_ascent(sums.likelihood, sums.features, penalty, start_for(data, penalty))
        else:
            raise ValueError(
                f'Method {method!r} fits only proportions without zeros: use "newton".'
            )
    columns: Any = np.array(packed)
    size = len(penalty.shape)
    alpha, errors, rest = columns[:, :size], columns[:, size : 2 * size], columns[:, 2 * size :]
    if not (total := alpha.sum(axis=1)).max() <= MAX_TOTAL:
        _refuse_no_spread(data, int(total.argmax()))
    converged, iterations = rest[:, 0] > 0, rest[:, 1].astype(int)
    log_likelihood = rest[:, 2] + sums.constants
    if data.groups is None:
        alpha, errors, log_likelihood = alpha[0], errors[0], log_likelihood.item()
        converged, iterations = converged.item(), iterations.item()
    return Estimate(alpha, errors, converged, iterations, log_likelihood, method, data, penalty)


# These two return one array, since fetching each of several would cost more than a small fit.
@partial(jax.jit, static_argnames="method")
def _by_solving(sums: Array, prior_sums: Array, method: str) -> Array:
    observed, pooled = (Statistics(x[:, -1], x[:, :-1]) for x in (sums, sums + prior_sums))
    found = solve(pooled.mean_log_p, method)
    errors = jnp.sqrt(fisher_information(found.alpha).variances() / pooled.weight[:, None])
    log_likelihood = observed.log_likelihood(found.alpha)
    return jnp.column_stack(
        [found.alpha, errors, found.converged, found.iterations, log_likelihood]
    )


@jax.jit
def _by_ascent(likelihood: Likelihood, sums: Array, penalty: Penalty, starts: Array) -> Array:
    def one(group: tuple[Array, Array]) -> Array:
        objective = Objective(likelihood, group[0], penalty)
        end = ascend(objective, group[1], _MAX_STEPS)
        errors = jnp.sqrt(objective.derivatives(end.alpha)[1].variances())
        converged = end.converged & jnp.isfinite(errors).all()
        rest = converged, end.iterations, likelihood.log_likelihood(end.alpha, group[0])
        return jnp.hstack(
            [*jnp.where(end.alpha > PINNED, jnp.stack([end.alpha, errors]), 0), *rest]
        )

    return jax.lax.map(one, (sums, starts))


def refuse_identical_rows(data: Compositions, sums: np.ndarray, remedy: str = _REMEDY) -> None:
    """For proportions without zeros. Their estimate is finite only if Σ exp(mean log) < 1."""
    with np.errstate(invalid="ignore"):
        shortfall = 1 - np.exp(sums[:, :-1] / sums[:, -1:]).sum(axis=1)
    if not shortfall.min() > 0.1 / MAX_TOTAL:
        _refuse_no_spread(data, int(shortfall.argmin()), remedy)


def _refuse_no_spread(data: Compositions, group: int, remedy: str = _REMEDY) -> None:
    num_rows, where = tally_of(data).members[group], data.of_group(group)
    if num_rows < 2:
        cause = f"There is {'only one row' if num_rows else 'no row with any weight'}{where}"
    elif data.reading.counts:
        cause = f"The rows{where} vary no more than multinomial counts with fixed probabilities do"
    else:
        cause = f"The rows{where} are identical, or too nearly so for a total below {MAX_TOTAL:.0e}"
        if data.reading.allows_zeros:
            cause += ", in the ratios of the parts that they share"
    raise ValueError(
        f"{cause}. The likelihood then grows with the sum of the alphas, and there is no estimate. "
        f"Add rows, or a prior such as {remedy}."
    )


def start_for(data: Compositions, penalty: Penalty) -> np.ndarray:
    """Groups by parts. Without a prior, a part that a group never shows is pinned at 0."""
    tally = tally_of(data)
    shares = tally.shares / np.maximum(tally.shares.sum(axis=1, keepdims=True), 1e-300)
    start = shares.shape[1] * shares + 0.01
    if not is_flat(penalty):
        return start
    shown, compared = tally.shown > 0, tally.compared > 0
    for group in np.flatnonzero(~compared.any(axis=1))[:1]:
        raise ValueError(
            f"No row{data.of_group(group)} has two parts above zero, so there is no estimate. "
            "Add a prior such as `pseudo_count=`."
        )
    if data.reading.absent:
        for group, part in np.argwhere(shown & ~compared)[:1]:
            column = name_at("column", data.table.column_names, part)
            raise ValueError(
                f"In the rows{data.of_group(group)}, {column} occurs only on its own, which says "
                "nothing of its alpha. Leave those rows out."
            )
    return np.where(shown, start, PINNED)
