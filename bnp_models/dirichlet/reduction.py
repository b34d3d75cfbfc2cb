"""From a table, in memory or in Dask's partitions, to its checked form and its sums."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnp_models.dirichlet.data import Compositions, check_data
from bnp_models.dirichlet.features import Sums, merge_sums, sums_of
from bnp_models.dirichlet.outline import Outline, Tally, tally_of
from bnp_models.dirichlet.partitioned import Note, Partitions, is_dask
from bnp_models.tables.side_columns import amounts_by_row, take_columns
from bnp_models.tables.table import Table

_SIDES = ("weights", "groups", "totals")


class Reduced(NamedTuple):
    """For a Dask table, `data` is an `Outline`, and further passes go through `partitions`."""

    data: Compositions
    sums: Sums
    partitions: Partitions | None = None


def read(table: Any, **options: Any) -> Reduced:
    """The options are those of `check_data`."""
    if is_dask(table):
        reduced = _read_partitions(table, options)
    else:
        data = check_data(table, **options)
        with np.errstate(over="ignore", invalid="ignore"):
            reduced = Reduced(data, sums_of(data))
    if not np.isfinite(reduced.sums.features).all():
        raise ValueError("The sums over the rows overflow. Divide `weights` by a constant.")
    return reduced


def _check_partition(
    rows: Any, weights: Any, groups: Any, totals: Any, **options: Any
) -> Compositions:
    """Unlike a whole table, a partition may have no weight."""
    rows, (weights, groups, totals) = take_columns(
        rows, weights=weights, groups=groups, totals=totals
    )
    data = check_data(rows, groups=groups, totals=totals, **options)
    if weights is None:
        return data
    return replace(data, weights=amounts_by_row("weights", weights, data.table.row_names))


def _digest(data: Compositions) -> Reduced:
    parts = data.table.column_names
    outline = Outline(
        Table(np.zeros((0, len(parts))), pd.RangeIndex(0), parts),
        np.zeros(0),
        data.reading,
        data.limits,
        groups=None if data.groups is None else np.zeros(0, np.int32),
        group_names=data.group_names,
        tally=tally_of(data),
    )
    return Reduced(outline, sums_of(data))


def _merge_digests(digests: list[Any]) -> Reduced:
    outlines, sums, _ = zip(*digests, strict=True)
    codes, names = np.zeros(len(outlines), int), None
    if outlines[0].group_names is not None:
        labels = outlines[0].group_names.append([each.group_names for each in outlines[1:]])
        codes, names = pd.factorize(labels, sort=True)
    groups = np.split(codes, np.cumsum([len(each.constants) for each in sums])[:-1])

    def by_group(figures: tuple[np.ndarray, ...]) -> np.ndarray:
        total = np.zeros((codes.max() + 1, *figures[0].shape[1:]))
        np.add.at(total, codes, np.concatenate(figures))
        return total

    tally = Tally(*map(by_group, zip(*(each.tally for each in outlines), strict=True)))
    outline = replace(outlines[0], group_names=names, tally=tally)
    return Reduced(outline, merge_sums(list(sums), groups))


def _refuse_mixed_units(partitions: Partitions, notes: list[Note]) -> None:
    """Each partition has passed alone, so all its rows sum to about 1, or all to about 100."""
    units = {i: 100 if note.usual_sum > 10 else 1 for i, note in enumerate(notes) if note.length}
    usual = max((1, 100), key=lambda unit: sum(notes[i].length for i in units if units[i] == unit))
    for index in [index for index, unit in units.items() if unit != usual][:1]:
        raise ValueError(
            f"The sum of {partitions.first_row(index)} is about {units[index]}, not {usual}, as "
            f"are all in partition {index}. Correct them, or pass `normalize=True` to divide "
            "every row by its sum."
        )


def _read_partitions(table: Any, options: dict[str, Any]) -> Reduced:
    sides = {option: options.pop(option, None) for option in _SIDES}
    if options.get("normalize") and options.get("detection_limit") is not None:
        raise ValueError(
            "With `normalize=True`, `detection_limit` is relative to the median of the rows' sums, "
            "which a Dask table does not give. Divide the rows by their sums first, and give the "
            "limit as a proportion."
        )
    partitions = Partitions(table, partial(_check_partition, **options), **sides)
    notes, (outline, sums, _) = partitions.survey(_digest, _merge_digests)
    if not outline.reading.normalize:
        _refuse_mixed_units(partitions, notes)
    if not outline.group_weights.any():
        raise ValueError("Every weight is 0, so there is nothing to fit.")
    rows = pd.RangeIndex(sum(partitions.lengths))
    return Reduced(replace(outline, table=replace(outline.table, row_names=rows)), sums, partitions)
