"""Values that come with a table's rows without being its variables: groups, weights, totals."""

from typing import Any

import numpy as np
import pandas as pd

from bnp_models.messages import check_one_a_row, did_you_mean
from bnp_models.tables.conversion import as_pandas, as_table
from bnp_models.tables.table import name_at


def take_columns(data: Any, **options: Any) -> tuple[Any, list[Any]]:
    """The table without the columns that options name, and each option's values in row order.

    An option that is a Series is aligned by its index. Others pass through.
    """
    data, values, named = as_pandas(data), [], []
    for option, value in options.items():
        if isinstance(value, str):
            _check_column(data, option, value)
            named.append(value)
            value = data[value]
        elif isinstance(value, pd.Series) and isinstance(data, pd.DataFrame):
            value = _align(option, value, data.index)
        values.append(value)
    return data.drop(columns=named) if named else data, values


def _check_column(data: Any, option: str, name: str) -> None:
    if not isinstance(data, pd.DataFrame):
        raise ValueError(f"{option}={name!r} names a column, so the table must be a DataFrame.")
    if (matches := list(data.columns).count(name)) != 1:
        raise ValueError(
            f"{option}={name!r} must name one column, but the table has {matches} such."
            + ("" if matches else did_you_mean(name, data.columns))
        )


def _align(option: str, values: pd.Series, rows: pd.Index) -> pd.Series:
    # Rows numbered afresh after some were dropped would find the wrong values in a longer Series.
    renumbered = len(values) > len(rows) and rows.equals(pd.RangeIndex(len(rows)))
    if len(values) < len(rows) or renumbered or values.index.equals(rows):
        return values
    if values.index.is_unique and rows.is_unique and rows.isin(values.index).all():
        return values.reindex(rows)
    raise ValueError(
        f"`{option}` is a Series whose index does not match the table's rows one to one. "
        f"Give it the table's index, or pass `{option}.to_numpy()` to match by position."
    )


def check_labels(groups: Any, rows: pd.Index) -> np.ndarray | pd.Series:
    """One label for each row."""
    if np.ndim(groups) != 1:
        raise ValueError(
            "`groups` must be a column's name, one label for each row, or False for a single "
            f"group; got {type(groups).__name__} of shape {np.shape(groups)}."
        )
    if len(groups) != len(rows):
        raise ValueError(f"There are {len(groups)} group labels for {len(rows)} rows.")
    return pd.Series(groups) if isinstance(groups, list | tuple) else np.asarray(groups)


def number_groups(groups: Any, rows: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Each row's group as a number, and the groups' names. `False` means a single group."""
    if groups is False:
        return np.zeros(len(rows), np.int32), pd.Index(["all"])
    codes, names = pd.factorize(check_labels(groups, rows), sort=True, size_hint=1024)
    if codes.min() < 0:
        raise ValueError(
            f"The group label of {name_at('row', rows, int(codes.argmin()))} is missing."
        )
    return codes.astype(np.int32), pd.Index(names)


def amounts_by_row(option: str, values: Any, rows: pd.Index) -> np.ndarray:
    """A finite number of at least 0 for each row."""
    check_one_a_row(option, "number", np.shape(values), len(rows))
    amounts = np.array(as_table(pd.DataFrame({option: np.asarray(values)}, rows)).values[:, 0])
    for row in np.flatnonzero(~(np.isfinite(amounts) & (amounts >= 0)))[:1]:
        raise ValueError(
            f"`{option}` must be finite and not negative, "
            f"but is {amounts[row]:g} at {name_at('row', rows, row)}."
        )
    return amounts
