"""The one place that knows ArviZ, whose 0.23 and 1.x releases differ."""

import warnings
from types import ModuleType
from typing import Any

import numpy as np
import xarray as xr

# Those of Vehtari et al. (2021). ArviZ's default depends on its release and on its settings.
_TAILS = (0.05, 0.95)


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


def import_statistics() -> Any:
    """ArviZ's diagnostics for plain arrays, which load without its plots."""
    from arviz_stats.base import array_stats

    return array_stats


def convergence_figures(draws: np.ndarray) -> dict[str, float]:
    """Rank-normalised split R-hat, ESS and the mean's Monte Carlo error, for (chain, draw)."""
    statistics = import_statistics()
    # ArviZ wants two chains for R-hat, so compare a lone chain's halves.
    halves = draws[:, draws.size % 2 :].reshape(2, -1) if len(draws) == 1 else draws
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "mcse": float(statistics.mcse(draws, method="mean")),
            "ess_bulk": float(statistics.ess(draws, method="bulk")),
            "ess_tail": float(statistics.ess(draws, method="tail", prob=_TAILS)),
            "r_hat": float(statistics.rhat(halves)),
        }
