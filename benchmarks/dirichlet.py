"""Dirichlet estimation beside mixle, dirichlet and R's DirichletMultinomial, in one run.

    BNP_MODELS_DATA=DIR python -m benchmarks.dirichlet [fits] [batch] [em] [twins] [posterior]

Times are wall times, with every input check on. The exit status is 1 if a target is missed.
"""

import io
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import dirichlet as minka
import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from mixle import stats as mixle
from mixle.stats.compute.sequence import seq_estimate
from numpyro.infer import MCMC, NUTS
from scipy import stats
from scipy.special import logsumexp

from benchmarks.harness import Checks, data_path, in_r, run_parts, wall_seconds, warm_seconds
from bnp_models import dirichlet
from bnp_models.dirichlet.data import check_data
from bnp_models.dirichlet.mixtures import em as our_em
from bnp_models.dirichlet.mixtures.em_runs import make_problem
from bnp_models.dirichlet.penalties import make_penalty

_DMN = """
x <- as.matrix(read.csv(commandArgs(TRUE))[, -(1:2)])
seconds <- system.time(fit <- dmn(x, 4, seed = 1))[["elapsed"]]
write.csv(cbind(seconds, weight = mixturewt(fit)$pi, t(fitted(fit))), row.names = FALSE)"""


def table(num_rows: int, num_parts: int, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return rng.dirichlet(rng.uniform(1, 10, num_parts), num_rows)


def mixle_fit(x: np.ndarray) -> np.ndarray:
    """Its quickest route: the accumulator itself, without the general driver."""
    estimator = mixle.DirichletEstimator(dim=x.shape[1])
    accumulator = estimator.accumulator_factory().make()
    accumulator.seq_update(accumulator.acc_to_encoder().seq_encode(x), np.ones(len(x)), None)
    return estimator.estimate(None, accumulator.value()).alpha


def race(name: str, ours: Callable[[], Any], peers: dict[str, Callable], least: float) -> Checks:
    """Also checks that all reach the same answer."""
    jax.clear_caches()
    answer, cold = wall_seconds(ours)
    for peer in peers.values():
        np.testing.assert_allclose(peer(), answer, rtol=1e-3)
    warm, *theirs = warm_seconds(ours, *peers.values())
    times = ", ".join(f"{peer} {t * 1e3:.3g} ms" for peer, t in zip(peers, theirs, strict=True))
    ratio = min(theirs) / warm
    words = f"{warm * 1e3:.3g} ms (cold {cold:.2f} s); {times}; {ratio:.1f}x, target {least:g}x"
    yield f"{name}: {words}", ratio >= least


def fits() -> Checks:
    for shape in ((100, 3), (10_000, 10), (1_000_000, 10), (1000, 1000)):
        x = table(*shape)
        peers = {"mixle": partial(mixle_fit, x), "dirichlet": partial(minka.mle, x)}
        yield from race(f"{shape[0]} x {shape[1]}", lambda x=x: dirichlet.fit(x).alpha, peers, 2)


def batch() -> Checks:
    tables = np.stack([table(100, 3, seed) for seed in range(10_000)])
    rows, groups = tables.reshape(-1, 3), np.repeat(np.arange(len(tables)), 100)
    peers = {
        "mixle": lambda: [mixle_fit(x) for x in tables],
        "dirichlet": lambda: [minka.mle(x) for x in tables],
    }
    yield from race("10,000 fits", lambda: dirichlet.fit(rows, groups=groups).alpha, peers, 50)


def em() -> Checks:
    """One step from the same mixture, with the data already encoded on both sides."""
    x = np.vstack([table(20_000, 10, seed) for seed in range(5)])
    data = check_data(x)
    with jax.enable_x64(True):
        penalty = make_penalty(data.table.column_names, 0.0, None, None)
        problem = make_problem(data)
        truth = np.arange(len(problem.weights)) // 20_000 == np.arange(5)[:, None]
        assigned = our_em.assign(problem, 0.1 + 0.5 * truth, np.ones(10))
        state = our_em.run(problem, penalty, our_em.begin(assigned, np.ones(10)), 0.0, 1)

    def ours() -> np.ndarray:
        with jax.enable_x64(True):
            return np.asarray(our_em.run(problem, penalty, state, 0.0, 2).alpha)

    components = [mixle.DirichletDistribution(alpha) for alpha in np.asarray(state.alpha)]
    mixture = mixle.MixtureDistribution(components, np.exp(state.log_weights))
    estimator = mixle.MixtureEstimator([mixle.DirichletEstimator(dim=10) for _ in components])
    encoded = [(len(x), mixture.dist_to_encoder().seq_encode(x))]

    def theirs() -> list[np.ndarray]:
        return [c.alpha for c in seq_estimate(encoded, estimator, mixture).components]

    yield from race("EM step, 100,000 x 10, 5 components", ours, {"mixle": theirs}, 5)


def log_posterior(counts: np.ndarray, weights: np.ndarray, alpha: np.ndarray) -> float:
    """DirichletMultinomial's objective, by SciPy, so that neither side marks its own work."""
    each = [stats.dirichlet_multinomial.logpmf(counts, a, counts.sum(axis=1)) for a in alpha]
    prior = np.sum(0.1 * np.log(alpha) - 0.1 * alpha)
    return logsumexp(np.log(weights)[:, None] + each, axis=0).sum() + prior


def twins() -> Checks:
    path = data_path("twins_counts")
    counts = pd.read_csv(path).iloc[:, 2:].to_numpy()
    fit = partial(dirichlet.fit_mixture, counts, 4, counts=True, prior=dist.Gamma(0.1, 0.1))
    jax.clear_caches()
    (mixture, cold), warm = wall_seconds(fit), wall_seconds(fit)[1]
    ours = log_posterior(counts, mixture.weights, mixture.alpha)
    words = f"twins: objective {ours:.2f}, weights {mixture.weights.round(3)}"
    words += f", {warm:.2f} s (cold {cold:.2f} s)"
    if (output := in_r("DirichletMultinomial", _DMN, path)) is None:
        yield f"{words}; DirichletMultinomial is not installed", False
        return
    peer = pd.read_csv(io.StringIO(output)).to_numpy()
    theirs, seconds = log_posterior(counts, peer[:, 1], peer[:, 2:]), peer[0, 0]
    words += f"; DirichletMultinomial {theirs:.2f}, {seconds:.1f} s; {seconds / warm:.1f}x"
    yield f"{words}, target 5x", ours >= theirs - 1e-3 and seconds >= 5 * warm


def posterior() -> Checks:
    warm = []
    for num_rows in (100, 1_000_000):
        x = table(num_rows, 10)
        fit = partial(dirichlet.fit_bayesian, x, progress_bar=False)
        jax.clear_caches()
        (result, cold), (seconds,) = wall_seconds(fit), warm_seconds(fit)
        warm.append(seconds)
        mcmc = MCMC(NUTS(dirichlet.model), num_warmup=1000, num_samples=1000, progress_bar=False)
        with jax.enable_x64(True):
            plain = wall_seconds(lambda: (mcmc.run(jax.random.key(0), x), mcmc.last_state))[1]  # noqa: B023
        words = f"{seconds:.2f} s (cold {cold:.1f} s); MCMC, one chain, cold {plain:.1f} s"
        yield f"posterior, {num_rows} x 10: {words}", result.summary().converged
    yield f"10,000 times the rows take {warm[1] / warm[0]:.1f} times as long", warm[1] < 2 * warm[0]


if __name__ == "__main__":
    sys.exit(run_parts(fits, batch, em, twins, posterior))
