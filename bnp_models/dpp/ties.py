"""Tied values, which a continuous model can explain only as clusters of no width."""

import numpy as np

# A finer grid than this share of a column's scale is as good as continuous.
_COARSE = 0.05
# The largest share of a rounded column that lone values off its grid may make up.
_STRAYS = 0.05
# Unusual, so that the noise is not the very stream from which a user simulated the data.
_NOISE_SEED = 0x9E3779B97F4A7C15


def _step_between(distinct: np.ndarray) -> float:
    gaps = np.diff(distinct)
    if len(gaps) < 2 or gaps.min() < _COARSE:
        return 0.0
    multiples = gaps / gaps.min()
    on_grid = np.allclose(multiples, multiples.round(), atol=1e-3) and np.sum(multiples < 1.5) > 1
    return float(gaps.min()) if on_grid else 0.0


def grid_step(column: np.ndarray) -> float:
    """The step to which a standardised column was rounded, if it is coarse; otherwise 0.

    A few lone values may lie off the grid, and so may cells that were filled in with the mean.
    """
    distinct, times = np.unique(column[np.abs(column) < 100], return_counts=True)
    if len(distinct) > 0.75 * len(column):
        return 0.0
    is_stray = (times == 1) & (np.sum(times == 1) < _STRAYS * len(column))
    is_mean = np.abs(distinct) == np.abs(distinct).min(initial=np.inf)
    step = max(_step_between(distinct), _step_between(distinct[~is_stray]))
    return step or _step_between(distinct[~is_stray & ~is_mean])


def unround(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Spread rounded values evenly over their intervals, by noise that no seed changes."""
    return values + steps * (np.random.default_rng(_NOISE_SEED).random(values.shape) - 0.5)


def originals(values: np.ndarray) -> np.ndarray:
    """For each row, the first row of which it is a copy, or else itself.

    Rounding makes equal rows too, but about as often as rows that differ by one step in the finest
    column. Equal rows count as copies only if they are far more common than those.
    """
    positions = np.arange(len(values))
    complete = positions[~np.isnan(values).any(axis=1)]
    if any(len(np.unique(column[complete])) == len(complete) for column in values.T):
        return positions
    ranks = np.column_stack([np.unique(c, return_inverse=True)[1] for c in values[complete].T])
    distinct, first, inverse, times = np.unique(
        ranks, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    if len(distinct) == len(complete) or ranks.max() < 10:
        return positions
    stepped = distinct + (np.arange(values.shape[1]) == ranks.max(axis=0).argmax())
    cell = np.unique(np.vstack([distinct, stepped]), axis=0, return_inverse=True)[1]
    here, next_door = (np.bincount(c, times, cell.max() + 1) for c in np.split(cell, 2))
    if np.sum(times * (times - 1) / 2) > 5 * (2 + here @ next_door):
        positions[complete] = complete[first[inverse]]
    return positions
