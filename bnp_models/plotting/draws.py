"""Plots of any sampler's draws."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bnp_models import partitions
from bnp_models.intervals import interval_ends
from bnp_models.partitions.draws import spaced
from bnp_models.plotting.heatmap import arrange, heatmap
from bnp_models.plotting.style import (
    GREY,
    INK,
    LIGHT_BLUE,
    LITERAL,
    axes,
    legend,
    look,
    position_of,
    short,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bnp_models.inference.clustering import ClusteringFit
    from bnp_models.inference.fit import Fit

_MAX_BARS = 80
_MAX_TRACED = 1000
_MAX_PARTITIONS = 4000


def count_posterior(ax: Axes | None, draws: Any, label: str, level: float) -> Axes:
    """Bars of a count's probabilities, hollow outside its central interval."""
    from matplotlib.ticker import MaxNLocator

    counts = np.ravel(draws).astype(int)
    shares = [0.001, *interval_ends(level).values(), 0.999]
    first, low, high, last = np.quantile(counts, shares, method="inverted_cdf")
    first, last = min(first, low), max(last, high)
    width = (last - first) // _MAX_BARS + 1
    inside = counts[(counts >= first) & (counts <= last)]
    heights = np.bincount((inside - first) // width) / (len(counts) * width)
    starts = first + width * np.arange(len(heights))
    fills = np.where((starts + width > low) & (starts <= high), LIGHT_BLUE, "white").tolist()
    ax = axes(ax)
    middles = starts + (width - 1) / 2
    bars = ax.bar(middles, heights, 0.8 * width, color=fills, ec=look(0).color, linewidth=0.6)
    bars[fills.index(LIGHT_BLUE)].set_label(f"{level * 100:g}% interval: {low} to {high}")
    ax.axvline(counts.mean(), color=INK, ls="--", linewidth=1, label=f"mean {counts.mean():,.2f}")
    ax.update_datalim([(max(first - 1.4, -0.5), 0), (last + 1.4, 1.25 * heights.max())])
    ax.autoscale_view()
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=label, ylabel="posterior probability")
    legend(ax, list(zip(*ax.get_legend_handles_labels(), strict=True)), loc="upper right")
    return ax


def band(ax: Axes, x: Any, middle: Any, lower: Any, upper: Any, series: int = 0) -> Any:
    """A curve within its interval. Returns a legend's artist."""
    color, _, linestyle = look(series)
    area = ax.fill_between(x, lower, upper, color=color, alpha=0.22, linewidth=0, zorder=2)
    return area, *ax.plot(x, middle, color=color, linestyle=linestyle)


def density_band(ax: Axes, x: np.ndarray, curves: np.ndarray, level: float) -> tuple[Any, str]:
    """The mean of a density's draws, within its pointwise interval. Returns a legend's entry."""
    ends = np.quantile(curves, list(interval_ends(level).values()), axis=0)
    return band(ax, x, curves.mean(axis=0), *ends), f"posterior mean, {level * 100:g}% band"


def cluster_count(fit: ClusteringFit, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """The posterior of the number of clusters, with its mean and central interval."""
    if "num_clusters" not in fit.posterior:
        raise ValueError("The groups were given, so their number has no posterior.")
    return count_posterior(ax, fit.posterior["num_clusters"], "number of clusters", level)


def coclustering(fit: ClusteringFit, ax: Axes | None = None, *, side: Any = None) -> Axes:
    """The probability that two rows share a cluster, in the order of `fit.labels`.

    Args:
        side: Categories to show beside the rows: one label a row, or a DataFrame of such columns.
    """
    rows = arrange(fit.label_table(), side, "rows")
    draws = spaced(fit._partition_draws()[:, rows.positions], _MAX_PARTITIONS)
    return heatmap(ax, partitions.coclustering(draws), rows, "P(same cluster)", top=1)


def trace(fit: Fit, ax: Axes | None = None, *, quantity: str = "log_density") -> Axes:
    """The chains side by side, each with its mean. `quantity` is a row of the summary."""
    scalars = {str(n): v.to_numpy() for n, v in fit.posterior.items() if v.ndim == 2}
    scalars["log_density"] = fit._datasets["sample_stats"]["lp"].to_numpy()
    if quantity not in scalars:
        scalars |= fit._quantities()
    chains = list(scalars.values())[position_of("quantity", quantity, scalars)]
    ax, (num_chains, length) = axes(ax), chains.shape
    shown = spaced(np.arange(length), _MAX_TRACED)
    for chain, values in enumerate(chains):
        color = look(0).color if chain % 2 == 0 else GREY
        ax.plot(chain + shown / length, values[shown], color=color, linewidth=0.5)
    starts = np.arange(num_chains)
    ax.hlines(chains.mean(axis=1), starts, starts + 1, color=INK, linewidth=1.5, zorder=3)
    named = spaced(starts, 16)
    ax.set_xticks(named + 0.5, map(str, named))
    ax.set_xticks(starts[1:], minor=True)
    ax.tick_params("x", which="major", length=0)
    ax.grid(True, which="minor", axis="x", color=INK, linewidth=0.5)
    if chains.dtype.kind in "iu":
        ax.locator_params("y", integer=True, min_n_ticks=1)
    ax.set(xlim=(0, num_chains), xlabel=f"chain ({length:,} draws each)")
    ax.set_ylabel(short(quantity), **LITERAL)
    return ax
