"""What two subjects would have in common if the study were repeated."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bnp_models.memory import check_memory
from bnp_models.traits.answers.draws import Conditioned, condition
from bnp_models.traits.answers.elementwise import count_moments, log_miss

if TYPE_CHECKING:
    from bnp_models.traits.result import TraitFit

# The matrix then takes 0.8 GB.
MAX_SUBJECTS = 10_000
_MAX_DRAWS = 2000

# For each draw: clusters by clusters for two different subjects, and by cluster for one subject.
_Blocks = Iterator[tuple[np.ndarray, np.ndarray]]


def expected_products(draws: Conditioned) -> _Blocks:
    moments = draws.by_trait(count_moments)
    for (mean, product, square), unseen in zip(
        np.moveaxis(moments, -1, 0), draws.unseen_rate, strict=True
    ):
        times = np.append(np.ones(len(mean) - 1), unseen)
        pairs = (mean.T * times) @ mean
        np.fill_diagonal(pairs, times @ product)
        yield pairs, times @ square


def meeting_chances(draws: Conditioned) -> _Blocks:
    shown = -np.expm1(draws.by_trait(log_miss, 1))
    shown_by_two = np.clip(2 * shown + np.expm1(draws.by_trait(log_miss, 2)), 0, 1)

    def of_any(chances: np.ndarray, unseen: float) -> np.ndarray:
        return -np.expm1(np.log1p(-chances[:-1]).sum(axis=0) - unseen * chances[-1])

    for draw, unseen in enumerate(draws.unseen_rate):
        one = shown[..., draw]
        pairs = np.array([of_any(one * other[:, None], unseen) for other in one.T])
        np.fill_diagonal(pairs, of_any(shown_by_two[..., draw], unseen))
        yield pairs, of_any(one, unseen)


def _sum_over_draws(pairs: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Σ_draws pairs[draw, z[draw, i], z[draw, j]], as one matrix product."""
    infinite = ~np.isfinite(pairs)
    if infinite.any():
        finite_part = _sum_over_draws(np.where(infinite, 0, pairs), z)
        return np.where(_sum_over_draws(infinite.astype(float), z) > 0, np.inf, finite_part)
    rows = pairs[np.arange(len(z)), z.T].reshape(z.shape[1], -1)
    return rows @ np.eye(pairs.shape[1])[z.T].reshape(z.shape[1], -1).T


def by_subject(
    fit: TraitFit, blocks: Callable[[Conditioned], _Blocks], rows: Any = slice(None)
) -> pd.DataFrame:
    """For the subjects at `rows`, conditioned on all of them."""
    subjects = fit.data.subjects[rows]
    if len(subjects) > MAX_SUBJECTS:
        raise ValueError(
            f"A matrix of {len(subjects):,} subjects by subjects is past the limit of "
            f"{MAX_SUBJECTS:,}. `shared_traits` compares groups at any size."
        )
    check_memory("The matrix", 24 * len(subjects) ** 2, "`shared_traits` compares groups instead.")
    draws = condition(fit)
    product_cost = draws.learned * len(subjects) ** 2 / 100
    cost = draws.width * (draws.width * draws.num_traits + product_cost) + draws.z.shape[1]
    draws = draws.thinned(_MAX_DRAWS, cost)
    # Subjects who are together in every draw have the same row.
    _, first, kind = np.unique(draws.z[:, rows], axis=1, return_index=True, return_inverse=True)
    between, own = np.zeros((len(first), len(first))), np.zeros(len(first))
    for batch in draws.batches(len(first)):
        with np.errstate(divide="ignore", invalid="ignore"):
            pairs, singles = map(np.array, zip(*blocks(batch), strict=True))
        z = batch.z[:, rows][:, first]
        between += _sum_over_draws(pairs, z) / len(draws)
        own += np.take_along_axis(singles, z, axis=1).sum(axis=0) / len(draws)
    kind = kind.ravel()
    matrix = between[np.ix_(kind, kind)]
    np.fill_diagonal(matrix, np.where(np.isfinite(own), own, np.inf)[kind])
    return pd.DataFrame(matrix, subjects, subjects, copy=False)


def co_occurrence(fit: TraitFit) -> pd.DataFrame:
    """E[A A'], subjects by subjects, for a replicate A of the table that may show unseen traits.

    For binary traits this is the number of traits that two subjects are expected to share, and on
    the diagonal the number that one is expected to show. A negative binomial's moments can be
    infinite. Those cells are `inf`, with a warning.
    """
    matrix = by_subject(fit, expected_products)
    if infinite := np.isinf(matrix.to_numpy()).sum():
        warnings.warn(
            f"{infinite:,} expected products are infinite, since the counts of some small groups "
            "have no finite variance. `meeting_probability` is always finite.",
            RuntimeWarning,
            stacklevel=2,
        )
    return matrix


def meeting_probability(fit: TraitFit) -> pd.DataFrame:
    """The chance that two subjects share at least one trait, seen or unseen, in a replicate.

    The diagonal is the chance that a subject shows any trait.
    """
    return by_subject(fit, meeting_chances)
