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


def _of_counts(counts: np.ndarray) -> Features:
    cells = np.column_stack([counts, counts.sum(axis=1)])
    rows, parts = np.nonzero(cells)
    width = cells.shape[1]
    codes = cells[rows, parts].astype(np.int64) * width + parts
    distinct, features = np.unique(codes, return_inverse=True)
    padded: Any = np.pad(distinct, (0, room_for(len(distinct), 256) - len(distinct)))
    return Features(
        Counts((padded % width).astype(np.int32), (padded // width).astype(float)),
        np.zeros((len(counts), 0)),
        _indicators(rows, features, (len(counts), len(padded))),
        gammaln(cells[:, -1] + 1) - gammaln(counts + 1).sum(axis=1),
    )


def _of_patterns(data: Compositions) -> Features:
    present = data.present
    num_rows = len(present)
    packed = np.ascontiguousarray(np.packbits(present, axis=1))
    codes = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, features = np.unique(codes, return_index=True, return_inverse=True)
    spare = room_for(len(first), 16) - len(first)
    patterns: Any = np.pad(present[first].astype(float), ((0, spare), (0, 0)), constant_values=1)
    limits: Any = data.limits
    return Features(
        Absent(patterns) if limits is None else Censored(patterns, limits),
        np.where(present, data.logs, 0.0),
        _indicators(np.arange(num_rows), features, (num_rows, len(patterns))),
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
