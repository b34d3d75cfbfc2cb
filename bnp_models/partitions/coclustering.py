"""How often two items share a cluster."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnp_models.memory import check_memory
from bnp_models.partitions.draws import by_first_appearance, flat_draws, memberships, spaced

# The matrix then takes 3.2 GB.
MAX_ITEMS = 20_000
_CELLS_A_BATCH = 2**24


def coclustering(z: ArrayLike) -> NDArray[np.float64]:
    """The share of draws in which each pair of items is together. `z` has shape (..., items)."""
    draws = flat_draws(z)
    num_draws, num_items = draws.shape
    advice = "Pass the draws of a subset of the rows to `bnp_models.partitions.coclustering`."
    if num_items > MAX_ITEMS:
        raise ValueError(
            f"A co-clustering matrix of {num_items:,} rows is past the limit of {MAX_ITEMS:,}. "
            + advice
        )
    check_memory(f"A co-clustering matrix of {num_items:,} rows", 12 * num_items**2, advice)
    together = np.zeros((num_items, num_items))
    batch = max(1, _CELLS_A_BATCH // (num_items * (int(draws.max()) + 1)))
    for start in range(0, num_draws, batch):
        belongs = memberships(draws[start : start + batch]).astype(np.float32).toarray()
        together += belongs @ belongs.T
    together /= num_draws
    return together


def least_squares_draw(z: ArrayLike) -> NDArray[np.intp]:
    """The draw whose pairs are nearest, in squared error, to the co-clustering matrix.

    With thousands of items it uses evenly spaced draws, since each costs a pass over the matrix.
    """
    draws = flat_draws(z)
    draws = spaced(draws, max(100, 10**10 // draws.shape[1] ** 2))
    penalties = 1 - 2 * coclustering(draws)

    def error(draw: NDArray[np.integer]) -> float:
        members = (draw == np.unique(draw)[:, None]).astype(float)
        return float(np.sum((members @ penalties) * members))

    return by_first_appearance(min(draws, key=error))
