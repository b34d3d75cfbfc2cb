"""One analysis: the user's table and choices, and the problem that they pose to the kernel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bnp_models.dpp.kernel import ReversibleJump
from bnp_models.dpp.prior import Prior
from bnp_models.dpp.problem import Problem, make_problem
from bnp_models.dpp.scaling import Scaling
from bnp_models.dpp.ties import unround
from bnp_models.inference.chains import Sampler
from bnp_models.tables.table import Table

INITIAL_CAPACITY = 16
OPTIONAL_VARIABLES = ("z", "weights", "means", "covariances")


@dataclass(frozen=True)
class Analysis:
    """`dpp.fit` describes the options.

    Attributes:
        sources: For each row, the first row of which it is a copy, or else itself.
        held: The values to hold, in the user's units.
    """

    data: Table
    sources: np.ndarray
    scaling: Scaling
    standardize: bool
    covariance: str | None
    prior: Prior | None
    axes: Any
    held: dict[str, Any]
    store: list[str]
    initial_components: int | None

    @cached_property
    def problem(self) -> Problem:
        scaling = self.scaling
        rows = unround(
            scaling.standardize(self.data.values[np.unique(self.sources)]), scaling.steps
        )
        convert = {"means": scaling.standardize, "covariances": scaling.standardize_covariances}
        held = {n: convert[n](x) if n in convert else x for n, x in self.held.items()}
        problem = make_problem(
            rows,
            self.covariance,
            self.prior,
            self.axes,
            held,
            standardized=self.standardize,
        )
        bunches = problem.bunches  # only these can make a default start need more room
        start = self.initial_components or (
            int(bunches.initial_components[1]) if bunches.are_found else 0
        )
        return replace(problem, capacity=problem.num_held or max(INITIAL_CAPACITY, start + 2))

    @property
    def microseconds_an_iteration(self) -> float:
        num_rows, size = self.problem.rows.shape
        return 150 + 2 * size**2 + 0.02 * size**3 + num_rows * (0.1 + 0.002 * size**2)

    def sampler(self) -> Sampler:
        start, problem = self.initial_components, self.problem
        return Sampler(
            ReversibleJump(),
            problem,
            self.microseconds_an_iteration,
            given={} if start is None else {"num_components": start},
            omit=("points", "pooled_covariance", *sorted({*OPTIONAL_VARIABLES} - {*self.store})),
            # Each iteration costs a GPU about 2 ms, however little there is to do.
            suits_accelerator=self.microseconds_an_iteration > 2000,
        )

    def record(self) -> dict[str, Any]:
        """With the defaults filled in, so that a later release's cannot change a saved model."""
        problem = self.problem
        axes = problem.axes if problem.covariance == "shared_axes" else None
        chosen = {"covariance": problem.covariance, "prior": problem.prior, "axes": axes}
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | chosen

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Analysis":
        types = {"data": Table, "scaling": Scaling, "prior": Prior}
        return cls(**record | {name: build(**record[name]) for name, build in types.items()})
