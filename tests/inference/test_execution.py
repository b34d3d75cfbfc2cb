"""The real samplers on a cluster, vectorized, and in float32."""

import os

import numpy as np
import pytest
import xarray as xr

import bnp_models as bnp
from bnp_models.inference import sampling
from tests.dirichlet import test_posterior
from tests.monte_carlo import assert_pmf
from tests.saved.examples import SAMPLERS, SHARES
from tests.traits import exact

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("name", SAMPLERS)
def test_a_cluster_gives_the_local_draws(client, name):
    remote = SAMPLERS[name](num_samples=50, executor=client)
    xr.testing.assert_identical(remote.posterior, SAMPLERS[name](num_samples=50).posterior)


@pytest.mark.xdist_group("cluster")
def test_a_worker_may_die(client, monkeypatch):
    local, victims = SAMPLERS["traits"](num_samples=2000), [*client.run(os.getpid).values()]
    monkeypatch.setattr(sampling.tqdm, "update", lambda *_: victims and os.kill(victims.pop(), 9))
    remote = SAMPLERS["traits"](num_samples=2000, executor=client)
    assert not victims
    xr.testing.assert_identical(remote.posterior, local.posterior)


@pytest.mark.xdist_group("cluster")
def test_replicates_on_a_cluster(client):
    table = bnp.datasets.southern_women()
    options = {"num_warmup": 50, "num_samples": 50, "seed": 3, "progress_bar": False}
    remote = bnp.fit_many(bnp.traits.fit, [table, table], executor=client, **options)
    local = bnp.fit_many(bnp.traits.fit, [table, table], **options)
    assert [fit.settings.seed for fit in remote] == [3, 4]
    for there, here in zip(remote, local, strict=True):
        xr.testing.assert_identical(there.posterior, here.posterior)
    (estimate,) = bnp.fit_many(bnp.dirichlet.fit, [SHARES], executor=client)
    np.testing.assert_array_equal(estimate.alpha, bnp.dirichlet.fit(SHARES).alpha)


@pytest.mark.parametrize("name", ["traits", "dpp"])
def test_vectorized_chains_give_the_same_draws(name):
    together = SAMPLERS[name](num_warmup=0, num_samples=20, chain_method="vectorized")
    apart = SAMPLERS[name](num_warmup=0, num_samples=20)
    xr.testing.assert_allclose(together.posterior, apart.posterior)


def test_float32_matches_exact_answers():
    options = {"float32": True, "num_samples": 20_000, "progress_bar": False}
    case = exact.REFERENCE_CASES[2]
    fit = bnp.traits.fit(case["counts"], prior=exact.reference_prior(case), **options)
    assert fit.posterior["a"].dtype == np.float32
    assert_pmf(fit.posterior["num_clusters"] - 1, case["posterior"]["num_clusters_pmf_from_1"])
    posterior = bnp.dirichlet.fit_bayesian(test_posterior.ROWS, **options).posterior
    test_posterior.assert_matches_quadrature(posterior["alpha"].to_numpy())
