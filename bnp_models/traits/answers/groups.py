"""The traits that groups share, and those that set one apart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from bnp_models.inference.settings import check_whole_number
from bnp_models.intervals import interval_ends
from bnp_models.partitions.draws import memberships
from bnp_models.traits.answers.draws import Conditioned, condition, group_names
from bnp_models.traits.answers.elementwise import log_miss
from bnp_models.traits.answers.sampling import posterior_theta
from bnp_models.traits.families import Family

if TYPE_CHECKING:
    from bnp_models.traits.result import TraitFit

MAX_GROUPS = 1000
MAX_MARKER_CELLS = 2 * 10**6
_MAX_DRAWS = 1000


def _expected_shared(draws: Conditioned, labels: np.ndarray) -> np.ndarray:
    """Groups by groups, summed over the draws."""
    shared = draws.overlaps(labels)
    num_groups = shared.shape[2]

    def log_missed(draw: np.ndarray, cluster: np.ndarray, more: np.ndarray) -> np.ndarray:
        totals, sizes = draws.totals[:, cluster, draw], draws.sizes[cluster, draw]
        return draws.evaluate(log_miss, more, totals, sizes, at=draw).T

    # A part is the members of one group who are in one of a draw's clusters.
    draw, cluster, group = np.nonzero(shared)
    members = shared[draw, cluster, group]
    by_part = log_missed(draw, cluster, members)
    missed = np.zeros((len(draws), num_groups, draws.num_traits))
    np.add.at(missed, (draw, group), by_part)
    times = np.ones((len(draws), 1, draws.num_traits))
    times[:, 0, -1] = draws.unseen_rate
    shown = -np.expm1(missed)
    expected = np.tensordot(shown * times, shown, ((0, 2), (0, 2)))
    np.fill_diagonal(expected, np.sum(shown * times, axis=(0, 2)))

    # Two groups with parts in one cluster share its theta, so they miss traits together.
    parts = pd.DataFrame({"draw": draw, "cluster": cluster}).reset_index()
    pairs = parts.merge(parts, on=["draw", "cluster"])
    one, other = (
        pairs.loc[pairs["index_x"] != pairs["index_y"], ["index_x", "index_y"]].to_numpy().T
    )
    together = log_missed(draw[one], cluster[one], members[one] + members[other])
    links, link = np.unique([draw[one], group[one], group[other]], axis=1, return_inverse=True)
    excess = np.zeros((links.shape[1], draws.num_traits))
    np.add.at(excess, link.ravel(), together - by_part[one] - by_part[other])
    apart = missed[links[0], links[1]] + missed[links[0], links[2]]
    covariance = (np.exp(apart + excess) - np.exp(apart)) * times[links[0], 0]
    np.add.at(expected, (links[1], links[2]), covariance.sum(axis=1))
    return expected


def shared_traits(fit: TraitFit) -> pd.DataFrame:
    """How many traits each pair of known groups, or of clusters in `labels`, both show.

    Returns:
        A row for each ordered pair. `observed` is from the table, and `expected` is the mean in a
        replicate of it, unseen traits included. A group paired with itself has its own traits.
        `.unstack()` gives matrices.
    """
    names, labels = group_names(fit), fit.labels
    if len(names) > MAX_GROUPS:
        raise ValueError(f"{len(names):,} groups are past the limit of {MAX_GROUPS:,} for pairs.")
    draws = condition(fit)
    draws = draws.thinned(_MAX_DRAWS, 30 * max(len(names), draws.width) * draws.num_traits)
    shown = (memberships(labels[None]).T @ draws.counts > 0).astype(int)
    batches = draws.batches(len(names) * draws.num_traits if draws.learned else len(names))
    expected = sum(_expected_shared(batch, labels) for batch in batches) / len(draws)
    return pd.DataFrame(
        {"observed": (shown @ shown.T).toarray().ravel(), "expected": np.ravel(expected)},
        pd.MultiIndex.from_product([names, names], names=[names.name, "other"]),
    )


def _presence(family: Family, theta: Array) -> Array:
    return -jnp.expm1(family.likelihood(theta).log_prob(jnp.zeros_like(theta)))


def _mean(family: Family, theta: Array) -> Array:
    return jnp.asarray(family.likelihood(theta).mean)


_MEASURES = {"presence": _presence, "mean": _mean}


def marker_traits(
    fit: TraitFit,
    top: int | None = 5,
    *,
    by: Literal["presence", "mean"] = "presence",
    level: float = 0.95,
) -> pd.DataFrame:
    """The traits that best set each known group, or cluster in `labels`, apart from the rest.

    Args:
        top: The most traits to list for a group, among those more common inside it. None lists
            every observed trait.
        by: Compare the chance of showing a trait, or its mean count.
        level: The interval's probability.

    Returns:
        Rows of (group, trait), by falling `difference`. `inside`, `outside` and `difference` are
        posterior medians for the group's subjects, for all the others, and for the gap between
        them, which `lower` and `upper` bound.
    """
    if top is not None:
        check_whole_number("top", top, 1)
    if by not in _MEASURES:
        raise ValueError(f"`by` must be 'presence' or 'mean', got {by!r}.")
    shares = [0.5, *interval_ends(level).values()]
    names, labels, traits = group_names(fit), fit.labels, fit.data.traits[fit.data.seen]
    if len(names) < 2:
        raise ValueError("All the subjects are in one group, so no trait can set it apart.")
    if (cells := len(names) * len(traits)) > MAX_MARKER_CELLS:
        raise ValueError(
            f"{cells:,} pairs of a group and a trait are past the limit of {MAX_MARKER_CELLS:,}."
        )
    draws, rng, sizes = condition(fit), np.random.default_rng(0), np.bincount(labels)[:, None]
    draws = draws.thinned(_MAX_DRAWS, 20 * max(len(names), draws.width) * draws.num_traits)
    means = []
    for batch in draws.batches():
        measure = batch.evaluate(_MEASURES[by], posterior_theta(rng, batch))
        # An empty cluster's theta is from the prior, where the mean can overflow.
        measure = np.where(batch.sizes > 0, measure, 0).T
        within = batch.overlaps(labels).swapaxes(1, 2)
        without = batch.sizes.T[:, None] - within
        means.append(
            np.array(
                [within @ measure / sizes, without @ measure / (len(labels) - sizes)], np.float32
            )
        )
    inside, outside = np.concatenate(means, axis=1).reshape(2, len(draws), -1)
    gap = np.quantile(inside - outside, shares, axis=0)
    table = pd.DataFrame(
        np.column_stack([np.median(inside, axis=0), np.median(outside, axis=0), *gap]),
        pd.MultiIndex.from_product([names, traits.to_flat_index()], names=[names.name, "trait"]),
        ["inside", "outside", "difference", "lower", "upper"],
    )
    table = table.iloc[np.lexsort([-gap[0], np.repeat(np.arange(len(names)), len(traits))])]
    return table if top is None else table[table["difference"] > 0].groupby(level=0).head(top)
