"""Tables from Python as checked numbers, with their row and column names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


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
    frame = data if isinstance(data, pd.DataFrame) else _as_frame(data)
    _check_shape(frame.shape)
    return Table(_as_numbers(frame), frame.index, frame.columns)
