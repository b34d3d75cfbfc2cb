"""How often two items share a cluster."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnp_models.partitions.draws import flat_draws, memberships

# The matrix then takes 3.2 GB.
MAX_ITEMS = 20_000
_CELLS_A_BATCH = 2**24


def coclustering(z: ArrayLike) -> NDArray[np.float64]:
    """The share of draws in which each pair of items is together. `z` has shape (..., items)."""
    draws = flat_draws(z)
    num_draws, num_items = draws.shape
    if num_items > MAX_ITEMS:
        raise ValueError(
            f"A co-clustering matrix of {num_items:,} rows is past the limit of {MAX_ITEMS:,}. "
            "Pass the draws of a subset of the rows to `bnp_models.partitions.coclustering`."
        )
    together = np.zeros((num_items, num_items))
    batch = max(1, _CELLS_A_BATCH // (num_items * (int(draws.max()) + 1)))
    for start in range(0, num_draws, batch):
        belongs = memberships(draws[start : start + batch]).astype(np.float32).toarray()
        together += belongs @ belongs.T
    together /= num_draws
    return together
