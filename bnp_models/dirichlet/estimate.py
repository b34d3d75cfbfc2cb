"""A point estimate of alpha."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bnp_models.dirichlet import plots
from bnp_models.dirichlet.ascent import Penalty
from bnp_models.dirichlet.data import Compositions
from bnp_models.dirichlet.distributions import Dirichlet
from bnp_models.dirichlet.outline import tally_of
from bnp_models.dirichlet.penalties import describe_penalty
from bnp_models.dirichlet.records import PointResult
from bnp_models.inference.summary import Summary
from bnp_models.intervals import interval_ends


def data_facts(data: Compositions, model: str = "{}") -> dict[str, Any]:
    """The head of a summary. The distribution's name goes into `model`."""
    reading = data.reading
    facts = {
        "model": model.format("Dirichlet-multinomial" if reading.counts else "Dirichlet"),
        "rows": len(data.table.row_names),
        "parts": [str(name) for name in data.table.column_names],
    }
    if reading.allows_zeros and not reading.counts:
        meaning = "absent" if reading.absent else "below the detection limit"
        facts["zeros"] = f"{tally_of(data).zeros.sum():.0f}, {meaning}"
    if data.group_names is not None:
        facts["groups"] = [str(name) for name in data.group_names]
    return facts


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(PointResult):
    """The result of `dirichlet.fit`. With groups, the figures have a first axis for `groups`.

    Attributes:
        alpha: The estimate, in the order of `parts`. A part that never occurs has 0.
        standard_errors: From the observed information, with any prior's added.
        converged: Whether the relative error is estimated to be at most 1e-6.
        iterations: Newton steps and calls of the fixed-point map.
        log_likelihood: Of the closed rows, with their weights and without the prior.
    """

    alpha: np.ndarray
    standard_errors: np.ndarray
    converged: Any
    iterations: Any
    log_likelihood: Any
    method: str
    data: Compositions
    penalty: Penalty
    kind = "dirichlet estimate"
    plot = plots.overview

    @property
    def parts(self) -> pd.Index:
        return self.data.table.column_names

    @property
    def groups(self) -> pd.Index | None:
        return self.data.group_names

    @property
    def distribution(self) -> Dirichlet:
        """The Dirichlet at the estimate."""
        return Dirichlet(self.alpha)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Each alpha, its standard error, a Wald interval for its log, and the mean proportion."""
        log_errors = self.standard_errors / np.where(self.alpha > 0, self.alpha, 1.0)
        with np.errstate(over="ignore"):
            ends = {
                name: self.alpha * np.exp(ndtri(share) * log_errors)
                for name, share in interval_ends(level).items()
            }
        mean = self.alpha / self.alpha.sum(axis=-1, keepdims=True)
        columns = {"alpha": self.alpha, "se": self.standard_errors, **ends, "mean": mean}
        index = self.parts.to_flat_index()
        if self.groups is not None:
            index = pd.MultiIndex.from_product([self.groups, index], names=["group", "part"])
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    @property
    def verdict(self) -> str:
        failed = np.flatnonzero(np.logical_not(self.converged))
        if not len(failed):
            return "Converged: the estimated relative error is at most 1e-6."
        others = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
        remedy = (
            "The data may not determine alpha: add a prior, such as `pseudo_count=`."
            if self.method == "newton"
            else 'Use `method="newton"`.'
        )
        return (
            f"NOT CONVERGED: the estimate{self.data.of_group(failed[0])}{others} may be off by "
            f"more than 1e-6. Do not report it. {remedy}"
        )

    def summary(self) -> Summary:
        """The estimates with 95% intervals, and a verdict on convergence."""
        facts = data_facts(self.data) | {
            "prior": describe_penalty(self.penalty),
            "method": self.method,
            "iterations": int(np.max(self.iterations)),
            "log_likelihood": float(np.sum(self.log_likelihood)),
        }
        arrays = {"alpha": self.alpha, "standard_errors": self.standard_errors}
        return Summary(facts, self.table(), bool(np.all(self.converged)), self.verdict, arrays)

    def __repr__(self) -> str:
        alpha = np.array2string(self.alpha, precision=4, threshold=12)
        state = "" if np.all(self.converged) else ", NOT CONVERGED"
        return f"<Estimate: alpha {alpha}{state}; see .summary()>"
