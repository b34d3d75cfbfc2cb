"""Read a table from a CSV file."""

import csv
import io
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from bnp_models.tables import as_table

_MISSING = ["", "NA", "N/A", "NaN", "nan", "#N/A", "NULL", "null"]
_TOTALS = {"total", "totals", "sum", "grand total"}


def _read_cells(path: Path) -> pd.DataFrame:
    """Every cell as text. Rows are named by their number in the file, as a spreadsheet has them."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    rows = enumerate(csv.reader(io.StringIO(text), skipinitialspace=True), start=1)
    try:
        lines = {n: [cell.strip() for cell in row] for n, row in rows if "".join(row).strip()}
    except csv.Error as error:
        raise ValueError(f"{path} is not a CSV file: {error}.") from None
    if len(lines) < 2:
        raise ValueError(f"{path} is empty: it needs a header and at least one row.")
    header = lines.pop(min(lines))
    if len(header) == 1 and any(separator in header[0] for separator in ";\t|"):
        raise ValueError(f"{path} must separate its columns with commas.")
    for number, row in lines.items():
        if len(row) != len(header):
            raise ValueError(
                f"Row {number} has {len(row)} cells, but the header has {len(header)}."
            )
    name, times = Counter(header).most_common(1)[0]
    if times > 1:
        raise ValueError(
            f"The header has {name!r} {times} times. The first row must name each column once."
        )
    return pd.DataFrame(list(lines.values()), index=list(lines), columns=header, dtype=object)


def read_table(
    path: Path, *, id_column: str | None, ignore: list[str], labels: str | None, amounts: list[str]
) -> pd.DataFrame:
    """A file's variables as numbers, with NaN for missing cells, and its column of `labels`.

    Rows are named by `id_column`, or else by their number in the file. The columns of `amounts`
    hold numbers that are not variables.
    """
    cells = _read_cells(path)
    for name in [*ignore, id_column, labels, *amounts]:
        if name is not None and name not in cells:
            raise ValueError(f"{path} has no column {name!r}.")
    if id_column is not None:
        cells.index = pd.Index(cells[id_column], name=id_column)
    if any(cell.lower() in _TOTALS for cell in cells.iloc[-1]):
        raise ValueError(f"The last row of {path} holds totals. Remove it from the file.")
    text = cells.drop(columns=[name for name in [*ignore, id_column, labels] if name is not None])
    _refuse_bookkeeping(text.drop(columns=amounts))
    table = as_table(text.mask(text.isin(_MISSING)))
    frame = pd.DataFrame(table.values, index=text.index, columns=text.columns)
    if labels is not None:
        frame[labels] = cells[labels].mask(cells[labels] == "").to_numpy()
    return frame


def _refuse_bookkeeping(text: pd.DataFrame) -> None:
    """Ids, names and totals must not become variables, though some would pass for counts."""
    numbers = text.apply(pd.to_numeric, errors="coerce")
    for name in text.columns:
        column = numbers[name]
        if column.isna().all() and not text[name].isin(_MISSING).all():
            kind = "text"
        elif name == "":
            kind = (
                "values with no heading, such as row numbers" if column.notna().any() else "nothing"
            )
        elif name.lower() == "id" or (len(column) > 5 and (np.diff(column) == 1).all()):
            kind = "ids or row numbers"
        elif name.lower() in _TOTALS:
            kind = "totals"
        else:
            continue
        raise ValueError(f"Column {name!r} holds {kind}. Name it with --id or --ignore.")
