"""Heatmaps whose rows are sorted into clusters, with the user's own categories at the side."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bnp_models.partitions.draws import spaced
from bnp_models.plotting.style import GREY, INK, LITERAL, axes, look, share_of, short
from bnp_models.tables.side_columns import take_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More rows than this would each be thinner than a printed dot.
MAX_ROWS = 400
_MAX_NAMES = 45
_MAX_LANES = 20
_MAX_SHADES = 20
_LANE_WIDTH = 0.032


class Rows(NamedTuple):
    """The rows that a heatmap shows, from the top.

    Attributes:
        positions: In the user's table.
        blocks: Each row's cluster or group, by name.
        lanes: The name of each side category, and which rows have it.
    """

    positions: np.ndarray
    names: pd.Index
    blocks: pd.Series
    lanes: list[tuple[str, np.ndarray]]
    caption: str


def _categories(side: Any, rows: pd.Index) -> list[tuple[np.ndarray, pd.Index]]:
    """The codes and names of each side column. A missing label has the code -1."""
    if side is None:
        return []
    columns = [c for _, c in side.items()] if isinstance(side, pd.DataFrame) else [side]
    found = []
    for column in columns:
        if np.shape(column) != (len(rows),):
            raise ValueError(
                f"`side` needs one label for each of the {len(rows)} rows, or a DataFrame of such "
                f"columns, but its shape is {np.shape(side)}."
            )
        _, (aligned,) = take_columns(pd.DataFrame(index=rows), side=column)
        found.append(pd.factorize(pd.Series(aligned), sort=True))
    if (count := sum(len(names) for _, names in found)) > _MAX_LANES:
        raise ValueError(
            f"`side` has {count:,} categories, past the limit of {_MAX_LANES}. Merge some of them."
        )
    return found


def arrange(table: pd.DataFrame, side: Any, noun: str) -> Rows:
    """Sort a fit's `label_table` by cluster and then by `side`. Many rows are spaced out."""
    categories = _categories(side, table.index)
    order = np.lexsort([*(codes for codes, _ in reversed(categories)), table["cluster"]])
    shown = spaced(order, MAX_ROWS)
    lanes = [
        (short(name), codes[shown] == code)
        for codes, names in categories
        for code, name in enumerate(names)
    ]
    blocks = table["group" if "group" in table else "cluster"].iloc[shown]
    return Rows(shown, table.index[shown], blocks, lanes, share_of(len(shown), len(order), noun))


def _draw_lanes(ax: Axes, rows: Rows, width: int) -> np.ndarray:
    """A lane for each category, so that its place tells it as well as its colour does."""
    from matplotlib.colors import to_rgb

    count, step = len(rows.lanes), _LANE_WIDTH * width
    if count:
        picture = np.full((len(rows.positions), count, 3), 0.95)
        for lane, (_, members) in enumerate(rows.lanes):
            picture[members, lane] = to_rgb(look(lane).color)
        edges = step * (np.arange(count + 1) - count - 0.4)
        ax.imshow(picture, extent=(edges[0], edges[-1], len(picture), 0), interpolation="nearest")
        ax.vlines(edges[1:-1], 0, len(picture), color="white", linewidth=0.8)
        ax.set_xlim(edges[0], width)
    return step * (np.arange(count) - count + 0.1)


def _draw_blocks(ax: Axes, rows: Rows, width: int, square: bool) -> None:
    blocks, height = rows.blocks.to_numpy(), len(rows.positions)
    edges = np.r_[0, 1 + np.flatnonzero(blocks[1:] != blocks[:-1]), height]
    if not 2 < len(edges) <= _MAX_NAMES:
        return
    ax.hlines(edges[1:-1], ax.get_xlim()[0], width, color=GREY, linewidth=0.5)
    if square:
        ax.vlines(edges[1:-1], 0, height, color=GREY, linewidth=0.5)
    middles = (edges[:-1] + edges[1:]) / 2
    named: list[int] = []
    for block in np.argsort(-np.diff(edges), kind="stable"):  # the larger of two crowded blocks
        if np.all(np.abs(middles[named] - middles[block]) > height / 40):
            named.append(block)
    right = ax.secondary_yaxis("right")
    right.set_ticks(middles[named], [short(name) for name in blocks[edges[named]]], **LITERAL)
    right.tick_params(length=0, labelsize="small")
    right.set_ylabel(str(rows.blocks.name), fontsize="small")
    right.spines["right"].set_visible(False)


