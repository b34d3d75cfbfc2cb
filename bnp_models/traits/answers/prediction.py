"""The predictive probability of a subject: a new one, or one left out of the table."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln, softmax, xlogy

from bnp_models.inference.execution import num_cores
from bnp_models.inference.predictive import pointwise
from bnp_models.tables.checks import refuse_absent_column
from bnp_models.tables.conversion import as_pandas, as_variables
from bnp_models.traits.answers.draws import Conditioned, condition, distinct_keys, require_unseen
from bnp_models.traits.answers.elementwise import log_base, log_predictive
from bnp_models.traits.data import check_data

if TYPE_CHECKING:
    from bnp_models.traits.result import TraitFit

_MAX_DRAWS = 1000
_MAX_THREADS = 4


class _Entries(NamedTuple):
    """Rows as sums of features. A feature is a trait with one of the distinct non-zero counts."""

    incidence: sparse.csr_array
    traits: np.ndarray
    levels: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, table: sparse.csr_array, trait_of_column: np.ndarray) -> _Entries:
        counts, levels = np.unique(table.data, return_inverse=True)
        keys = trait_of_column[table.indices] * len(counts) + levels
        keys, features = np.unique(keys, return_inverse=True)
        incidence = sparse.csr_array(
            (np.ones(table.nnz), features, table.indptr), (table.shape[0], len(keys))
        )
        return cls(incidence, *np.divmod(keys, len(counts)), counts)

    def log_bases(self, draws: Conditioned) -> np.ndarray:
        """Rows by draws."""
        return self.incidence @ draws.evaluate(log_base, self.counts[:, None])[self.levels]


class _Scores:
    """Log predictive probabilities of counts in each slot, from the totals of its other members."""

    def __init__(self, draws: Conditioned, entries: _Entries) -> None:
        self.draws, self.entries = draws, entries
        places = draws.distinct[0].reshape(draws.num_traits, -1)
        keys = places[entries.traits] * len(entries.counts) + entries.levels[:, None]
        self.places, (self.feature_places, keys) = places, distinct_keys(keys)
        self.cells, self.levels = np.divmod(keys, len(entries.counts))

    def _parts(self, member: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By slot: a row with no observed trait; what each feature adds; a zero for a new trait."""
        draws, (_, totals, slots) = self.draws, self.draws.distinct
        others = np.maximum(draws.sizes.ravel()[slots] - member, 0)

        def score(count: Any, cells: Any) -> np.ndarray:
            # Where no member has this count, any finite value will do: it cancels or goes unread.
            rest = np.maximum(totals[cells] - member * count, 0)
            if draws.family.max_count < np.inf:
                rest = np.minimum(rest, others[cells] * draws.family.max_count)
            return draws.evaluate(log_predictive, count, rest, others[cells], at=slots[cells])

        zero = score(0, slice(None))
        # A new trait's count replaces no zero, since the empty row has none for it.
        gains = (score(self.entries.counts[self.levels], self.cells) - zero[self.cells])[
            self.feature_places
        ]
        keep = zero[self.places[-1]]
        gains[self.entries.traits == draws.num_traits - 1] += keep
        return zero[self.places[:-1]].sum(axis=0), gains, keep

    def of_outsiders(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows by clusters by draws, and each cluster's log chance of missing an unseen trait."""
        empty, gains, keep = self._parts(member=0)
        scores, shape = self.entries.incidence @ gains, self.draws.sizes.shape
        scores += empty
        return scores.reshape(-1, *shape), keep.reshape(shape)

    def of_members(self) -> tuple[np.ndarray, np.ndarray]:
        """The same two for each subject in its own cluster, as subjects by draws."""
        empty, gains, keep = self._parts(member=1)
        incidence, slots = self.entries.incidence.tocoo(), self.draws.slots
        by_entry = np.take(
            gains, slots[incidence.row] + incidence.col[:, None] * np.intp(len(keep))
        )
        by_row = sparse.csr_array(
            (incidence.data, (incidence.row, np.arange(incidence.nnz))), (len(slots), incidence.nnz)
        )
        return empty[slots] + by_row @ by_entry, keep[slots]


def _log_positive(weights: np.ndarray) -> np.ndarray:
    return np.log(weights, where=weights > 0, out=np.full(weights.shape, -np.inf))


def _left_out(draws: Conditioned, entries: _Entries, num_own: np.ndarray) -> np.ndarray:
    """Subjects by draws. `num_own` counts the traits that each subject alone shows."""
    scores = _Scores(draws, entries)
    result, log_keep = scores.of_members()
    log_unseen_rate = np.log(draws.values["rate"]) + draws.log_p0 - log_keep
    unseen_rate = np.exp(log_unseen_rate)
    result += unseen_rate * np.expm1(log_keep)
    if draws.learned and len(result) > 1:
        concentration, discount = draws.values["concentration"], draws.values["discount"]
        others = draws.sizes.ravel()[draws.slots] - 1
        opening = concentration + discount * np.count_nonzero(draws.sizes, axis=0)
        # To a subject on its own, its cluster is the new one, and the empty slot is not offered.
        result += np.log(np.where(others > 0, others, opening) - discount)
        weights = draws.sizes - discount
        weights[-1] = opening
        moved, log_keep = scores.of_outsiders()
        moved += _log_positive(weights)
        moved += unseen_rate[:, None] * np.expm1(log_keep)
        moved[:, -1][others == 0] = -np.inf
        np.put_along_axis(moved, draws.z.T[:, None], result[:, None], axis=1)
        top = moved.max(axis=1)
        moved -= top[:, None]
        total = np.exp(moved, out=moved).sum(axis=1) / (concentration + len(result) - 1)
        result = top + np.log(total)
    own = num_own[:, None]
    return result + own * log_unseen_rate - gammaln(own + 1) + entries.log_bases(draws)


def log_likelihood(fit: TraitFit, draws: xr.Dataset) -> xr.DataArray:
    """Each subject's log probability given all the others, for `arviz.loo` and `arviz.compare`.

    Theta and, with learned groups, the subject's own cluster are integrated out. Traits that only
    this subject shows count as new ones. With known groups it is conditional on the subject's.

    Args:
        draws: Some or all of the draws in `posterior`.

    Returns:
        An array of (chain, draw, subject).
    """
    require_unseen(fit, "its likelihood cannot be compared with another model's")
    conditioned = condition(fit, draws)
    counts = conditioned.counts
    entries = _Entries.of(counts, np.arange(counts.shape[1]))
    shown = (counts > 0).astype(int)
    num_own = shown @ (shown.sum(axis=0) == 1)
    batches = conditioned.batches(len(entries.traits) + conditioned.learned * counts.shape[0])
    with ThreadPoolExecutor(min(num_cores(), _MAX_THREADS)) as pool:
        values = np.vstack(list(pool.map(lambda b: _left_out(b, entries, num_own).T, batches)))
    return pointwise(values, draws, "subject", fit.data.subjects)


def _trait_of_column(fit: TraitFit, columns: pd.Index) -> np.ndarray:
    """Each new column's place among the observed traits, or their number if it is none of them."""
    names, seen = fit.data.traits, fit.data.seen
    places = np.append(np.where(seen, np.cumsum(seen) - 1, seen.sum()), seen.sum())
    absent = names[seen & ~names.isin(columns)]
    if absent.empty:
        return places[names.get_indexer(columns)]
    if not isinstance(names, pd.RangeIndex) and not isinstance(columns, pd.RangeIndex):
        refuse_absent_column(absent[0], columns, names)
    if len(columns) < len(names):
        raise ValueError(f"The new rows need {len(names)} columns, but have {len(columns)}.")
    return places[np.minimum(np.arange(len(columns)), len(names))]


def predict_proba(fit: TraitFit, new_rows: Any) -> NDArray[np.float64]:
    """Each new subject's probability of each cluster in `labels`, given that it joins one.

    Known groups are weighted beforehand by their sizes.

    Args:
        new_rows: A table of counts, or a Series for one subject. Columns match by name if both
            tables have names, and otherwise by position. Any further column is a trait not seen
            before, which the naive model ignores.
    """
    new_rows = as_pandas(new_rows)
    if isinstance(new_rows, pd.Series):
        new_rows = new_rows.to_frame().T
    if isinstance(new_rows, pd.DataFrame):
        # Only the further columns could be ids or totals.
        new_rows = as_variables(new_rows, fit.data.traits)
    new = check_data(new_rows, None, fit.data.family)
    draws = condition(fit)
    traits, table = _trait_of_column(fit, new.traits), new.counts
    if "rate" not in fit.prior:
        kept = np.flatnonzero(traits < draws.num_traits - 1)
        traits, table = traits[kept], table[:, kept]
    entries = _Entries.of(table, traits)
    num_new = (table > 0).astype(int) @ (traits == draws.num_traits - 1)
    total = np.full((table.shape[0], fit.labels.max() + 1), -np.inf)
    for batch in draws.thinned(_MAX_DRAWS).batches(len(entries.traits) + table.shape[0]):
        scores, log_keep = _Scores(batch, entries).of_outsiders()
        sizes, values, unseen_rate = batch.sizes, batch.values, batch.unseen_rate
        weights = (sizes - values.get("discount", 0)) / (
            batch.z.shape[1] + values.get("concentration", 0)
        )
        scores += _log_positive(weights) + unseen_rate * np.expm1(log_keep)
        log_rate = xlogy(num_new[:, None], values["rate"]) + num_new[:, None] * batch.log_p0
        scores += (log_rate + entries.log_bases(batch))[:, None]
        shares = batch.overlaps(fit.labels).swapaxes(0, 1) / np.maximum(sizes, 1)[..., None]
        top = scores.max(axis=(1, 2), keepdims=True)
        by_label = np.tensordot(np.exp(scores - top), shares, 2)
        total = np.logaddexp(total, top[:, 0] + _log_positive(by_label))
    return softmax(total, axis=1)


def predict(fit: TraitFit, new_rows: Any) -> NDArray[np.intp]:
    """Each new subject's most probable cluster in `labels`. See `predict_proba`."""
    return predict_proba(fit, new_rows).argmax(axis=1)
