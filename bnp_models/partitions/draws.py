"""Draws of a partition, as a sparse matrix of who belongs to which draw's cluster."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse


def flat_draws(z: ArrayLike) -> NDArray[np.integer]:
    """Labels of shape (..., items) as (draws, items)."""
    labels = np.asarray(z)
    if labels.ndim < 2 or labels.size == 0 or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise ValueError(
            "Draws of a partition must be non-negative integers with the items on the last axis, "
            f"got {labels.dtype} of shape {labels.shape}."
        )
    return labels.reshape(-1, labels.shape[-1])


def memberships(draws: NDArray[np.integer]) -> sparse.csr_array:
    """Items by the clusters of all draws. Each row has a one for each draw, in their order."""
    num_draws, num_items = draws.shape
    widths = draws.max(axis=1).astype(np.int64) + 1
    columns = (draws + (np.cumsum(widths) - widths)[:, None]).T.ravel()
    starts = np.arange(num_items + 1) * num_draws
    return sparse.csr_array((np.ones(draws.size), columns, starts), (num_items, widths.sum()))


def by_first_appearance(labels: ArrayLike) -> NDArray[np.intp]:
    """The same partition, with its clusters numbered in order of their first item."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def cluster_sizes(draws: NDArray[np.integer]) -> NDArray[np.intp]:
    """Draws by clusters, padded with zeros."""
    width = int(draws.max()) + 1
    return np.stack([np.bincount(draw, minlength=width) for draw in draws])


def spaced(draws: np.ndarray, count: int) -> np.ndarray:
    """At most `count` evenly spaced entries."""
    return draws[np.linspace(0, len(draws) - 1, min(count, len(draws))).astype(int)]
