"""Whole chains against exact posteriors, through `fit` and through NumPyro's `MCMC`."""

import arviz
import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.infer import MCMC
from numpyro.infer.util import log_density
from scipy import stats

import bnp_models as bnp
from bnp_models.dpp import Prior, ReversibleJump, analysis, model
from tests.dpp.cases import CASE_NAMES, POSTERIOR_ERROR, REFERENCE_CASES, together
from tests.monte_carlo import assert_mean, assert_pmf

KEY = jax.random.PRNGKey(0)


def check(posterior, case, rows=slice(None)):
    exact = case["posterior"]
    for name in ("num_components", "num_clusters"):
        indicators = np.asarray(posterior[name])[..., None] == np.arange(1, 5)
        assert_mean(indicators, exact[f"{name}_pmf_from_1"][:4], POSTERIOR_ERROR)
    assert_mean(together(posterior["z"]), exact["coclustering"], POSTERIOR_ERROR)


def run(*args, num_samples, driver=None, **kwargs):
    mcmc = MCMC(
        ReversibleJump(model),
        num_warmup=500,
        num_samples=num_samples,
        progress_bar=False,
        **driver or {},
    )
    mcmc.run(KEY, *args, **kwargs)
    jax.block_until_ready(mcmc.last_state)
    return mcmc


@pytest.mark.parametrize("case", REFERENCE_CASES[1:], ids=CASE_NAMES[1:])
def test_reference_posteriors_through_fit(case, monkeypatch):
    if case["covariance"] == "full":
        monkeypatch.setattr(
            "bnp_models.dpp.analysis.INITIAL_CAPACITY", 5
        )  # the chains must outgrow this
    options = {
        "covariance": case["covariance"],
        "prior": Prior(**case["prior"]),
        "standardize": False,
    }
    fit = bnp.dpp.fit(case["X"], num_samples=8000, progress_bar=False, **options)
    assert fit.analysis.problem.capacity == analysis.INITIAL_CAPACITY
    assert fit.posterior["num_components"].max() > 5
    check(fit.posterior, case)


@pytest.mark.slow
def test_reference_posterior_through_fit_in_float32():
    case = REFERENCE_CASES[2]
    options = {"covariance": "full", "prior": Prior(**case["prior"]), "standardize": False}
    fit = bnp.dpp.fit(case["X"], num_samples=8000, float32=True, progress_bar=False, **options)
    weights = np.asarray(fit.posterior["weights"])
    assert np.array_equal(weights, weights.astype(np.float32))
    check(fit.posterior, case)


@pytest.mark.parametrize("method", ["sequential", "parallel", "vectorized"])
@pytest.mark.slow
def test_reference_posterior_through_mcmc_in_float32(method):
    case = REFERENCE_CASES[0]
    options = {
        "covariance": case["covariance"],
        "prior": Prior(**case["prior"]),
        "max_components": 10,
    }
    mcmc = run(
        np.array(case["X"]),
        num_samples=10_000,
        driver={"num_chains": 2, "chain_method": method},
        **options,
    )
    check(arviz.from_numpyro(mcmc, log_likelihood=False).posterior, case)


@pytest.mark.usefixtures("float64")
def test_without_data_the_chain_recovers_the_prior_on_k():
    case = REFERENCE_CASES[1]
    mcmc = run(shape=(0, 2), prior=Prior(**case["prior"]), max_components=16, num_samples=40_000)
    assert_pmf(
        mcmc.get_samples(True)["num_components"] - 1, case["prior_num_components_pmf_from_1"]
    )


@pytest.mark.usefixtures("float64")
@pytest.mark.slow
def test_with_every_cell_missing_the_chain_recovers_every_hyperprior():
    laws = {
        "theta": (dist.Uniform(0.5, 2.5), stats.uniform(0.5, 2)),
        "center": (dist.Normal(1.0, 0.5), stats.norm(1, 0.5)),
        "spread": (dist.LogNormal(0.0, 0.3), stats.lognorm(0.3)),
        "intensity": (dist.Uniform(1.0, 4.0), stats.uniform(1, 3)),
        "delta": (dist.Gamma(4.0, 2.0), stats.gamma(4, scale=0.5)),
        "a0": (dist.Uniform(1.0, 4.0), stats.uniform(1, 3)),
    }
    options = {"prior": Prior(**{name: law[0] for name, law in laws.items()}), "max_components": 20}
    X = np.full((3, 2), np.nan)
    mcmc = run(X, num_samples=10_000, **options)
    draws = jax.device_get(mcmc.get_samples(True))
    for name, (_, law) in laws.items():
        assert_mean(law.cdf(draws[name])[..., None] ** np.array([1, 2]), [1 / 2, 1 / 3])
    last = jax.tree.map(lambda x: x[0, -1], draws)
    assert float(mcmc.last_state.lp) == pytest.approx(
        float(log_density(model, (X,), options, last)[0])
    )


def test_overflow_is_recorded_with_a_warning():
    case = REFERENCE_CASES[0]
    with pytest.warns(RuntimeWarning, match="Raise `max_components`"):
        mcmc = run(case["X"][0], prior=Prior(intensity=30.0), max_components=2, num_samples=200)
    assert mcmc.get_extra_fields()["overflow"].any()


@pytest.mark.parametrize(
    "other",
    [
        handlers.scale(model, 0.5),
        handlers.condition(model, {"z": np.zeros(6, int)}),
        lambda X: None,
    ],
)
def test_a_model_that_the_kernel_cannot_sample_is_refused(other):
    with pytest.raises(ValueError, match="ReversibleJump"):
        ReversibleJump(other).init(KEY, 0, None, (REFERENCE_CASES[0]["X"],), {})
