"""What every sampler's `fit` returns."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from bnp_models.inference.arviz_adapter import to_idata
from bnp_models.inference.chains import Draws, Settings
from bnp_models.inference.summary import Summary, summarize
from bnp_models.partitions import coclustering, least_squares_draw, point_estimate
from bnp_models.partitions.draws import cluster_sizes, flat_draws
from bnp_models.partitions.point_estimate import Loss


def coordinate(names: pd.Index) -> np.ndarray:
    return names.to_flat_index().to_numpy()


def draws_as_datasets(
    draws: Draws, dims: dict[str, list[str]], coords: dict[str, Any]
) -> dict[str, xr.Dataset]:
    """ArviZ's groups. `dims` names the axes after `chain` and `draw` of each variable with any."""

    def dataset(arrays: dict[str, np.ndarray]) -> xr.Dataset:
        data = xr.Dataset({n: (["chain", "draw", *dims.get(n, [])], a) for n, a in arrays.items()})
        return data.assign_coords(
            {d: coords.get(str(d), np.arange(s)) for d, s in data.sizes.items()}
        )

    return {group: dataset(arrays) for group, arrays in draws._asdict().items()}


class Fit(ABC):
    """Draws from a posterior.

    Attributes:
        posterior: The draws, as an xarray dataset.
        settings: The sampling options.
    """

    def __init__(self, datasets: dict[str, xr.Dataset], settings: Settings) -> None:
        self._datasets, self.settings = datasets, settings
        self.posterior = datasets["posterior"]

    @cached_property
    def idata(self) -> Any:
        """The fit in the form that the installed ArviZ's functions accept."""
        return to_idata(self._datasets)

    def _stored(self, name: str) -> xr.DataArray:
        if name not in self.posterior:
            raise ValueError(f"This needs the draws of `{name}`. Fit again with it in `store`.")
        return self.posterior[name]

    @abstractmethod
    def _facts(self) -> dict[str, Any]:
        """The model and the data, for the head of the summary."""

    @abstractmethod
    def _quantities(self) -> dict[str, np.ndarray]:
        """The scalars to report and diagnose."""

    def summary(self) -> Summary:
        """Means, 95% intervals, R-hat and ESS, with a verdict on convergence."""
        statistics = self._datasets["sample_stats"]
        quantities = self._quantities() | {"log_density": statistics["lp"].to_numpy()}
        facts = self._facts() | {"sampling": asdict(self.settings)}
        return summarize(facts, quantities, int(np.sum(statistics.get("diverging", 0))))

    def __repr__(self) -> str:
        size = f"{self.settings.num_chains} chains of {self.settings.num_draws} draws"
        return f"<{type(self).__name__}: {size}; see .summary()>"


class ClusteringFit(Fit):
    """A fit with a partition of the rows, `z`."""

    def _partition_draws(self) -> NDArray[np.integer]:
        return flat_draws(self._stored("z"))

    @cached_property
    def labels(self) -> NDArray[np.intp]:
        """Each row's cluster, in the partition of least expected variation of information."""
        return self.point_estimate("vi")

    @property
    @abstractmethod
    def _row_names(self) -> pd.Index: ...

    def label_table(self) -> pd.DataFrame:
        """`labels` as the column "cluster", indexed like the input."""
        return pd.DataFrame({"cluster": self.labels}, index=self._row_names)

    def point_estimate(self, loss: Loss = "vi") -> NDArray[np.intp]:
        """A cluster for each row, under the loss "vi" or "binder"."""
        return point_estimate(self._partition_draws(), loss)

    def least_squares_draw(self) -> NDArray[np.intp]:
        """The sampled partition nearest to the co-clustering matrix (Dahl 2006)."""
        return least_squares_draw(self._partition_draws())

    def coclustering(self) -> NDArray[np.float64]:
        """The posterior probability that each pair of rows shares a cluster."""
        return coclustering(self._partition_draws())

    def _partition_quantities(self) -> dict[str, np.ndarray]:
        """Chains can agree on the number of clusters and still differ in their sizes."""
        count = self.posterior["num_clusters"].to_numpy()
        if "z" not in self.posterior:
            return {"num_clusters": count}
        largest = cluster_sizes(self._partition_draws()).max(axis=1).reshape(count.shape)
        return {"num_clusters": count, "largest_cluster": largest}

    def _partition_facts(self) -> dict[str, Any]:
        counts, times = np.unique(self.posterior["num_clusters"], return_counts=True)
        shares = zip(counts, times / times.sum(), strict=True)
        return {
            "cluster_sizes": np.bincount(self.labels).tolist() if "z" in self.posterior else [],
            "cluster_count_probabilities": {int(k): float(f"{p:.3g}") for k, p in shares},
        }
