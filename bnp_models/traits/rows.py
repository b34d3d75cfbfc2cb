"""A table of counts as the moves read it: each subject's non-zero entries."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from bnp_models.loops import CHUNK, as_index, read


class Rows(NamedTuple):
    """Entries in order of subject, each subject's ones before its larger counts.

    Attributes:
        bounds: Subject i's ones start at `bounds[2 i]` and its larger counts at `bounds[2 i + 1]`.
        traits, counts: Each entry's column and value, then padding.
        seen: 1 for each column with a non-zero count, and 0 for the others.
        num_seen: The number of those columns, k.
        num_larger: The number of counts above one.
        distinct, frequencies: The first `num_distinct` are the non-zero counts that occur, and
            how often each does.
        subjects: Each entry's subject. If it is given, the moves take all rows at once, as suits
            an accelerator, in place of looping over them.
    """

    bounds: Array
    traits: Array
    counts: Array
    seen: Array
    num_seen: Array
    num_larger: Array
    distinct: Array
    frequencies: Array
    num_distinct: Array
    subjects: Array | None = None

    @property
    def num_subjects(self) -> int:
        return len(self.bounds) // 2

    @property
    def spare_moves(self) -> Array:
        """How many other moves of one kind cost little beside a sweep of this table."""
        return 1 + (self.num_subjects + self.num_larger) // 128

    @property
    def at_once(self) -> bool:
        return self.subjects is not None

    def all_at_once(self) -> "Rows":
        """Padding goes to the last subject. Its counts are zeros, which add nothing."""
        entries = jnp.arange(len(self.traits))
        following = jnp.searchsorted(self.bounds[:-1:2], entries, side="right")
        return self._replace(subjects=as_index(following) - 1)

    def totals_by(self, slots: Array, num_slots: int) -> Array:
        """Each slot's summed counts, all at once. Subjects with a larger slot are left out."""
        totals = jnp.zeros((num_slots, len(self.seen)))
        return totals.at[slots[self.subjects], self.traits].add(self.counts, mode="drop")

    def sums_by_subject(self, terms: Array) -> Array:
        """Of a term, or a row of terms, for each entry."""
        sums = jnp.zeros((self.num_subjects, *terms.shape[1:]))
        return sums.at[self.subjects].add(terms, indices_are_sorted=True)

    def span(self, subject: Array) -> tuple[Array, Array, Array]:
        """Where a subject's ones start, where its larger counts start, and where those end."""
        start, middle, stop = (read(self.bounds, 2 * subject + offset) for offset in range(3))
        return start, middle, stop


def pack_rows(counts: sparse.csr_array | Array, max_count: float, room: int = 0) -> Rows:
    """Pack a checked sparse table, or a traced dense one, with room for at least `room` entries."""
    num_subjects, num_columns = counts.shape
    xp: Any
    seen: Any
    if isinstance(counts, sparse.csr_array):
        xp, entries = np, counts.tocoo()
        subjects, traits, values = entries.row, entries.col, entries.data
        distinct, frequencies = np.unique(values, return_counts=True)
        seen = np.bincount(traits, minlength=num_columns) > 0
    else:
        xp, values = jnp, counts.ravel().astype(float)
        subjects, traits = jnp.divmod(jnp.arange(counts.size), num_columns)
        distinct, frequencies = jnp.unique(
            values, return_counts=True, size=int(min(counts.size, max_count + 1)), fill_value=0
        )
        seen = (counts > 0).any(axis=0)
    section = xp.where(values > 0, 2 * subjects + (values > 1), 2 * num_subjects)
    order = xp.argsort(section, stable=True)
    room = max(room, len(values))

    def padded(array: Any, size: float, dtype: Any) -> Any:
        return xp.pad(array.astype(dtype), (0, int(size) + CHUNK - len(array)))

    return Rows(
        bounds=xp.searchsorted(section[order], xp.arange(2 * num_subjects + 1)).astype(xp.int32),
        traits=padded(traits[order], room, xp.int32),
        counts=padded(values[order], room, float),
        seen=seen.astype(float),
        num_seen=seen.sum().astype(float),
        num_larger=xp.sum(values > 1).astype(xp.int32),
        distinct=padded(distinct, min(room, max_count + 1), float),
        frequencies=padded(frequencies, min(room, max_count + 1), float),
        num_distinct=xp.count_nonzero(frequencies).astype(xp.int32),
    )