def _ticks(names: pd.Index) -> tuple[np.ndarray, list[str]]:
    names = names if len(names) <= _MAX_NAMES else names[:0]
    return np.arange(len(names)) + 0.5, [short(name) for name in names]


def _shading(top: float, whole: bool) -> tuple[Any, Any]:
    """White for 0. Past a `top` of 1 the shades darken fast, so that a count of 1 stays visible."""
    from matplotlib import colormaps, colors

    shades = np.vstack([[1, 1, 1, 1], colormaps["Blues"](np.linspace(0.12, 1, 8))])
    scale = colors.LinearSegmentedColormap.from_list("amounts", shades)
    norm = colors.PowerNorm(0.6 if top > 1 else 1, 0, top)
    if top > _MAX_SHADES:
        return scale, colors.SymLogNorm(1, vmin=0, vmax=top)
    if not whole or top % 1:
        return scale, norm
    return colors.ListedColormap(scale(norm(np.arange(top + 1)))), colors.Normalize(-0.5, top + 0.5)


def heatmap(
    ax: Axes | None,
    values: np.ndarray,
    rows: Rows,
    label: str,
    *,
    columns: pd.Index | None = None,
    top: float | None = None,
) -> Axes:
    """Draw values from 0 (white) to `top`. Without `columns` they are the rows again.

    NaN is left blank, and an arrow on the scale owns up to values past `top`, infinity included.
    """
    from matplotlib import patches, ticker

    if top is not None and not 0 < top < np.inf:
        raise ValueError(f"`top` must be a positive number, got {top}.")
    ax, square = axes(ax, (6.4, 5.4)), columns is None
    height, width = values.shape
    known = values[np.isfinite(values)]
    top = top or float(known.max(initial=0)) or 1.0
    whole = bool(np.all(known % 1 == 0))
    scale, norm = _shading(top, whole)
    extent = 0, width, height, 0
    image = ax.imshow(np.minimum(values, top), scale, norm, extent=extent, interpolation="nearest")
    lanes = _draw_lanes(ax, rows, width)
    ax.set_aspect("auto")  # a fixed aspect makes the layout clip labels
    _draw_blocks(ax, rows, width, square)
    ax.spines[:].set_visible(False)
    ax.add_patch(
        patches.Rectangle((0, 0), width, height, fill=False, ec=INK, lw=0.6, clip_on=False)
    )

    places, names = _ticks(rows.names if columns is None else columns)
    names = [*(name for name, _ in rows.lanes), *names]
    ax.set_xticks(np.r_[lanes, places], names, rotation=90, **LITERAL)
    ax.set_yticks(*_ticks(rows.names), **LITERAL)
    for axis, count in (("x", len(names)), ("y", height)):
        ax.tick_params(axis, length=0, labelsize=6 if count > 25 else 8)  # type: ignore[arg-type]
    ax.grid(False)
    ax.set_ylabel(rows.caption)
    ticks = ticker.MaxNLocator(7, integer=whole, steps=[1, 2, 5, 10])
    length, extend = (
        0.25 if whole and top < 3 else 0.6,
        "max" if np.any(values > top) else "neither",
    )
    bar = ax.figure.colorbar(image, ax=ax, shrink=length, ticks=ticks, extend=extend)
    if top > _MAX_SHADES:
        bar.set_ticks(ticker.SymmetricalLogLocator(linthresh=1, base=10))
        bar.ax.yaxis.set_major_formatter("{x:,g}")
    bar.set_label(label, fontsize="small")
    bar.ax.tick_params(labelsize="small")
    return ax
