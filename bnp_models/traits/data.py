"""Checking a table of counts and its group labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bnp_models.tables.bookkeeping import checked_table
from bnp_models.tables.checks import BLANKS, check_counts, refuse_cells, settle_missing
from bnp_models.tables.side_columns import check_labels, number_groups, take_columns
from bnp_models.tables.table import Table
from bnp_models.traits.families import Bernoulli, Family, NegativeBinomial, family_named, name_of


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


def check_data(
    data: Any, groups: Any, family: str | type[Family] | None, missing: str | None = None
) -> TraitData:
    """Raise a ValueError that names the place of the first thing wrong, or choose the family."""
    data, (groups,) = take_columns(data, groups=groups)
    whole = checked_table(data)
    table, kept = settle_missing(whole, missing)
    if groups is not None and groups is not False and not kept.all():
        groups = check_labels(groups, whole.row_names)[kept]
    counts = sparse.csr_array(table.values)
    if family is None:
        family = NegativeBinomial if np.any(counts.data > 1) else Bernoulli
    family = family_named(family)
    _check_counts(replace(table, values=counts), family)
    codes, names = (None, None) if groups is None else number_groups(groups, table.row_names)
    return TraitData(counts, table.row_names, table.column_names, codes, names, family)


def _check_counts(table: Table, family: type[Family]) -> None:
    check_counts(table, advice_on_missing=BLANKS)
    fault = f"is {{:g}}, but the {name_of(family)} family allows at most {family.max_count:g}"
    refuse_cells(table, "count", {fault: np.asarray(table.values.data) > family.max_count})
