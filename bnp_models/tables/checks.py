"""What a model asks of a table: its columns, no missing cells, and counts."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bnp_models.messages import check_choice, did_you_mean, note
from bnp_models.tables.conversion import as_csr, as_pandas, as_table, as_variables
from bnp_models.tables.table import Table, name_at

# Past this, rounding in a count's log probability is no longer negligible in float64.
MAX_COUNT = 10**9
_ON_LARGE_COUNTS = "If the column holds ids, leave it out. Otherwise count in larger units."
MISSING_CHOICES = ("absent", "drop")
BLANKS = (
    '. A blank could mean absent or unknown: pass `missing="absent"` to read such cells as 0, or '
    '`missing="drop"` to leave out their rows.'
)


def refuse_absent_column(name: Any, given: pd.Index, fitted: pd.Index) -> NoReturn:
    nearest = did_you_mean(name, given.difference(fitted, sort=False))
    raise ValueError(f"The new rows have no column {name!r}.{nearest}")


def match_columns(new_rows: Any, names: pd.Index) -> Any:
    """New rows with the fitted columns: by name if both have names, and otherwise by position."""
    new_rows = as_pandas(new_rows)
    if isinstance(new_rows, pd.DataFrame):
        numbered = isinstance(names, pd.RangeIndex)
        absent = [name for name in names if name not in new_rows]
        if not absent and (not numbered or new_rows.shape[1] == len(names)):
            new_rows = new_rows[names]
        elif not numbered:
            refuse_absent_column(absent[0], new_rows.columns, names)
        new_rows = as_variables(new_rows)
    shape = as_table(new_rows).values.shape
    if shape[1] != len(names):
        raise ValueError(f"The new rows need {len(names)} columns, but their shape is {shape}.")
    return new_rows


def settle_missing(table: Table, missing: str | None) -> tuple[Table, np.ndarray]:
    """Read missing cells as 0 ("absent") or "drop" their rows. Also gives the rows that remain."""
    kept = np.ones(len(table.row_names), bool)
    if missing is None:
        return table, kept
    check_choice("treatment of missing cells", missing, MISSING_CHOICES)
    if missing == "drop":
        kept = ~np.isnan(abs(table.values).sum(axis=1))
        if not kept.any():
            raise ValueError('Every row has a missing cell, so `missing="drop"` leaves none.')
        if not kept.all():
            first = name_at("row", table.row_names, int(kept.argmin()))
            note(
                f"Dropped {np.sum(~kept):,} of {len(kept):,} rows for missing cells, from {first}."
            )
        return table.take(kept), kept
    values = table.values.copy()
    entries = values if isinstance(values, np.ndarray) else values.data
    entries[np.isnan(entries)] = 0
    return replace(table, values=values if entries is values else as_csr(values)), kept


def refuse_cells(table: Table, noun: str, faults: dict[str, np.ndarray]) -> None:
    """Raise for the first fault that any cell has.

    Its words may have a field for the value, and further sentences of advice. For a
    sparse table, the masks run over the stored entries.
    """
    for fault, found in faults.items():
        if found.any():
            entry = found.argmax()
            if isinstance(table.values, np.ndarray):
                row, column = np.unravel_index(entry, found.shape)
            else:
                row = np.searchsorted(table.values.indptr, entry, side="right") - 1
                column = table.values.indices[entry]
            words = fault.format(float(table.values[row, column]))
            words, stop, advice = words.partition(". ")
            others = f" So are {found.sum() - 1} more." if found.sum() > 1 else ""
            place = table.place(int(row), int(column))
            raise ValueError(f"The {noun} at {place} {words}.{others}{stop[1:]}{advice}")


def check_counts(table: Table, advice_on_fractions: str = "", advice_on_missing: str = "") -> None:
    values = table.values if isinstance(table.values, np.ndarray) else table.values.data
    faults = {
        "is missing" + advice_on_missing: np.isnan(values),
        "is negative ({:g})": values < 0,
        f"is past the limit of {MAX_COUNT:,} ({{:g}}). {_ON_LARGE_COUNTS}": values > MAX_COUNT,
        "is not a whole number ({!r})" + advice_on_fractions: values != np.round(values),
    }
    refuse_cells(table, "count", faults)
