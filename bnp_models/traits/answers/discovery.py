"""How the number of distinct traits grows with the number of subjects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import boxcox, gammaln

from bnp_models.inference.settings import check_whole_number
from bnp_models.intervals import interval_ends
from bnp_models.messages import did_you_mean, listed
from bnp_models.partitions.relabelling import match_components
from bnp_models.traits.answers.draws import Conditioned, condition, group_names, whole_interval
from bnp_models.traits.answers.elementwise import log_miss
from bnp_models.traits.answers.sampling import poisson, seat

if TYPE_CHECKING:
    from bnp_models.traits.result import TraitFit

NEW_GROUP = "new"
MAX_SIZES = 10_000
MAX_NEW_CLUSTERS = 5000
_MAX_DRAWS = 4000
_NUM_ORDERS = 1000
_DEFAULT_POINTS = 40


def _members(fit: TraitFit, group: Any) -> np.ndarray:
    """Which subjects a group has. The population has them all, and a new group none."""
    if group is None:
        return np.ones(len(fit.data.subjects), bool)
    names = group_names(fit).tolist()
    if np.ndim(group) == 0 and group in names:
        return fit.labels == names.index(group)
    if isinstance(group, str) and group == NEW_GROUP:
        return np.zeros(len(fit.data.subjects), bool)
    raise ValueError(
        f"There is no group {group!r}.{did_you_mean(group, names)} "
        f"Use one of {listed(names)}, or {NEW_GROUP!r} or None."
    )


def _rarefy(
    rng: np.random.Generator, counts: sparse.csr_array, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The traits among that many of the rows, taken at random: the exact mean, and draws."""
    by_trait, n = counts.tocsc(), counts.shape[0]
    holders = np.diff(by_trait.indptr)
    lacking, times = np.unique(n - holders[holders > 0], return_counts=True)
    taken = sizes[:, None]
    # The last term is infinite, and the chance 0, where too few rows lack the trait.
    log_missed = gammaln(lacking + 1) - gammaln(n + 1) + gammaln(n - taken + 1)
    log_missed = log_missed - gammaln(np.maximum(lacking - taken + 1, 0))
    starts = by_trait.indptr[:-1][holders > 0]
    num_orders = int(np.clip(10**8 // (n + counts.nnz + 1), 200, _NUM_ORDERS))
    firsts = (
        np.minimum.reduceat(rng.permutation(n)[by_trait.indices], starts) for _ in range(num_orders)
    )
    found = np.transpose([np.searchsorted(np.sort(first), sizes) for first in firsts])
    return np.where(sizes > 0, -np.expm1(log_missed) @ times, 0.0), found


def _most_new_clusters(draws: Conditioned, more: int) -> float:
    """About the expected number that `more` subjects open, in the draw where it is largest."""
    concentration, discount = draws.values["concentration"], draws.values["discount"]
    opening = concentration + discount * np.count_nonzero(draws.sizes, axis=0)
    return float(np.max(opening * boxcox(1 + more / (concentration + draws.z.shape[1]), discount)))


def _population_misses(
    rng: np.random.Generator, draws: Conditioned, more: np.ndarray
) -> Iterator[np.ndarray]:
    """By draw, the log chance that each number of arrivals misses an unseen trait."""
    sizes, shares = np.array(draws.sizes), draws.sizes[:, 0] / draws.z.shape[1]
    for step in np.diff(more, prepend=0):
        if draws.learned:
            # Only the sizes matter, so sorting can drop the rows that no draw needs.
            sizes = np.sort(seat(rng, sizes, step, draws.values), axis=0)
            sizes = sizes[sizes.any(axis=1)]
        else:
            sizes += rng.multinomial(step, shares, len(draws)).T
        yield np.minimum(draws.evaluate(log_miss, sizes, 0, 0).sum(axis=0) - draws.log_p0, 0)


def _joined_cluster(
    draws: Conditioned, members: np.ndarray, traits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Those traits' totals, and the size, of each draw's cluster that has most of the members."""
    totals, sizes = np.zeros((len(traits), len(draws)), int), np.zeros(len(draws), int)
    if not members.any():
        return totals, sizes
    parts = []
    for batch in draws.batches():
        slots = match_components(batch.overlaps(members.astype(int)))[:, 1], np.arange(len(batch))
        parts.append((batch.totals[:, *slots][traits], batch.sizes[slots]))
    return np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])


def _extrapolate(
    rng: np.random.Generator,
    draws: Conditioned,
    members: np.ndarray | None,
    more: np.ndarray,
    traits: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """What increasing numbers of arrivals add, among the unseen and the given observed traits.

    They join `members`, or the population if that is None. Returns the mean, and draws.
    """
    draws = draws.thinned(_MAX_DRAWS, 5 * len(more) * draws.width + len(traits) * 50)
    means, found = np.zeros((2, len(more), len(draws)))
    if members is None:
        opened = _most_new_clusters(draws, more[-1]) if draws.learned else 0
        if opened > MAX_NEW_CLUSTERS:
            raise ValueError(
                f"{more[-1]:,} more subjects could open about {opened:,.0f} clusters, past the "
                f"limit of {MAX_NEW_CLUSTERS:,}. Ask about fewer, or name a `group`."
            )
        draws = draws.thinned(len(draws), 10 * len(more) * (draws.width + opened))
        means, found = means[:, : len(draws)], found[:, : len(draws)]
        log_misses = np.array(list(_population_misses(rng, draws, more)))
    else:
        totals, sizes = _joined_cluster(draws, members, traits)
        log_misses = draws.evaluate(log_miss, more[:, None], 0, sizes)
        keys, times = np.unique(totals * len(draws) + np.arange(len(draws)), return_counts=True)
        (totals, at), left, before = np.divmod(keys, len(draws)), times, np.zeros(len(keys))
        for row, count in enumerate(more):
            missed = draws.evaluate(log_miss, count, totals, sizes[at], at=at)
            left = rng.binomial(left, np.exp(np.minimum(missed - before, 0)))
            means[row] = np.bincount(at, -np.expm1(missed) * times, len(draws))
            found[row], before = np.bincount(at, times - left, len(draws)), missed
    unseen = -draws.unseen_rate * np.expm1(log_misses)
    steps = np.maximum(np.diff(unseen, axis=0, prepend=0), 0)
    return (means + unseen).mean(axis=1), found + poisson(rng, steps).cumsum(axis=0)


def _checked_sizes(sizes: Any, num_subjects: int) -> np.ndarray:
    if sizes is None:
        up_to = np.linspace(0, num_subjects, _DEFAULT_POINTS + 1).round().astype(int)
        return np.union1d(up_to, num_subjects + up_to)
    sizes = np.ravel(sizes)
    if not 0 < len(sizes) <= MAX_SIZES:
        raise ValueError(f"`sizes` must hold 1 to {MAX_SIZES:,} numbers, got {len(sizes):,}.")
    for size in sizes.tolist():
        check_whole_number(
            "sizes", int(size) if isinstance(size, float) and size % 1 == 0 else size, 0
        )
    return np.unique(sizes).astype(int)


def accumulation(
    fit: TraitFit, sizes: Any = None, *, group: Any = None, level: float = 0.95
) -> pd.DataFrame:
    """The number of distinct traits that a number of subjects show.

    Up to the number observed this is rarefaction, and the interval is over random subsets of the
    subjects. Past it, the posterior predicts what more subjects would add.

    Args:
        sizes: Numbers of subjects. By default up to twice the number observed.
        group: As for `new_traits`. A group's curve counts the traits that its own members show,
            so it also gains those that only other groups have shown so far.
        level: The interval's probability.

    Returns:
        The columns `mean`, `lower` and `upper`, indexed by the number of subjects in order.
    """
    interval_ends(level)
    members, draws, rng = _members(fit, group), condition(fit), np.random.default_rng(0)
    counts, n = draws.counts[np.flatnonzero(members)], int(members.sum())
    sizes = _checked_sizes(sizes, n or len(members))
    mean, found = _rarefy(rng, counts, sizes[sizes <= n])
    table = np.vstack([mean, whole_interval(found, level)])
    if sizes[-1] > n:
        lacking = np.flatnonzero(counts.sum(axis=0) == 0)
        joined = None if group is None else members
        mean, found = _extrapolate(rng, draws, joined, sizes[sizes > n] - n, lacking)
        added = np.vstack([mean, whole_interval(found, level)])
        table = np.hstack([table, counts.shape[1] - len(lacking) + added])
    return pd.DataFrame(table.T, pd.Index(sizes, name="subjects"), ["mean", "lower", "upper"])


def new_traits(fit: TraitFit, m: int, *, group: Any = None, level: float = 0.95) -> pd.Series:
    """How many traits that nobody has shown would appear among `m` more subjects.

    Args:
        m: The number of further subjects.
        group: A known group's name, a cluster in `labels`, or "new" for one group not yet sampled.
            By default the subjects come from the population: from known groups in proportion to
            their sizes, and from learned ones by the Pitman-Yor law, which may open clusters.
        level: The interval's probability.

    Returns:
        `mean`, `lower` and `upper`.
    """
    check_whole_number("m", m, 0)
    interval_ends(level)
    members, rng = None if group is None else _members(fit, group), np.random.default_rng(0)
    mean, found = _extrapolate(rng, condition(fit), members, np.array([m]), np.arange(0))
    figures = [mean[0], *whole_interval(found[0], level)]
    return pd.Series(figures, ["mean", "lower", "upper"], name="new_traits")
