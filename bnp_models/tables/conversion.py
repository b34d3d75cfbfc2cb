"""Arrays, frames and sparse matrices as a `Table`."""

import json
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bnp_models.tables.cells import Cells, Kind
from bnp_models.tables.table import Table, check_dense

# The key in `DataFrame.attrs` of the columns that are known to be variables, whatever they hold.
# They are one JSON text, since pandas copies `attrs` deeply for every column that it hands out.
VARIABLES = "bnp_models.variables"


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) == 2 and min(shape) > 0:
        return
    if 0 in shape:
        missing = "rows" if shape[0] == 0 else "columns"
        raise ValueError(f"The table is empty: it has no {missing} (shape {shape}).")
    raise ValueError(f"The table must have rows and columns, but its shape is {shape}.")


def check_unique_columns(names: pd.Index) -> None:
    if not names.is_unique:
        name = names[names.duplicated()].tolist()[0]
        raise ValueError(
            f"The table has the column {name!r} {names.tolist().count(name)} times. "
            "Give each column its own name."
        )


def as_pandas(data: Any) -> Any:
    """A DataFrame of any table with named columns, such as Polars'. Others pass through."""
    if type(data) is np.ndarray and data.dtype.names is None:
        return data
    if isinstance(data, str | PathLike):
        raise ValueError(f"{data!r} is not a table. Read a file with `bnp_models.read_table`.")
    if isinstance(data, pd.DataFrame | pd.Series) or sparse.issparse(data):
        return data
    if hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "to_pandas"):
        return data.to_pandas()
    records = isinstance(data, list) and len(data) > 0 and isinstance(data[0], dict)
    if records or isinstance(data, dict) or (isinstance(data, np.ndarray) and data.dtype.names):
        return pd.DataFrame(data)
    return data


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, list | tuple):
        lengths = [len(row) if hasattr(row, "__len__") else 1 for row in data]
        for row, length in enumerate(lengths):
            if length != lengths[0]:
                raise ValueError(f"Row {row} has {length} cells, but row 0 has {lengths[0]}.")
    array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    _check_shape(array.shape)
    if np.can_cast(array.dtype, float, "same_kind"):  # JAX's narrow types too
        array = array.astype(float)
    return pd.DataFrame(array)


def refuse_unreadable(frame: pd.DataFrame, kinds: np.ndarray, table: Table, marked: Any) -> None:
    """Raise at the first cell that is neither a number nor missing. `marked` cells have a %."""
    for row, column in np.argwhere(np.isnan(table.values) & (kinds > Kind.MISSING))[:1]:
        advice = ""
        if kinds[row, column] == Kind.NUMBER:
            advice = (
                " Its marks could be decimal or could group thousands. Correct it or, for a file, "
                'name the decimal mark: `decimal="."` or `decimal=","`.'
            )
        elif (kinds[:, column] != Kind.NUMBER).all():
            advice = " Leave the column out, or make it the index."
        elif row == 0 and (kinds[0] != Kind.NUMBER).all():
            advice = (
                " A table has one row of headings, and none of units. "
                "If a file's title was taken for them, pass `skip_rows=`."
            )
        elif np.sum(kinds[:, column] > Kind.YES_NO) > 1:
            advice = " If the column is text, leave it out."
        cell = frame.iat[row, column]
        raise ValueError(
            f"The cell at {table.place(row, column)} is not a number: {cell!r}.{advice}"
        )
    bare = (kinds == Kind.NUMBER) & ~marked & (table.values != 0)
    for column in np.flatnonzero(marked.any(axis=0) & bare.any(axis=0))[:1]:
        row = min(marked[:, column], bare[:, column], key=np.sum).argmax()
        raise ValueError(
            f"The cell at {table.place(row, column)} is {frame.iat[row, column]!r}, in a column "
            "that has numbers both with and without %. Write them all in one way."
        )


def as_numbers(frame: pd.DataFrame, decimal: str | None = None) -> np.ndarray:
    if all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return frame.to_numpy(float, na_value=np.nan)
    cells = Cells(frame)
    mark = decimal or cells.decimal_mark(np.ones(frame.shape[1], bool), ".")
    numbers = cells.numbers(mark, thousands=decimal is not None)
    table = Table(numbers, frame.index, frame.columns)
    refuse_unreadable(frame, cells.kinds, table, cells.matching(".*%"))
    return numbers


def _is_sparse(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value == 0


def _sparse_numbers(frame: pd.DataFrame) -> sparse.sparray:
    rows, entries = [], []
    for _, column in frame.items():
        if _is_sparse(column.dtype):
            rows.append(column.array.sp_index.to_int_index().indices)
            entries.append(column.array.sp_values)
        else:
            numbers = as_numbers(column.to_frame())[:, 0]
            rows.append(np.flatnonzero(numbers))
            entries.append(numbers[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csc_array((np.concatenate(entries), np.concatenate(rows), starts), frame.shape)


def as_csr(data: Any) -> sparse.csr_array:
    if data.dtype.kind == "c":
        raise ValueError("The table holds complex numbers.")
    matrix = sparse.csr_array(data.astype(float), copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def as_table(data: Any) -> Table:
    """Read nested lists, an array, a DataFrame or a SciPy sparse matrix, without changing it.

    A sparse matrix stays sparse, and so does a DataFrame with sparse columns.
    """
    if type(data) is np.ndarray and data.dtype.kind in "biuf":
        _check_shape(data.shape)
        return Table(data.astype(float, copy=False), *map(pd.RangeIndex, data.shape))
    if sparse.issparse(data):
        _check_shape(data.shape)
        return Table(as_csr(data), *map(pd.RangeIndex, data.shape))
    data = as_pandas(data)
    frame = data if isinstance(data, pd.DataFrame) else _as_frame(data)
    _check_shape(frame.shape)
    check_unique_columns(frame.columns)
    if any(map(_is_sparse, frame.dtypes)):
        return Table(as_csr(_sparse_numbers(frame)), frame.index, frame.columns)
    check_dense(frame.shape)
    return Table(as_numbers(frame), frame.index, frame.columns)


def as_variables(frame: pd.DataFrame, names: pd.Index | None = None) -> pd.DataFrame:
    """The frame, marked so that these columns, by default all, are not taken for ids or totals."""
    marked = frame.copy(deep=False)
    marked.attrs = {VARIABLES: json.dumps([*map(str, frame.columns if names is None else names)])}
    return marked
