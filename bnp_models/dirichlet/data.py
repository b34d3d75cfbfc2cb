"""Checking a table of proportions or counts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logsumexp

from bnp_models.tables.bookkeeping import checked_table
from bnp_models.tables.checks import check_counts, refuse_cells
from bnp_models.tables.side_columns import amounts_by_row, number_groups, take_columns
from bnp_models.tables.table import Table, name_at

# A row's sum may always be off by this share, and by more if its few decimals explain that.
_SUM_TOLERANCE = 0.02
_ZEROS = (
    "A zero has no logarithm, so say what it means. If the part is absent, pass `absent=True`. "
    "If it is below a detection limit, pass `detection_limit=`, in the table's units. If the rows "
    "are counts, pass `counts=True`, or `totals=` for shares of known numbers of items."
)


@dataclass(frozen=True)
class Reading:
    """How to read a table's cells. `dirichlet.fit` describes the fields."""

    absent: bool = False
    detection_limit: Any = None
    counts: bool = False
    normalize: bool = False
    log: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.counts, bool | np.bool_):
            raise ValueError("`counts` is True or False. For each row's size, pass `totals=`.")
        if self.absent + (self.detection_limit is not None) + self.counts > 1:
            raise ValueError("Choose only one of `absent=True`, `detection_limit=` and counts.")
        if self.log and self.allows_zeros:
            raise ValueError("`log=True` is for proportions without zeros.")

    @property
    def allows_zeros(self) -> bool:
        return self.absent or self.detection_limit is not None or self.counts


@dataclass(frozen=True)
class Compositions:
    """Checked rows.

    Attributes:
        table: The counts, or else the logs of the cells, with -inf for a zero.
        log_sums: The log of each row's sum, which closes it. Zeros for counts.
        limits: Each part's detection limit as a proportion, if there are any.
        groups: Each row's position in `group_names`, if there are groups.
    """

    table: Table
    log_sums: np.ndarray
    reading: Reading
    limits: np.ndarray | None = None
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    group_names: pd.Index | None = None

    @cached_property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.log_sums)) if self.weights is None else self.weights

    @property
    def logs(self) -> np.ndarray:
        """The logs of the closed rows, for a table that is not of counts."""
        return self.table.values - self.log_sums[:, None]

    @property
    def present(self) -> np.ndarray:
        return self.table.values > (0 if self.reading.counts else -np.inf)

    @property
    def proportions(self) -> np.ndarray:
        """The closed rows. A row of no counts stays zero."""
        if not self.reading.counts:
            return np.exp(self.logs)
        return self.table.values / np.maximum(self.table.values.sum(axis=1, keepdims=True), 1)

    @cached_property
    def _grouping(self) -> sparse.csc_array:
        starts = np.arange(len(self.log_sums) + 1, dtype=np.int32)
        return sparse.csc_array((self.row_weights, self.groups, starts))

    @property
    def group_weights(self) -> np.ndarray:
        weights = self.row_weights
        return weights.sum(keepdims=True) if self.groups is None else self._grouping.sum(axis=1)

    def sum_by_group(self, features: Any) -> Any:
        """Groups by features: the weighted sums of rows by features, dense or sparse."""
        if self.groups is None:
            return (self.row_weights @ features)[None]
        sums = self._grouping @ features
        return sums.toarray() if sparse.issparse(sums) else sums

    def of_group(self, group: int) -> str:
        """Words that place a fault in a group, if there are groups."""
        return (
            "" if self.group_names is None else f" of {name_at('group', self.group_names, group)}"
        )


def check_data(
    data: Any, *, weights: Any = None, groups: Any = None, totals: Any = None, **options: Any
) -> Compositions:
    """Raise a ValueError that names the place of the first thing wrong."""
    reading = Reading(**options | ({} if totals is None else {"counts": True}))
    data, (weights, groups, totals) = take_columns(
        data, weights=weights, groups=groups, totals=totals
    )
    table = checked_table(data).dense()
    rows = table.row_names
    if len(table.column_names) < 2:
        raise ValueError("A composition needs two or more parts, but the table has one column.")
    if reading.counts:
        table = replace(table, values=_as_counts(table, totals, reading))
        log_sums, limits = np.zeros(len(rows)), None
    else:
        table, log_sums, unit = _as_logs(table, reading)
        limits = _limits(reading.detection_limit, table.column_names, unit)
    if weights is not None:
        weights = amounts_by_row("weights", weights, rows)
        if not weights.any():
            raise ValueError("Every weight is 0, so there is nothing to fit.")
    codes, names = (None, None) if groups is None else number_groups(groups, rows)
    return Compositions(table, log_sums, reading, limits, weights, codes, names)


