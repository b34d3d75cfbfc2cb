"""Traits from a table with a row for each subject and trait."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bnp_models.messages import check_choice, note
from bnp_models.reading.files import read_cells
from bnp_models.reading.variables import as_labels
from bnp_models.tables.checks import BLANKS, MISSING_CHOICES, check_counts
from bnp_models.tables.conversion import as_numbers, as_pandas, check_unique_columns
from bnp_models.tables.table import Table, name_at


def from_long(
    records: Any,
    *,
    subject: Any,
    trait: Any,
    count: Any = None,
    groups: Any = None,
    missing: str | None = None,
    **file_options: Any,
) -> pd.DataFrame:
    """Subjects by traits, in sparse columns and in order of first appearance, for `traits.fit`.

    Args:
        records: A DataFrame or a file, with a row for each subject and trait. A row with no trait
            stands for a subject who shows none.
        subject: The column of subjects.
        trait: The column of traits.
        count: The column of counts. By default each row counts once. Repeated pairs are added.
        groups: A column with each subject's group. The result has it under the same name.
        missing: "absent" reads a missing count as 0, and "drop" leaves out its subject.
        file_options: The options of `read_table` from `separator` on.

    Examples:
        >>> seen = {"plot": ["a", "a", "b"], "species": ["oak", "ash", "oak"], "n": [2, 1, 5]}
        >>> from_long(seen, subject="plot", trait="species", count="n").to_numpy().tolist()
        [[2, 1], [5, 0]]
    """
    frame = _as_records(records, file_options)
    named = [name for name in (subject, trait, count, groups) if name is not None]
    for name in named:
        check_choice("column", name, frame.columns)
    if len(set(named)) < len(named):
        raise ValueError("`subject`, `trait`, `count` and `groups` must be different columns.")
    rows, subjects = pd.factorize(as_labels(frame[subject]))
    columns, traits = pd.factorize(as_labels(frame[trait]))
    counts = (columns >= 0).astype(float)
    if count is not None:
        counts = np.array(as_numbers(frame[[count]], file_options.get("decimal"))[:, 0])
    for what, lacking in {"subject": rows < 0, "trait": (columns < 0) & (counts > 0)}.items():
        for row in np.flatnonzero(lacking)[:1]:
            raise ValueError(f"The {what} in {name_at('row', frame.index, row)} is missing.")
    counts[columns < 0] = 0
    kept = np.ones(len(subjects), bool)
    if missing is not None:
        check_choice("treatment of missing cells", missing, MISSING_CHOICES)
        kept[rows[np.isnan(counts)]] = missing == "absent"
        counts[np.isnan(counts)] = 0
    check_counts(Table(counts[:, None], frame.index, pd.Index([count])), advice_on_missing=BLANKS)
    if not kept.all():
        note(f"Dropped {np.sum(~kept):,} of {len(kept):,} subjects for missing counts.")

    shown = counts > 0
    entries = counts[shown].astype(np.int64), (rows[shown], columns[shown])
    matrix = sparse.csr_array(entries, shape=(len(subjects), len(traits)))
    if repeats := shown.sum() - matrix.nnz:
        note(f"Added up repeats of a subject and trait, in {repeats:,} of the rows.")
    index = pd.Index(np.asarray(subjects), name=subject)[kept]
    table = pd.DataFrame.sparse.from_spmatrix(matrix[kept], index, pd.Index(np.asarray(traits)))
    if groups is None:
        return table
    if groups in table:
        raise ValueError(f"A trait is named {groups!r}, like the column of groups. Rename one.")
    labels = _group_of_each(as_labels(frame[groups]), rows, subjects)[kept]
    return pd.concat([table, pd.Series(labels, index, name=groups)], axis=1)


def _as_records(records: Any, file_options: dict[str, Any]) -> pd.DataFrame:
    if isinstance(records, str | PathLike):
        return read_cells(records, **file_options).cells
    frame = as_pandas(records)
    if not isinstance(frame, pd.DataFrame):
        raise ValueError("The long form must be a DataFrame or a file, so that columns have names.")
    if file_options:
        raise ValueError(f"`{next(iter(file_options))}` is not an option for a DataFrame.")
    if frame.empty:
        raise ValueError("The table is empty.")
    check_unique_columns(frame.columns)
    return frame


def _group_of_each(labels: pd.Series, rows: np.ndarray, subjects: pd.Index) -> np.ndarray:
    by_subject = labels.reset_index(drop=True).groupby(rows)
    for row in np.flatnonzero(by_subject.nunique() > 1)[:1]:
        found = by_subject.get_group(row).dropna().unique().tolist()
        raise ValueError(
            f"The {name_at('subject', subjects, row)} is in both {found[0]!r} and {found[1]!r}."
        )
    return by_subject.first().to_numpy()
