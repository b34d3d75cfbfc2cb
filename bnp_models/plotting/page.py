"""Several plots on one page, under the verdict on convergence."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bnp_models.plotting.style import GREY, LITERAL, look

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bnp_models.inference.summary import Summary


def page(result: Any, summary: Summary, panels: dict[str, Callable[..., Any]]) -> Figure:
    """Draw `plot(result, ax)` under each title, in rows of two or three."""
    from matplotlib import pyplot
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down = -(-len(panels) // across)
    layout = ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.07)
    figure = pyplot.figure(figsize=(4.8 * across, 4 * down + 0.8), layout=layout)
    # A subfigure each, so that one panel's long names do not squeeze its neighbours.
    cells = figure.subfigures(down, across, squeeze=False).flat
    try:
        for cell, (title, plot) in zip(cells, panels.items(), strict=False):
            plot(result, cell.subplots())
            cell.suptitle(title, fontsize="medium", fontweight="bold")
    except BaseException:
        pyplot.close(figure)  # or a notebook would show the unfinished page
        raise
    model = summary.facts["model"]
    figure.suptitle(model[0].upper() + model[1:], fontsize="x-large")
    figure.supxlabel(
        textwrap.fill(summary.verdict, 62 * across, max_lines=3),
        fontsize="small",
        color=GREY if summary.converged else look(4).color,
        fontweight="normal" if summary.converged else "bold",
        **LITERAL,
    )
    return figure
