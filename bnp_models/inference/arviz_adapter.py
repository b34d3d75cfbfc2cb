"""The one place that knows ArviZ, whose 0.23 and 1.x releases differ."""

import warnings
from types import ModuleType
from typing import Any

import numpy as np
import xarray as xr


def import_arviz() -> ModuleType:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        import arviz
    return arviz


def to_idata(groups: dict[str, xr.Dataset]) -> Any:
    """An `InferenceData` on ArviZ 0.23, and a `DataTree` on 1.x."""
    arviz = import_arviz()
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)
    return xr.DataTree.from_dict(groups)


def convergence_figures(draws: np.ndarray) -> dict[str, float]:
    """Rank-normalised split R-hat, ESS and the mean's Monte Carlo error, for (chain, draw)."""
    arviz = import_arviz()

    def figure(function: Any, draws: np.ndarray, **options: str) -> float:
        return float(function(xr.Dataset({"x": (("chain", "draw"), draws)}), **options)["x"])

    # ArviZ wants two chains for R-hat, so compare a lone chain's halves.
    halves = draws[:, draws.size % 2 :].reshape(2, -1) if len(draws) == 1 else draws
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "mcse": figure(arviz.mcse, draws, method="mean"),
            "ess_bulk": figure(arviz.ess, draws, method="bulk"),
            "ess_tail": figure(arviz.ess, draws, method="tail"),
            "r_hat": figure(arviz.rhat, halves),
        }
