"""Defaults on tables at the extremes of shape and scale."""

import numpy as np
import pytest
from scipy import sparse

import bnp_models as bnp
from bnp_models.partitions.draws import by_first_appearance


def test_a_single_cell():
    fit = bnp.traits.fit([[1]], progress_bar=False)
    assert fit.labels.tolist() == [0]
    assert np.isfinite(fit.summary().table["mean"]).all()


@pytest.mark.slow
def test_planted_groups_in_a_long_wide_sparse_table():
    rng = np.random.default_rng(0)
    truth = rng.integers(6, size=6000)
    traits = rng.integers(200, size=(6000, 15)) + 200 * truth[:, None]
    entries = np.ones(traits.size), (np.arange(6000).repeat(15), traits.ravel())
    counts = sparse.csr_array(entries, shape=(6000, 20_000)) > 0
    fit = bnp.traits.fit(counts, num_warmup=100, num_samples=20, num_chains=2, progress_bar=False)
    np.testing.assert_array_equal(fit.labels, by_first_appearance(truth))


@pytest.mark.parametrize("scale", [3.0, 1e7])
def test_planted_poisson_groups_at_any_scale(scale):
    rng = np.random.default_rng(0)
    truth = np.arange(30) % 3
    counts = rng.poisson(rng.gamma(0.5, scale, (3, 25))[truth])
    fit = bnp.traits.fit(counts, family="poisson", num_samples=500, progress_bar=False)
    np.testing.assert_array_equal(fit.labels, truth)
    assert scale / 3 < 1 / fit.posterior["b"].mean() < scale * 3
