import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC, NUTS, Predictive
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import softmax

from bnp_models.dirichlet import Dirichlet, Prior, Statistics, fit, fit_bayesian, model
from tests.dirichlet import oracles
from tests.monte_carlo import assert_mean

ROWS = np.random.default_rng(0).dirichlet([1.0, 3.0], 6)
LOG_TOTAL, SHARE = np.meshgrid(np.linspace(-6, 8, 500), np.linspace(0.001, 0.999, 500))
ALPHA = np.exp(LOG_TOTAL)[..., None] * np.stack([SHARE, 1 - SHARE], axis=-1)
pytestmark = pytest.mark.xdist_group("dirichlet posterior")


def assert_matches_quadrature(alpha):
    weights = softmax(oracles.summed(ROWS, ALPHA) + stats.norm.logpdf(LOG_TOTAL, np.log(2), 5))
    logs, exact = np.log(alpha), np.log(ALPHA)
    assert_mean(logs, np.tensordot(weights, exact, 2))
    assert_mean(logs**2, np.tensordot(weights, exact**2, 2))


def test_fit_matches_quadrature():
    result = fit_bayesian(ROWS, num_samples=5000, progress_bar=False)
    assert_matches_quadrature(result.idata.posterior["alpha"].to_numpy())
    assert result.summary().converged


@pytest.mark.parametrize("total", [0.1, 1e7])
def test_many_rows_give_the_estimate_and_cost_no_more(total):
    rows = Dirichlet([0.3 * total, 0.7 * total])
    with jax.enable_x64(True):
        rows = np.asarray(rows.sample_logs(jax.random.key(0), (1000,)))
    weights = np.full(1000, 1e3)
    result = fit_bayesian(rows, weights, log=True, progress_bar=False)
    estimate = fit(rows, weights, log=True)
    scores = (result.posterior["alpha"].to_numpy() - estimate.alpha) / estimate.standard_errors
    # The posterior is normal to within the inverse root of the number of rows.
    assert_mean(np.stack([scores, scores**2], axis=-1), [0, 1], reference_error=5e-3)
    assert result.idata.sample_stats["n_steps"].mean() < 15


@pytest.mark.slow
def test_numpyro_driver_matches_quadrature():
    mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=20_000, progress_bar=False)
    mcmc.run(jax.random.key(0), ROWS)
    assert_matches_quadrature(mcmc.get_samples(group_by_chain=True)["alpha"])


def test_the_program_has_one_density_for_every_form_of_data(float64):
    values, prior = {"total": 4.0, "mean": np.array([0.3, 0.7])}, Prior(total=dist.Gamma(2, 1))
    counts, alpha = np.array([[3, 0], [2, 5]]), np.array([1.2, 2.8])

    def density(*args, **options):
        return log_density(model, args, {"prior": prior} | options, values)[0] - np.log(4) + 4

    expected = oracles.complete(ROWS, alpha).sum()
    assert density(ROWS) == pytest.approx(expected)
    assert density(Statistics.of(ROWS)) == pytest.approx(expected)
    assert jax.jit(density)(ROWS) == pytest.approx(expected)
    assert density(counts, counts=True) == pytest.approx(oracles.counts(counts, alpha).sum())
    values["proportions"] = ROWS
    assert density(num_rows=6, num_parts=2) == pytest.approx(expected)


def test_the_default_priors_are_the_documented_ones(float64):
    values = {"total": 40.0, "mean": np.array([0.3, 0.7])}
    likelihood = oracles.complete(ROWS, 40 * values["mean"]).sum()
    expected = likelihood + stats.lognorm.logpdf(40, 5, scale=2)
    assert log_density(model, (ROWS,), {}, values)[0] == pytest.approx(expected)


def test_predictive_draws_tables():
    prior = Prior(total=4.0, mean=[0.25, 0.75])
    draws = Predictive(model, num_samples=4000)(jax.random.key(0), prior=prior, num_rows=3)
    assert_mean(draws["proportions"][None] ** 2, [0.1, 0.6])


@pytest.mark.slow
def test_mean_logs_as_parameters_under_nuts():

    def program():
        share = numpyro.sample("share", dist.Uniform())
        gap = numpyro.sample("gap", dist.Exponential(3.0))
        law = Dirichlet.from_mean_log(jnp.log(jnp.stack([share, 1 - share])) - gap)
        numpyro.factor("rows", Statistics.of(ROWS).log_likelihood(law.concentration))

    def run(key):
        mcmc = MCMC(NUTS(program), num_warmup=500, num_samples=10_000, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples(group_by_chain=True)

    with jax.enable_x64(True):
        draws = jax.device_get(jax.jit(run)(jax.random.key(0)))
    gap, share = np.meshgrid(np.linspace(0.002, 1.5, 300), np.linspace(0.005, 0.995, 100))
    alpha = oracles.from_mean_logs(np.log(np.stack([share, 1 - share], -1)) - gap[..., None])
    weights = softmax(oracles.summed(ROWS, alpha) - 3 * gap)
    assert_mean(draws["gap"], np.sum(weights * gap))
    assert_mean(draws["share"], np.sum(weights * share))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_bayesian(ROWS[:1]), r"only one row.*Prior\(total"),
        (lambda: fit_bayesian(ROWS, prior=Prior(mean=[0.2, 0.3, 0.5])), "has 3 parts"),
        (lambda: Prior(mean=[0.2, 0.2]), "sum to 1"),
        (lambda: Prior(total=dist.Normal()), "must stay within"),
        (lambda: model(num_rows=3), "num_parts"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_statistics_take_no_options_that_would_be_ignored():
    for options in ({"weights": np.ones(2)}, {"counts": True}):
        with pytest.raises(ValueError, match="no option but `prior`"):
            model(Statistics.of([[0.2, 0.8], [0.4, 0.6]]), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"absent": True, "normalize": True}, "column 2 is always absent"),
        ({"counts": True, "groups": [0, 0, 1]}, "takes no `groups`"),
        ({"counts": [3, 7, 6]}, "pass `totals=`"),
        ({"totals": [3, 7, 6]}, "they are counts"),
    ],
)
def test_options_that_do_not_suit_the_rows_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit_bayesian([[1, 2, 0], [3, 4, 0], [5, 1, 0]], **options)
