"""Plots of a trait model. Each takes the fit and optional axes, and returns the axes.

The heatmaps sort the subjects by cluster or known group. Their `side` is one label a subject, or a
DataFrame of such columns, to show beside the rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bnp_models.partitions.draws import memberships
from bnp_models.plotting import style
from bnp_models.plotting.draws import band, cluster_count, coclustering, count_posterior, trace
from bnp_models.plotting.heatmap import Rows, arrange, heatmap
from bnp_models.plotting.page import page
from bnp_models.traits import answers
from bnp_models.traits.answers import networks
from bnp_models.traits.data import TraitData, check_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bnp_models.traits.result import TraitFit

__all__ = [
    "accumulation",
    "adjacency",
    "cluster_count",
    "co_occurrence",
    "coclustering",
    "matrix",
    "meeting_probability",
    "overview",
    "table",
    "trace",
    "unseen",
]

_MAX_TRAITS = 300


def _draw_counts(ax: Axes | None, data: TraitData, labels: pd.DataFrame, side: Any) -> Axes:
    """The commonest traits, each with the block of rows that shows it most often."""
    rows, blocks = arrange(labels, side, "subjects"), labels["cluster"].to_numpy()
    subjects = np.bincount(data.counts.indices, minlength=len(data.traits))
    num_seen = int(np.count_nonzero(subjects))
    commonest = np.argsort(-subjects, kind="stable")[: min(num_seen or len(subjects), _MAX_TRAITS)]
    counts = data.counts[rows.positions][:, commonest].toarray()
    # From every row: sorting by the shown ones alone would turn their noise into a pattern.
    holders = memberships(blocks[None]).T @ (data.counts[:, commonest] > 0)
    rates = holders.toarray() / np.bincount(blocks)[:, None]
    order = np.lexsort([-rates.max(axis=0), rates.argmax(axis=0)])
    label = "present" if counts.max() <= 1 else "count"
    ax = heatmap(ax, counts[:, order], rows, label, columns=data.traits[commonest[order]])
    ax.set_xlabel(style.share_of(min(num_seen, _MAX_TRAITS), num_seen, "observed traits"))
    return ax


def table(counts: Any, ax: Axes | None = None, *, groups: Any = False, side: Any = None) -> Axes:
    """As `matrix`, for a table that has not been fitted. `groups` is as for `fit`."""
    data: Any = check_data(counts, False if groups is None else groups, None)
    labels = {"cluster": data.groups, "group": data.group_names[data.groups]}
    return _draw_counts(ax, data, pd.DataFrame(labels, data.subjects), side)


def matrix(fit: TraitFit, ax: Axes | None = None, *, side: Any = None) -> Axes:
    """The counts, subjects by traits. Each trait stands with the cluster that shows it most."""
    return _draw_counts(ax, fit.data, fit.label_table(), side)


def _draw_pairs(ax: Axes | None, pairs: Any, rows: Rows, label: str, top: float | None) -> Axes:
    # A subject's count with itself is its own total, which would set the scale.
    return heatmap(ax, np.where(np.eye(len(pairs)), np.nan, pairs), rows, label, top=top)


def adjacency(
    fit: TraitFit, ax: Axes | None = None, *, side: Any = None, top: float | None = None
) -> Axes:
    """The observed A A', without its diagonal. `top` is the value of the darkest shade."""
    rows = arrange(fit.label_table(), side, "subjects")
    counts = fit.data.counts[rows.positions]
    label = "shared traits" if counts.max() <= 1 else "sum of products of counts"
    return _draw_pairs(ax, (counts @ counts.T).toarray(), rows, label, top)


def co_occurrence(
    fit: TraitFit, ax: Axes | None = None, *, side: Any = None, top: float | None = None
) -> Axes:
    """The posterior expectation of what `adjacency` shows."""
    rows = arrange(fit.label_table(), side, "subjects")
    pairs = networks.by_subject(fit, networks.expected_products, rows.positions).to_numpy(copy=True)
    return _draw_pairs(ax, pairs, rows, "expected co-occurrence", top)


def meeting_probability(fit: TraitFit, ax: Axes | None = None, *, side: Any = None) -> Axes:
    """The posterior probability that two subjects share a trait."""
    rows = arrange(fit.label_table(), side, "subjects")
    pairs = networks.by_subject(fit, networks.meeting_chances, rows.positions).to_numpy(copy=True)
    return _draw_pairs(ax, pairs, rows, "P(share a trait)", 1)


def unseen(fit: TraitFit, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """The posterior of the number of unseen traits, with its mean and central interval."""
    if "rate" not in fit.prior:
        raise ValueError("The naive model has no unseen traits. Fit with `unseen=True`.")
    return count_posterior(ax, fit.posterior["num_unseen"], "number of unseen traits", level)


def accumulation(
    fit: TraitFit,
    ax: Axes | None = None,
    *,
    sizes: Sequence[int] | None = None,
    groups: Sequence[Any] | None = None,
    level: float = 0.95,
) -> Axes:
    """The number of distinct traits by the number of subjects, with a band.

    Args:
        sizes: The numbers of subjects, as for `fit.accumulation`.
        groups: Draw a curve for each of these groups, in place of one for all subjects.
    """
    wanted = [None] if groups is None else list(groups)
    curves = [answers.accumulation(fit, sizes, group=group, level=level) for group in wanted]
    ax, entries = style.axes(ax), []
    for k, (group, curve) in enumerate(zip(wanted, curves, strict=True)):
        artists = band(ax, curve.index, curve["mean"], curve["lower"], curve["upper"], k)
        name = f"mean, {level * 100:g}% band" if group is None else style.short(group)
        entries.append((artists, name))
    if groups is None:
        observed = ax.plot(len(fit.data.subjects), fit.data.seen.sum(), "o", color=style.INK)
        entries.append((observed[0], "observed"))
    ax.locator_params(integer=True)
    ax.set(xlim=(0, None), ylim=(0, None), xlabel="subjects", ylabel="distinct traits")
    style.legend(ax, entries, loc="lower right")
    return ax


def overview(fit: TraitFit) -> Figure:
    """One page of the data, the clusters and the unseen traits, with the verdict on convergence."""
    learned, has_unseen = fit.data.groups is None, "rate" in fit.prior
    panels: dict[str, Any] = {"Traits": matrix}
    if learned:
        panels |= {"Co-clustering": coclustering, "Number of clusters": cluster_count}
    else:
        panels["Adjacency"] = adjacency
    if has_unseen:
        panels |= {"Unseen traits": unseen, "Accumulation": accumulation}
    if has_unseen and not learned:
        panels["Trace of the unseen traits"] = partial(trace, quantity="num_unseen")
    return page(fit, fit.summary(), panels | {"Trace of the log density": trace})
