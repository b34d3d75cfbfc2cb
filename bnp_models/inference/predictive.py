"""What the models' log likelihoods, replicates and check statistics share."""

import numpy as np
import pandas as pd
import xarray as xr

from bnp_models.inference.fit import coordinate
from bnp_models.inference.settings import check_whole_number

# The tables then take 4 GB.
MAX_CELLS = 5 * 10**8


def pointwise(values: np.ndarray, draws: xr.Dataset, dim: str, names: pd.Index) -> xr.DataArray:
    """Draws by rows, chain after chain, with the coordinates of `draws`."""
    return xr.DataArray(
        values.reshape(draws.sizes["chain"], draws.sizes["draw"], -1),
        {"chain": draws["chain"], "draw": draws["draw"], dim: coordinate(names)},
        ("chain", "draw", dim),
    )


def seeded(seed: int) -> np.random.Generator:
    check_whole_number("seed", seed, 0, 2**63 - 1)
    return np.random.default_rng(seed)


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


def by_column(names: pd.Index, **statistics: np.ndarray) -> dict[str, float]:
    """Each statistic of each column, by a name such as `mean[sand]`."""
    return {
        f"{statistic}[{name}]": value
        for statistic, values in statistics.items()
        for name, value in zip(names, values, strict=True)
    }


def correlations(scores: np.ndarray) -> np.ndarray:
    """Of each pair of standardised columns."""
    return (scores.T @ scores / len(scores))[np.triu_indices(scores.shape[1], 1)]
