"""A fitted mixture of Dirichlets or of Dirichlet-multinomials."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import gammaln, logsumexp, softmax

from bnp_models.dirichlet import plots
from bnp_models.dirichlet.ascent import Penalty
from bnp_models.dirichlet.data import Compositions, Reading, check_data
from bnp_models.dirichlet.estimate import data_facts
from bnp_models.dirichlet.features import features_of
from bnp_models.dirichlet.outline import Outline
from bnp_models.dirichlet.partitioned import Partitions, is_dask
from bnp_models.dirichlet.penalties import describe_penalty
from bnp_models.dirichlet.records import PointResult
from bnp_models.inference.summary import Summary
from bnp_models.tables.checks import match_columns
from bnp_models.tables.side_columns import take_columns


def _log_joint(weights: np.ndarray, alpha: np.ndarray, data: Compositions) -> np.ndarray:
    return np.log(weights) + features_of(data).log_likelihoods(alpha)


def _scores(weights: np.ndarray, alpha: np.ndarray, data: Compositions) -> np.ndarray:
    joint = _log_joint(weights, alpha, data)
    sizes = np.bincount(joint.argmax(axis=1), minlength=len(weights))
    return np.append(data.row_weights @ logsumexp(joint, axis=1), sizes)


def _check_new_rows(
    parts: pd.Index, reading: Reading, limits: np.ndarray | None, new_rows: Any, totals: Any
) -> Compositions:
    rows, (totals,) = take_columns(new_rows, totals=totals)
    rows = match_columns(rows, parts)
    if limits is None:
        return check_data(rows, totals=totals, **asdict(reading))
    # The limits are the fitted proportions, whatever the units of these rows.
    data = check_data(rows, absent=True, normalize=reading.normalize)
    return replace(data, reading=reading, limits=limits)


@dataclass(frozen=True, repr=False, eq=False)
class Mixture(PointResult):
    """The result of `dirichlet.fit_mixture`. Components are in order of weight.

    Attributes:
        weights: Each component's share of the rows.
        alpha: Components by parts.
        objective: What EM maximised: the log likelihood, plus the prior without its constant.
        log_determinant: Of the information about log alpha, with the memberships held fixed.
        converged: Whether the objective is within 1e-9 a row of its limit, or within rounding.
        iterations: Of the start that was kept.
        scores: For a Dask table, the log likelihood and then each cluster's number of rows.
    """

    weights: np.ndarray
    alpha: np.ndarray
    objective: float
    log_determinant: float
    converged: bool
    iterations: int
    data: Compositions
    penalty: Penalty
    scores: np.ndarray | None = None
    kind = "dirichlet mixture"
    plot = plots.overview

    def _of_rows(self, function: Callable[..., np.ndarray]) -> Callable[[Compositions], Any]:
        """It holds only the parameters, so it can go to a worker."""
        return partial(function, self.weights, self.alpha)

    @cached_property
    def _fitted_log_joint(self) -> np.ndarray:
        if isinstance(self.data, Outline):
            self.data.refuse_rows()
        return self._of_rows(_log_joint)(self.data)

    @cached_property
    def _scores(self) -> np.ndarray:
        return self._of_rows(_scores)(self.data) if self.scores is None else self.scores

    def _scored_on(self, partitions: Partitions) -> Self:
        """With the figures that a summary needs of the rows."""
        return replace(
            self, scores=partitions.reduce(self._of_rows(_scores), partial(np.sum, axis=0))
        )

    @property
    def probabilities(self) -> np.ndarray:
        """Rows by components."""
        return softmax(self._fitted_log_joint, axis=1)

    @property
    def labels(self) -> np.ndarray:
        """Each row's most probable component."""
        return self._fitted_log_joint.argmax(axis=1)

    def label_table(self) -> pd.DataFrame:
        """`labels` and their probabilities, indexed like the input."""
        columns = {"cluster": self.labels, "probability": self.probabilities.max(axis=1)}
        return pd.DataFrame(columns, self.data.table.row_names)

    @property
    def log_likelihood(self) -> float:
        """Of the fitted rows, without the prior."""
        return float(self._scores[0])

    @property
    def _num_parameters(self) -> int:
        return self.alpha.size + len(self.weights) - 1

    @property
    def aic(self) -> float:
        """Akaike's criterion. Lower is better."""
        return 2 * self._num_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self._num_parameters * np.log(self.data.group_weights[0]) - 2 * self.log_likelihood

    @property
    def log_evidence(self) -> float:
        """Laplace's approximation, with a uniform prior on the weights. NaN without a Gamma prior.

        It counts this mode once for each order of the components. It holds the memberships fixed,
        and so is too low where components overlap.
        """
        shape, rate = np.asarray(self.penalty.shape), np.asarray(self.penalty.rate)
        if not shape[0] or self.penalty.sums[-1]:
            return np.nan
        count = len(self.weights)
        normalizer = count * np.sum(shape * np.log(rate) - gammaln(shape)) + gammaln(count)
        of_weights = (count - 1) * np.log(self.data.group_weights[0]) - np.log(self.weights).sum()
        volume = self._num_parameters * np.log(2 * np.pi) - self.log_determinant - of_weights
        return float(self.objective + normalizer + volume / 2 + gammaln(count + 1))

    def _for_new_rows(self, function: Callable[..., np.ndarray], new_rows: Any, totals: Any) -> Any:
        """`function` takes the log joint densities, and the axis of the components."""
        data, log_joint = self.data, self._of_rows(_log_joint)
        if totals is not None and not data.reading.counts:
            raise ValueError("`totals` is for a mixture that was fitted to counts.")
        check = partial(_check_new_rows, data.table.column_names, data.reading, data.limits)

        def answer(rows: Compositions) -> np.ndarray:
            return function(log_joint(rows), axis=1)

        if not is_dask(new_rows):
            return answer(check(new_rows, totals))
        partitions = Partitions(new_rows, check, totals=totals)
        partitions.survey(lambda _: None, lambda _: None)
        return partitions.to_array(answer, function(self.weights[None], axis=1)[:0])

    def predict_proba(self, new_rows: Any, *, totals: Any = None) -> np.ndarray:
        """New rows by components. They are read as the fitted rows were.

        A Dask table is checked at once, and gives a lazy Dask array with its partitions.
        """
        return self._for_new_rows(softmax, new_rows, totals)

    def predict(self, new_rows: Any, *, totals: Any = None) -> np.ndarray:
        """Each new row's most probable component."""
        return self._for_new_rows(np.argmax, new_rows, totals)

    def log_density(self, new_rows: Any, *, totals: Any = None) -> np.ndarray:
        """Each row's log density under the mixture."""
        return self._for_new_rows(logsumexp, new_rows, totals)

    @property
    def verdict(self) -> str:
        if self.converged:
            return "Converged to the best local optimum that the starts found."
        return f"NOT CONVERGED after {self.iterations} iterations. Raise `max_iterations`."

    def summary(self) -> Summary:
        """Each component's weight, rows, total concentration and alphas."""
        facts = data_facts(self.data, "{} mixture") | {
            "prior": describe_penalty(self.penalty),
            "components": len(self.weights),
            "iterations": self.iterations,
            "log_likelihood": self.log_likelihood,
            "bic": float(self.bic),
        }
        rows = np.vstack([self.weights, self._scores[1:], self.alpha.sum(axis=1), self.alpha.T])
        names = [
            "weight",
            "rows",
            "total",
            *(f"alpha[{name}]" for name in self.data.table.column_names),
        ]
        table = pd.DataFrame(rows, names).add_prefix("cluster ")
        arrays = {"weights": self.weights, "alpha": self.alpha}
        return Summary(facts, table, self.converged, self.verdict, arrays)

    def __repr__(self) -> str:
        return f"<Mixture: weights {self.weights.round(3)}; see .summary()>"
