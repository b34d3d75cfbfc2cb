"""The published analysis.

The values for known groups are from quadrature. Those for learned groups are from a million sweeps
of an independent sampler. Each has its rounding and, for the latter, its Monte Carlo error.
"""

import numpy as np
import pandas as pd
import pytest

import bnp_models as bnp
from bnp_models.partitions.draws import by_first_appearance
from tests.monte_carlo import assert_mean

pytestmark = pytest.mark.xdist_group("infinito")


@pytest.fixture(scope="module")
def table(data_folder):
    return pd.read_csv(data_folder / "infinito.csv", index_col="id").drop(columns="role")


def prior(name):
    return bnp.traits.Prior.paper(44) if name == "paper" else None


@pytest.mark.parametrize(
    ("name", "a", "unseen"), [("default", 0.0906, 5.34), ("paper", 0.09, 5.59)]
)
def test_learned_groups(table, data_folder, name, a, unseen):
    fit = bnp.traits.fit(table.drop(columns="locale"), prior=prior(name), progress_bar=False)
    assert fit.summary().converged
    assert_mean(fit.posterior["num_clusters"], 8.80, reference_error=0.01)
    assert_mean(fit.posterior["num_unseen"], unseen, reference_error=0.01)
    assert_mean(fit.posterior["a"], a, reference_error=1e-4)
    assert_mean(fit.posterior["b"], 0.838, reference_error=1e-3)
    published = pd.read_csv(data_folder / "infinito_published_partition.csv", index_col="id")
    np.testing.assert_array_equal(
        fit.labels, by_first_appearance(published["vi_cluster"][table.index])
    )


@pytest.mark.parametrize(
    ("name", "a", "b", "unseen"),
    [("default", 0.2021, 2.591, 6.092), ("paper", 0.2006, 2.587, 6.369)],
)
def test_the_locali_as_known_groups(table, name, a, b, unseen):
    fit = bnp.traits.fit(table, groups="locale", prior=prior(name), progress_bar=False)
    assert fit.summary().converged
    assert_mean(fit.posterior["num_unseen"], unseen, reference_error=5e-4)
    assert_mean(fit.posterior["a"], a, reference_error=5e-5)
    assert_mean(fit.posterior["b"], b, reference_error=5e-4)
