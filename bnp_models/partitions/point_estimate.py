"""The partition with the least expected loss over the draws, found by local search.

Both losses have the form Σ φ(cluster sizes of one) + Σ φ(of the other) - 2 Σ φ(their overlaps),
so the search needs only the overlaps between its candidate and each draw, and no matrix of pairs.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from bnp_models.messages import check_choice
from bnp_models.partitions.draws import by_first_appearance, flat_draws, memberships, spaced

Loss = Literal["vi", "binder"]
Labels = NDArray[np.intp]

# φ of each count up to n. The variation of information is in bits, and Binder's loss is the
# share of ordered pairs on which two partitions disagree.
_COSTS: dict[str, Callable[[NDArray[np.float64], int], NDArray[np.float64]]] = {
    "vi": lambda count, n: xlogy(count, count) / (n * np.log(2)),
    "binder": lambda count, n: (count / n) ** 2,
}

# Beyond these many labels, or cells in the table of overlaps, the search uses evenly spaced draws.
_MAX_LABELS = 2**22
_MAX_OVERLAPS = 2**24
_MIN_DRAWS = 25
# The search explores on this many draws, and then refines its best finds on all of them.
_EXPLORING_DRAWS = 500
_NUM_STARTS = 8
_NUM_FINALISTS = 2
# Past this, a start is dear and the draws nearly agree, so there are only two.
_MANY_ITEMS = 50_000
# Rebuilding a cluster goes item by item, so it is tried only on clusters up to this size.
_MAX_REBUILT_SIZE = 200
_TOLERANCE = 1e-12


def cost_of_counts(loss: str, num_items: int) -> NDArray[np.float64]:
    """φ of 0 to `num_items` + 1."""
    check_choice("loss", loss, _COSTS)
    return _COSTS[loss](np.arange(num_items + 2.0), num_items)


class _Objective:
    """The expected loss against a set of draws."""

    def __init__(self, draws: NDArray[np.integer], loss: str) -> None:
        self.num_draws, n = draws.shape
        self.cost = cost_of_counts(loss, n)
        self.belongs = memberships(draws)
        self.cells = self.belongs.indices.reshape(n, self.num_draws)
        self.step = np.diff(self.cost)
        self.draws_cost = self.cost[np.bincount(self.cells.ravel())].sum() / self.num_draws

    def overlaps(self, labels: Labels, width: int) -> NDArray[np.intp]:
        """Clusters of the candidate by clusters of the draws."""
        num_cells = self.belongs.shape[1]
        pairs = (labels[:, None] * num_cells + self.cells).ravel()
        return np.bincount(pairs, minlength=width * num_cells).reshape(width, num_cells)

    def terms(self, sizes: NDArray[np.intp], overlaps: NDArray[np.intp]) -> NDArray[np.float64]:
        """Each of the candidate's clusters' share of the loss."""
        return self.cost[sizes] - 2 * self.cost[overlaps].sum(axis=-1) / self.num_draws

    def __call__(self, labels: Labels) -> float:
        sizes = np.bincount(labels)
        return float(self.draws_cost + self.terms(sizes, self.overlaps(labels, len(sizes))).sum())


class _Search:
    """A candidate partition, which always keeps an empty cluster to move into."""

    def __init__(self, objective: _Objective, labels: Labels) -> None:
        self.objective, self.labels = objective, by_first_appearance(labels)
        self.sizes = np.append(np.bincount(self.labels), 0)
        self.overlaps = objective.overlaps(self.labels, len(self.sizes))

    def loss(self) -> float:
        return float(self.objective.terms(self.sizes, self.overlaps).sum())

    def _count(self, item: int, change: int) -> None:
        self.sizes[self.labels[item]] += change
        self.overlaps[self.labels[item], self.objective.cells[item]] += change

    def _place(self, item: int) -> None:
        """Put an item that has been taken out where it costs least; in a tie, where it was."""
        objective = self.objective
        shared = objective.step[self.overlaps[:, objective.cells[item]]].mean(axis=1)
        costs = objective.step[self.sizes] - 2 * shared
        costs[self.labels[item]] -= _TOLERANCE / 2
        self.labels[item] = costs.argmin()
        self._count(item, 1)
        if self.sizes.all():
            self.sizes = np.append(self.sizes, 0)
            self.overlaps = np.pad(self.overlaps, ((0, 1), (0, 0)))

    def reallocate(self, items: NDArray[np.intp]) -> None:
        """Take the items out together, then place them one by one."""
        for item in items:
            self._count(item, -1)
        for item in items:
            self._place(item)

    def _misplaced(self) -> NDArray[np.intp]:
        objective, labels, step = self.objective, self.labels, self.objective.step
        joining = step[self.sizes] - objective.belongs @ step[self.overlaps].T * (
            2 / objective.num_draws
        )
        shared = step[self.overlaps[labels[:, None], objective.cells] - 1].mean(axis=1)
        staying = step[self.sizes[labels] - 1] - 2 * shared
        joining[np.arange(len(labels)), labels] = np.inf
        return np.flatnonzero(joining.min(axis=1) < staying - _TOLERANCE)

    def _merge_best_pair(self) -> bool:
        terms = self.objective.terms(self.sizes, self.overlaps)
        best, pair = -_TOLERANCE, None
        # Only clusters that meet in some draw can gain by merging.
        present = (self.overlaps > 0).astype(np.float32)
        for one, other in np.argwhere(np.triu(present @ present.T, 1)):
            union = self.sizes[one] + self.sizes[other], self.overlaps[one] + self.overlaps[other]
            change = self.objective.terms(*union) - terms[one] - terms[other]
            if change < best:
                best, pair = float(change), [one, other]
        if pair is not None:
            self.labels[self.labels == pair[1]] = pair[0]
            for array in (self.sizes, self.overlaps):
                array[pair[0]] += array[pair[1]]
                array[pair[1]] = 0
        return pair is not None

    def descend(self) -> "_Search":
        """Move items and merge clusters until neither helps."""
        while True:
            misplaced = self._misplaced()
            for item in misplaced:
                self.reallocate(item[None])
            if len(misplaced) == 0 and not self._merge_best_pair():
                return self


def _rebuild_clusters(search: _Search, rng: np.random.Generator) -> _Search:
    """Dissolve each cluster in turn and keep what is better, which can split or scatter it."""
    labels = search.labels
    for cluster in np.flatnonzero((search.sizes > 1) & (search.sizes <= _MAX_REBUILT_SIZE)):
        trial = copy.copy(search)
        trial.labels, trial.sizes, trial.overlaps = map(
            np.copy, (search.labels, search.sizes, search.overlaps)
        )
        trial.reallocate(rng.permutation(np.flatnonzero(labels == cluster)))
        if trial.loss() < search.loss() - _TOLERANCE:
            search = trial
    return search.descend()


def _distinct(searches: Iterable[_Search]) -> list[Labels]:
    partitions = (by_first_appearance(search.labels) for search in searches)
    return list({labels.tobytes(): labels for labels in partitions}.values())


def point_estimate(z: ArrayLike, loss: Loss = "vi") -> Labels:
    """A partition that minimises the expected loss, numbered in order of first appearance.

    Args:
        z: Draws of the labels, of shape (..., items).
        loss: "vi" for the variation of information, or "binder".
    """
    draws = flat_draws(z)
    n, width = draws.shape[1], int(draws.max()) + 1
    affordable = max(_MIN_DRAWS, min(_MAX_LABELS // n, _MAX_OVERLAPS // width**2))
    rough = _Objective(spaced(draws, min(_EXPLORING_DRAWS, affordable // 4 + 1)), loss)
    full = _Objective(spaced(draws, affordable), loss)
    rng = np.random.default_rng(0)
    starts = [np.zeros(n, np.intp), *spaced(draws, _NUM_STARTS if n <= _MANY_ITEMS else 2)]
    # Most starts descend to the same few partitions, each of which needs rebuilding only once.
    minima = _distinct(_Search(rough, start).descend() for start in starts)
    finds = _distinct(_rebuild_clusters(_Search(rough, labels), rng) for labels in minima)
    finalists = sorted(finds, key=full)[:_NUM_FINALISTS]
    refined = (_Search(full, labels).descend() for labels in finalists)
    return by_first_appearance(min(refined, key=_Search.loss).labels)


def expected_loss(labels: ArrayLike, z: ArrayLike, loss: Loss = "vi") -> float:
    """The mean loss of a partition over all draws `z`, of shape (..., items)."""
    draws, candidate = flat_draws(z), by_first_appearance(labels)
    if candidate.shape != draws.shape[1:]:
        raise ValueError(f"Expected {draws.shape[1]} labels, got shape {candidate.shape}.")
    batches = np.array_split(draws, min(len(draws), draws.size // _MAX_LABELS + 1))
    return sum(_Objective(batch, loss)(candidate) * len(batch) for batch in batches) / len(draws)
