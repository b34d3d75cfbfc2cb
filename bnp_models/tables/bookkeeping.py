"""Finding ids and totals, which would otherwise pass for data.

A name and values that agree make a finding sure. Either of them alone makes it a doubt.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnp_models.messages import note
from bnp_models.tables.cells import as_words, matches
from bnp_models.tables.conversion import VARIABLES, as_pandas, as_table
from bnp_models.tables.table import Table, name_at

_UNNAMED = r"unnamed: \d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__|"
_ID = r"(.*[ _.-])?ids?|id[ _.-].*|row[ _.]?(names?|labels?|numbers?|nr)|level_\d"
_ROW_NOUN = (
    r"(index|idx|row|no|nr|num|number|#|obs|observation|case|record|sample|specimen|subject|"
    r"individual|person|patient|participant|respondent|site|plot|station|name|code)"
    r"([ _.]?(id|no|nr|num|number|code))?\.?"
)
_TOTAL = (
    r"((grand|row|column|col|sub)[ _.-]?)?(totals?|sums?|totale|totaal|summe|gesamt|somme|suma):?"
)
_MEAN = "mean|average"
# A name that makes a row or column worth testing. "All" is how pandas heads its margins.
SUMMARY_NAME = rf"(.*[ _.(-])?({_TOTAL})([ _.()-].*)?|all|{_MEAN}"
# Names of rows that describe a table, if they follow its totals or means.
STATISTIC_NAME = (
    r"s\.?[de]\.?|sem|std?\.? ?(dev|err(or)?)\.?|std|standard (deviation|error)|var(iance)?|cv|"
    r"median|min(imum)?|max(imum)?|range|n|count"
)
IDS, TOTALS = "row numbers or ids", "totals"

# Without a name to go by, chance must be ruled out: by this many non-zero terms in exact sums,
# and by this many consecutive numbers from 0 or 1, or twice as many from elsewhere.
_MIN_TERMS = 16
_MIN_RUN = 5
# Rows of summaries and notes that may stand below an unnamed row of totals.
_MAX_FOOTER = 8
# Totals are often of numbers that were rounded afterwards.
_ROUNDING = 0.015


class Finding(NamedTuple):
    position: int
    holds: str
    sure: bool


def _is(pattern: str, name: Any) -> bool:
    return isinstance(name, str) and re.fullmatch(pattern, name.strip().lower()) is not None


def names_rows(name: Any) -> bool:
    """Whether a heading is one that people give to a column of ids."""
    return _is(f"{_UNNAMED}|{_ID}|{_ROW_NOUN}", name)


def _column(values: Any, position: int) -> np.ndarray:
    column = values[:, [position]]
    return (column if isinstance(column, np.ndarray) else column.toarray())[:, 0]


def _without_gaps(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return np.where(np.isfinite(values), values, 0)
    return values.tocsc()


class _Match(NamedTuple):
    """How a column compares with the sum of some others, in the rows where either is not 0."""

    share: float
    terms: int


def _match(target: np.ndarray, parts: Any, tolerance: float, divisor: int = 1) -> _Match:
    sums, sizes = parts.sum(axis=1) / divisor, abs(parts).sum(axis=1) / divisor
    telling = np.isfinite(target) & ((sizes > 0) | (target != 0))
    equal = (np.abs(sums - target) <= tolerance * sizes)[telling]
    if not equal.any():
        return _Match(0, 0)
    terms = (parts != 0).sum(axis=1)[telling]
    return _Match(equal.mean(), terms[equal & (terms > 1)].sum())


def _is_exact_sum(values: Any, position: int) -> bool:
    if isinstance(values, np.ndarray):  # the first row clears most tables, at little cost
        first = values[0].tolist()
        if abs(sum(first) - 2 * first[position]) > 1e-6 * sum(map(abs, first)):
            return False
    others = np.arange(values.shape[1]) != position
    match = _match(_column(values, position), _without_gaps(values)[:, others], 1e-6)
    return match.share == 1 and match.terms >= _MIN_TERMS


def _ids(table: Table, position: int, leads: bool) -> Finding | None:
    name = table.column_names[position]
    if _is(_UNNAMED, name) and leads:
        return Finding(position, IDS, True)
    if not (leads or names_rows(name)):
        return None
    column = _column(table.values, position)
    column = column[np.isfinite(column)]
    if _is(_UNNAMED, name) and len(column):
        return Finding(position, "values with no heading, such as row numbers", True)
    if not len(column) or (column != np.round(column)).any():
        return None
    distinct = len(pd.unique(column)) == len(column)
    if _is(_ID, name) and (distinct or column.max() > 1):
        return Finding(position, IDS, distinct or leads)
    if _is(_ROW_NOUN, name) and distinct and len(column) > (2 if leads else 2 * _MIN_RUN):
        return Finding(position, IDS, leads)
    run = _MIN_RUN if column[0] in (0, 1) else 2 * _MIN_RUN
    run = 3 if name == "X" and column[0] == 1 else run  # R's name for a blank heading
    # Samples are often numbered afresh in each group.
    restarts = _is(_ROW_NOUN, name) and column.max() > 2
    if len(column) >= run and ((np.diff(column) == 1) | (restarts & (column[1:] == 1))).all():
        return Finding(position, IDS, False)
    return None


def _totals(table: Table, position: int) -> Finding | None:
    name, width = table.column_names[position], len(table.column_names)
    if not _is(SUMMARY_NAME, name):
        at_an_end = width > 2 and position in (0, width - 1)
        exact = at_an_end and _is_exact_sum(table.values, position)
        return Finding(position, TOTALS, False) if exact else None
    if width == 1:
        return None
    column, values = _column(table.values, position), _without_gaps(table.values)
    others = values[:, np.arange(width) != position]
    # A total may leave out a few leading columns, or be of the few columns before it. Others, such
    # as weights, may stand between.
    starts = {*range(4), *range(position - 10, position)} & set(range(position - 1))
    stops = range(position - 2, position + 1)
    runs = [values[:, start:stop] for start in starts for stop in stops if stop - start > 1]
    runs += [values[:, position + 1 :]] if width - position > 2 else []
    fits = [_match(column, parts, _ROUNDING) for parts in [others, *runs]]
    if any(match.share == 1 and match.terms >= 4 for match in fits):
        return Finding(position, TOTALS, True)
    if _is(_TOTAL, name):
        if fits[0].share > 0.5 and fits[0].terms:
            return Finding(position, TOTALS, True)
        if len(column) >= _MIN_RUN and not (column < others.sum(axis=1)).any():
            return Finding(position, TOTALS, False)
    return None


def odd_columns(table: Table, known: Collection[str], *, leads: bool = True) -> Iterator[Finding]:
    """The columns of ids and of totals, other than the `known` variables.

    Ids come first. `leads` says that the first column was also the first of the user's table.
    """
    unknown = [at for at, name in enumerate(table.column_names.tolist()) if str(name) not in known]
    ids = [found for at in unknown if (found := _ids(table, at, leads and at == 0))]
    yield from ids
    rest = np.delete(np.arange(len(table.column_names)), [found.position for found in ids])
    table, candidates = table.take(columns=rest) if ids else table, set(unknown)
    for position, original in enumerate(rest.tolist()):
        if original in candidates and (found := _totals(table, position)):
            yield found._replace(position=original)


def _unnamed_total(values: Any, labels: Collection[int]) -> Iterator[Finding]:
    """Of the last row that has values and no summary's name. `values` is columns by rows."""
    for row in range(values.shape[1] - 1, 1, -1)[:_MAX_FOOTER]:
        if row not in labels and np.isfinite(_column(values, row)).any():
            if _is_exact_sum(values[:, : row + 1], row):
                yield Finding(row, TOTALS, False)
            return


