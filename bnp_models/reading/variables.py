"""Telling a file's variables from its names, text and totals."""

from collections.abc import Sequence
from os import PathLike

import numpy as np
import pandas as pd

from bnp_models.messages import check_choice, listed, note
from bnp_models.reading.files import read_cells
from bnp_models.tables.bookkeeping import (
    IDS,
    STATISTIC_NAME,
    SUMMARY_NAME,
    names_rows,
    odd_columns,
    total_rows,
)
from bnp_models.tables.cells import Cells, Kind
from bnp_models.tables.checks import refuse_cells, settle_missing
from bnp_models.tables.conversion import as_variables, refuse_unreadable
from bnp_models.tables.table import Table

_CLASS_NAMES = {"label", "class", "cluster", "group", "category", "species", "target", "type"}


def read_table(
    path: str | PathLike[str],
    *,
    id: str | None = None,
    groups: str | None = None,
    amounts: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    missing: str | None = None,
    yes_no: bool = True,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, Excel or Parquet file as a table that any model's `fit` takes.

    Text, ids and totals are left out. An `InputWarning` reports each such choice.

    Args:
        path: The file.
        id: The column that names the rows. By default a first column of names or ids, and without
            one the rows' numbers in the file.
        groups: A column of labels to return beside the variables, for `fit`'s `groups`.
        amounts: Columns of numbers to return beside the variables, for `weights` or `totals`.
        ignore: Columns to leave out.
        keep: Columns that are numbers to return, whatever they look like. Also the names or
            numbers of rows that only look like totals.
        missing: "absent" reads missing cells as 0, and "drop" leaves out their rows. By default
            they are NaN.
        yes_no: Whether columns of yes and no, or TRUE and FALSE, are variables or text.
        separator: The character between cells. By default it is found.
        decimal: "." or ",". By default it is found. If it is given, the other groups thousands.
        header: Whether the table's first row holds headings. By default this is found.
        skip_rows: The number of rows above the table, for a title that is not recognised.
        sheet: A workbook's sheet. By default the first with two rows and columns.
        encoding: The encoding of text that is not UTF-8, UTF-16 or Windows-1252.
    """
    source = read_cells(
        path,
        separator=separator,
        decimal=decimal,
        header=header,
        skip_rows=skip_rows,
        sheet=sheet,
        encoding=encoding,
    )
    amounts, ignore, keep = ([x] if isinstance(x, str) else x for x in (amounts, ignore, keep))
    frame, columns, keep = source.cells, source.cells.columns, [*map(str, keep), *amounts]
    aside = [name for name in (id, groups, *ignore) if name is not None]
    for name in aside:
        check_choice("column", name, columns)
    cells = Cells(frame)
    free, forced = ~columns.isin(aside), columns.isin(keep)
    empty = (cells.kinds <= Kind.MISSING).all(axis=0) & ~forced
    text = _is_text(cells.kinds, yes_no) & ~forced & ~empty
    chosen = free & ~text & (~empty | (missing == "absent"))
    _refuse_glued(frame, cells, free & text)
    mark = decimal or cells.decimal_mark(chosen, "," if source.separator == ";" else ".")
    table = Table(cells.numbers(mark, thousands=decimal is not None), frame.index, columns)

    labels, statistics = _summary_labels(frame, cells), cells.matching(STATISTIC_NAME)[:, 0]
    for name in set(keep) - {*columns, *labels.values(), str(frame.index[-1])}:
        check_choice("column", name, columns)
    rows = _rows_of_data(table.take(columns=chosen), labels, statistics, keep)
    leads = id is None and columns[0] not in aside
    if leads and text[0] and _are_names(frame.iloc[rows, 0]):
        id = columns[0]
        note(f"Took column {id!r} for the names of the rows.")
    variables = chosen & ~columns.isin(amounts)
    numeric = table.take(rows, variables)
    for position, holds, _ in odd_columns(numeric, keep, leads=variables[0]):
        name, advice = numeric.column_names[position], "If it is data, name it in `keep`."
        chosen[columns.get_loc(name)] = False
        if leads and holds == IDS and name == columns[0]:
            id = name
            note(f"Took column {name!r} for the names of the rows. {advice}")
        else:
            note(f"Left out column {name!r}, which holds {holds}. {advice}")
    if rows.all():  # row numbers can hide a last row of totals
        rows = _rows_of_data(table.take(columns=chosen), labels, statistics, keep)
    unused = free & ~chosen & (columns != id)
    for what, found in {"text": text, "no values": empty}.items():
        if (unused & found).any():
            note(f"Left out the columns with {what}: {listed(columns[unused & found], 20)}.")
    if not chosen.any():
        raise ValueError(
            f"No column of numbers is left among {listed(columns)}. Check `separator=`. "
            "Traits with a row for each subject and trait need `from_long`."
        )

    if id is not None:
        table = Table(table.values, _row_names(frame[id]), columns)
    table, picked = table.take(rows, chosen), np.ix_(rows, chosen)
    refuse_unreadable(
        frame.iloc[rows, chosen], cells.kinds[picked], table, cells.matching(".*%")[picked]
    )
    _note_doubts(table, keep)
    if missing == "absent" and amounts:  # a weight of 0 would drop its row unseen
        given = table.take(columns=table.column_names.isin(amounts))
        refuse_cells(given, "value", {"is missing": np.isnan(given.values)})
    table, complete = settle_missing(table, missing)
    result = pd.DataFrame(table.values, table.row_names, table.column_names)
    if groups is not None:
        result[groups] = as_labels(frame[groups][rows][complete]).to_numpy()
    return as_variables(result)


def _is_text(kinds: np.ndarray, yes_no: bool) -> np.ndarray:
    """A column with a few faults is still numbers, so that they are reported and not dropped."""
    numbers, answers, near, words = (
        (kinds == kind).sum(axis=0)
        for kind in (Kind.NUMBER, Kind.YES_NO, Kind.NEAR_NUMBER, Kind.TEXT)
    )
    if not yes_no:
        answers, words = 0 * answers, words + answers
    lone_typo = (near == 1) & (words == 0)
    return ((numbers + answers == 0) & ~lone_typo) | (4 * numbers + answers + near < words)


def _refuse_glued(frame: pd.DataFrame, cells: Cells, text: np.ndarray) -> None:
    """Cells such as `5;2` mean that decimal commas were taken for the separator."""
    if text.any():
        glued = cells.matching(r"[0-9]+%? *[;\t] *-?[0-9]+").mean(axis=0) > 0.5
        for name in frame.columns[text & glued][:1]:
            raise ValueError(
                f"Column {name!r} has cells such as {frame[name].iloc[-1]!r}. Name what separates "
                "the columns with `separator=`, or put this column in `ignore`."
            )


def _summary_labels(frame: pd.DataFrame, cells: Cells) -> dict[int, str]:
    """The rows with a cell such as "Total", and a last row that alone has no name."""
    named = np.argwhere(cells.matching(SUMMARY_NAME)).tolist()
    labels = {row: frame.iat[row, column] for row, column in named}
    if np.flatnonzero(cells.kinds[:, 0] == Kind.BLANK).tolist() == [len(frame) - 1]:
        labels.setdefault(len(frame) - 1, "")
    return labels


def _rows_of_data(
    table: Table, labels: dict[int, str], statistics: np.ndarray, keep: list[str]
) -> np.ndarray:
    """`statistics` marks the rows with a name such as "SD"."""
    rows = np.ones(len(table.row_names), bool)
    for row, holds, _ in total_rows(table.values, labels):
        name = labels.get(row) or str(table.row_names[row])
        if name not in keep:
            rows[row] = False
            note(
                f"Left out row {table.row_names[row]}, which holds {holds}. "
                f"If it is data, name {name!r} in `keep`."
            )
    # "SD" or "Max" can name a row of data, but not among the summaries that end a table.
    is_summary = ~rows | statistics | np.isnan(table.values).all(axis=1)
    in_footer = np.logical_and.accumulate(is_summary[::-1])[::-1]
    described = rows & statistics & np.logical_or.accumulate(in_footer & ~rows)
    if described.any():
        note(f"Left out the rows of statistics: {listed(table.row_names[described].tolist())}.")
        rows &= ~described
    if not rows.any():
        raise ValueError("The table is empty, but for a row of totals.")
    return rows


def _are_names(column: pd.Series) -> bool:
    return bool(column.is_unique or names_rows(column.name))


def _row_names(column: pd.Series) -> pd.Index:
    heading = str(column.name)
    names = pd.Index(column.tolist(), name="id" if heading.startswith("Unnamed: ") else heading)
    if not names.is_unique:
        repeated = listed(names[names.duplicated()].unique().tolist())
        note(f"Column {heading!r} repeats {repeated}. Each row still counts on its own.")
    return names


def as_labels(column: pd.Series) -> pd.Series:
    """Only a blank label is missing, since "NA" may be North America."""
    labels = column.mask(column == "")
    names = pd.Series(labels.dropna().unique()).astype(str)
    folded = names.str.normalize("NFKC").str.casefold().str.strip()
    if len(alike := names[folded.duplicated(keep=False)]):
        note(f"Column {column.name!r} has labels that look alike but count apart: {listed(alike)}.")
    return labels


def _note_doubts(table: Table, keep: list[str]) -> None:
    if (void := np.isnan(table.values).all(axis=1)).any():
        note(f"These rows have no values: {listed(table.row_names[void].tolist())}.")
    for position, name in enumerate(table.column_names):
        if name.lower() in _CLASS_NAMES and name not in keep:
            column = table.values[:, position]
            if (column == np.round(column)).all():
                note(f"Column {name!r} is a variable. If it holds classes, name it in `ignore`.")
