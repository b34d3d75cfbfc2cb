"""Running EM from several starts, on rows in memory or over a Dask table's partitions."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from bnp_models.dirichlet.ascent import Penalty
from bnp_models.dirichlet.data import Compositions
from bnp_models.dirichlet.features import Sums, features_of, merge_sums, room_for
from bnp_models.dirichlet.likelihoods import Likelihood
from bnp_models.dirichlet.mixtures import em
from bnp_models.dirichlet.mixtures.starts import Start, distance, odds_of, pick
from bnp_models.dirichlet.partitioned import Partitions
from bnp_models.inference.execution import num_cores


class Runs(Protocol):
    likelihood: Likelihood
    penalty: Penalty

    def begin(self, starts: list[Start], alpha: np.ndarray) -> list[em.State]: ...

    def advance(self, states: list[em.State], tolerance: float, limit: int) -> list[em.State]: ...


def _in_float64(function: Callable[..., Any], *arguments: Any) -> Any:
    """The setting is each thread's own, and JAX's arrays would not outlast it."""
    with jax.enable_x64(True):
        return jax.device_get(function(*arguments))


def make_problem(data: Compositions) -> em.Problem:
    features = features_of(data)
    num_rows = len(features.dense)
    spare = room_for(num_rows + 1, 256) - num_rows
    rows, columns = features.indicators.nonzero()
    padding = 0, (room_for(len(rows), 256) - len(rows) if len(rows) else 0)
    arrays: Any = (
        np.pad(features.dense.T, ((0, 0), (0, spare))),
        np.pad(rows, padding, constant_values=num_rows),
        np.pad(columns, padding),
        np.pad(data.row_weights, (0, spare)),
    )
    with jax.enable_x64(True):
        return jax.device_put(em.Problem(features.likelihood, *arrays))


def _assign(problem: em.Problem, memberships: np.ndarray, alpha: np.ndarray) -> em.Expected:
    padded = np.pad(memberships, ((0, 0), (0, len(problem.weights) - memberships.shape[1])))
    return _in_float64(em.assign, problem, padded, alpha)


class InMemory:
    """Each start runs to its end in one compiled loop."""

    def __init__(self, data: Compositions, penalty: Penalty) -> None:
        self.data, self.penalty, self.problem = data, penalty, make_problem(data)
        self.likelihood = self.problem.likelihood

    def begin(self, starts: list[Start], alpha: np.ndarray) -> list[em.State]:
        def one(start: Start) -> em.State:
            points = start.points(self.data)
            distances: list[np.ndarray] = []
            for uniform in start.uniforms:
                row, _ = pick(odds_of(self.data.row_weights, distances), uniform)
                distances.append(distance(points, points[row]))
            assigned = _assign(self.problem, start.memberships(distances), alpha)
            return _in_float64(em.begin, assigned, alpha)

        with ThreadPoolExecutor(num_cores()) as pool:
            return list(pool.map(one, starts))

    def advance(self, states: list[em.State], tolerance: float, limit: int) -> list[em.State]:
        def one(state: em.State) -> em.State:
            return _in_float64(em.run, self.problem, self.penalty, state, tolerance, limit)

        with ThreadPoolExecutor(num_cores()) as pool:
            return list(pool.map(one, states))


class _Seeded(NamedTuple):
    """A start, with the seed rows drawn so far."""

    start: Start
    seeds: list[np.ndarray]

    def distances(self, data: Compositions) -> list[np.ndarray]:
        points = self.start.points(data)
        return [distance(points, seed) for seed in self.seeds]

    def odds(self, data: Compositions) -> np.ndarray:
        return odds_of(data.row_weights, self.distances(data))


def _total_odds(starts: list[_Seeded], data: Compositions) -> list[float]:
    return [each.odds(data).sum() for each in starts]


def _draw_seeds(draws: list[tuple[_Seeded, float]], data: Compositions) -> list[np.ndarray]:
    return [each.start.points(data)[pick(each.odds(data), u)[0]].copy() for each, u in draws]


class _Steps(NamedTuple):
    """The E steps of several starts, stacked. The partition's `likelihood` orders their sums."""

    likelihood: Likelihood
    stacked: Any

    @staticmethod
    def of(problem: em.Problem, steps: list[em.Expected]) -> "_Steps":
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *steps)
        return _Steps(jax.device_get(problem.likelihood), stacked)

    @staticmethod
    def merge(pieces: list["_Steps"]) -> "_Steps":
        shape = pieces[0].stacked.sizes.shape
        # Each component of each start is a group.
        groups = np.arange(np.prod(shape))
        sums = [
            Sums(each, steps.sums.reshape(len(groups), -1), 0.0 * groups) for each, steps in pieces
        ]
        likelihood, features, _ = merge_sums(sums, [groups] * len(pieces))
        rest = (sum(figures) for figures in zip(*(steps[1:] for _, steps in pieces), strict=True))
        return _Steps(likelihood, em.Expected._make([features.reshape(*shape, -1), *rest]))

    def each(self) -> list[em.Expected]:
        return list(map(em.Expected._make, zip(*self.stacked, strict=True)))


