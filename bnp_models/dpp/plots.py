"""Plots of a repulsive mixture. Each takes the fit and optional axes, and returns the axes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bnp_models.intervals import interval_ends
from bnp_models.partitions.draws import spaced
from bnp_models.plotting import style
from bnp_models.plotting.draws import cluster_count, coclustering, density_band, trace
from bnp_models.plotting.page import page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bnp_models.dpp.result import MixtureFit

__all__ = ["cluster_count", "clusters", "coclustering", "density", "overview", "trace"]

_DENSITY_DRAWS = 400
_ROWS_TO_CHOOSE_BY = 2000


def _has(fit: MixtureFit, *names: str) -> bool:
    return all(name in fit.posterior for name in names)


def _telling_columns(fit: MixtureFit) -> list[int]:
    """The one or two columns that best separate the clusters, by Wilks' lambda."""
    kept = np.flatnonzero(fit.scaling.kept)
    if len(kept) <= 2 or not _has(fit, "z") or not fit.labels.any():
        return kept[:2].tolist()
    rows = spaced(np.argsort(fit.labels, kind="stable"), _ROWS_TO_CHOOSE_BY)
    table = pd.DataFrame(fit.scaling.standardize(np.asarray(fit.data.values)[rows]))
    residuals = table - table.groupby(fit.labels[rows]).transform("mean")

    def determinants(part: pd.DataFrame) -> np.ndarray:
        # The ridge keeps a pair of copied columns from looking perfect.
        matrix = part.cov().to_numpy()
        variances = np.diag(matrix) * 1.001
        return np.outer(variances, variances) - matrix**2

    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(determinants(residuals) / determinants(table), nan=np.inf)
    pairs = np.column_stack(np.triu_indices(len(kept), 1))
    return kept[pairs[ratios[*pairs.T].argmin()]].tolist()


def _varying_column(fit: MixtureFit, option: str, name: Any) -> int:
    column = style.position_of(option, name, fit.data.column_names)
    if not fit.scaling.kept[column]:
        raise ValueError(f"`{option}` names {name!r}, a constant column that the fit set aside.")
    return column


