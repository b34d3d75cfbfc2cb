"""Tables from Python as checked numbers, with their row and column names."""

import json
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bnp_models.cells import Cells, Kind
from bnp_models.memory import check_memory
from bnp_models.messages import check_choice, did_you_mean, note

# Past this, rounding in a count's log probability is no longer negligible in float64.
MAX_COUNT = 10**9
_ON_LARGE_COUNTS = "If the column holds ids, leave it out. Otherwise count in larger units."
# The key in `DataFrame.attrs` of the columns that are known to be variables, whatever they hold.
# They are one JSON text, since pandas copies `attrs` deeply for every column that it hands out.
VARIABLES = "bnp_models.variables"
MISSING_CHOICES = ("absent", "drop")
BLANKS = (
    '. A blank could mean absent or unknown: pass `missing="absent"` to read such cells as 0, or '
    '`missing="drop"` to leave out their rows.'
)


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

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> "Table":
        return Table(
            self.values[rows][:, columns], self.row_names[rows], self.column_names[columns]
        )

    def dense(self) -> "Table":
        if isinstance(self.values, np.ndarray):
            return self
        _check_dense(self.values.shape)
        return replace(self, values=self.values.toarray())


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


def _check_dense(shape: tuple[int, ...]) -> None:
    check_memory(
        f"A dense table of {shape[0]:,} x {shape[1]:,}",
        16 * shape[0] * shape[1],
        "Use fewer rows or columns. The trait model takes sparse columns whose fill value is 0.",
    )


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


def _as_csr(data: Any) -> sparse.csr_array:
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
        return Table(_as_csr(data), *map(pd.RangeIndex, data.shape))
    data = as_pandas(data)
    frame = data if isinstance(data, pd.DataFrame) else _as_frame(data)
    _check_shape(frame.shape)
    check_unique_columns(frame.columns)
    if any(map(_is_sparse, frame.dtypes)):
        return Table(_as_csr(_sparse_numbers(frame)), frame.index, frame.columns)
    _check_dense(frame.shape)
    return Table(as_numbers(frame), frame.index, frame.columns)


def as_variables(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame, marked so that none of its present columns is taken for ids or totals."""
    marked = frame.copy(deep=False)
    marked.attrs = {VARIABLES: json.dumps(list(map(str, frame.columns)))}
    return marked


def match_columns(new_rows: Any, names: pd.Index) -> Any:
    """New rows with the fitted columns: by name if both have names, and otherwise by position."""
    new_rows = as_pandas(new_rows)
    if isinstance(new_rows, pd.DataFrame):
        numbered = isinstance(names, pd.RangeIndex)
        absent = [name for name in names if name not in new_rows]
        if not absent and (not numbered or new_rows.shape[1] == len(names)):
            new_rows = new_rows[names]
        elif not numbered:
            nearest = did_you_mean(absent[0], new_rows.columns.difference(names, sort=False))
            raise ValueError(f"The new rows have no column {absent[0]!r}.{nearest}")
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
    return replace(table, values=values if entries is values else _as_csr(values)), kept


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
