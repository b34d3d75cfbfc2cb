"""Matching each draw's arbitrary labels to a point estimate's clusters."""

import numpy as np
from numpy.typing import NDArray


def overlaps(
    draws: NDArray[np.integer], labels: NDArray[np.integer], width: int
) -> NDArray[np.intp]:
    """How many items each of a draw's `width` components shares with each cluster."""
    count = int(labels.max()) + 1
    cells = (z.astype(np.intp) * count + labels for z in draws)
    tables = [np.bincount(cell, minlength=width * count) for cell in cells]
    return np.reshape(tables, (len(draws), width, count))


def match_components(shared: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each draw and cluster, the component with the most of the cluster's items.

    In a draw that joins two clusters, both take the same component.
    """
    return shared.argmax(axis=1)