def _gaussians(fit: MixtureFit, columns: list[int]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each cluster's median mean and covariance or, without labels, the most probable draw's."""
    if not _has(fit, "means", "covariances"):
        return []
    pair = {"feature": columns, "other_feature": columns}
    if _has(fit, "z"):
        found = fit.cluster_draws().isel(pair).median(["chain", "draw"])
    else:
        best = fit.posterior.isel(pair | fit._datasets["sample_stats"]["lp"].argmax(...))
        found = best.isel(component=slice(int(best["num_components"])))
    return list(zip(found["means"].to_numpy(), found["covariances"].to_numpy(), strict=True))


def _ellipse(mean: np.ndarray, covariance: np.ndarray, level: float) -> np.ndarray:
    """The outline of the region that holds `level` of a Gaussian, whatever the two units."""
    deviations = np.sqrt(np.diag(covariance))
    phase = np.arccos(np.clip(covariance[0, 1] / deviations.prod(), -1, 1))
    angles = np.linspace(0, 2 * np.pi, 121)[:, None] + [0, phase]
    return mean + np.sqrt(-2 * np.log1p(-level)) * deviations * np.cos(angles)


def clusters(
    fit: MixtureFit,
    ax: Axes | None = None,
    *,
    variables: Sequence[Any] | None = None,
    level: float = 0.95,
) -> Axes:
    """The rows by cluster, each cluster with an ellipse that holds `level` of its Gaussian.

    Args:
        variables: The names of two columns. By default the pair that best separates the clusters.
    """
    interval_ends(level)
    if variables is None:
        columns = _telling_columns(fit)
    else:
        names = [variables] if isinstance(variables, str) else variables
        columns = [_varying_column(fit, "variables", name) for name in names]
    if len(columns) != 2 or columns[0] == columns[1]:
        raise ValueError("A scatter plot needs two different `variables`. For one, use `density`.")
    ax, labelled = style.axes(ax, (5.6, 4.4)), _has(fit, "z")
    labels = fit.labels if labelled else np.zeros(len(fit.data.row_names), int)
    sizes = np.bincount(labels)
    handles = style.scatter(ax, np.asarray(fit.data.values)[:, columns], labels, len(sizes))
    entries = [(handles[k], f"cluster {k} ({size:,})") for k, size in enumerate(sizes) if labelled]
    box = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "linewidth": 0.8}
    for k, (mean, covariance) in enumerate(_gaussians(fit, columns)):
        color = style.look(k).color if labelled else style.INK
        outline = ax.plot(*_ellipse(mean, covariance, level).T, color=color, linewidth=1.2)
        if labelled:
            ax.annotate(str(k), tuple(mean), ha="center", va="center", bbox=box | {"ec": color})
        elif k == 0:
            entries.append((outline[0], "components of the most probable draw"))
    if entries:
        style.legend(ax, entries, handletextpad=0.2)
    ax.set_xlabel(style.column_name(fit.data.column_names, columns[0]), **style.LITERAL)
    ax.set_ylabel(style.column_name(fit.data.column_names, columns[1]), **style.LITERAL)
    return ax


def density(
    fit: MixtureFit, ax: Axes | None = None, *, variable: Any = None, level: float = 0.95
) -> Axes:
    """One column's posterior mean density and pointwise band, over a histogram of the data.

    Args:
        variable: The column's name. By default the first that `clusters` would show.
    """
    interval_ends(level)
    j = _telling_columns(fit)[0] if variable is None else _varying_column(fit, "variable", variable)
    weights = fit._flat("weights")
    chosen = spaced(np.arange(len(weights)), _DENSITY_DRAWS)
    means = fit._flat("means")[chosen, :, j]
    deviations = np.sqrt(fit._flat("covariances")[chosen, :, j, j])
    values = np.asarray(fit.data.values)[:, j]
    values = values[~np.isnan(values)]
    margin = 0.1 * (np.ptp(values) or np.nanmedian(deviations))
    # The quantiles keep the curve smooth where the data are, however far off an outlier lies.
    even = np.linspace(values.min() - margin, values.max() + margin, 300)
    grid = np.union1d(even, np.quantile(values, np.linspace(0, 1, 100)))
    scores = (grid[:, None, None] - means) / deviations
    curves = np.nansum(weights[chosen] * np.exp(-(scores**2) / 2) / deviations, axis=-1).T

    ax = style.axes(ax)
    bins = int(np.clip(2.5 * len(values) ** 0.5, 10, 80))
    heights, edges = np.histogram(values, bins, density=True)
    bars = ax.stairs(heights, edges, fill=True, color=style.PALE)
    curve = density_band(ax, grid, curves / np.sqrt(2 * np.pi), level)
    ax.set(xlim=grid[[0, -1]], ylim=(0, 1.15 * ax.get_ylim()[1]), ylabel="density")
    ax.set_xlabel(style.column_name(fit.data.column_names, j), **style.LITERAL)
    style.legend(ax, [curve, (bars, "data")], loc="upper right")
    return ax


def overview(fit: MixtureFit) -> Figure:
    """One page of the plots that the fit's stored draws allow, with the verdict on convergence."""
    panels: dict[str, Any] = {}
    if fit.scaling.kept.sum() > 1:
        panels["Clusters"] = clusters
    if _has(fit, "weights", "means", "covariances"):
        panels["Density"] = density
    if _has(fit, "z"):
        panels["Co-clustering"] = coclustering
    panels |= {
        "Number of clusters": cluster_count,
        "Trace of the number of clusters": partial(trace, quantity="num_clusters"),
        "Trace of the log density": trace,
    }
    return page(fit, fit.summary(), panels)