def total_rows(values: Any, labels: dict[int, str]) -> Iterator[Finding]:
    """The rows of totals or means. `labels` has the rows whose names match `SUMMARY_NAME`."""
    if not values.shape[1]:
        return
    values, last = values.T, values.shape[0] - 1
    averages = [row for row, label in labels.items() if _is(_MEAN, label)]
    if len(averages) > 3:  # a category, such as a rating
        labels = {row: labels[row] for row in sorted(labels.keys() - ({*averages} - {last}))}
    unnamed = list(_unnamed_total(values, labels))
    yield from unnamed
    if not labels:
        return
    is_data, filled, start = np.ones(last + 1, bool), _without_gaps(values), 0
    is_data[[found.position for found in unnamed]] = False
    plain = np.setdiff1d(np.flatnonzero(is_data), list(labels))
    for row, label in labels.items():
        target = _column(values, row)
        section, start = _match(target, filled[:, start:row], _ROUNDING), row + 1
        if len(labels) > 3 and row < last:  # subtotals, or a category with such a name
            is_data[row] = not (section.share == 1 and section.terms >= 4)
        else:
            fits = [section] + [
                _match(target, filled[:, rows], _ROUNDING, max(1, len(rows) * _is(_MEAN, label)))
                for rows in (plain, np.flatnonzero(is_data[:row]))
            ]
            share, enough = (0.5, 1) if _is(_TOTAL, label) else (0.9, 4)
            is_data[row] = not any(fit.share >= share and fit.terms >= enough for fit in fits)
        if not is_data[row]:
            yield Finding(row, "means" if _is(_MEAN, label) else TOTALS, True)
        elif row == last and len(labels) <= 3 and _is(r"(grand )?totals?:?", label):
            yield Finding(row, TOTALS, False)


def _summary_labels(rows: pd.Index) -> dict[int, str]:
    if rows.dtype.kind in "biufM":
        return {}
    names = rows.get_level_values(0).tolist()
    found = np.flatnonzero(matches(as_words(names), SUMMARY_NAME)).tolist()
    return {row: names[row] for row in found}


def checked_table(data: Any) -> Table:
    """`as_table`, for a table to fit. Sure ids and totals are refused, and doubts are noted."""
    data = as_pandas(data)
    table = as_table(data)
    if not isinstance(data, pd.DataFrame):
        return table
    known = set(json.loads(data.attrs.get(VARIABLES, "[]")))
    found = [("column", table.column_names, odd) for odd in odd_columns(table, known)]
    rows = total_rows(table.values, _summary_labels(table.row_names))
    found += [("row", table.row_names, odd) for odd in rows if odd.sure or not known]
    for axis, names, (position, holds, sure) in sorted(found, key=lambda each: not each[2].sure):
        place = name_at(axis, names, position)
        if sure:
            remedy = "Make it the index, or drop it" if holds == IDS else "Drop it"
            raise ValueError(f"The {place} holds {holds}. {remedy}. If it is data, rename it.")
        note(f"The {place} looks like {holds}, but is taken as data. If it is not data, drop it.")
    return table
