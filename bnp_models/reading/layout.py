"""Finding the header and the body among a file's rows."""

import textwrap
from itertools import islice, zip_longest
from unicodedata import normalize

import numpy as np
import pandas as pd

from bnp_models.messages import listed, note
from bnp_models.tables.bookkeeping import names_rows
from bnp_models.tables.cells import Cells, Kind
from bnp_models.tables.conversion import check_unique_columns

Rows = dict[int, list[str]]

# Titles end within the first half of this many rows. The rest show what the body looks like.
_TOP = 60


def arrange(name: str, rows: Rows, header: bool | None) -> pd.DataFrame:
    """The body under its headings. A file without any gets V1, V2 and so on."""
    empty = [number for number, row in rows.items() if len(row) > 1 and not any(row)]
    rows = {number: row for number, row in rows.items() if any(row)}
    if not rows:
        raise ValueError(f"{name} is empty.")
    columns = list(zip_longest(*islice(rows.values(), _TOP), fillvalue=""))
    top = pd.DataFrame(np.array(columns, object).T, list(islice(rows, _TOP)), dtype=object)
    titles = top.index[: _num_titles(top, Cells(top).kinds)].tolist()
    if titles:
        words = textwrap.shorten(" ".join(rows[titles[0]]), 60, placeholder="...")
        note(f"Skipped what is above row {top.index[len(titles)]}, as a title: {words!r}.")
    for number in titles:
        del rows[number]
    top, first = top.drop(index=titles), next(iter(rows))
    if header is None:
        header = _has_header(top)
    headings = rows.pop(first) if header else [f"V{at + 1}" for at in range(len(rows[first]))]
    if not rows:
        raise ValueError(f"{name} is empty: it has a header, but no rows.")
    last = next(reversed(rows))
    if skipped := [number for number in empty if first < number < last]:
        note(f"Skipped the rows with every cell blank: {listed(skipped)}.")
    return _body(headings, rows, header)


def _extent(row: list[str]) -> int:
    """The number of cells before any trailing separators."""
    return next((at + 1 for at in reversed(range(len(row))) if row[at]), 0)


def _num_titles(top: pd.DataFrame, kinds: np.ndarray) -> int:
    """How many rows stand above the table: a title, comments, or facts such as `Year, 2020`."""
    kinds = kinds[:, (kinds[len(kinds) // 2 :] != Kind.BLANK).any(axis=0)]
    filled, words, width = kinds != Kind.BLANK, kinds >= Kind.NEAR_NUMBER, kinds.shape[1]
    has_numbers = np.isin(kinds, [Kind.NUMBER, Kind.YES_NO]).sum(axis=1) > 0
    if width == 1:
        return max(0, int(np.argmin(kinds[:, 0] == Kind.TEXT)) - 1) if has_numbers.any() else 0
    gap_below = np.diff(top.index, append=0) > 1
    heads = words[:, 1:].all(axis=1) & (words | ~filled)[:, 0] & (kinds == Kind.TEXT).any(axis=1)
    heads[:-1] &= has_numbers[1:] | ~has_numbers.any()
    for row in np.flatnonzero(heads[: min(_TOP // 2, len(top) - 1)])[:1]:
        # A row that spans the table is part of it, unless a lone blank line sets it apart.
        spans = filled[:row, -1] | (2 * filled[:row].sum(axis=1) > max(width, 4))
        if not spans.any() or (
            gap_below[row - 1] and not gap_below[row] and has_numbers[:row].sum() < 4
        ):
            return int(row)
    lone = (filled.sum(axis=1) <= 1) & ~filled[:, 1:].any(axis=1) & ~has_numbers
    return int(lone.argmin())


def _has_header(top: pd.DataFrame) -> bool:
    cells = Cells(top)
    first, below = cells.kinds[0], cells.kinds[1:]
    first[(first == Kind.YES_NO) & (below == Kind.NUMBER).any(axis=0)] = Kind.TEXT  # as in "No"
    readable = np.isin(cells.kinds, [Kind.NUMBER, Kind.YES_NO])
    numeric = 2 * readable[1:].sum(axis=0) > (below > Kind.MISSING).sum(axis=0)
    if not len(below):
        numeric[:] = True
    over_numbers, numbered = first[numeric], readable[0] & numeric
    if not numbered.any():
        lacks_words = numeric.any() and (over_numbers <= Kind.MISSING).all()
        if not lacks_words or names_rows(top.iat[0, 0]):
            return True
    row = f"row {top.index[0]}"
    values = cells.numbers(cells.decimal_mark(numeric, "."), thousands=True)[:, numbered]
    values[np.isinf(values)] = np.nan
    steps = np.diff(values[0])
    in_order = bool(numbered.any() and (steps > 0).all())
    corner = names_rows(top.iat[0, 0]) and (below[:, 0] > Kind.MISSING).all() and len(below) > 0
    worded = np.sum(over_numbers == Kind.TEXT) >= max(1, numbered.sum())
    if len(below) and (worded or (corner and (in_order or top.iat[0, 0] != ""))):
        note(f"Took {row} for the header, though it has numbers. If not, pass `header=False`.")
        return True
    if in_order and len(steps) and len(below) and _are_labels(values):
        raise ValueError(
            f"The numbers in {row} could be headings or data. Pass `header=True` or `header=False`."
        )
    note(f"Found no header, so {row} is data. If it is the header, pass `header=True`.")
    return False


def _are_labels(values: np.ndarray) -> bool:
    """Whether the first row is years, depths or column numbers, unlike the rows below it."""
    first, below = values[0], values[1:]
    counting = first[0] in (0, 1) and (np.diff(first) == 1).all()
    years = ((first >= 1800) & (first <= 2100) & (first % 1 == 0)).all()
    unlike = (below % 1 > 0).any() or not (below >= (0.8 if years else 1) * first[-1]).any()
    towering = (
        min(below.shape) > 1
        and len(first) > 2
        and (first % 1 == 0).all()
        and not (below >= first).any()
    )
    return bool(((counting or years) and unlike) or towering)


def _names_rows_unheaded(headings: list[str], rows: Rows) -> bool:
    """R's `write.table` has no heading, not even a blank one, for the names of the rows."""
    if any(len(row) != len(headings) + 1 for row in rows.values()):
        return False
    names = pd.Series([row[0] for row in rows.values()])
    numbers = pd.to_numeric(names, errors="coerce")
    counted = (numbers % 1 == 0).all() and numbers.is_monotonic_increasing
    has_last = any(row[-1] for row in rows.values())
    return has_last and names.is_unique and (counted or numbers.isna().all())


def _body(headings: list[str], rows: Rows, header: bool) -> pd.DataFrame:
    if header and _names_rows_unheaded(headings, rows):
        headings = ["", *headings]
    width = len(headings)
    least = _extent(headings if header else next(iter(rows.values())))
    for number, row in rows.items():
        if len(row) != width:
            if len(row) < least or _extent(row) > width:
                raise ValueError(
                    f"Row {number} has {len(row)} cells, but the "
                    f"{'header' if header else 'first row'} has {width}."
                )
            rows[number] = (row + [""] * width)[:width]
    cells = np.array(list(rows.values()), dtype=object)
    used = [at for at in range(width) if (header and headings[at]) or any(cells[:, at])]
    blank = "Unnamed: {}.1" if "Unnamed: 0" in headings else "Unnamed: {}"  # as pandas has it
    names = pd.Index([normalize("NFC", headings[at]) or blank.format(at) for at in used])
    check_unique_columns(names)
    return pd.DataFrame(cells[:, used], index=list(rows), columns=names, dtype=object)
