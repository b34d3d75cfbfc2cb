"""One posterior to sample: checked data, a family and a prior, as a pytree."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from bnp_models.inference.hyperparameters import learned_names
from bnp_models.numerics import as_float
from bnp_models.partitions.pitman_yor import compact_labels
from bnp_models.pytrees import is_traced
from bnp_models.traits.families import Family
from bnp_models.traits.rows import Rows, pack_rows


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Problem:
    """What the moves hold constant.

    Attributes:
        rows: The counts.
        groups: Each subject's known group, numbered without gaps, or None to learn the groups.
        prior: The model's hyperparameters. The naive model has no `rate`.
        family: The trait family.
        min_capacity: At least the number of known groups.
    """

    rows: Rows
    groups: Array | None
    prior: dict[str, Any]
    family: type[Family] = field(metadata={"static": True})
    min_capacity: int = field(default=1, metadata={"static": True})

    @property
    def learned(self) -> list[str]:
        return learned_names(self.prior)


def make_problem(
    counts: sparse.csr_array | Array,
    groups: Any,
    prior: dict[str, Any],
    family: type[Family],
    room: int = 0,
) -> Problem:
    """Arrays in the working precision, so that a prior's 1 and 1.0 share a compilation."""

    def to_float(leaf: Any) -> Any:
        return as_float(leaf) if is_traced(leaf) else np.asarray(leaf, float)

    if groups is None:
        min_capacity = 1
    elif is_traced(groups):
        min_capacity, groups = len(groups), compact_labels(groups)
    else:
        # Rounded up, so that tables with a few more groups share a compilation too.
        names, groups = np.unique(groups, return_inverse=True)
        min_capacity, groups = len(names) | 31, groups.astype(np.int32)
    rows = pack_rows(counts, family.max_count, room)
    problem = Problem(rows, groups, jax.tree.map(to_float, prior), family, min_capacity)
    return jax.tree.map(jnp.asarray, problem)
