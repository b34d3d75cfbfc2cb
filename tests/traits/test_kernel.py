"""`CollapsedGibbs` under NumPyro's own driver."""

from functools import partial

import arviz
import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.infer import MCMC
from numpyro.infer.util import log_density

from bnp_models.traits import CollapsedGibbs, Prior, model
from tests.monte_carlo import assert_mean, assert_pmf
from tests.traits import exact

KEY = jax.random.PRNGKey(0)
CASE = exact.REFERENCE_CASES[2]


def run(kernel, *args, num_samples=50, driver=None, **kwargs):
    mcmc = MCMC(kernel, num_warmup=100, num_samples=num_samples, progress_bar=False, **driver or {})
    mcmc.run(KEY, *args, **kwargs)
    jax.block_until_ready(mcmc.last_state)
    return mcmc


@pytest.mark.parametrize("method", ["sequential", "parallel", "vectorized"])
@pytest.mark.slow
def test_chain_methods_and_arviz(method):
    driver = {"num_chains": 2, "chain_method": method}
    options = {"prior": exact.reference_prior(CASE), "num_samples": 10_000, "driver": driver}
    idata = arviz.from_numpyro(run(CollapsedGibbs(model), np.array(CASE["counts"]), **options))
    posterior = idata.posterior
    assert posterior["z"].shape == (2, 10_000, 7)
    assert not np.array_equal(*posterior["a"])
    assert not idata.sample_stats["overflow"].any()
    assert_pmf(posterior["num_clusters"] - 1, CASE["posterior"]["num_clusters_pmf_from_1"])
    assert_mean(posterior["num_unseen"], CASE["posterior"]["mean"]["num_unseen"])


@pytest.mark.usefixtures("float64")
def test_the_kernels_target_is_the_models_log_density():
    counts, options = exact.COUNTS * 70, {"prior": Prior(discount=dist.Beta(1.0, 3.0))}
    mcmc = run(CollapsedGibbs(model), counts, **options)
    expected = jax.vmap(lambda draw: log_density(model, (counts,), options, draw)[0])
    np.testing.assert_allclose(
        mcmc.get_extra_fields()["lp"], expected(mcmc.get_samples()), rtol=1e-11
    )


@pytest.mark.slow
def test_jitted_arguments_follow_new_data():
    mcmc = run(CollapsedGibbs(model), exact.BINARY, driver={"jit_model_args": True})
    counts = 1 - exact.BINARY
    mcmc.run(KEY, counts)
    last = jax.tree.map(lambda draws: draws[-1], mcmc.get_samples())
    expected = log_density(model, (counts,), {}, last)[0]
    assert mcmc.last_state.lp == pytest.approx(float(expected), abs=1e-3)


@pytest.mark.slow
def test_tuning_ends_with_warm_up():
    """Moves that followed the state would bias the draws, too little for a tiny case to show."""
    counts = np.random.default_rng(0).binomial(1, 0.3, (800, 2))
    fields = ["attempts", "favourites.pairs", "favourites.promise", "axes.mean", "axes.directions"]
    mcmc = MCMC(CollapsedGibbs(model, 31), num_warmup=100, num_samples=300, progress_bar=False)
    mcmc.run(KEY, counts, extra_fields=fields)
    assert np.ptp(mcmc.get_samples()["num_clusters"]) > 0
    for name in fields:
        tuning = np.asarray(mcmc.get_extra_fields()[name])
        assert np.all(tuning == tuning[0]), name


def test_conditioned_sites_are_held():
    z = np.array([4, 4, 1, 1, 4, 1])
    held = handlers.condition(partial(model, prior=Prior(rate=9.0, b=2.0)), {"z": z, "a": 0.3})
    draws = run(CollapsedGibbs(held), exact.BINARY, num_samples=5000).get_samples(True)
    assert_mean(draws["num_unseen"], 9 * exact.p0("bernoulli", z, a=0.3, b=2.0))


def test_overflow_is_recorded_with_a_warning():
    with pytest.warns(RuntimeWarning, match="Raise `max_clusters`"):
        mcmc = run(
            CollapsedGibbs(model, max_clusters=2), exact.BINARY, prior=Prior(concentration=9.0)
        )
    assert mcmc.get_extra_fields()["overflow"].any()
    assert mcmc.get_samples()["num_clusters"].max() == 2


def with_extra_site(counts):
    model(counts, prior=Prior(a=dist.Gamma(numpyro.sample("shape", dist.Exponential()), 1.0)))


def with_factor(counts):
    model(counts)
    numpyro.factor("bonus", 1.0)


def with_own_a(counts):
    model(counts, prior=Prior(b=numpyro.sample("r", dist.Exponential())))


@pytest.mark.parametrize(
    "other",
    [
        with_extra_site,
        with_factor,
        with_own_a,
        handlers.scale(model, 0.5),
        handlers.mask(model, False),
        lambda counts: None,
    ],
)
def test_a_model_that_the_kernel_cannot_sample_is_refused(other):
    with pytest.raises(ValueError, match="CollapsedGibbs"):
        run(CollapsedGibbs(other), exact.BINARY)


@pytest.mark.parametrize(("family", "scale"), [("negative_binomial", 10**7), ("poisson", 10**5)])
def test_counts_too_large_for_float32_are_refused(family, scale):
    with pytest.raises(ValueError, match="too large for float32"):
        run(CollapsedGibbs(model), exact.COUNTS * scale, family=family)


def test_given_starts_are_used_unless_on_the_edge_of_the_support():
    given = {"z": np.array([7, 7, 7, 2, 2, 2]), "b": 5.0, "discount": 0.0}
    options = {"prior": Prior(discount=dist.Beta(1.0, 3.0))}
    values = CollapsedGibbs(model).init(KEY, 0, given, (exact.BINARY,), options).values
    assert values["z"].tolist() == [1, 1, 1, 0, 0, 0]
    assert values["b"] == 5
    assert 0 < values["discount"] < 1
