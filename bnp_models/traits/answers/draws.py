"""A fit's draws with their clusters' statistics, on which every answer is conditioned."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bnp_models.intervals import interval_ends
from bnp_models.partitions.draws import cluster_sizes, spaced
from bnp_models.partitions.relabelling import overlaps
from bnp_models.traits.answers.elementwise import evaluate, log_miss
from bnp_models.traits.families import Family

if TYPE_CHECKING:
    from bnp_models.traits.result import TraitFit

_CELLS_A_BATCH = 2**20
_MIN_DRAWS = 100
_MAX_OPERATIONS = 2 * 10**8


@dataclass(frozen=True)
class Conditioned:
    """Hyperparameters and partitions. Arrays run over (trait, cluster, draw), in that order.

    Attributes:
        counts: The columns of the observed traits.
        values: Each hyperparameter, by draw. The naive model has a `rate` of 0.
        z: Draws by subjects.
        learned: Whether the groups are learned. The last cluster is then empty in every draw.
    """

    counts: sparse.csr_array
    family: type[Family]
    values: dict[str, np.ndarray]
    z: np.ndarray
    learned: bool

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, index: slice | np.ndarray) -> Conditioned:
        values = {name: value[index] for name, value in self.values.items()}
        # Known groups are a broadcast row, which an array of indices would copy.
        shape = len(values["rate"]), self.z.shape[1]
        z = self.z[index] if self.learned else np.broadcast_to(self.z[0], shape)
        return replace(self, values=values, z=z)

    def thinned(self, most: int, operations_a_draw: float = 1) -> Conditioned:
        """Evenly spaced draws: `most` of them, or fewer if each is dear."""
        count = min(most, max(_MIN_DRAWS, int(_MAX_OPERATIONS // operations_a_draw)))
        return self[spaced(np.arange(len(self)), count)]

    def batches(self, cells_a_cluster: int = 0) -> Iterator[Conditioned]:
        """Runs of draws whose arrays stay small."""
        cells = self.width * (self.num_traits + cells_a_cluster) + self.z.shape[1]
        step = max(1, _CELLS_A_BATCH // (cells + self.counts.nnz))
        return (self[start : start + step] for start in range(0, len(self), step))

    @property
    def num_traits(self) -> int:
        """The observed traits and one more, which stands for any unseen trait."""
        return self.counts.shape[1] + 1

    @cached_property
    def width(self) -> int:
        return int(self.z.max()) + 2 if self.learned else int(self.z[0].max()) + 1

    @cached_property
    def slots(self) -> np.ndarray:
        """Subjects by draws: where each one's cluster is in a flattened (cluster, draw) array."""
        return self.z.T.astype(np.intp, order="C") * len(self) + np.arange(len(self))

    @cached_property
    def sizes(self) -> np.ndarray:
        if not self.learned:
            return np.broadcast_to(np.bincount(self.z[0])[:, None], (self.width, len(self)))
        return np.ascontiguousarray(np.pad(cluster_sizes(self.z).T, ((0, 1), (0, 0))))

    @cached_property
    def totals(self) -> np.ndarray:
        shape = self.num_traits, self.width, len(self)
        if not self.learned and len(self) > 1:
            return np.broadcast_to(self[:1].totals, shape)
        entries = self.counts.tocoo()
        cells = self.slots[entries.row] + entries.col[:, None] * np.intp(shape[1] * shape[2])
        totals = np.bincount(cells.ravel(), np.repeat(entries.data, len(self)), np.prod(shape))
        return totals.astype(np.int64).reshape(shape)

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's place in a list of distinct (total, slot), and that list's two columns.

        Most of a cluster's traits have one of a few totals, so formulas are evaluated on the list.
        """
        keys = self.totals * self.sizes.size + np.arange(self.sizes.size).reshape(self.sizes.shape)
        places, keys = distinct_keys(keys)
        return places, *np.divmod(keys, self.sizes.size)

    def evaluate(self, formula: Callable[..., Any], *arguments: Any, at: Any = None) -> np.ndarray:
        """A formula of the family. Draws are the last axis, or are those of the slots `at`."""
        draws = slice(None) if at is None else at % len(self)
        values = {name: value[draws] for name, value in self.values.items()}
        return evaluate(formula, self.family, values, *arguments)

    def by_trait(self, formula: Callable[..., Any], *arguments: Any) -> np.ndarray:
        """`formula(family, *arguments, total, size)` for each trait, cluster and draw."""
        places, totals, slots = self.distinct
        sizes = self.sizes.ravel()[slots]
        return self.evaluate(formula, *arguments, totals, sizes, at=slots)[..., places]

    @cached_property
    def log_p0(self) -> np.ndarray:
        return self.evaluate(log_miss, self.sizes, 0, 0).sum(axis=0)

    @property
    def unseen_rate(self) -> np.ndarray:
        return self.values["rate"] * np.exp(self.log_p0)

    def overlaps(self, labels: np.ndarray) -> np.ndarray:
        """Draws by clusters by labels: how many subjects each pair has in common."""
        return overlaps(self.z.astype(np.intp), labels, self.width)


def distinct_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of some non-negative integers' place among the distinct ones, and those."""
    if (span := int(keys.max(initial=0)) + 1) > 4 * keys.size:
        places, found = pd.factorize(keys.ravel())
        return places.reshape(keys.shape), found
    present = np.zeros(span, bool)
    present[keys] = True
    found, place = np.flatnonzero(present), np.empty(span, np.intp)
    place[found] = np.arange(len(found))
    return place[keys], found


def observed_table(fit: TraitFit) -> sparse.csr_array:
    """The counts of the traits that some subject shows, in the form of a table from `simulate`."""
    return fit.data.counts[:, np.flatnonzero(fit.data.seen)]


def condition(fit: TraitFit, posterior: xr.Dataset | None = None) -> Conditioned:
    """All of the fit's draws, or those in `posterior`, chain after chain."""
    posterior = fit.posterior if posterior is None else posterior
    count, groups = posterior.sizes["chain"] * posterior.sizes["draw"], fit.data.groups
    values = {"rate": np.zeros(count)} | {
        name: np.ravel(posterior[name]) if name in posterior else np.full(count, float(value))
        for name, value in fit.prior.items()
    }
    if groups is None:
        z = posterior["z"].to_numpy().reshape(count, -1)
    else:
        z = np.broadcast_to(groups, (count, len(groups)))
    return Conditioned(observed_table(fit), fit.data.family, values, z, groups is None)


def group_names(fit: TraitFit) -> pd.Index:
    """What `labels` numbers: the known groups, or else the clusters themselves."""
    if fit.data.group_names is None:
        return pd.RangeIndex(fit.labels.max() + 1, name="cluster")
    return fit.data.group_names.rename("group")


def require_unseen(fit: TraitFit, consequence: str) -> None:
    if "rate" not in fit.prior:
        raise ValueError(
            f"The naive model takes the observed traits to be all there are, so {consequence}. "
            "Fit again without `unseen=False`."
        )


def whole_interval(draws: np.ndarray, level: float, weights: Any = None) -> np.ndarray:
    """The ends of a central interval for a count, from draws on the last axis."""
    shares = list(interval_ends(level).values())
    return np.quantile(draws, shares, axis=-1, method="inverted_cdf", weights=weights)
