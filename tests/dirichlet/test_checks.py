from types import SimpleNamespace

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import digamma, log_softmax

from bnp_models.dirichlet import Prior, fit_bayesian
from bnp_models.dirichlet.checks import check_statistics, log_likelihood, observed_table, simulate
from bnp_models.dirichlet.data import check_data
from bnp_models.dirichlet.program import resolve_prior
from bnp_models.inference.arviz_adapter import import_arviz, to_idata
from tests.dirichlet import oracles
from tests.dirichlet import test_posterior as quadrature
from tests.monte_carlo import assert_mean

ALPHA = np.array([0.7, 2.0, 4.0])
ROWS = np.random.default_rng(0).dirichlet(ALPHA, 20)
SPARSE = np.array([[0, 0.4, 0.6], [0.2, 0.3, 0.5], [0, 0, 1.0], [0.5, 0, 0.5]])
COUNTS = np.array([[0, 4, 6], [2, 30, 5], [0, 0, 0], [0, 0, 1]])


def fit_at(alpha, table, prior=None, **options):
    """A fit whose draws are all `alpha`, or the given (chain, draw, part)."""
    draws = np.array(alpha, ndmin=3)
    posterior = xr.Dataset({"alpha": (("chain", "draw", "part"), draws)})
    resolved = prior and resolve_prior(prior, draws.shape[-1])
    return SimpleNamespace(data=check_data(table, **options), posterior=posterior, prior=resolved)


@pytest.mark.parametrize(
    ("table", "options", "oracle", "kept"),
    [
        (100 * ROWS, {}, lambda a: oracles.complete(ROWS, a), range(20)),
        (np.log(ROWS), {"log": True}, lambda a: oracles.complete(ROWS, a), range(20)),
        (
            ROWS[:3],
            {"weights": [2, 0, 0.5]},
            lambda a: oracles.complete(ROWS[:3], a) * [2, 0, 0.5],
            [0, 2],
        ),
        (SPARSE, {"absent": True}, lambda a: oracles.absent(SPARSE, a), [0, 1, 3]),
        (SPARSE, {"detection_limit": 0.05}, lambda a: oracles.censored(SPARSE, a, 0.05), range(4)),
        (COUNTS, {"counts": True}, lambda a: oracles.counts(COUNTS, a), [0, 1, 3]),
    ],
)
def test_log_likelihood_under_every_reading(table, options, oracle, kept):
    alphas = ALPHA * np.arange(1, 7).reshape(2, 3, 1)
    fit = fit_at(alphas, table, **options)
    found = log_likelihood(fit, fit.posterior)
    assert list(found["row"]) == list(kept)
    exact = np.apply_along_axis(oracle, -1, alphas)
    np.testing.assert_allclose(found, exact[..., kept], rtol=1e-7)


@pytest.mark.xdist_group("dirichlet posterior")
def test_leaving_a_row_out_matches_quadrature():
    rows, grid = np.random.default_rng(0).dirichlet([1.0, 3.0], 60), quadrature.ALPHA[::2, ::2]
    fit = fit_bayesian(rows, num_samples=5000, progress_bar=False)
    log_prior = stats.norm.logpdf(np.log(grid.sum(axis=-1)), np.log(2), 5)
    log_weights = log_softmax(oracles.summed(rows, grid) + log_prior)
    # The posterior mean of 1 / likelihood is 1 / the leave-one-out density.
    inverse = [np.exp(log_weights - oracles.summed(row[None], grid)).sum() for row in rows]
    pointwise = log_likelihood(fit, fit.posterior)
    assert_mean(np.exp(-pointwise), inverse)
    groups = {"posterior": fit.posterior, "log_likelihood": pointwise.to_dataset(name="rows")}
    assert import_arviz().loo(to_idata(groups), pointwise=True).pareto_k.max() < 0.7


