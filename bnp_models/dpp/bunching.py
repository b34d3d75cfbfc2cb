"""Separate bunches of rows, and the directions that part them, for a chain's start to follow.

Several clusters in a row look like one long cluster to any single split, and k-means cuts across
them where other columns hold only noise. A chain finds them only if it starts near them.
"""

from typing import Any, NamedTuple

import numpy as np

_INITIAL_COMPONENTS = (6, 12)
# A start with this many components suits any smaller number of bunches, so those go uncounted.
_FEW = 12
_MOST_ROWS, _MOST_TO_COUNT = 2000, 1000
# Each spacing spans this many rows.
_SPAN = 4
# In nats. Evenly spaced clusters, six standard deviations apart, have about 0.35.
_LEAST_BUNCHING = 0.3
_STRETCH = 30.0
_LEAST_SIZE = 8
# Rows without groups seldom show a jump above this, and then only start a chain higher.
_LEAST_JUMP = 1.7


class Bunches(NamedTuple):
    """What a start should know.

    Attributes:
        metric: Stretches standardised rows along any bunched columns and principal axes.
        are_found: Whether the rows are bunched at all.
        initial_components: The fewest and the most to start with.
    """

    metric: Any
    are_found: Any
    initial_components: Any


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


def _count_if_many(points: np.ndarray) -> int:
    """The number of tight groups if it is more than `_FEW`, and otherwise 0.

    Ward's merges grow steadily dearer within groups, and jump at the first between two of them.
    """
    points = np.unique(points[:: 1 + len(points) // _MOST_TO_COUNT], axis=0)
    counts = np.arange(_FEW + 1, len(points) // _LEAST_SIZE + 1)
    if len(counts) == 0:
        return 0
    from scipy.cluster.hierarchy import ward  # slow to import

    heights = ward(points)[::-1, 2]
    jumps = heights[counts - 2] / heights[counts - 1]
    return int(counts[jumps.argmax()]) if jumps.max() > _LEAST_JUMP else 0


def find_bunches(rows: np.ndarray) -> Bunches:
    """The bunches in standardised rows."""
    rows, identity = rows[:: 1 + len(rows) // _MOST_ROWS], np.eye(rows.shape[1])
    variances, axes = np.linalg.eigh(rows.T @ rows / max(len(rows), 1))
    directions = np.vstack([identity, axes.T[variances > 1]])
    bunched = directions[[_is_bunched(rows @ direction) for direction in directions]]
    count = _count_if_many(rows @ bunched.T if len(bunched) else rows)
    stretch = _STRETCH * max(1, count / _FEW)
    metric = np.linalg.cholesky(identity + stretch**2 * bunched.T @ bunched)
    are_found = count > 0 or len(bunched) > 0
    fewest = _FEW + max(0, count - _FEW) * 4 // 3  # among many, k-means needs some to spare
    initial = (fewest, fewest + 2) if are_found else _INITIAL_COMPONENTS
    return Bunches(metric, np.bool_(are_found), np.array(initial, np.int32))
