"""How far the draws of a partition stray from a point estimate, or from known labels.

Everything follows from one draw's table of overlaps at a time, so no matrix of pairs is needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bnp_models.intervals import interval_ends
from bnp_models.messages import check_one_a_row
from bnp_models.partitions.draws import by_first_appearance, flat_draws
from bnp_models.partitions.point_estimate import Labels, Loss, cost_of_counts
from bnp_models.partitions.relabelling import overlaps

Counts = NDArray[np.intp]

# Distances that agree to this many decimals differ only in the order of a sum.
_DECIMALS = 12


def _checked(draws: ArrayLike, labels: ArrayLike) -> tuple[NDArray[np.integer], Labels, pd.Index]:
    """The flat draws, each item's cluster numbered from 0, and the clusters' names."""
    flat = flat_draws(draws)
    codes, names = _numbered("labels", labels, flat.shape[1])
    if codes.min() < 0:
        raise ValueError(f"`labels` is missing at position {codes.argmin()}.")
    return flat, codes, names


def _numbered(option: str, labels: Any, num_items: int) -> tuple[Labels, pd.Index]:
    """Labels of any kind as numbers from 0, with -1 where missing, and their names."""
    check_one_a_row(option, "label", np.shape(labels), num_items)
    return pd.factorize(pd.Series(labels), sort=True)


def _overlap_tables(draws: NDArray[np.integer], labels: Labels) -> Iterator[Counts]:
    """For each draw, its clusters by those of `labels`."""
    for draw in draws:
        yield overlaps(draw[None], labels, int(draw.max()) + 1)[0]


def _margins(table: Counts, cost: NDArray[np.float64]) -> tuple[float, float, float]:
    """Σ φ over one partition's sizes, over the other's, and over their overlaps."""
    return cost[table.sum(axis=1)].sum(), cost[table.sum(axis=0)].sum(), cost[table].sum()


def _distance(table: Counts, cost: NDArray[np.float64]) -> float:
    one, other, both = _margins(table, cost)
    return abs(round(one + other - 2 * both, _DECIMALS))


def _adjusted_rand_index(table: Counts, pairs: NDArray[np.float64]) -> float:
    one, other, both = _margins(table, pairs)
    if one == other == both:
        return 1.0
    chance = one * other / pairs[-1]
    return (both - chance) / ((one + other) / 2 - chance)


def certainty(draws: ArrayLike, labels: ArrayLike) -> NDArray[np.float64]:
    """The posterior probability that each row is in its cluster of `labels`.

    A draw's cluster stands for one of `labels` if each is the other's largest overlap; ties share
    the credit. So the smaller side loses both when a draw splits a cluster and when it joins two.

    Args:
        draws: Draws of the labels, of shape (..., rows).
        labels: A point estimate.
    """
    flat, estimate, _ = _checked(draws, labels)
    total = np.zeros(len(estimate))
    for draw, table in zip(flat, _overlap_tables(flat, estimate), strict=True):
        across, down = (table == table.max(axis, keepdims=True) for axis in (1, 0))
        ties = np.maximum(across.sum(axis=1, keepdims=True), down.sum(axis=0))
        total += ((across & down) / ties)[draw, estimate]
    return total / len(flat)


@dataclass(frozen=True, eq=False)
class CredibleBall:
    """The smallest ball around an estimate that holds `level` of the posterior.

    Attributes:
        radius: In bits for the loss "vi", and as a share of the pairs for "binder".
        bounds: The number of clusters in each partition below, and its distance from the estimate.
        upper: The farthest of the ball's draws with the fewest clusters.
        lower: The farthest of those with the most clusters.
        horizontal: The farthest of all.
    """

    level: float
    loss: str
    radius: float
    bounds: pd.DataFrame
    upper: Labels
    lower: Labels
    horizontal: Labels

    def __repr__(self) -> str:
        title = f"{100 * self.level:.6g}% credible ball ({self.loss}) of radius {self.radius:.3g}"
        return f"{title}\n{self.bounds.to_string(float_format='{:.3g}'.format)}"


def credible_ball(
    draws: ArrayLike, labels: ArrayLike, level: float = 0.95, loss: Loss = "vi"
) -> CredibleBall:
    """The credible ball of Wade and Ghahramani (2018). Of draws that tie for a bound, the first.

    Args:
        draws, labels: As for `certainty`.
        level: The posterior probability that the ball must hold.
        loss: The distance: "vi" for the variation of information, or "binder".
    """
    interval_ends(level)  # checks it
    flat, estimate, _ = _checked(draws, labels)
    cost = cost_of_counts(loss, len(estimate))
    found = pd.DataFrame(
        [(t.any(axis=1).sum(), _distance(t, cost)) for t in _overlap_tables(flat, estimate)],
        columns=["num_clusters", "distance"],
    )
    radius = float(np.quantile(found["distance"], level, method="inverted_cdf"))
    inside = found[found["distance"] <= radius]
    farthest = inside.groupby("num_clusters")["distance"].idxmax().to_numpy()
    chosen = {
        "upper": farthest[0],
        "lower": farthest[-1],
        "horizontal": inside["distance"].idxmax(),
    }
    bounds = found.loc[list(chosen.values())].set_axis(list(chosen))
    partitions = {name: by_first_appearance(flat[draw]) for name, draw in chosen.items()}
    return CredibleBall(level, loss, radius, bounds, **partitions)


@dataclass(frozen=True, eq=False)
class LabelComparison:
    """A partition beside known labels, on the rows that have one.

    Attributes:
        table: How many rows each known label shares with each cluster of the estimate.
        scores: The adjusted Rand index, and the variation of information in bits: the estimate's,
            and the draws' mean and interval. Draws are noisier, so the estimate may lie outside it.
    """

    table: pd.DataFrame
    scores: pd.DataFrame

    def __repr__(self) -> str:
        return f"{self.table}\n\n{self.scores.to_string(float_format='{:.3f}'.format)}"


def compare_labels(
    draws: ArrayLike, labels: ArrayLike, known: Any, level: float = 0.95
) -> LabelComparison:
    """How well the estimate, and the posterior, agree with known labels.

    Args:
        draws, labels: As for `certainty`.
        known: A label of any kind for each row, in row order. Rows with None or NaN are left out.
        level: The intervals' probability.
    """
    ends = interval_ends(level)
    flat, estimate, clusters = _checked(draws, labels)
    codes, names = _numbered("known", known, len(estimate))
    labelled = codes >= 0
    truth = codes[labelled]
    if len(truth) < 2:
        raise ValueError(f"`known` must label at least two rows, but labels {len(truth)}.")
    counts = np.arange(len(truth) + 1.0)
    pairs, information = counts * (counts - 1) / 2, cost_of_counts("vi", len(truth))

    def score(draw: NDArray[np.integer]) -> dict[str, float]:
        (table,) = _overlap_tables(draw[None, labelled], truth)
        return {
            "adjusted_rand_index": _adjusted_rand_index(table, pairs),
            "variation_of_information": _distance(table, information),
        }

    drawn = pd.DataFrame(map(score, flat))
    quantiles = {name: drawn.quantile(share) for name, share in ends.items()}
    shared = overlaps(estimate[None, labelled], truth, len(clusters))[0].T
    return LabelComparison(
        pd.DataFrame(shared, names.rename("known"), clusters.rename("cluster")),
        pd.DataFrame({"estimate": pd.Series(score(estimate)), "mean": drawn.mean(), **quantiles}),
    )