def test_replicates_keep_the_tables_form():
    table = pd.DataFrame(100 * SPARSE, list("abcd"), list("xyz"))
    fit = fit_at(ALPHA, table, absent=True, weights=[2, 1, 0, 1])
    pd.testing.assert_frame_equal(observed_table(fit), table.loc[list("aabd")])
    tables = simulate(fit, 500)
    assert (tables[0] > 0).equals(observed_table(fit) > 0)
    means = ALPHA * (observed_table(fit) > 0).to_numpy()
    assert_mean(np.array(tables)[None], 100 * means / means.sum(axis=1, keepdims=True))
    with pytest.raises(ValueError, match=r"weight of row 'b' is 0\.5"):
        simulate(fit_at(ALPHA, table, absent=True, weights=[1, 0.5, 1, 1]))
    with pytest.raises(ValueError, match="past the limit"):
        simulate(fit_at(ALPHA, table, absent=True, weights=[1e9] * 4))
    with pytest.raises(ValueError, match="`seed` must be a whole number"):
        simulate(fit, seed=-1)


def test_logs_stay_logs_where_proportions_underflow():
    alpha = 1e-4 * ALPHA
    tables = simulate(fit_at(alpha, np.log(ROWS), log=True), 300)
    assert_mean(np.array(tables).mean(axis=1)[None], digamma(alpha) - digamma(alpha.sum()))


def test_counts_keep_their_totals_and_are_overdispersed():
    tables = np.array(simulate(fit_at(ALPHA, COUNTS, counts=True), 2000))
    assert (tables.sum(axis=-1) == COUNTS.sum(axis=1)).all()
    law = stats.dirichlet_multinomial(ALPHA, 37)
    assert_mean((tables[None, :, 1] - law.mean()) ** 2, law.var())


def test_a_part_goes_undetected_as_often_as_it_is_below_its_limit():
    fit = fit_at(ALPHA, 100 * ROWS, detection_limit=[10, 1e-6, 1e-6])
    tables = np.array(simulate(fit, 500))
    assert_mean((tables[..., 0] == 0).mean(axis=1)[None], stats.beta.cdf(0.1, 0.7, 6))
    assert tables[..., 0][tables[..., 0] > 0].min() >= 10
    np.testing.assert_allclose(tables.sum(axis=-1), 100)


def test_prior_replicates_have_the_priors_variance():
    mean = np.array([0.2, 0.3, 0.5])
    fit = fit_at(ALPHA, ROWS, Prior(total=dist.Uniform(1.0, 9.0), mean=mean))
    squares = (np.array(simulate(fit, 500, prior=True)) - mean) ** 2
    assert_mean(squares.mean(axis=1)[None], mean * (1 - mean) * np.log(5) / 8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "options"),
    [
        (ROWS, {}),
        (SPARSE, {"absent": True}),
        (SPARSE, {"detection_limit": 0.05}),
        (COUNTS, {"counts": True}),
    ],
)
def test_the_vague_default_prior_gives_finite_statistics(table, options):
    tables = simulate(fit_at(ALPHA, table, Prior(), **options), prior=True)
    assert np.isfinite(pd.DataFrame(map(check_statistics, tables))).all(axis=None)


def test_statistics_do_not_depend_on_the_form_of_the_table():
    exact = {f"mean[{k}]": ROWS[:, k].mean() for k in range(3)}
    exact |= {f"sd[{k}]": ROWS[:, k].std() for k in range(3)}
    exact["largest_correlation"] = np.corrcoef(ROWS.T)[np.triu_indices(3, 1)].max()
    exact |= {"mean_entropy": stats.entropy(ROWS, axis=1).mean(), "share_of_zeros": 0}
    for table in (100 * ROWS, np.log(ROWS), np.vstack([ROWS, [0, 0, 0]])):
        assert check_statistics(pd.DataFrame(table)) == pytest.approx(exact)
    assert check_statistics(pd.DataFrame(SPARSE))["share_of_zeros"] == pytest.approx(1 / 3)
