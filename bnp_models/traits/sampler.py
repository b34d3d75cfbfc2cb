"""How `traits.fit` runs its kernel."""

from typing import Any

import jax
import numpy as np

from bnp_models.inference.chains import Sampler
from bnp_models.traits.data import TraitData
from bnp_models.traits.kernel import CollapsedGibbs, check_precision
from bnp_models.traits.problem import make_problem


def initial_capacity(num_subjects: int) -> int:
    """Empty slots cost a small table a tenth of its time, and growth costs a compilation."""
    return min(num_subjects, 31 if num_subjects <= 128 else 63)


def microseconds_an_iteration(data: TraitData) -> float:
    (num_subjects, num_traits), values = data.counts.shape, data.counts.data
    return 30 + 0.3 * num_subjects + num_traits + 0.02 * len(values) + 0.5 * np.sum(values > 1)


def make_sampler(data: TraitData, prior: dict[str, Any], float32: bool = False) -> Sampler:
    if float32:
        with jax.enable_x64(False):
            check_precision(data.counts, data.family)
    # Room for the non-zero entries follows the table's shape, to spare recompilation.
    num_cells = data.counts.shape[0] * data.counts.shape[1]
    room = min(num_cells, 2 ** max(21, int(data.counts.nnz).bit_length()))
    with jax.enable_x64(True):
        problem = make_problem(data.counts, data.groups, prior, data.family, room)
    return Sampler(
        CollapsedGibbs(max_clusters=initial_capacity(data.counts.shape[0])),
        problem,
        microseconds_an_iteration(data),
    )
