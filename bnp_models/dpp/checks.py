"""What model comparison and predictive checks need of a mixture.

They see the data as the fit did: copied rows count once, and constant columns are set aside.
"""

from typing import TYPE_CHECKING

import jax
import numpy as np
import pandas as pd
import xarray as xr
from numpyro.infer import Predictive

from bnp_models.dpp.prediction import log_density_by_draw
from bnp_models.dpp.prior import Prior
from bnp_models.dpp.problem import DEFAULT_CAPACITY
from bnp_models.dpp.program import model
from bnp_models.dpp.ties import unround
from bnp_models.inference.predictive import (
    by_column,
    check_replicates,
    correlations,
    evenly_spaced,
    pointwise,
    seeded,
)
from bnp_models.partitions.draws import spaced

if TYPE_CHECKING:
    from bnp_models.dpp.result import MixtureFit

_PARAMETERS = ("weights", "means", "covariances")
# Nearest neighbours are sought among this many rows.
_MAX_NEIGHBOURS = 1000


def _originals(fit: "MixtureFit") -> np.ndarray:
    """The positions of the rows that are not copies."""
    return np.unique(fit.analysis.sources)


def _mixtures(fit: "MixtureFit", draws: xr.Dataset, num_draws: int) -> list[np.ndarray]:
    """Weights, means and covariances, in standardised units."""
    stored = (draws[fit._stored(name).name] for name in _PARAMETERS)
    weights, means, covariances = (evenly_spaced(values, num_draws) for values in stored)
    scaling = fit.scaling
    return [weights, scaling.standardize(means), scaling.standardize_covariances(covariances)]


def log_likelihood(fit: "MixtureFit", draws: xr.Dataset) -> xr.DataArray:
    """Each row's log density under each of `draws`, with its label and missing cells summed out.

    Held labels are conditioned on. Rounded values are spread by the fit's own noise, so that this
    is the factor that leaving a row out removes. Copies and rows with no data have no such factor,
    and are left out.
    """
    positions, scaling, z = _originals(fit), fit.scaling, fit.analysis.problem.held.get("z")
    rows = unround(scaling.standardize(fit.data.values[positions]), scaling.steps)
    informative = ~np.isnan(rows).all(axis=1)
    positions = positions[informative]
    mixtures = _mixtures(fit, draws, draws.sizes["chain"] * draws.sizes["draw"])
    logs = log_density_by_draw(rows[informative], mixtures, None if z is None else z[positions])
    logs = logs + scaling.log_jacobian(fit.data.values[positions])
    return pointwise(logs, draws, "row", fit.data.row_names[positions])


def observed_table(fit: "MixtureFit") -> pd.DataFrame:
    """The data, without copied rows and constant columns."""
    table = pd.DataFrame(fit.data.values, fit.data.row_names, fit.data.column_names)
    return table.iloc[_originals(fit), fit.scaling.kept]


def _prior_mixtures(fit: "MixtureFit", num_draws: int, seed: int) -> list[np.ndarray]:
    problem = fit.analysis.problem
    if problem.num_held and "means" not in problem.held:
        raise ValueError("To simulate from the prior with fixed values, fix `means` too.")
    axes = problem.axes if fit.covariance == "shared_axes" else None
    options = {"fixed": problem.held, "covariance": fit.covariance, "axes": axes}
    # The pooled covariance's prior takes its scale from the rows.
    rows = fit.scaling.standardize(fit.data.values[_originals(fit)])
    capacity = max(DEFAULT_CAPACITY, 3 * int(fit.posterior["num_components"].max()))
    with jax.enable_x64(True):
        drawn = Predictive(model, num_samples=num_draws, return_sites=_PARAMETERS)(
            jax.random.key(seed), rows, prior=Prior(**fit.prior), max_components=capacity, **options
        )
    return [np.asarray(drawn[name]) for name in _PARAMETERS]


def _draw_rows(
    rng: np.random.Generator, z: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> np.ndarray:
    rows = np.empty((len(z), means.shape[1]))
    for slot in np.flatnonzero(np.bincount(z)):
        members = z == slot
        rows[members] = rng.multivariate_normal(
            means[slot], covariances[slot], members.sum(), check_valid="ignore", method="eigh"
        )
    return rows


def simulate(
    fit: "MixtureFit", num_draws: int = 200, *, prior: bool = False, seed: int = 0
) -> list[pd.DataFrame]:
    """Tables like `observed_table`, with its units, missing cells and coarse rounding.

    Args:
        num_draws: The number of tables, each from its own draw of the parameters.
        prior: Whether to draw the parameters from the prior, and not from the posterior.
        seed: The same seed gives the same tables.
    """
    observed, scaling, held = observed_table(fit), fit.scaling, fit.analysis.problem.held.get("z")
    check_replicates(num_draws, observed.size)
    rng, missing = seeded(seed), observed.isna().to_numpy()
    center, scale = scaling.center[scaling.kept], scaling.scale[scaling.kept]
    rounded = scaling.steps > 0
    steps, anchors = (scaling.steps * scale)[rounded], observed.min().to_numpy()[rounded]

    def replicate(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> pd.DataFrame:
        shares = weights / weights.sum()
        z = rng.choice(len(shares), len(observed), p=shares) if held is None else held
        rows = center + scale * _draw_rows(rng, z, means, covariances)
        rows[:, rounded] = anchors + steps * np.rint((rows[:, rounded] - anchors) / steps)
        rows[missing] = np.nan
        return pd.DataFrame(rows, observed.index, observed.columns)

    if prior:
        return list(map(replicate, *_prior_mixtures(fit, num_draws, seed)))
    return list(map(replicate, *_mixtures(fit, fit.posterior, num_draws)))


def check_statistics(table: pd.DataFrame) -> dict[str, float]:
    """Each column's mean, spread and skewness, then the standardised table's shape.

    A far outlier shows in `largest_deviation`, and rows more isolated or more crowded than the
    model's in `neighbour_distance`. In the figures that span columns, a missing cell is average.
    """
    from scipy.spatial import KDTree  # slow to import

    values = table.to_numpy(float)
    means, spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    scores = (values - means) / np.where(spreads > 0, spreads, 1)
    skewness = np.nanmean(scores * scores * scores, axis=0)
    statistics = by_column(table.columns, mean=means, sd=spreads, skewness=skewness)
    scores = np.nan_to_num(scores)
    statistics["largest_deviation"] = np.abs(scores).max()
    if len(means) > 1:
        statistics["mean_abs_correlation"] = np.abs(correlations(scores)).mean()
    if len(scores) > 1:
        some = spaced(scores, _MAX_NEIGHBOURS)
        statistics["neighbour_distance"] = KDTree(some).query(some, k=[2])[0].mean()
    return {name: float(value) for name, value in statistics.items()}
