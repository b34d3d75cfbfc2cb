"""From checked rows to a likelihood, and each row's features under it."""

from typing import Any, NamedTuple

import jax
import numpy as np
from scipy import sparse
from scipy.special import gammaln

from bnp_models.dirichlet.data import Compositions
from bnp_models.dirichlet.likelihoods import Absent, Censored, Complete, Counts, Likelihood


class Features(NamedTuple):
    """Rows by features, the `dense` ones before the `indicators`, and each row's constant."""

    likelihood: Likelihood
    dense: np.ndarray
    indicators: sparse.csr_array
    constants: np.ndarray

    def log_likelihoods(self, alpha: np.ndarray) -> np.ndarray:
        """Each row's log likelihood under each row of `alpha`, as rows by alphas."""
        with jax.enable_x64(True):
            terms = np.asarray(_terms(self.likelihood, alpha)).T
        split = self.dense.shape[1]
        varying = self.dense @ terms[:split] + self.indicators @ terms[split:]
        return varying + self.constants[:, None]


class Sums(NamedTuple):
    """The weighted sums of `Features`, with a leading axis of groups."""

    likelihood: Likelihood
    features: np.ndarray
    constants: np.ndarray


@jax.jit
def _terms(likelihood: Likelihood, alpha: jax.Array) -> jax.Array:
    return jax.lax.map(likelihood.terms, alpha, batch_size=64)


def room_for(size: int, least: int) -> int:
    """One of four sizes an octave, so that similar tables share a compilation."""
    step = 2 ** max(0, size.bit_length() - 3)
    return max(least, -(-size // step) * step)


def _indicators(rows: np.ndarray, features: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, features)), shape)


def _index_counts(parts: np.ndarray, counts: np.ndarray, width: int) -> tuple[Counts, np.ndarray]:
    """The likelihood of the distinct counts in each part, and each given count's feature."""
    distinct, features = np.unique(counts.astype(np.int64) * width + parts, return_inverse=True)
    padded: Any = np.pad(distinct, (0, room_for(len(distinct), 256) - len(distinct)))
    return Counts((padded % width).astype(np.int32), (padded // width).astype(float)), features


def _index_patterns(present: np.ndarray, limits: Any) -> tuple[Absent, np.ndarray]:
    """The likelihood of the distinct patterns, and each given pattern's feature."""
    packed = np.ascontiguousarray(np.packbits(present, axis=1))
    codes = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, features = np.unique(codes, return_index=True, return_inverse=True)
    spare = room_for(len(first), 16) - len(first)
    patterns: Any = np.pad(present[first].astype(float), ((0, spare), (0, 0)), constant_values=1)
    return Absent(patterns) if limits is None else Censored(patterns, limits), features


def _of_counts(counts: np.ndarray) -> Features:
    cells = np.column_stack([counts, counts.sum(axis=1)])
    rows, parts = np.nonzero(cells)
    likelihood, features = _index_counts(parts, cells[rows, parts], cells.shape[1])
    return Features(
        likelihood,
        np.zeros((len(counts), 0)),
        _indicators(rows, features, (len(counts), len(likelihood.parts))),
        gammaln(cells[:, -1] + 1) - gammaln(counts + 1).sum(axis=1),
    )


def _of_patterns(data: Compositions) -> Features:
    present = data.present
    num_rows = len(present)
    likelihood, features = _index_patterns(present, data.limits)
    return Features(
        likelihood,
        np.where(present, data.logs, 0.0),
        _indicators(np.arange(num_rows), features, (num_rows, len(likelihood.patterns))),
        np.zeros(num_rows),
    )


def features_of(data: Compositions) -> Features:
    if data.reading.counts:
        return _of_counts(np.asarray(data.table.values))
    if data.reading.allows_zeros:
        return _of_patterns(data)
    num_rows = len(data.log_sums)
    dense = np.column_stack([data.logs, np.ones(num_rows)])
    return Features(Complete(), dense, sparse.csr_array((num_rows, 0)), np.zeros(num_rows))


def sums_of(data: Compositions) -> Sums:
    total = data.sum_by_group
    if data.reading.allows_zeros:
        likelihood, dense, indicators, constants = features_of(data)
        return Sums(likelihood, np.hstack([total(dense), total(indicators)]), total(constants))
    # Closing the sums, and not the rows, spares a copy of the table.
    weight = data.group_weights[:, None]
    logs = total(data.table.values) - total(data.log_sums)[:, None]
    return Sums(Complete(), np.concatenate([logs, weight], axis=1), np.zeros(len(logs)))


def _unite(likelihoods: list[Any]) -> tuple[Likelihood, np.ndarray]:
    """One likelihood with the indicators of all, and the new place of each indicator."""
    first = likelihoods[0]
    if isinstance(first, Counts):
        parts, counts = np.hstack([[each.parts, each.counts] for each in likelihoods])
        return _index_counts(parts.astype(int), counts, int(parts.max()) + 1)
    if isinstance(first, Absent):
        present = np.vstack([each.patterns for each in likelihoods]) > 0
        return _index_patterns(present, getattr(first, "limits", None))
    return first, np.zeros(0, int)


def _num_indicators(likelihood: Likelihood) -> int:
    if isinstance(likelihood, Counts):
        return len(likelihood.parts)
    return len(likelihood.patterns) if isinstance(likelihood, Absent) else 0


def merge_sums(pieces: list[Sums], groups: list[np.ndarray]) -> Sums:
    """The sums of several tables as one. `groups` has the new place of each table's groups."""
    likelihood, places = _unite([piece.likelihood for piece in pieces])
    sizes = [_num_indicators(piece.likelihood) for piece in pieces]
    num_dense, num_groups = pieces[0].features.shape[1] - sizes[0], max(map(np.max, groups)) + 1
    features = np.zeros((num_groups, num_dense + _num_indicators(likelihood)))
    constants = np.zeros(num_groups)
    for piece, rows, own in zip(
        pieces, groups, np.split(places, np.cumsum(sizes)[:-1]), strict=True
    ):
        columns = np.append(np.arange(num_dense), num_dense + own)
        np.add.at(features, (rows[:, None], columns), piece.features)
        constants[rows] += piece.constants
    return Sums(likelihood, features, constants)
