"""Tables from Python as checked numbers, with their row and column names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

# Past this, rounding in a count's log probability is no longer negligible in float64.
MAX_COUNT = 10**9


@dataclass(frozen=True)
class Table:
    """Floats, with NaN for missing cells. Rows and columns without names are numbered from 0."""

    values: np.ndarray | sparse.csr_array
    row_names: pd.Index
    column_names: pd.Index

    def place(self, row: int, column: int) -> str:
        return (
            f"{name_at('row', self.row_names, row)}, {name_at('column', self.column_names, column)}"
        )


def name_at(axis: str, names: pd.Index, position: int) -> str:
    """A row or column as a message names it."""
    name = names[position : position + 1].tolist()[0]
    repeated = "" if names.is_unique else f" (position {position})"
    return f"{axis} {name!r}{repeated}"


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) == 2 and min(shape) > 0:
        return
    if 0 in shape:
        missing = "rows" if shape[0] == 0 else "columns"
        raise ValueError(f"The table is empty: it has no {missing} (shape {shape}).")
    raise ValueError(f"The table must have rows and columns, but its shape is {shape}.")


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, list | tuple):
        lengths = [len(row) if hasattr(row, "__len__") else 1 for row in data]
        for row, length in enumerate(lengths):
            if length != lengths[0]:
                raise ValueError(f"Row {row} has {length} cells, but row 0 has {lengths[0]}.")
    array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    _check_shape(array.shape)
    return pd.DataFrame(array, columns=getattr(data, "columns", None))


def _as_numbers(frame: pd.DataFrame) -> np.ndarray:
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame.to_numpy(float, na_value=np.nan)
    cells = frame.astype(object)
    numbers = cells.map(_as_number).to_numpy(float)
    for row, column in np.argwhere(np.isnan(numbers) & cells.notna().to_numpy())[:1]:
        place = Table(numbers, frame.index, frame.columns).place(row, column)
        raise ValueError(f"The cell at {place} is not a number: {cells.iat[row, column]!r}.")
    return numbers


def _as_number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def as_table(data: Any) -> Table:
    """Read nested lists, an array, a DataFrame or a SciPy sparse matrix, without changing it."""
    if sparse.issparse(data):
        _check_shape(data.shape)
        matrix = sparse.csr_array(data.astype(float, casting="same_kind"), copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return Table(matrix, *map(pd.RangeIndex, data.shape))
    if type(data) is np.ndarray and data.dtype.kind in "biuf":
        _check_shape(data.shape)
        return Table(data.astype(float, copy=False), *map(pd.RangeIndex, data.shape))
    frame = data if isinstance(data, pd.DataFrame) else _as_frame(data)
    _check_shape(frame.shape)
    return Table(_as_numbers(frame), frame.index, frame.columns)


def match_columns(new_rows: Any, names: pd.Index) -> Any:
    """New rows with the fitted columns: by name if both have names, and otherwise by position."""
    if isinstance(new_rows, pd.DataFrame) and not isinstance(names, pd.RangeIndex):
        if absent := [name for name in names if name not in new_rows]:
            raise ValueError(f"The new rows have no column {absent[0]!r}.")
        new_rows = new_rows[names]
    shape = as_table(new_rows).values.shape
    if shape[1] != len(names):
        raise ValueError(f"The new rows need {len(names)} columns, but their shape is {shape}.")
    return new_rows


def refuse_cells(table: Table, noun: str, faults: dict[str, np.ndarray]) -> None:
    """Raise for the first fault that any cell has. Its words may have a field for the value.

    For a sparse table, the masks run over the stored entries.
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
            others = f" So are {found.sum() - 1} more." if found.sum() > 1 else ""
            raise ValueError(f"The {noun} at {table.place(int(row), int(column))} {words}.{others}")


def check_counts(table: Table, advice_on_fractions: str = "") -> None:
    values = table.values if isinstance(table.values, np.ndarray) else table.values.data
    faults = {
        "is missing": np.isnan(values),
        "is negative ({:g})": values < 0,
        f"is past the limit of {MAX_COUNT:,} ({{:g}})": values > MAX_COUNT,
        "is not a whole number ({!r})" + advice_on_fractions: values != np.round(values),
    }
    refuse_cells(table, "count", faults)
