"""A start has room for every bunch of rows, and is not raised where there are none."""

import numpy as np
import pytest

from bnp_models.dpp import simulate_clusters
from bnp_models.dpp.bunching import find_bunches

TURN = np.array([[0.8, 0.6], [-0.6, 0.8]])
LAYOUTS = {
    "a row beside noise": np.outer(np.arange(30), [1, 0, 0]),
    "a slanted row": np.outer(np.arange(20), [0.6, 0.64, 0.48]),
    "a turned grid": np.indices((5, 5)).reshape(2, -1).T @ TURN,
}


def bunches_in(rows):
    return find_bunches((rows - rows.mean(axis=0)) / rows.std(axis=0))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_start_has_a_few_more_components_than_there_are_bunches(layout):
    count = len(LAYOUTS[layout])
    sizes = np.random.default_rng(0).integers(12, 36, count)
    bunches = bunches_in(simulate_clusters(sizes, 12 * LAYOUTS[layout])[0])
    fewest, most = bunches.initial_components
    assert bunches.are_found
    assert count < fewest <= most < 1.5 * count


@pytest.mark.parametrize("law", ["normal", "uniform", "lognormal", "standard_cauchy"])
@pytest.mark.parametrize("shape", [(5, 2), (300, 2), (5000, 6)])
def test_rows_without_bunches_get_the_usual_start(law, shape):
    bunches = bunches_in(getattr(np.random.default_rng(0), law)(size=shape))
    assert list(bunches.initial_components) == [6, 12]
    np.testing.assert_array_equal(bunches.metric, np.eye(shape[1]))


def test_copies_of_a_few_rows_are_not_bunches():
    rows = np.tile(np.random.default_rng(0).normal(size=(30, 2)), (20, 1))
    assert not bunches_in(rows).are_found
