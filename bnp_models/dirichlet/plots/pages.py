"""The overview of any Dirichlet result."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from bnp_models.dirichlet.plots.densities import marginal, ternary
from bnp_models.dirichlet.plots.estimates import alphas, criteria
from bnp_models.dirichlet.plots.series import chosen
from bnp_models.plotting.draws import trace
from bnp_models.plotting.page import page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bnp_models.dirichlet.plots.series import Result


def overview(result: Result) -> Figure:
    """One page, with the verdict on convergence. A comparison shows its best mixture by BIC."""
    fitted = chosen(result)
    panels: dict[str, Any] = {} if fitted is result else {"Number of components": criteria}
    if len(fitted.data.table.column_names) > 2:
        panels["Compositions"] = ternary
    panels |= {"Largest part": marginal, "Estimates": alphas}
    if hasattr(fitted, "posterior"):
        panels["Trace of the total"] = partial(trace, quantity="total")
    return page(result, fitted.summary(), panels)
