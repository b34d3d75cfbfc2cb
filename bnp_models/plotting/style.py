"""Axes, colours paired with shapes, and the user's names as literal text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bnp_models.messages import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# For any text that may hold a user's name: `$x$` is not mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
INK, GREY, PALE, LIGHT_BLUE = "#1a1a1a", "#707070", "#d9d9d9", "#9ecae1"
# Okabe and Ito's colours. The cycles' lengths are coprime, so 63 series all differ.
_COLORS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#444444"
_MARKERS = "o^sDvPX<>"
_LINES = "-", "--", "-.", ":"
_MAX_NAME = 28
_MAX_POINTS = 4000
_MAX_LEGEND = 12


class Look(NamedTuple):
    """How one series is drawn: never by its colour alone."""

    color: str
    marker: str
    linestyle: Any


def look(series: int) -> Look:
    return Look(*(cycle[series % len(cycle)] for cycle in (_COLORS, _MARKERS, _LINES)))


def axes(ax: Axes | None, size: tuple[float, float] = (5.2, 3.6)) -> Axes:
    """The given axes, or those of a new figure of this size."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def short(name: Any) -> str:
    """A name on one line. A long one loses its middle, since names often differ at their ends."""
    text = " ".join(str(name).split())
    half = _MAX_NAME // 2
    return text if len(text) <= _MAX_NAME else f"{text[: half - 1]}…{text[-half:]}"


def column_name(names: pd.Index, position: int) -> str:
    prefix = "column " if isinstance(names, pd.RangeIndex) else ""
    return prefix + short(names[position])


def position_of(option: str, name: Any, names: Iterable[Any]) -> int:
    """Where an option's value is among the names that it may take."""
    choices = list(names)
    if name not in choices:
        raise ValueError(f"`{option}` names {name!r}, which is not among {listed(choices, 20)}.")
    return choices.index(name)


def share_of(shown: int, total: int, noun: str) -> str:
    """An axis label that owns up to a subset."""
    return f"{total:,} {noun}" if shown == total else f"{shown:,} of {total:,} {noun}"


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """A legend of artists and their literal labels, the first dozen if there are more."""
    if len(entries) > _MAX_LEGEND:
        options["title"] = f"first {_MAX_LEGEND} of {len(entries):,}"
    handles, labels = zip(*entries[:_MAX_LEGEND], strict=True)
    options = {"fontsize": "small", "title_fontsize": "small", "edgecolor": "none"} | options
    # The labels go in afterwards, as matplotlib 3.9 drops those that start with an underscore.
    box = ax.legend(handles, ["-"] * len(handles), **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)


def scatter(ax: Axes, points: np.ndarray, labels: np.ndarray, count: int) -> list[Any]:
    """Draw the finite points of `count` series, and return a legend's artist for each.

    Large series are thinned by one common factor, but none to fewer than 20 points.
    """
    from matplotlib.lines import Line2D

    finite = np.isfinite(points).all(axis=1) & (labels < count)
    total = max(int(finite.sum()), 1)
    size = float(np.clip(60 / total**0.5, 2, 4.5))
    rng, handles = np.random.default_rng(0), []
    for series in range(count):
        rows = rng.permutation(np.flatnonzero(finite & (labels == series)))
        rows = rows[: max(20, len(rows) * _MAX_POINTS // total)]
        color, marker, _ = look(series)
        style: dict[str, Any] = {"color": color, "marker": marker, "linestyle": "none"}
        ax.plot(*points[rows].T, markersize=size, markeredgewidth=0, alpha=0.75, **style)
        handles.append(Line2D([], [], markersize=5, **style))
    if total > _MAX_POINTS:
        ax.set_title(f"a sample of {total:,} rows", loc="right", fontsize="x-small", color=GREY)
    return handles