def _as_counts(table: Table, totals: Any, reading: Reading) -> np.ndarray:
    if totals is None:
        check_counts(table, "; for shares of known numbers of items, pass `totals=`")
        return np.array(table.values)
    amounts, sums = amounts_by_row("totals", totals, table.row_names), table.values.sum(axis=1)
    if np.array_equal(sums, amounts) and np.ptp(sums):
        raise ValueError("The rows sum to `totals`, so they are counts. Pass `counts=True` alone.")
    logs, log_sums, _ = _as_logs(table, reading)
    counts = np.rint(np.exp(logs.values + (np.log(np.maximum(amounts, 0.1)) - log_sums)[:, None]))
    check_counts(replace(table, values=counts))
    return counts


def _as_logs(table: Table, reading: Reading) -> tuple[Table, np.ndarray, float]:
    """The logs of the cells and of the rows' sums, and the sum that a row is meant to have."""
    values = np.asarray(table.values)
    with np.errstate(all="ignore"):
        if reading.log:
            logs, log_sums = values.copy(), logsumexp(values, axis=1)
        else:
            logs, log_sums = np.log(values), values @ np.ones(values.shape[1])
            np.log(log_sums, out=log_sums)
    faults = []
    # NaN spreads to the extremes, so a clean table is passed without a search.
    if not (logs.min() > -np.inf and log_sums.max() < np.inf):
        cells = {"is missing": np.isnan(values), "is infinite": np.isinf(values)}
        refuse_cells(table, "value", cells | {"is negative ({:g})": np.isnan(logs)})
        for row in np.flatnonzero(np.isinf(log_sums))[:1]:
            size = "0" if log_sums[row] < 0 else "too large"
            raise ValueError(f"The sum of {name_at('row', table.row_names, row)} is {size}.")
        if not reading.allows_zeros:
            zeros = np.argwhere(values == 0)
            others = f", as are {len(zeros) - 1} more" if len(zeros) > 1 else ""
            faults.append(f"The value at {table.place(*zeros[0])} is 0{others}. {_ZEROS}")
    unit = 1.0
    if max(log_sums.max(), -log_sums.min()) > np.log1p(_SUM_TOLERANCE):
        usual = float(np.exp(np.median(log_sums)))
        unit = usual if reading.normalize else 100.0 if usual > 10 else 1.0
        if not reading.normalize:
            faults += _far_off(table, np.exp(log_sums), unit)
    if faults:
        raise ValueError(" ".join(faults))
    return replace(table, values=logs), log_sums, unit


def _rounding_allowance(values: np.ndarray) -> float:
    """How far rounding to the table's decimals can plausibly move a row's sum."""
    num_parts = values.shape[1]
    for step in 10.0 ** -np.arange(values.max() <= 1, 5):
        if np.allclose(values / step, np.rint(values / step), rtol=1e-6, atol=0):
            return step * min(num_parts / 2, 5 * np.sqrt(num_parts / 12)) * (1 + 1e-6)
    return 0.0


def _far_off(table: Table, sums: np.ndarray, unit: float) -> list[str]:
    gaps = np.abs(sums - unit)
    far = np.flatnonzero(gaps > _SUM_TOLERANCE * unit * (1 + 1e-6))
    if len(far):
        far = far[gaps[far] > _rounding_allowance(np.asarray(table.values))]
    if not len(far):
        return []
    others = f", and {len(far) - 1} more rows are far off" if len(far) > 1 else ""
    advice = "Correct it, or pass `normalize=True` to divide every row by its sum."
    if len(far) > len(sums) / 2:
        advice = (
            "Leave out any column that is not a part. Pass `counts=True` if the rows are counts, "
            "or `normalize=True` to divide every row by its sum."
        )
    row = f"{name_at('row', table.row_names, far[0])} (number {far[0] + 1} of {len(sums)})"
    return [f"The sum of {row} is {sums[far[0]]:.6g}, not {unit:g}{others}. {advice}"]


def _limits(limit: Any, parts: pd.Index, unit: float) -> np.ndarray | None:
    if limit is None:
        return None
    limits = by_part("detection_limit", limit, parts) / unit
    if limits.max() >= 0.5:
        raise ValueError(
            f"`detection_limit` must be below half of a row's sum, {unit:g}, got {limit!r}."
        )
    return limits


def by_part(option: str, value: Any, parts: pd.Index) -> np.ndarray:
    """A positive number for each part, from one for all, a sequence, or a mapping by name."""
    if isinstance(value, dict | pd.Series):
        value = pd.Series(value).reindex(parts)
    numbers = np.asarray(value)
    fits = numbers.shape in ((), (len(parts),)) and numbers.dtype.kind in "iuf"
    if not (fits and np.all((numbers > 0) & (numbers < np.inf))):
        raise ValueError(
            f"`{option}` must be a positive number, or one for each of the {len(parts)} parts; "
            f"got {numbers.tolist()!r}."
        )
    return numbers + np.zeros(len(parts))
