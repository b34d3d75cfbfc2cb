"""A fit that partitions its rows."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnp_models.inference.fit import Fit
from bnp_models.partitions import coclustering, least_squares_draw, point_estimate, uncertainty
from bnp_models.partitions.draws import cluster_sizes, flat_draws, spaced
from bnp_models.partitions.point_estimate import Loss
from bnp_models.tables.side_columns import take_columns

# Summaries that visit each draw in turn use at most this many, evenly spaced.
_MAX_PARTITIONS = 10_000


class ClusteringFit(Fit):
    """A fit with a partition of the rows, `z`."""

    def _partition_draws(self) -> NDArray[np.integer]:
        return flat_draws(self._stored("z"))

    @cached_property
    def labels(self) -> NDArray[np.intp]:
        """Each row's cluster, in the partition of least expected variation of information."""
        return self.point_estimate("vi")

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

    def certainty(self) -> pd.Series:
        """The posterior probability that each row is in its cluster of `labels`."""
        found = uncertainty.certainty(self._spaced_partitions(), self.labels)
        return pd.Series(found, self._row_names, name="certainty")

    def credible_ball(self, level: float = 0.95, loss: Loss = "vi") -> uncertainty.CredibleBall:
        """The smallest ball around the point estimate that holds `level` of the posterior."""
        estimate = self.labels if loss == "vi" else self.point_estimate(loss)
        return uncertainty.credible_ball(self._spaced_partitions(), estimate, level, loss)

    def compare_labels(self, known: Any, level: float = 0.95) -> uncertainty.LabelComparison:
        """Agreement with a known label for each row. A Series is aligned by its index."""
        _, (known,) = take_columns(pd.DataFrame(index=self._row_names), known=known)
        return uncertainty.compare_labels(self._spaced_partitions(), self.labels, known, level)

    def _spaced_partitions(self) -> NDArray[np.integer]:
        return spaced(self._partition_draws(), _MAX_PARTITIONS)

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
