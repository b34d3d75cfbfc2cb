"""A table of counts as the moves read it: each subject's non-zero entries."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from bnp_models.loops import CHUNK, read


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

    @property
    def num_subjects(self) -> int:
        return len(self.bounds) // 2

    @property
    def spare_moves(self) -> Array:
        """How many other moves of one kind cost little beside a sweep of this table."""
        return 1 + (self.num_subjects + self.num_larger) // 128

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
