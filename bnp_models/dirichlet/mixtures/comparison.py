"""Mixtures with different numbers of components, side by side."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bnp_models.dirichlet import plots
from bnp_models.dirichlet.estimate import data_facts
from bnp_models.dirichlet.mixtures.result import Mixture
from bnp_models.inference.result import Result
from bnp_models.inference.summary import Summary
from bnp_models.messages import check_choice


@dataclass(frozen=True, repr=False, eq=False)
class MixtureComparison(Result):
    """The result of `dirichlet.compare_mixtures`.

    Attributes:
        fits: By number of components. None where every start collapsed.
    """

    fits: dict[int, Mixture | None]
    kind = "dirichlet mixture comparison"
    plot = plots.overview

    def _record(self) -> dict[str, Any]:
        """The fits share their data, which is saved once."""
        fits = [fit and fit._record() | {"data": None} for fit in self.fits.values()]
        return {"data": self.best().data, "sizes": list(self.fits), "fits": fits}

    @classmethod
    def _from_record(cls, record: dict[str, Any], groups: dict[str, xr.Dataset]) -> Self:
        data = {"data": record["data"]}
        fits = [fit and Mixture._from_record(fit | data, groups) for fit in record["fits"]]
        return cls(dict(zip(record["sizes"], fits, strict=True)))

    def table(self) -> pd.DataFrame:
        """Lower is better for "aic" and "bic", and higher for "log_evidence"."""
        names = ["log_likelihood", "aic", "bic", "log_evidence"]
        rows = [[getattr(fit, name, np.nan) for name in names] for fit in self.fits.values()]
        table = pd.DataFrame(rows, pd.Index(self.fits, name="components"), names)
        return table.dropna(axis=1, how="all")

    def best(self, criterion: str = "bic") -> Mixture:
        """By "bic", "aic" or, under a Gamma prior, "log_evidence"."""
        table = self.table().drop(columns="log_likelihood")
        check_choice("criterion", criterion, table)
        sign = -1 if criterion == "log_evidence" else 1
        fits = [fit for fit in self.fits.values() if fit is not None]
        return min(fits, key=lambda fit: np.nan_to_num(sign * getattr(fit, criterion), nan=np.inf))

    def summary(self) -> Summary:
        """The criteria for each number of components, and the best by BIC."""
        best = self.best()
        facts = data_facts(best.data, "{} mixtures") | {"best_by_bic": len(best.weights)}
        doubtful = next((fit for fit in self.fits.values() if fit and not fit.converged), best)
        return Summary(facts, self.table(), doubtful.converged, doubtful.verdict)

    def __repr__(self) -> str:
        return self.table().to_string(na_rep="-")
