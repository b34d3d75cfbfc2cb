"""What fits and summaries need to know of a table, apart from its likelihood."""

from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from bnp_models.dirichlet.data import Compositions


class Tally(NamedTuple):
    """Sums over each group's rows, which add up across partitions.

    Attributes:
        members: The number of rows that have any weight.
        weights: Their total weight.
        zeros: The number of cells that are zero.
        shares: The weighted sum of each part's proportions.
        shown: The weight of the rows that have each part.
        compared: The weight of those that have another part too.
    """

    members: np.ndarray
    weights: np.ndarray
    zeros: np.ndarray
    shares: np.ndarray
    shown: np.ndarray
    compared: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Outline(Compositions):
    """Stands for a table that is not in memory. Its arrays have no rows."""

    tally: Tally

    @property
    def group_weights(self) -> np.ndarray:
        return self.tally.weights

    def refuse_rows(self) -> NoReturn:
        raise ValueError(
            "A result from a Dask collection holds no rows, so it cannot label or plot them. "
            "For a mixture's labels, pass the collection to `predict` or `predict_proba`."
        )

    row_weights = logs = present = proportions = property(refuse_rows)


def tally_of(data: Compositions) -> Tally:
    if isinstance(data, Outline):
        return data.tally
    present, total = data.present, data.sum_by_group
    num_present = present.sum(axis=1)
    groups = np.zeros(len(present), int) if data.groups is None else data.groups
    return Tally(
        members=np.bincount(groups, data.row_weights > 0),
        weights=data.group_weights,
        zeros=np.bincount(groups, present.shape[1] - num_present),
        shares=total(data.proportions),
        shown=total(present),
        compared=total(present & (num_present > 1)[:, None]),
    )
