"""What model comparison and predictive checks need of a Dirichlet posterior."""

from typing import TYPE_CHECKING

import jax
import numpy as np
import pandas as pd
import xarray as xr
from numpyro.infer import Predictive
from scipy.special import entr, log_softmax, softmax

from bnp_models.dirichlet.data import Compositions
from bnp_models.dirichlet.features import features_of
from bnp_models.dirichlet.program import Prior, model
from bnp_models.inference.predictive import (
    by_column,
    check_replicates,
    correlations,
    evenly_spaced,
    pointwise,
    seeded,
)
from bnp_models.tables.table import name_at

if TYPE_CHECKING:
    from bnp_models.dirichlet.posterior import DirichletFit


def log_likelihood(fit: "DirichletFit", draws: xr.Dataset) -> xr.DataArray:
    """Each row's log likelihood times its weight, under each of `draws`.

    Densities are those of proportions that sum to 1. Rows that say nothing of alpha are left out:
    those of weight 0, of no counts, or of one part with the others absent.
    """
    data, alpha = fit.data, draws["alpha"].to_numpy()
    informative = (data.row_weights > 0) & (data.present.sum(axis=1) > data.reading.absent)
    logs = features_of(data).log_likelihoods(alpha.reshape(-1, alpha.shape[-1]))
    weighted = logs[informative].T * data.row_weights[informative]
    return pointwise(weighted, draws, "row", data.table.row_names[informative])


def _repeated_rows(data: Compositions, num_tables: int) -> np.ndarray:
    """Each row's position, as many times as it counts."""
    weights = data.row_weights
    for row in np.flatnonzero(weights % 1)[:1]:
        raise ValueError(
            "A table can be simulated only if each row counts a whole number of times, but the "
            f"weight of {name_at('row', data.table.row_names, row)} is {weights[row]:g}."
        )
    check_replicates(num_tables, weights.sum() * len(data.table.column_names))
    return np.repeat(np.arange(len(weights)), weights.astype(int))


def _as_given(data: Compositions, rows: np.ndarray, cells: np.ndarray) -> pd.DataFrame:
    """Counts, or logs of unclosed parts, in the form of the user's table."""
    if not data.reading.counts:
        closed = log_softmax(cells, axis=1)
        cells = closed if data.reading.log else np.exp(closed + data.log_sums[rows, None])
    return pd.DataFrame(cells, data.table.row_names[rows], data.table.column_names)


def observed_table(fit: "DirichletFit") -> pd.DataFrame:
    """The data, with each row repeated by its weight. Shares of `totals` are counts here."""
    rows = _repeated_rows(fit.data, 1)
    return _as_given(fit.data, rows, fit.data.table.values[rows])


def _detected(logs: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The most parts that all reach their limits, as shares of those parts' own sum."""
    parts = softmax(logs, axis=1)
    margins = parts / limits
    order = np.argsort(-margins, axis=1)
    sums = np.take_along_axis(parts, order, axis=1).cumsum(axis=1)
    return margins >= np.take_along_axis(sums, order.argsort(axis=1), axis=1)


def _prior_alphas(fit: "DirichletFit", num_draws: int, seed: int) -> np.ndarray:
    with jax.enable_x64(True):
        predictive = Predictive(model, num_samples=num_draws, return_sites=["alpha"])
        drawn = predictive(jax.random.key(seed), prior=Prior(**fit.prior), num_rows=1)
    # A vague prior's draws can underflow.
    return np.maximum(np.asarray(drawn["alpha"]), 1e-300)


def simulate(
    fit: "DirichletFit", num_draws: int = 200, *, prior: bool = False, seed: int = 0
) -> list[pd.DataFrame]:
    """Tables like `observed_table`, with its rows' sums, absent parts and detection limits.

    Args:
        num_draws: The number of tables, each from its own draw of alpha.
        prior: Whether to draw alpha from the prior, and not from the posterior.
        seed: The same seed gives the same tables.
    """
    from scipy.stats import loggamma  # slow to import

    data, rng = fit.data, seeded(seed)
    rows = _repeated_rows(data, num_draws)
    given, present = data.table.values[rows], data.present[rows]

    def replicate(alpha: np.ndarray) -> pd.DataFrame:
        cells = loggamma.rvs(alpha, size=given.shape, random_state=rng)
        if data.reading.counts:
            cells = rng.multinomial(given.sum(axis=1).astype(np.int64), softmax(cells, axis=1))
        elif data.reading.absent:
            cells[~present] = -np.inf
        elif data.limits is not None:
            cells[~_detected(cells, data.limits)] = -np.inf
        return _as_given(data, rows, cells)

    if prior:
        return list(map(replicate, _prior_alphas(fit, num_draws, seed)))
    return list(map(replicate, evenly_spaced(fit.posterior["alpha"], num_draws)))


def check_statistics(table: pd.DataFrame) -> dict[str, float]:
    """The mean and spread of each part's share, then figures of the whole table.

    A Dirichlet has one parameter for all the spreads, and allows only negative correlations, so
    those are where it fails first.
    """
    values = table.to_numpy(float)
    if values.min() < 0:  # the table holds logs
        values = np.exp(values)
    values = values[values.any(axis=1)]
    shares = values / values.sum(axis=1, keepdims=True)
    means, spreads = shares.mean(axis=0), shares.std(axis=0)
    statistics = by_column(table.columns, mean=means, sd=spreads)
    if len(means) > 2:
        scores = (shares - means) / np.where(spreads > 0, spreads, 1)
        statistics["largest_correlation"] = correlations(scores).max()
    statistics["mean_entropy"] = entr(shares).sum(axis=1).mean()
    statistics["share_of_zeros"] = np.mean(shares == 0)
    return {name: float(value) for name, value in statistics.items()}
