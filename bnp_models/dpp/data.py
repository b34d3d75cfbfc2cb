"""Checking a table of measurements, and values to hold fixed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bnp_models.messages import did_you_mean
from bnp_models.tables.bookkeeping import checked_table
from bnp_models.tables.conversion import as_pandas
from bnp_models.tables.table import Table

MAX_COLUMNS = 200
HELD = ("num_components", "z", "means", "weights", "covariances")


def as_columns(data: Any) -> Any:
    """A vector is one column."""
    if sparse.issparse(data):
        raise ValueError("The mixture needs a dense table: call `.toarray()` on it first.")
    data = as_pandas(data)
    if isinstance(data, pd.Series):
        return data.to_frame()
    is_sequence = isinstance(data, Sequence) and len(data) > 0
    if np.ndim(data[0]) == 0 if is_sequence else np.ndim(data) == 1:
        return np.asanyarray(data)[:, None]
    return data


def check_rows(data: Any) -> Table:
    """A dense table with no infinity."""
    table = checked_table(as_columns(data)).dense()
    table = replace(table, values=np.array(table.values))  # the result must not share the input
    for row, column in np.argwhere(np.abs(table.values) > 1e150)[:1]:
        size = "infinite" if np.isinf(table.values[row, column]) else "past the limit of 1e150"
        raise ValueError(f"The value at {table.place(row, column)} is {size}.")
    if table.values.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"The table has {table.values.shape[1]} columns, past the limit of {MAX_COLUMNS}."
        )
    return table


def check_held(fixed: dict[str, Any] | None, shape: tuple[int, int]) -> dict[str, Any]:
    """The values as arrays. Holding any of them holds the number of components too."""
    held = {name: np.asarray(value) for name, value in (fixed or {}).items()}
    if unknown := set(held) - set(HELD):
        name = unknown.pop()
        raise ValueError(
            f"Cannot hold {name!r} fixed.{did_you_mean(name, HELD)} Choose from {', '.join(HELD)}."
        )
    if not held:
        return held
    for name, value in held.items():
        if value.dtype.kind not in "iuf" or not np.isfinite(value).all():
            raise ValueError(f"The fixed `{name}` must hold finite numbers.")
        if name in ("z", "num_components") and np.any((value % 1 != 0) | (value < (name != "z"))):
            raise ValueError(f"The fixed `{name}` must be whole, and at least {int(name != 'z')}.")
    lengths = [len(np.atleast_1d(held[name])) for name in HELD[2:] if name in held]
    count = int(
        held["num_components"].flat[0]
        if "num_components" in held
        else lengths[0]
        if lengths
        else held["z"].max() + 1
    )
    num_rows, dimension = shape
    shapes = (), (num_rows,), (count, dimension), (count,), (count, dimension, dimension)
    for name, expected in zip(HELD, shapes, strict=True):
        if name in held:
            if dimension == 1 and held[name].shape == expected[:1]:
                held[name] = held[name].reshape(expected)
            if held[name].shape != expected:
                raise ValueError(
                    f"The fixed `{name}` must have shape {expected}, not {held[name].shape}."
                )
    if "z" in held and held["z"].max() >= count:
        raise ValueError(f"The fixed `z` must number the {count} components from 0.")
    if "weights" in held and (held["weights"].min() <= 0 or abs(held["weights"].sum() - 1) > 1e-6):
        raise ValueError("The fixed `weights` must be positive and sum to 1.")
    if "covariances" in held:
        _check_covariances(held["covariances"])
    return held | {"num_components": np.asarray(count)}


def _check_covariances(covariances: np.ndarray) -> None:
    for k, matrix in enumerate(covariances):
        try:
            lower = np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            lower = np.full_like(matrix, np.nan, float)
        deviations = np.linalg.norm(lower, axis=1)
        if not np.all(np.abs(matrix - matrix.T) <= 1e-6 * np.outer(deviations, deviations)):
            raise ValueError(f"The fixed covariance {k} is not symmetric and positive definite.")
