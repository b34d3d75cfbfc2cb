"""The notebooks on the mixture, the Dirichlet and a model of one's own reach their conclusions."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

from tests.monte_carlo import FALSE_ALARM

pytestmark = pytest.mark.slow


def run(name, num_figures):
    names = runpy.run_path(str(Path(__file__).parents[1] / f"notebooks/{name}.py"))
    assert len(pyplot.get_fignums()) == num_figures
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    return names


def assert_near(estimate, truth, sd):
    assert np.all(np.abs(estimate - truth) < stats.norm.isf(FALSE_ALARM / 2 / np.size(sd)) * sd)


def test_repulsive_mixture():
    names = run("repulsive_mixture", 2)
    crossed = names["agreement"].table
    assert crossed.idxmax(axis=1).nunique() == 3
    index = names["agreement"].scores.loc["adjusted_rand_index", "estimate"]
    assert index == pytest.approx(names["penguin_scores"].loc["repulsive", "adjusted_rand"])
    assert names["shape_scores"].loc["half moons", "clusters"].min() > 2
    counts = names["shape_scores"]["posterior_mean_clusters"].groupby(level=1).mean()
    assert counts["repulsive"] < counts["no repulsion"]


def test_dirichlet():
    names = run("dirichlet", 3)
    solvers = names["solvers"].set_index(["total", "method"])
    assert solvers.loc[solvers["converged"], "error"].max() < 1e-5
    assert list(solvers.loc[10_000, "converged"]) == [False, True, True]
    assert solvers.loc[100, "iterations"].is_monotonic_decreasing
    assert len(names["mixture"].weights) == 2
    assert_near(names["fit"].alpha, [14, 6, 2], names["estimate"].standard_errors)
    flagged = {name: (c["p_value"] - 0.5).abs().max() > 0.49 for name, c in names["checks"].items()}
    assert flagged == {"first 70 rows": False, "all rows": True}


def test_own_model():
    names = run("own_model", 1)
    recovery, totals = names["recovery"], names["totals"]
    assert_near(recovery["mean"], recovery["truth"], recovery["sd"])
    assert_near(totals.mean(axis=0), names["richness"], totals.std(axis=0))
    assert recovery["sd"].max() < 0.3  # the priors' are 1 or more
