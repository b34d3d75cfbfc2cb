"""Checking a table of counts and its group labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bnp_models.tables import Table, as_table, name_at
from bnp_models.traits.families import Bernoulli, Family, NegativeBinomial, family_named, name_of

# Past this, rounding in a trait's log marginal is no longer negligible in float64.
MAX_COUNT = 10**9


@dataclass(frozen=True)
class TraitData:
    """Checked counts. `groups` numbers `group_names`; both are None if groups are to be learned."""

    counts: sparse.csr_array
    subjects: pd.Index
    traits: pd.Index
    groups: np.ndarray | None
    group_names: pd.Index | None
    family: type[Family]

    @property
    def seen(self) -> np.ndarray:
        """Which columns some subject shows."""
        return np.bincount(self.counts.indices, minlength=self.counts.shape[1]) > 0


def check_data(data: Any, groups: Any, family: str | type[Family] | None) -> TraitData:
    """Raise a ValueError that names the place of the first thing wrong, or choose the family."""
    if isinstance(groups, str):
        data, groups = _take_column(data, groups)
    table = as_table(data)
    counts = sparse.csr_array(table.values)
    if family is None:
        family = NegativeBinomial if np.any(counts.data > 1) else Bernoulli
    family = family_named(family)
    _check_counts(table, counts, family)
    if isinstance(groups, pd.Series) and isinstance(data, pd.DataFrame):
        groups = _align(groups, data.index)
    codes, names = (None, None) if groups is None else number_groups(groups, table.row_names)
    return TraitData(counts, table.row_names, table.column_names, codes, names, family)


def _take_column(data: Any, name: str) -> tuple[pd.DataFrame, pd.Series]:
    if not isinstance(data, pd.DataFrame):
        raise ValueError(f"groups={name!r} names a column, so the table must be a DataFrame.")
    if (matches := list(data.columns).count(name)) != 1:
        raise ValueError(f"groups={name!r} must name one column, but the table has {matches} such.")
    return data.drop(columns=name), data[name]


def _check_counts(table: Table, counts: sparse.csr_array, family: type[Family]) -> None:
    values = counts.data
    faults = {
        "is missing": np.isnan(values),
        "is negative ({:g})": values < 0,
        f"is past the limit of {MAX_COUNT:,} ({{:g}})": values > MAX_COUNT,
        "is not a whole number ({!r})": values != np.round(values),
        f"is {{:g}}, but the {name_of(family)} family allows at most {family.max_count:g}": (
            values > family.max_count
        ),
    }
    for fault, found in faults.items():
        if found.any():
            entry = found.argmax()
            row = int(np.searchsorted(counts.indptr, entry, side="right")) - 1
            others = f" So are {found.sum() - 1} more." if found.sum() > 1 else ""
            raise ValueError(
                f"The count at {table.place(row, counts.indices[entry])} "
                f"{fault.format(float(values[entry]))}.{others}"
            )


def _align(groups: pd.Series, rows: pd.Index) -> pd.Series:
    if len(groups) != len(rows) or groups.index.equals(rows):
        return groups
    if groups.index.is_unique and rows.is_unique and rows.isin(groups.index).all():
        return groups.reindex(rows)
    raise ValueError(
        "`groups` is a Series whose index does not match the table's rows one to one. "
        "Give it the table's index, or pass `groups.to_numpy()` to match by position."
    )


def number_groups(groups: Any, subjects: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Each subject's group as a number, and the groups' names. `False` means a single group."""
    if groups is False:
        return np.zeros(len(subjects), np.int32), pd.Index(["all"])
    if np.ndim(groups) != 1:
        raise ValueError(
            "`groups` must be a column's name, one label for each row, False for a single group, "
            f"or None to learn the groups; got {type(groups).__name__} of shape {np.shape(groups)}."
        )
    if len(groups) != len(subjects):
        raise ValueError(f"There are {len(groups)} group labels for {len(subjects)} rows.")
    labels = pd.Series(groups if isinstance(groups, list | tuple) else np.asarray(groups))
    codes, names = pd.factorize(labels, sort=True)
    if (codes < 0).any():
        raise ValueError(
            f"The group label of {name_at('row', subjects, int(codes.argmin()))} is missing."
        )
    return codes.astype(np.int32), pd.Index(names)
