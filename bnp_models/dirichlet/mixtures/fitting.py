"""Fit mixtures of Dirichlets or of Dirichlet-multinomials, from several starts."""

import warnings
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from bnp_models.dirichlet.ascent import MAX_TOTAL, Objective, Penalty
from bnp_models.dirichlet.data import Compositions
from bnp_models.dirichlet.features import Sums
from bnp_models.dirichlet.fitting import refuse_identical_rows, start_for
from bnp_models.dirichlet.likelihoods import Likelihood
from bnp_models.dirichlet.mixtures import em
from bnp_models.dirichlet.mixtures.comparison import MixtureComparison
from bnp_models.dirichlet.mixtures.em_runs import InMemory, OverPartitions, Runs
from bnp_models.dirichlet.mixtures.result import Mixture
from bnp_models.dirichlet.mixtures.starts import plan_starts
from bnp_models.dirichlet.outline import tally_of
from bnp_models.dirichlet.penalties import is_flat, make_penalty, weak_prior
from bnp_models.dirichlet.reduction import read
from bnp_models.inference.settings import check_whole_number

# A component can raise the likelihood of proportions without bound by closing in on a few rows,
# and the default priors are too weak to stop it.
_MIN_ROWS = 3
# On the objective, for each unit of weight: to rank the starts, and to finish the best.
_ROUGH, _FINE = 1e-4, 1e-9
_ROUGH_ITERATIONS = 200


class NoMixtureError(ValueError):
    """Every start ended with a component that was empty or had collapsed."""


def fit_mixture(
    data: Any,
    num_components: int,
    *,
    restarts: int = 20,
    max_iterations: int = 5000,
    seed: int = 0,
    pseudo_count: float = 0.0,
    prior_alpha: Any = None,
    prior: Any = None,
    **options: Any,
) -> Mixture:
    """Cluster rows by EM, and keep the best of several starts.

    Args:
        data: Rows by parts. A Dask array or DataFrame is read once an iteration.
        num_components: How many clusters to fit.
        restarts: The number of starts.
        max_iterations: The most EM iterations of any start.
        seed: The same seed gives the same mixture.
        pseudo_count, prior_alpha, prior: As for `fit`, for each component. By default `prior`
            is Gamma(0.1, 1e-6) for counts and detection limits, and Gamma(1e-8, 1e-6) for `absent`.
        options: `weights`, and how to read the table, as for `fit`: `counts`, `totals`, `absent`,
            `detection_limit`, `normalize` and `log`.
    """
    for name, value in (("num_components", num_components), ("restarts", restarts)):
        check_whole_number(name, value, 1, 10_000)
    check_whole_number("max_iterations", max_iterations, 1)
    check_whole_number("seed", seed, 0, 2**63 - 1)
    if options.get("groups") is not None:
        raise ValueError("A mixture learns its groups. For known `groups`, use `dirichlet.fit`.")
    checked, sums, partitions = read(data, **options)
    can_collapse = prior is None and not pseudo_count and not checked.reading.counts
    least_rows = _MIN_ROWS if can_collapse and num_components > 1 else 0.5
    if prior is None and checked.reading.allows_zeros:
        prior = weak_prior(checked.reading)
    penalty = make_penalty(checked.table.column_names, pseudo_count, prior_alpha, prior)
    if is_flat(penalty):
        refuse_identical_rows(checked, sums.features)
    runs: Runs = (
        InMemory(checked, penalty)
        if partitions is None
        else OverPartitions(partitions, sums.likelihood, penalty)
    )
    end = _search(checked, runs, num_components, least_rows, restarts, max_iterations, seed)
    mixture = _result(checked, sums, runs, end)
    if partitions is not None:
        mixture = mixture._scored_on(partitions)
    if not mixture.converged:
        warnings.warn(mixture.verdict, RuntimeWarning, stacklevel=2)
    return mixture


def compare_mixtures(
    data: Any, num_components: Iterable[int] = range(1, 7), **options: Any
) -> MixtureComparison:
    """Fit each number of components with `fit_mixture`, which takes the options.

    A number for which every start collapses is listed without figures.
    """
    if not isinstance(num_components, Iterable):
        raise ValueError(
            f"`num_components` must list the numbers to compare, as [1, 2, 3] does; "
            f"got {num_components!r}."
        )
    fits: dict[int, Mixture | None] = {}
    for count in sorted(set(num_components)):
        try:
            fits[int(count)] = fit_mixture(data, count, **options)
        except NoMixtureError:
            fits[int(count)] = None
    if not any(fits.values()):
        raise NoMixtureError(f"No mixture could be fitted with {list(fits)} components.")
    if (total := next(filter(None, fits.values())).data.group_weights[0]) < _MIN_ROWS:
        raise ValueError(
            f"The table counts as {total:.3g} rows, too few for a criterion to compare mixtures. "
            "`weights` says how many times each row counts, so scale them to the number of rows."
        )
    return MixtureComparison(fits)


def _search(
    data: Compositions,
    runs: Runs,
    count: int,
    least_rows: float,
    restarts: int,
    max_iterations: int,
    seed: int,
) -> em.State:
    num_rows, total_weight = int(tally_of(data).members[0]), data.group_weights[0]
    if count * least_rows > num_rows:
        raise NoMixtureError(f"{num_rows} rows are too few for {count} components.")

    def sound(state: em.State) -> bool:
        bounded = np.isfinite(state.objective) and state.alpha.sum(axis=1).max() <= MAX_TOTAL
        return bool(bounded and state.members.min() > least_rows - 0.1)

    starts = plan_starts(data.reading, count, restarts if count > 1 else 1, seed)
    first = runs.begin(starts, start_for(data, runs.penalty)[0])
    ends = runs.advance(first, _ROUGH * total_weight, min(_ROUGH_ITERATIONS, max_iterations))
    for rough in sorted(filter(sound, ends), key=lambda state: -float(state.objective)):
        if sound(end := runs.advance([rough], _FINE * total_weight, max_iterations)[0]):
            return end
    raise NoMixtureError(
        f"In each of {len(ends)} starts, one of the {count} components emptied or closed in on a "
        "few rows. Fit fewer components, or add a prior such as `pseudo_count=`."
    )


@jax.jit
def _log_determinant(likelihood: Likelihood, penalty: Penalty, state: em.State) -> jax.Array:
    """Of the information about log alpha, with the memberships held fixed."""

    def one(component: tuple[jax.Array, jax.Array]) -> jax.Array:
        sums, alpha = component
        information = Objective(likelihood, sums, penalty).derivatives(alpha)[1]
        return information.log_determinant() + 2 * jax.numpy.log(alpha).sum()

    return jax.lax.map(one, (state.sums, state.alpha)).sum()


def _result(data: Compositions, sums: Sums, runs: Runs, end: em.State) -> Mixture:
    order = np.argsort(-end.log_weights, kind="stable")
    with jax.enable_x64(True):
        converged = bool(end.within(_FINE * data.group_weights[0]))
        log_determinant = float(_log_determinant(runs.likelihood, runs.penalty, end))
    return Mixture(
        weights=np.exp(end.log_weights[order]),
        alpha=np.asarray(end.alpha[order]),
        objective=float(end.objective + sums.constants[0]),
        log_determinant=log_determinant,
        converged=converged,
        iterations=int(end.iterations),
        data=data,
        penalty=runs.penalty,
    )
