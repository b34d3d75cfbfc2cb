"""Choosing the draws from which to simulate replicate tables."""

import numpy as np
import xarray as xr

from bnp_models.inference.settings import check_whole_number

# The tables then take 4 GB.
MAX_CELLS = 5 * 10**8


def check_replicates(num_draws: int, cells_each: float) -> None:
    check_whole_number("num_draws", num_draws, 1)
    if num_draws * cells_each > MAX_CELLS:
        raise ValueError(
            f"{num_draws:,} tables of {cells_each:,.0f} cells are past the limit of "
            f"{MAX_CELLS:,} cells in all. Lower `num_draws`."
        )


def evenly_spaced(values: xr.DataArray, num_draws: int) -> np.ndarray:
    """Draws from across the chains, along one axis. They repeat if there are too few."""
    flat = values.to_numpy().reshape(-1, *values.shape[2:])
    return flat[np.arange(num_draws) * len(flat) // num_draws]
