"""Test data with known clusters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def simulate_clusters(
    sizes: Sequence[int], means: ArrayLike, covariances: ArrayLike | None = None, *, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Rows from Gaussian clusters, and each row's cluster.

    Args:
        sizes: The number of rows in each cluster.
        means: Clusters by variables.
        covariances: One matrix for all clusters, or one for each. By default the identity.
        seed: The same seed gives the same rows.
    """
    centers = np.asarray(means, float)
    if len(centers) != len(sizes):
        raise ValueError(f"There are {len(sizes)} sizes for {len(centers)} means.")
    centers = centers.reshape(len(sizes), -1)
    dimension = centers.shape[1]
    matrices = (
        np.eye(dimension)
        if covariances is None
        else np.reshape(covariances, (-1, dimension, dimension))
    )
    roots = np.linalg.cholesky(np.broadcast_to(matrices, (len(sizes), dimension, dimension)))
    labels = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(labels), dimension))
    return centers[labels] + np.einsum("nij,nj->ni", roots[labels], noise), labels
