"""The cost of a sweep and of a whole iteration, beside the baseline's."""

import os
import time
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import jax
import numpy as np

import bnp_models as bnp
from bnp_models.inference.arviz_adapter import convergence_figures
from bnp_models.loops import as_one_routine, loop
from bnp_models.traits.moves.clusters import gather_clusters
from bnp_models.traits.moves.parameters import parameters_at
from bnp_models.traits.moves.sweep import gibbs_sweep
from bnp_models.traits.problem import Problem, make_problem
from bnp_models.traits.sampler import initial_capacity

REPEATS = 3
# With a core to spare, XLA's idle threads spin, and that would count as CPU time.
CHAINS = os.cpu_count()


def cpu_seconds(work: Callable[[], Any]) -> tuple[Any, float]:
    began = time.process_time()
    result = jax.block_until_ready(work())
    return result, time.process_time() - began


@partial(jax.jit, static_argnames="capacity")
def _sweeps(count: int, z: jax.Array, values: dict, problem: Problem, capacity: int) -> jax.Array:
    def run(count: jax.Array, z: jax.Array, values: dict, problem: Problem) -> jax.Array:
        parameters, rows = parameters_at(problem.family, values), problem.rows

        # Like an iteration, this rebuilds the statistics and the tables for every sweep.
        def once(i: jax.Array, z: jax.Array) -> jax.Array:
            clusters = gather_clusters(z, rows, capacity)
            return gibbs_sweep(jax.random.key(i), clusters, rows, parameters, capacity)[0].z

        return loop(0, count, once, z)

    return as_one_routine(run)(count, z, values, problem)


def sweep_seconds(fit: bnp.traits.TraitFit, count: int) -> float:
    """Sweeps alone, from the fit's last draw."""
    last = fit.posterior.isel(chain=0, draw=-1)
    values = {name: last[name].item() if name in last else fit.prior[name] for name in fit.prior}
    with jax.enable_x64(True):
        problem = make_problem(fit.data.counts, None, fit.prior, fit.data.family)
        capacity = initial_capacity(len(last["z"]))
        run = partial(
            _sweeps, z=last["z"].to_numpy(), values=values, problem=problem, capacity=capacity
        )
        jax.block_until_ready(run(1))
        return cpu_seconds(lambda: run(count))[1]


def effective_draws(num_clusters: np.ndarray) -> float:
    """Summed over chains, each judged alone as the baseline's one chain is."""
    moving = [chain for chain in np.atleast_2d(num_clusters).astype(float) if np.ptp(chain)]
    return sum(convergence_figures(chain[None])["ess_bulk"] for chain in moving) or np.nan


def compare(counts: np.ndarray, baseline: ModuleType) -> dict[str, float]:
    """Medians over interleaved repeats. A tenth of each run is warm-up."""
    count = 30_000 if len(counts) < 1000 else 500
    warmup = count // 10
    fit = partial(bnp.traits.fit, counts, num_chains=CHAINS, num_warmup=warmup, progress_bar=False)
    fit(num_samples=1)
    runs = []
    for seed in range(REPEATS):
        draws, theirs = baseline.run(counts, count, seed=seed)
        result, ours = cpu_seconds(partial(fit, num_samples=count - warmup, seed=seed))
        rates = (
            effective_draws(draws[warmup:, 0]) / theirs,
            effective_draws(result.posterior["num_clusters"].to_numpy()) / ours,
        )
        runs.append([theirs, sweep_seconds(result, count), ours / CHAINS, *rates])
    theirs, sweep, ours, their_rate, our_rate = np.median(runs, axis=0)
    return {
        "baseline sweep, µs": theirs / count * 1e6,
        "sweep, µs": sweep / count * 1e6,
        "iteration through fit, µs": ours / count * 1e6,
        "sweep / baseline": sweep / theirs,
        "iteration / baseline": ours / theirs,
        "baseline effective cluster counts a second": their_rate,
        "effective cluster counts a second": our_rate,
        "effective draws / baseline": our_rate / their_rate,
    }
