"""Predictive checks, for any model."""

from typing import Any, Protocol

import numpy as np
import pandas as pd
import xarray as xr

from bnp_models.intervals import interval_ends


class Checks(Protocol):
    """The functions of a model's module of checks."""

    def log_likelihood(self, fit: Any, draws: xr.Dataset) -> xr.DataArray: ...

    def simulate(self, fit: Any, num_draws: int, *, prior: bool, seed: int) -> list[Any]: ...

    def observed_table(self, fit: Any) -> Any: ...

    def check_statistics(self, table: Any) -> dict[str, float]: ...


def compare_with_replicates(
    observed: dict[str, float], replicates: list[dict[str, float]]
) -> pd.DataFrame:
    """A replicate in which a statistic is undefined is left out of that statistic's row."""
    seen = pd.Series(observed, dtype=float)
    drawn = pd.DataFrame(replicates, columns=seen.index, dtype=float)
    ends = {n: drawn.quantile(q, interpolation="nearest") for n, q in interval_ends(0.95).items()}
    # Ties count half, so that a statistic that the model always reproduces is not flagged.
    tied = np.isclose(drawn, seen, rtol=1e-12, atol=0)
    above = ((drawn > seen) & ~tied).sum() + tied.sum(axis=0) / 2
    p_value = (above / drawn.count()).where(seen.notna())
    return pd.DataFrame({"observed": seen, "mean": drawn.mean(), **ends, "p_value": p_value})
