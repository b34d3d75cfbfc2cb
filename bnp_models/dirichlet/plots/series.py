"""Every kind of result as the same thing to draw: some Dirichlets, and the rows of each."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnp_models.dirichlet.data import Compositions
from bnp_models.plotting.style import short

if TYPE_CHECKING:
    from bnp_models.dirichlet.estimate import Estimate
    from bnp_models.dirichlet.mixtures.comparison import MixtureComparison
    from bnp_models.dirichlet.mixtures.result import Mixture
    from bnp_models.dirichlet.posterior import DirichletFit

    Result = Estimate | Mixture | MixtureComparison | DirichletFit

_MAX_SERIES = 12


class Series(NamedTuple):
    """The groups or components to draw, or the one Dirichlet.

    Attributes:
        alpha: Series by parts.
        labels: Each row's series. A row of one that is left out has a label past the last.
        title: For a legend, if some series are left out.
        weights: For a mixture.
        draws: For a posterior: draws by parts.
    """

    data: Compositions
    alpha: np.ndarray
    names: list[str]
    labels: np.ndarray
    title: str | None = None
    weights: np.ndarray | None = None
    draws: np.ndarray | None = None

    def largest_parts(self, count: int) -> np.ndarray:
        """The positions of the parts with the greatest mean shares, in the table's order."""
        shares = np.average(self.alpha / self.alpha.sum(axis=1, keepdims=True), 0, self.weights)
        return np.sort(np.argsort(-shares, kind="stable")[:count])


def chosen(result: Any) -> Any:
    """A comparison stands for its best mixture."""
    return result.best() if hasattr(result, "fits") else result


def series_of(result: Result) -> Series:
    # The result classes import the plots, so they are told apart by what they hold.
    fitted = chosen(result)
    data, alpha = fitted.data, np.atleast_2d(fitted.alpha)
    if hasattr(fitted, "weights"):
        names = [f"cluster {k} ({weight:.0%})" for k, weight in enumerate(fitted.weights)]
        return Series(data, alpha, names, fitted.labels, weights=fitted.weights)
    if data.groups is not None:
        names = [short(name) for name in data.group_names[:_MAX_SERIES]]
        title = f"first {len(names)} of {len(alpha):,}" if len(names) < len(alpha) else None
        return Series(data, alpha[:_MAX_SERIES], names, data.groups, title)
    series = Series(data, alpha, ["data"], np.zeros(len(data.table.row_names), int))
    if hasattr(fitted, "posterior"):
        return series._replace(draws=fitted.posterior["alpha"].to_numpy().reshape(-1, alpha.size))
    return series
