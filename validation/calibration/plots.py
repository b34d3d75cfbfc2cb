"""Rank plots: each quantity's distribution function of ranks, less the uniform one."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bnp_models.plotting.style import GREY, PALE, look
from validation.calibration import uniformity
from validation.calibration.case import Calibration

_COLUMNS = 4


def _draw_panel(ax: Axes, quantity: str, calibrations: list[Calibration], level: float) -> None:
    num_replicates, num_draws = calibrations[0].num_replicates, calibrations[0].num_draws
    quantiles = np.linspace(0, 1, num_draws + 2)

    def excess(cumulative_counts: np.ndarray) -> np.ndarray:
        return np.append(0, cumulative_counts / num_replicates) - quantiles

    for band_level, color in ((level, "#efefef"), (0.05, PALE)):
        low, high = uniformity.band(num_replicates, num_draws, band_level)
        label = "95% of curves" if band_level == 0.05 else "passes"
        ax.fill_between(quantiles, excess(low), excess(high), color=color, lw=0, label=label)
    ax.axhline(0, color=GREY, linewidth=0.5)
    for series, calibration in enumerate(calibrations):
        if quantity in calibration.ranks:
            color, _, style = look(series)
            curve = excess(uniformity.cumulative_counts(calibration.ranks[quantity], num_draws))
            ax.plot(quantiles, curve, color=color, ls=style, lw=1, label=calibration.case.name)
    ax.set_title(quantity, fontsize="medium")
    ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    ax.spines[["top", "right"]].set_visible(False)


def rank_plot(calibrations: list[Calibration], level: float) -> Figure:
    """A panel a quantity and a curve a case. A curve that leaves the outer band has failed."""
    quantities = list(dict.fromkeys(name for each in calibrations for name in each.ranks))
    num_rows = math.ceil(len(quantities) / _COLUMNS)
    figure = Figure((8, 1 + 1.25 * num_rows), layout="constrained")
    panels = figure.subplots(num_rows, _COLUMNS, sharex=True, sharey=True, squeeze=False).ravel()
    entries: dict[str, Artist] = {}
    for ax, quantity in zip(panels, quantities, strict=False):
        _draw_panel(ax, quantity, calibrations, level)
        artists, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, artists, strict=True))
    for ax in panels[len(quantities) :]:
        ax.remove()
    figure.legend(
        handles=entries.values(),
        loc="outside upper center",
        ncols=_COLUMNS,
        frameon=False,
        fontsize="small",
    )
    replicates = calibrations[0].num_replicates
    figure.supxlabel(f"fractional rank of the truth, in {replicates} replicates", size="medium")
    figure.supylabel("ECDF less uniform", size="medium")
    return figure
