"""Tables simulated from the prior or the posterior, and statistics to compare them by."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from scipy import sparse

from bnp_models.inference.hyperparameters import is_learned
from bnp_models.inference.predictive import seeded
from bnp_models.inference.settings import check_whole_number
from bnp_models.memory import check_memory
from bnp_models.traits.answers.draws import Conditioned, condition
from bnp_models.traits.answers.sampling import draw_counts, draw_theta, poisson, seat

if TYPE_CHECKING:
    from bnp_models.traits.result import TraitFit

# Subjects times traits, shown or not: in one replicate, and in all of them.
MAX_CELLS = 3 * 10**8
MAX_TOTAL_CELLS = 2 * 10**9
MAX_REPLICATES = 100_000
_CELLS_A_BLOCK = 2**20


def _prior_draws(rng: np.random.Generator, fit: TraitFit, count: int) -> Conditioned:
    values = {"rate": np.zeros(count)}
    with jax.enable_x64(True):
        for name, value in fit.prior.items():
            if is_learned(value):
                drawn = value.sample(jax.random.key(rng.integers(2**63)), (count,))
                # Draws from a vague prior can underflow to 0, which is outside its support.
                value = np.where(np.abs(drawn) < 1e-100, 1e-100, drawn)
            values[name] = np.full(count, value, float)
    n, groups = len(fit.data.subjects), fit.data.groups
    if groups is None:
        sizes = seat(rng, np.zeros((0, count), int), n, values).T
        z = np.array([rng.permutation(np.repeat(np.arange(len(each)), each)) for each in sizes])
    else:
        z = np.broadcast_to(groups, (count, n))
    return Conditioned(sparse.csr_array((n, 0)), fit.data.family, values, z, groups is None)


def _blocks(
    rng: np.random.Generator, draw: Conditioned, num_unseen: int, *, prior: bool
) -> Iterator[sparse.csc_array]:
    """The columns that some subject shows in one draw's replicate, a few at a time."""
    z, values = draw.z[0], {name: value[0] for name, value in draw.values.items()}
    live = np.s_[: z.max() + 1, 0]
    totals, sizes = draw.totals[:, *live], draw.sizes[live] * (not prior)
    num_traits, step = len(totals) - 1 + num_unseen, max(1, _CELLS_A_BLOCK // len(z))
    yield sparse.csc_array((len(z), 0))
    for start in range(0, num_traits, step):
        traits = np.minimum(np.arange(start, min(start + step, num_traits)), len(totals) - 1)
        theta = draw_theta(rng, draw.family, values, totals[traits], sizes)
        counts = draw_counts(rng, draw.family, values, theta[:, z])
        yield sparse.csc_array(counts[counts.any(axis=1)].T, dtype=float)


def simulate(
    fit: TraitFit, num_draws: int = 200, *, prior: bool = False, seed: int = 0
) -> list[sparse.csr_array]:
    """Replicates of the table: the same subjects, by the traits that any of them shows this time.

    A replicate may have no columns. One that a vague prior makes too large to simulate is left
    out, with a warning.

    Args:
        num_draws: The number of replicates.
        prior: Whether to draw everything from the prior. Otherwise each replicate has one
            posterior draw's groups and traits, seen and unseen, and new counts.
        seed: The same seed gives the same tables.

    Returns:
        SciPy sparse arrays.
    """
    check_whole_number("num_draws", num_draws, 1, MAX_REPLICATES)
    rng, n = seeded(seed), len(fit.data.subjects)
    if prior:
        draws = _prior_draws(rng, fit, num_draws)
        num_unseen = poisson(rng, draws.values["rate"])
        if "rate" not in fit.prior:
            num_unseen += fit.data.seen.sum()
    else:
        draws = condition(fit)
        draws = draws[np.linspace(0, len(draws) - 1, num_draws).round().astype(int)]
        num_unseen = poisson(rng, draws.unseen_rate)
    cells = n * (draws.num_traits - 1 + num_unseen)
    kept = _affordable(cells)
    tables, stored = [], 0
    for index in kept:
        blocks = _blocks(rng, draws[index : index + 1], int(num_unseen[index]), prior=prior)
        tables.append(sparse.hstack(list(blocks), format="csc").tocsr())
        stored += 12 * tables[-1].nnz
        if len(tables).bit_count() == 1:  # each time their number doubles
            remaining = stored * (len(kept) / len(tables) - 1)
            check_memory("The replicates", remaining, "Lower `num_draws`.")
    return tables


def _affordable(cells: np.ndarray) -> np.ndarray:
    """The replicates to simulate."""
    kept = np.flatnonzero(cells <= min(MAX_CELLS, max(10**7, 100 * np.median(cells))))
    if len(kept) <= len(cells) / 2 or cells[kept].sum() > MAX_TOTAL_CELLS:
        raise ValueError(
            f"A typical replicate has {np.median(cells):.3g} cells, counting traits that nobody "
            f"shows. The limits are {MAX_CELLS:.0e} in one and {MAX_TOTAL_CELLS:.0e} in all. "
            "Lower `num_draws`, or narrow the prior on `rate`."
        )
    if len(kept) < len(cells):
        warnings.warn(
            f"{len(cells) - len(kept)} of {len(cells)} replicates have too many traits to simulate "
            "and are left out, so the rest understate how large a table can be. Narrow the prior "
            "on `rate`.",
            RuntimeWarning,
            stacklevel=3,
        )
    return kept


def check_statistics(table: Any) -> dict[str, float]:
    """Statistics of a table, dense or sparse, that a poor model tends to get wrong.

    They are the number of traits; those that just one subject shows; the largest share of the
    subjects that show one trait; the mean and the standard deviation of the number of traits that
    a subject shows; and the mean of log(count) over the non-zero cells, which is 0 if binary.
    """
    counts = sparse.csr_array(table, dtype=float)
    shown = (counts > 0).astype(int)
    holders, held, present = shown.sum(axis=0), shown.sum(axis=1), counts.data[counts.data > 0]
    return {
        "traits": float(np.count_nonzero(holders)),
        "singletons": float(np.sum(holders == 1)),
        "commonest_trait_share": float(holders.max(initial=0) / len(held)),
        "traits_per_subject": float(held.mean()),
        "traits_per_subject_sd": float(held.std()),
        "mean_log_count": float(np.log(present).sum() / max(len(present), 1)),
    }
