"""Numbers with their row and column names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bnp_models.memory import check_memory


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
        check_dense(self.values.shape)
        return replace(self, values=self.values.toarray())


def name_at(axis: str, names: pd.Index, position: int) -> str:
    """A row or column as a message names it."""
    name = names[position : position + 1].tolist()[0]
    repeated = "" if names.is_unique else f" (position {position})"
    return f"{axis} {name!r}{repeated}"


def check_dense(shape: tuple[int, ...]) -> None:
    check_memory(
        f"A dense table of {shape[0]:,} x {shape[1]:,}",
        16 * shape[0] * shape[1],
        "Use fewer rows or columns. The trait model takes sparse columns whose fill value is 0.",
    )
