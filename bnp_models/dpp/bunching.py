"""Directions along which rows fall into separate bunches, for a chain's start to follow.

Several clusters in a row look like one long cluster to any single split, and k-means cuts across
them where other columns hold only noise. A chain finds them only if it starts near them.
"""

import numpy as np

_MOST_ROWS = 2000
# Each spacing spans this many rows.
_SPAN = 4
# In nats. Evenly spaced clusters, six standard deviations apart, have about 0.35.
_LEAST_BUNCHING = 0.3
_STRETCH = 30.0


def _is_bunched(values: np.ndarray) -> bool:
    """Whether the entropy is much lower at a fine scale than at a coarse one.

    Both come from the spacings of distinct values. Skew and heavy tails lower the two alike.
    """
    distinct = np.unique(values)

    def entropy(span: int) -> float:
        spacings = distinct[span:] - distinct[:-span]
        return np.log(spacings / span).mean() + 0.5 / span  # the last term offsets a bias

    is_enough = len(distinct) >= 10 * _SPAN
    return is_enough and entropy(len(distinct) // 3) - entropy(_SPAN) > _LEAST_BUNCHING


def start_metric(rows: np.ndarray) -> np.ndarray:
    """A matrix that stretches standardised rows along any bunched columns and principal axes."""
    rows, identity = rows[:: 1 + len(rows) // _MOST_ROWS], np.eye(rows.shape[1])
    variances, axes = np.linalg.eigh(rows.T @ rows / max(len(rows), 1))
    directions = np.vstack([identity, axes.T[variances > 1]])
    bunched = directions[[_is_bunched(rows @ direction) for direction in directions]]
    return np.linalg.cholesky(identity + _STRETCH**2 * bunched.T @ bunched)
