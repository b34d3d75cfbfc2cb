"""Whole chains against exact posteriors, through `fit` and through NumPyro's `MCMC`."""

from dataclasses import dataclass

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC
from scipy import stats
from scipy.special import softmax

import bnp_models as bnp
from bnp_models.numerics import log_beta_ratio
from bnp_models.traits import CollapsedGibbs, Family, Prior, model
from tests.enumeration import all_partitions
from tests.monte_carlo import assert_mean, assert_pmf
from tests.traits import exact


def through_fit(counts, **options):
    fit = bnp.traits.fit(counts, num_samples=20_000, progress_bar=False, **options)
    return {name: values.to_numpy() for name, values in fit.posterior.items()}


def through_mcmc(counts, **options):
    """In float32, NumPyro's default."""
    mcmc = MCMC(CollapsedGibbs(model), num_warmup=1000, num_samples=80_000, progress_bar=False)
    mcmc.run(jax.random.PRNGKey(0), counts, **options)
    return jax.device_get(mcmc.get_samples(group_by_chain=True))


def together(z):
    return z[..., :, None] == z[..., None, :]


def check_partitions(draws, partitions, probabilities):
    assert_pmf(draws["num_clusters"] - 1, np.bincount(partitions.max(axis=1), probabilities))
    assert_mean(together(draws["z"]), np.tensordot(probabilities, together(partitions), 1))


def check_reference(draws, case):
    posterior = case["posterior"]
    assert_pmf(draws["num_clusters"] - 1, posterior["num_clusters_pmf_from_1"])
    assert_mean(together(np.asarray(draws["z"])), posterior["coclustering"])
    for name, mean in posterior["mean"].items():
        assert_mean(draws[name], mean)


@pytest.mark.parametrize("sample", [through_fit, through_mcmc])
@pytest.mark.parametrize("case", exact.REFERENCE_CASES, ids=["bernoulli", "poisson", "hyperpriors"])
def test_reference_posteriors(case, sample):
    draws = sample(
        np.array(case["counts"]), family=case["family"], prior=exact.reference_prior(case)
    )
    check_reference(draws, case)


@pytest.mark.slow
@pytest.mark.parametrize("case", exact.REFERENCE_CASES[1:], ids=["poisson", "hyperpriors"])
def test_reference_posteriors_in_float32(case):
    options = {"family": case["family"], "prior": exact.reference_prior(case)}
    draws = through_fit(np.array(case["counts"]), float32=True, **options)
    assert draws["rate"].dtype == np.float32
    check_reference(draws, case)


@pytest.mark.slow
def test_chain_with_an_accelerators_moves_and_shifted_jumps(monkeypatch):
    monkeypatch.setattr("bnp_models.traits.transition.on_cpu", lambda: False)
    monkeypatch.setattr("bnp_models.traits.transition._MANY_TRAITS", 0)
    case = exact.REFERENCE_CASES[2]
    counts = np.pad(case["counts"], [(0, 0), (0, 3)])  # a shape of its own is compiled afresh
    options = {"family": case["family"], "prior": exact.reference_prior(case)}
    fit = bnp.traits.fit(counts, num_samples=3000, progress_bar=False, **options)
    check_reference(fit.posterior, case)


@pytest.mark.slow
def test_negative_binomial_with_learned_shape_and_partition_prior():
    fixed = {"rate": 9.0, "a": 0.6, "b": 3.0}
    laws = {
        "r": stats.gamma(3, scale=0.5),
        "concentration": stats.gamma(2),
        "discount": stats.beta(2, 4),
    }
    prior = Prior(
        r=dist.Gamma(3.0, 2.0),
        concentration=dist.Gamma(2.0, 1.0),
        discount=dist.Beta(2.0, 4.0),
        **fixed,
    )
    quantiles = (np.arange(40) + 0.5) / 40
    axes = np.meshgrid(*(law.ppf(quantiles) for law in laws.values()), indexing="ij", sparse=True)
    grid, partitions = dict(zip(laws, axes, strict=True)), all_partitions(6)
    weights = softmax(
        [exact.log_joint("negative_binomial", exact.COUNTS, z, **fixed, **grid) for z in partitions]
    )
    p0 = np.array([exact.p0("negative_binomial", z, a=0.6, b=3.0, r=grid["r"]) for z in partitions])

    draws = through_fit(exact.COUNTS, prior=prior)
    check_partitions(draws, partitions, weights.sum(axis=(1, 2, 3)))
    assert_mean(draws["num_unseen"], np.sum(weights * 9 * p0))
    for name, law in laws.items():
        assert_mean(law.cdf(draws[name]), np.sum(weights * law.cdf(grid[name])))


def test_naive_model():
    values = {"a": 0.4, "b": 1.5, "concentration": 1.0, "discount": 0.0}
    draws = through_fit(exact.BINARY, prior=Prior(**values), unseen=False)
    check_partitions(draws, *exact.posterior("bernoulli", exact.BINARY, **values))
    assert not draws["num_unseen"].any()


@pytest.mark.parametrize("groups", [False, list("xyxzyy")], ids=["one", "known"])
def test_given_groups(groups):
    prior = Prior(rate=dist.Gamma(2.0, 0.2), a=0.5, b=1.2)
    draws = through_fit(exact.COUNTS, groups=groups, family="poisson", prior=prior)
    p0 = exact.p0("poisson", groups or [0] * 6, a=0.5, b=1.2)
    shape, rate = 2 + 4, 0.2 + 1 - p0
    assert set(draws) == {"num_unseen", "rate", "a", "b"}
    assert_mean(draws["rate"], shape / rate)
    assert_pmf(draws["num_unseen"], stats.nbinom.pmf(np.arange(200), shape, rate / (rate + p0)))


@pytest.mark.slow
def test_the_number_of_clusters_grows_past_the_first_capacity():
    """With no traits the posterior is the prior, whose mean is over twice that capacity."""
    n, concentration = 90, 110.0
    prior = Prior(rate=1e-12, a=1.0, b=1.0, concentration=concentration)
    fit = bnp.traits.fit(np.zeros((n, 1)), prior=prior, num_samples=2000, progress_bar=False)
    opens = concentration / (concentration + np.arange(n))
    assert opens.sum() > 2 * bnp.traits.sampler.initial_capacity(n)
    assert_mean(fit.posterior["num_clusters"], opens.sum())
    assert_mean((fit.posterior["num_clusters"] - opens.sum()) ** 2, np.sum(opens * (1 - opens)))
    assert not fit.idata.sample_stats["overflow"].any()


@dataclass(frozen=True)
class Geometric(Family):
    a: float
    b: float

    @staticmethod
    def default_prior():
        return {"a": 0.6, "b": 3.0}

    def theta_prior(self):
        return dist.Beta(self.a, self.b)

    def likelihood(self, theta):
        return dist.Geometric(1 - theta)

    def updated(self, total, size):
        return Geometric(self.a + total, self.b + size)

    def log_marginal(self, total, size):
        return log_beta_ratio(self.a, self.b, total, size)


def test_a_users_own_family():
    draws = through_fit(exact.COUNTS, family=Geometric, prior=Prior(rate=9.0))
    values = {"rate": 9.0, "a": 0.6, "b": 3.0, "r": 1.0, "concentration": 1.0, "discount": 0.0}
    check_partitions(draws, *exact.posterior("negative_binomial", exact.COUNTS, **values))
