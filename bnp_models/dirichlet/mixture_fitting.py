"""Fit mixtures of Dirichlets or of Dirichlet-multinomials, from several starts."""

import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from bnp_models.dirichlet import em
from bnp_models.dirichlet.ascent import MAX_TOTAL, Objective, Penalty
from bnp_models.dirichlet.data import Compositions, check_data
from bnp_models.dirichlet.features import Features, features_of, room_for, sums_of
from bnp_models.dirichlet.fitting import refuse_identical_rows, start_for
from bnp_models.dirichlet.mixture import Mixture, MixtureComparison
from bnp_models.dirichlet.penalties import WEAK_PRIOR, is_flat, make_penalty
from bnp_models.inference.execution import num_cores
from bnp_models.inference.settings import check_whole_number

# Without a prior, a component can raise the likelihood without bound by closing in on a few rows.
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
        data: Rows by parts.
        num_components: How many clusters to fit.
        restarts: The number of starts.
        max_iterations: The most EM iterations of any start.
        seed: The same seed gives the same mixture.
        pseudo_count, prior_alpha, prior: As for `fit`, for each component. For counts and for
            tables with zeros, `prior` is by default Gamma(0.1, 1e-6).
        options: `weights`, and how to read the table, as for `fit`: `counts`, `totals`, `absent`,
            `detection_limit`, `normalize` and `log`.
    """
    for name, value in (("num_components", num_components), ("restarts", restarts)):
        check_whole_number(name, value, 1, 10_000)
    check_whole_number("max_iterations", max_iterations, 1)
    check_whole_number("seed", seed, 0, 2**63 - 1)
    checked = check_data(data, groups=None, **options)
    if prior is None and checked.reading.allows_zeros:
        # A component that lacks a part would otherwise rule out every row that has it.
        prior = WEAK_PRIOR
    penalty = make_penalty(checked.table.column_names, pseudo_count, prior_alpha, prior)
    if is_flat(penalty):
        refuse_identical_rows(checked, sums_of(checked).features)
    mixture = _search(checked, penalty, num_components, restarts, max_iterations, seed)
    if not mixture.converged:
        warnings.warn(mixture.verdict, RuntimeWarning, stacklevel=2)
    return mixture


def compare_mixtures(
    data: Any, num_components: Iterable[int] = range(1, 7), **options: Any
) -> MixtureComparison:
    """Fit each number of components with `fit_mixture`, which takes the options.

    A number for which every start collapses is listed without figures.
    """
    fits: dict[int, Mixture | None] = {}
    for count in sorted(set(num_components)):
        try:
            fits[int(count)] = fit_mixture(data, count, **options)
        except NoMixtureError:
            fits[int(count)] = None
    if not any(fits.values()):
        raise NoMixtureError(f"No mixture could be fitted with {list(fits)} components.")
    return MixtureComparison(fits)


def make_problem(data: Compositions, features: Features, penalty: Penalty) -> em.Problem:
    num_rows = len(features.dense)
    spare = room_for(num_rows + 1, 256) - num_rows
    rows, columns = features.indicators.nonzero()
    padding = 0, (room_for(len(rows), 256) - len(rows) if len(rows) else 0)
    problem = em.Problem(
        features.likelihood,
        penalty,
        jax.numpy.asarray(np.pad(features.dense.T, ((0, 0), (0, spare)))),
        jax.numpy.asarray(np.pad(rows, padding, constant_values=num_rows)),
        jax.numpy.asarray(np.pad(columns, padding)),
        jax.numpy.asarray(np.pad(data.row_weights, (0, spare))),
    )
    return jax.device_put(problem)


def _first_memberships(
    points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator, soft: bool
) -> np.ndarray:
    """Components by rows, around seeds that are drawn far apart (Arthur and Vassilvitskii 2007)."""
    distances, nearest = [], np.ones(len(points))
    for _ in range(count):
        odds = weights * (nearest + 1e-300)
        seed = points[rng.choice(len(points), p=odds / odds.sum())]
        distances.append(np.square(points - seed).sum(axis=1))
        nearest = np.minimum(nearest, distances[-1]) if len(distances) > 1 else distances[0]
    hard = np.argmin(distances, axis=0) == np.arange(count)[:, None]
    blur = 0.9 if soft else 0.0
    return (1 - blur) * hard + blur / count


def _search(
    data: Compositions, penalty: Penalty, count: int, restarts: int, max_iterations: int, seed: int
) -> Mixture:
    features, weights = features_of(data), data.row_weights
    num_rows, total_weight = np.count_nonzero(weights), weights.sum()
    least_rows = _MIN_ROWS if is_flat(penalty) and count > 1 else 0.5
    if count * least_rows > num_rows:
        raise NoMixtureError(f"{num_rows} rows are too few for {count} components.")
    with jax.enable_x64(True):
        problem = make_problem(data, features, penalty)
    # Roots suit sparse rows, and logs suit clusters that differ in their rare parts.
    views = [np.sqrt(data.proportions)] + ([] if data.reading.allows_zeros else [data.logs])
    alpha = start_for(data, penalty)[0]

    def continued(state: em.State, tolerance: float, limit: int) -> em.State:
        with jax.enable_x64(True):
            return jax.device_get(em.run(problem, state, tolerance * total_weight, limit))

    def attempt(index: int) -> em.State:
        rng = np.random.default_rng([seed, index])
        points, soft = views[index % len(views)], index // len(views) % 2 == 1
        memberships = _first_memberships(points, weights, count, rng, soft)
        padded = np.pad(memberships, ((0, 0), (0, len(problem.weights) - len(weights))))
        with jax.enable_x64(True):
            state = em.begin(problem, padded, alpha)
        return continued(state, _ROUGH, min(_ROUGH_ITERATIONS, max_iterations))

    def sound(state: em.State) -> bool:
        bounded = np.isfinite(state.objective) and state.alpha.sum(axis=1).max() <= MAX_TOTAL
        return bool(bounded and state.sizes.min() / total_weight * num_rows > least_rows - 0.1)

    with ThreadPoolExecutor(num_cores()) as pool:
        ends = list(pool.map(attempt, range(restarts if count > 1 else 1)))
    for rough in sorted(filter(sound, ends), key=lambda state: -float(state.objective)):
        if sound(end := continued(rough, _FINE, max_iterations)):
            return _result(data, problem, features, end)
    raise NoMixtureError(
        f"In each of {len(ends)} starts, one of the {count} components emptied or closed in on a "
        "few rows. Fit fewer components, or add a prior such as `pseudo_count=`."
    )


@jax.jit
def _log_determinant(problem: em.Problem, state: em.State) -> jax.Array:
    """Of the information about log alpha, with the memberships held fixed."""

    def one(component: tuple[jax.Array, jax.Array]) -> jax.Array:
        sums, alpha = component
        information = Objective(problem.likelihood, sums, problem.penalty).derivatives(alpha)[1]
        return information.log_determinant() + 2 * jax.numpy.log(alpha).sum()

    return jax.lax.map(one, (state.sums, state.alpha)).sum()


def _result(data: Compositions, problem: em.Problem, features: Features, end: em.State) -> Mixture:
    order, weights = np.argsort(-end.log_weights, kind="stable"), data.row_weights
    with jax.enable_x64(True):
        converged = bool(end.remaining <= _FINE * weights.sum())
        log_determinant = float(_log_determinant(problem, end))
    return Mixture(
        weights=np.exp(end.log_weights[order]),
        alpha=np.asarray(end.alpha[order]),
        objective=float(end.objective + weights @ features.constants),
        log_determinant=log_determinant,
        converged=converged,
        iterations=int(end.iterations),
        data=data,
        penalty=jax.device_get(problem.penalty),
    )