def _assign_each(starts: list[_Seeded], alpha: np.ndarray, data: Compositions) -> _Steps:
    problem = make_problem(data)
    memberships = (each.start.memberships(each.distances(data)) for each in starts)
    return _Steps.of(problem, [_assign(problem, each, alpha) for each in memberships])


def _expect_each(mixtures: list[tuple[Any, Any]], data: Compositions) -> _Steps:
    problem = make_problem(data)
    return _Steps.of(problem, [_in_float64(em.expect, problem, *each) for each in mixtures])


class OverPartitions:
    """The starts share each pass. Workers take the E steps, and the client the M steps.

    Every pass unites the partitions' features in the same order, which is that of `likelihood`.
    """

    def __init__(self, partitions: Partitions, likelihood: Likelihood, penalty: Penalty) -> None:
        self.partitions, self.likelihood, self.penalty = partitions, likelihood, penalty

    def _add_seeds(self, starts: list[_Seeded]) -> list[_Seeded]:
        """Pick a partition by its total odds, and then a row within it."""
        filled = np.flatnonzero(self.partitions.lengths).tolist()
        totals = self.partitions.gather(dict.fromkeys(filled, partial(_total_odds, starts)))
        draws, places = defaultdict(list), []
        for each, odds in zip(starts, np.transpose(list(totals.values())), strict=True):
            position, within = pick(odds, each.start.uniforms[len(each.seeds)])
            places.append(filled[position])
            draws[filled[position]].append((each, within))
        seeds = self.partitions.gather({i: partial(_draw_seeds, some) for i, some in draws.items()})
        return [
            _Seeded(each.start, [*each.seeds, seeds[place].pop(0)])
            for each, place in zip(starts, places, strict=True)
        ]

    def begin(self, starts: list[Start], alpha: np.ndarray) -> list[em.State]:
        seeded = [_Seeded(start, []) for start in starts]
        for _ in starts[0].uniforms:
            seeded = self._add_seeds(seeded)
        steps = self.partitions.reduce(partial(_assign_each, seeded, alpha), _Steps.merge)
        return [_in_float64(em.begin, assigned, alpha) for assigned in steps.each()]

    def advance(self, states: list[em.State], tolerance: float, limit: int) -> list[em.State]:
        states = list(states)
        while moved := {
            index: _in_float64(em.maximize, self.likelihood, self.penalty, state)
            for index, state in enumerate(states)
            if _in_float64(em.unfinished, state, tolerance, limit)
        }:
            mixtures = [(state.log_weights, state.alpha) for state in moved.values()]
            steps = self.partitions.reduce(partial(_expect_each, mixtures), _Steps.merge)
            for (index, state), expected in zip(moved.items(), steps.each(), strict=True):
                states[index] = _in_float64(em.complete, self.penalty, state, expected)
        return states
