"""Move the hyperparameters along with a split or a merge.

Hundreds of traits pin the hyperparameters to the partition, so that two partitions of like
probability can want values several standard deviations apart. The shift is a Newton step on the
change in the log target, taken at a point that warm-up fixed. It therefore depends on the two
partitions alone, and the reverse proposal undoes it.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from bnp_models.inference.slice_sampling import Axes
from bnp_models.loops import loop, read, write
from bnp_models.numerics import as_float
from bnp_models.traits.families import Family
from bnp_models.traits.moves.cells import Cells, cells_of, sum_log_marginals
from bnp_models.traits.moves.clusters import Clusters
from bnp_models.traits.moves.hyperparameters import log_target_at, position_of
from bnp_models.traits.prior import PARTITION_FIELDS
from bnp_models.traits.problem import Problem


class Shift(NamedTuple):
    """The axes stand in for the curvature. `scale` is the share of the Newton step to take."""

    axes: Axes
    scale: Array


class Change(NamedTuple):
    """Proposed hyperparameters, the proposed state's log odds, and its log P0."""

    values: dict[str, Array]
    log_odds: Array
    log_p0: Array


def shifted(
    difference: Cells, clusters: Clusters, values: dict[str, Array], problem: Problem, shift: Shift
) -> Change:
    """For the partition whose cells are the present ones plus `difference`.

    The odds leave out the partition's prior, whose hyperparameters stay where they are.
    """
    cells, position = cells_of(clusters, problem.rows), position_of(values, clusters, problem)
    directions, reference = shift.axes.directions, shift.axes.mean[None]
    points = jnp.concatenate([reference, reference + directions, position[None]])
    moves = np.array([name not in PARTITION_FIELDS for name in problem.learned])

    def evaluate(turn: Array, carry: tuple[Array, Change]) -> tuple[Array, Change]:
        """Both partitions at each point in turn, so that the target is compiled once."""
        targets, point, is_proposed = carry[0], turn // 2, turn % 2
        gains = targets[:, 1] - targets[:, 0]
        step = shift.scale * moves * ((gains[1:-1] - gains[0])[:, None] * directions).sum(axis=0)

        def sums(family: Family) -> tuple[Array, Array]:
            base, extra = sum_log_marginals(cells, family), sum_log_marginals(difference, family)
            return base[0] + is_proposed * extra[0], base[1] + is_proposed * extra[1]

        place = read(points, point) + jnp.where(turn == targets.size - 1, step, 0.0)
        target, update = log_target_at(place, sums, values, problem)
        targets = write(targets, target, point, is_proposed)
        return targets, Change(update.values, targets[-1, 1] - targets[-1, 0], update.log_p0)

    start = jnp.zeros((len(points), 2)), Change(values, as_float(0), as_float(0))
    change = loop(0, 2 * len(points), evaluate, start)[1]
    return change._replace(
        log_odds=jnp.where(jnp.isfinite(change.log_odds), change.log_odds, -jnp.inf)
    )
