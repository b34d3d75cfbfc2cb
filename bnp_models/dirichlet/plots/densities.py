"""Fitted densities over the data: one part's share, and three parts on a triangle."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaincinv, betaln, ndtr

from bnp_models.dirichlet.plots.series import series_of
from bnp_models.intervals import interval_ends
from bnp_models.partitions.draws import spaced
from bnp_models.plotting import style
from bnp_models.plotting.draws import density_band

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bnp_models.dirichlet.plots.series import Result

# The first part is at the left, the second at the right and the third at the top.
CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])
_DENSITY_DRAWS = 400


def _draw_triangle(ax: Axes, names: list[str]) -> None:
    for part, name in enumerate(names):
        own, after, before = np.roll(CORNERS, -part, axis=0)
        for share in (0.2, 0.4, 0.6, 0.8):
            start, end = (share * own + (1 - share) * other for other in (before, after))
            ax.plot(*np.transpose([start, end]), color="#e6e6e6", linewidth=0.5, zorder=0)
            # Each scale rises towards its own corner, and its numbers continue its grid lines.
            x, y = start + 0.05 * (before - after)
            ax.text(x, y, f"{share:.0%}", ha="center", va="center", size=7, color=style.GREY)
        x, y = own[0], own[1] + (0.03 if part == 2 else -0.075)
        ax.text(x, y, name, ha="center", va="bottom" if part == 2 else "top", **style.LITERAL)
    ax.plot(*CORNERS[[0, 1, 2, 0]].T, color=style.INK, linewidth=0.8, zorder=1)
    ax.set(xlim=(-0.08, 1.08), ylim=(-0.14, 0.96), aspect="equal")
    ax.set_axis_off()


def _draw_contours(ax: Axes, alpha: np.ndarray, levels: Sequence[float], series: int) -> None:
    """Outline the densest regions that hold these probabilities.

    The grid is of quantiles of the two stick-breaking Betas, so it suits any concentration, and
    each point's probability is known.
    """
    scores = np.linspace(-4.5, 4.5, 161)
    first, second = (
        np.clip(betaincinv(alpha[k], alpha[k + 1 :].sum(), ndtr(scores)), 1e-300, 1 - 1e-15)
        for k in (0, 1)
    )
    u, v = np.meshgrid(first, second)
    shares = np.stack([u, (1 - u) * v, (1 - u) * (1 - v)], axis=-1)
    heights = np.log(shares) @ (alpha - 1)
    masses = np.exp(-np.add.outer(scores**2, scores**2) / 2)
    tails = 1 - np.asarray(levels)
    cuts = np.quantile(heights, tails, weights=masses, method="inverted_cdf")
    color, _, linestyle = style.look(series)
    x, y = np.moveaxis(shares @ CORNERS, -1, 0)
    ax.contour(x, y, heights, np.unique(cuts), colors=color, linewidths=1, linestyles=[linestyle])


def ternary(
    result: Result,
    ax: Axes | None = None,
    *,
    parts: Sequence[Any] | None = None,
    levels: Sequence[float] = (0.5, 0.8, 0.95),
) -> Axes:
    """The rows on a triangle, with contours for each group or component.

    Args:
        parts: The names of three parts. By default the largest. Three of more are rescaled to sum
            to 1, which leaves them Dirichlet on their own alphas.
        levels: The probability within each contour. A posterior is drawn at its mean alpha.
    """
    from matplotlib.lines import Line2D

    for level in levels:
        interval_ends(level)
    series = series_of(result)
    names = series.data.table.column_names
    if parts is None:
        columns = series.largest_parts(3).tolist()
    else:
        columns = [style.position_of("parts", part, names) for part in parts]
    if len(columns) != 3 or len(set(columns)) != 3:
        raise ValueError("A ternary plot needs three different `parts`. For two, use `marginal`.")
    ax, count = style.axes(ax, (5.4, 4.8)), len(series.names)
    _draw_triangle(ax, [style.column_name(names, column) for column in columns])
    shares = series.data.proportions[:, columns]
    with np.errstate(invalid="ignore"):
        points = shares / shares.sum(axis=1, keepdims=True) @ CORNERS
    points[series.data.row_weights == 0] = np.nan
    handles = style.scatter(ax, points, series.labels, count)
    for k, alpha in enumerate(series.alpha[:, columns]):
        if len(levels) and alpha.min() > 0:
            _draw_contours(ax, alpha, levels, k)
            line = Line2D([], [], color=style.look(k).color, ls=style.look(k).linestyle, lw=1)
            handles[k] = handles[k], line
    entries = list(zip(handles, series.names, strict=True))
    if count > 1:
        place = {"loc": "upper left", "bbox_to_anchor": (0.68, 1), "frameon": False}
        style.legend(ax, entries, title=series.title, **place)
    notes = [f"contours hold\n{', '.join(f'{100 * p:g}%' for p in levels)}"] if len(levels) else []
    if notes and series.data.reading.counts:
        notes.append("of the underlying\nprobabilities")
    if len(names) > 3:
        notes.append(f"3 of {len(names):,} parts,\nrescaled")
    ax.text(-0.06, 0.92, "\n".join(notes), va="top", size="small", color=style.GREY)
    return ax


def _beta_densities(alpha: np.ndarray, part: int, x: np.ndarray) -> np.ndarray:
    """A curve for each row of `alpha`. It is 0 where the part is never or always there."""
    a, b = alpha[:, [part]], np.delete(alpha, part, axis=1).sum(axis=1, keepdims=True)
    return np.exp((a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - betaln(a, b))


def marginal(
    result: Result, ax: Axes | None = None, *, part: Any = None, level: float = 0.95
) -> Axes:
    """The fitted density of one part's share over a histogram, with a band for a posterior.

    Each group's or component's curve is scaled by its weight. Where zeros mean absent parts, the
    histogram is of the rows that have every part.

    Args:
        part: Its name. By default the largest.
    """
    interval_ends(level)
    series = series_of(result)
    data, names = series.data, series.data.table.column_names
    j = series.largest_parts(1)[0] if part is None else style.position_of("part", part, names)
    usable = data.present.all(axis=1) if data.reading.absent else data.present.any(axis=1)
    usable &= (data.row_weights > 0) & (series.labels < len(series.names))
    shares, row_weights = data.proportions[usable, j], data.row_weights[usable]
    low, high = (shares.min(), shares.max()) if usable.any() else (0, 1)
    margin = 0.15 * (high - low) or 0.5
    grid = np.linspace(max(low - margin, 0), min(high + margin, 1), 402)[1:-1]

    ax, top = style.axes(ax), 0.0
    entries: list[tuple[Any, str]] = []
    if usable.any():
        bins = int(np.clip(1.5 * len(shares) ** 0.5, 8, 60))
        span = (low, high) if high > low else (0, 1)
        heights, edges = np.histogram(shares, bins, span, weights=row_weights, density=True)
        bars, top = ax.stairs(heights, edges, fill=True, color=style.PALE), heights.max()
        entries.append((bars, "rows with every part" if data.reading.absent else "data"))
    if series.draws is not None:
        curves = _beta_densities(spaced(series.draws, _DENSITY_DRAWS), j, grid)
        entries.append(density_band(ax, grid, curves, level))
        total = curves.mean(axis=0)
    else:
        weights = series.weights
        if weights is None:
            totals = np.bincount(series.labels[usable], row_weights, len(series.names)) + 1e-300
            weights = totals / totals.sum()
        curves = weights[:, None] * _beta_densities(series.alpha, j, grid)
        total = curves.sum(axis=0)
        entries.append((ax.plot(grid, total, color=style.INK, linewidth=1)[0], "fit"))
        for k, curve in enumerate(curves if len(curves) > 1 else []):
            line = ax.plot(grid, curve, markevery=(7 * k, 50), ms=4, **style.look(k)._asdict())
            entries.append((line[0], series.names[k]))
    # A density can be infinite at 0 and 1, so its ends do not set the scale.
    ax.set(xlim=grid[[0, -1]], ylim=(0, 1.3 * max(top, total[8:-8].max()) or 1))
    ax.set_ylabel("density of the underlying probability" if data.reading.counts else "density")
    ax.set_xlabel(f"share of {style.column_name(names, j)}", **style.LITERAL)
    style.legend(ax, entries, title=series.title, loc="upper right")
    return ax
