import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from bnp_models.dpp import Prior
from bnp_models.dpp.checks import check_statistics, log_likelihood, observed_table, simulate
from bnp_models.inference.arviz_adapter import import_arviz, to_idata
from tests.dpp.test_fit import ROWS, TABLE, TRUTH, fit
from tests.monte_carlo import assert_mean

pytestmark = pytest.mark.xdist_group("dpp_fit")
PARAMETERS = "weights", "means", "covariances"
SCALED = TABLE * [1, 10, 100] + 50


def with_gaps():
    table = SCALED.copy()
    table.iloc[::7, 2] = table.iloc[100] = np.nan
    return table


def coarse_copied_and_constant():
    table = SCALED.assign(x=2 * (SCALED["x"] / 2).round() + 1, constant=7.0)
    return table.iloc[np.arange(120).repeat(3)].reset_index(drop=True)


def idata(result):
    pointwise = log_likelihood(result, result.posterior).to_dataset(name="X")
    return to_idata({"posterior": result.posterior, "log_likelihood": pointwise})


def test_log_likelihood_sums_out_labels_and_missing_cells():
    table = with_gaps()
    result = fit(table)
    draws = result.posterior.isel(draw=[3, 200])
    found = log_likelihood(result, draws)
    assert list(found["row"]) == [row for row in range(120) if row != 100]
    weights, means, covariances = (draws[name].to_numpy()[1, 1] for name in PARAMETERS)
    for row in (0, 1, 70, 119):
        x, seen = table.iloc[row].dropna(), table.iloc[row].notna().to_numpy()
        terms = [
            np.log(weight) + stats.multivariate_normal.logpdf(x, mean[seen], matrix[seen][:, seen])
            for weight, mean, matrix in zip(weights, means, covariances, strict=True)
            if weight > 0
        ]
        assert found.sel(chain=1, draw=200, row=row).item() == pytest.approx(logsumexp(terms))
    assert simulate(result, 1)[0].isna().equals(table.isna())


@pytest.mark.slow
def test_ties_are_treated_as_the_sampler_treats_them():
    table = coarse_copied_and_constant()
    result = fit(table)
    found = log_likelihood(result, result.posterior)
    np.testing.assert_array_equal(found["row"], np.arange(0, 360, 3))
    np.testing.assert_allclose(found.sum("row"), result.idata.sample_stats["mixture_lp"])
    pd.testing.assert_frame_equal(observed_table(result), table.iloc[::3, :3])
    np.testing.assert_allclose(simulate(result, 1)[0]["x"] % 2, 1)


def test_replicates_have_the_posteriors_moments():
    result = fit(SCALED)
    weights, means, covariances = (result.posterior[name].fillna(0) for name in PARAMETERS)
    squares = covariances + means * means.rename(feature="other_feature")
    rows = np.array(simulate(result, 800))
    rows = rows[np.random.default_rng(0).permutation(800)]
    for drawn, exact in [(rows, means), (rows[..., None] * rows[..., None, :], squares)]:
        mixed = (weights * exact).sum("component").mean(["chain", "draw"])
        assert_mean(drawn.mean(axis=1)[None], mixed.to_numpy())
    assert simulate(result, 1)[0].equals(simulate(result, 1)[0])
    assert not simulate(result, 1)[0].equals(simulate(result, 1, seed=1)[0])
    with pytest.raises(ValueError, match="`num_draws` must be a whole number"):
        simulate(result, 0)
    with pytest.raises(ValueError, match="Lower `num_draws`"):
        simulate(result, 10**7)
    with pytest.raises(ValueError, match="`seed` must be a whole number"):
        simulate(result, 1, seed=-1)


def test_statistics():
    table = pd.DataFrame({"a": [0.0, 0, 0, 4], "b": [1.0, 3, np.nan, 5]})
    scores = np.nan_to_num(stats.zscore(table, nan_policy="omit"))
    gaps = np.linalg.norm(scores[:, None] - scores, axis=-1)
    assert check_statistics(table) == pytest.approx(
        {
            "mean[a]": 1,
            "mean[b]": 3,
            "sd[a]": np.sqrt(3),
            "sd[b]": np.sqrt(8 / 3),
            "skewness[a]": stats.skew(table["a"]),
            "skewness[b]": 0,
            "largest_deviation": np.sqrt(3),
            "mean_abs_correlation": np.sqrt(2) / 2,
            "neighbour_distance": np.sort(gaps)[:, 1].mean(),
        }
    )
    assert np.isfinite(list(check_statistics(pd.DataFrame({"a": [1.0]})).values())).all()


@pytest.mark.slow
def test_held_labels_are_conditioned_on_and_loo_is_the_closed_form():
    x, z = ROWS[:100, 0], TRUTH[:100]
    fixed = {"z": z, "means": [0.0, 9.0]}
    prior = Prior(a0=3.0, b0=0.2)
    result = fit(x, covariance="full", prior=prior, fixed=fixed, num_samples=4000)
    squares = (x - 9.0 * z) ** 2
    shape = 3 + (np.bincount(z)[z] - 1) / 2
    rate = 0.2 * x.var() + (np.bincount(z, squares)[z] - squares) / 2
    exact = stats.t.logpdf(x, 2 * shape, 9.0 * z, np.sqrt(rate / shape))
    # The posterior mean of 1 / likelihood is 1 / the leave-one-out density.
    assert_mean(np.exp(exact - log_likelihood(result, result.posterior)), np.ones(100))
    residuals = np.array(simulate(result, 1000, prior=True))[..., 0] - 9.0 * z
    inside = np.abs(residuals) < np.sqrt(0.2 * x.var() / 3)
    assert_mean(inside.mean(axis=1)[None], 2 * stats.t.cdf(1, 6) - 1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter", "ignore:The inplace keyword")
def test_comparison_prefers_the_true_structure_and_the_prior_has_its_moments():
    rng = np.random.default_rng(0)
    turned = np.vstack([ROWS[:60] @ rng.normal(size=(3, 3)), ROWS[60:] + 20])
    axes = stats.ortho_group.rvs(3, random_state=0)
    # A lone mean is Normal(0, spread²), and two are seldom here and then seldom within range.
    prior = Prior(theta=0.2, spread=0.5, intensity=0.2, a0=6.0, b0=5.0)
    fits = {
        "full": fit(turned, covariance="full"),
        "shared_axes": fit(turned, covariance="shared_axes", axes=axes, prior=prior),
    }
    ranking = import_arviz().compare({name: idata(each) for name, each in fits.items()})
    assert list(ranking.index) == ["full", "shared_axes"]
    tables = np.array(simulate(fits["shared_axes"], 500, prior=True))
    scores = (tables - turned.mean(axis=0)) / turned.std(axis=0)
    assert_mean(scores.mean(axis=1)[None], np.zeros(3))
    assert_mean((scores.mT @ scores)[None] / 120, (0.5**2 + 5 / (6 - 1)) * np.eye(3))


@pytest.mark.slow
def test_the_default_prior_gives_finite_statistics():
    tables = simulate(fit(with_gaps()), 50, prior=True)
    assert np.isfinite(pd.DataFrame(map(check_statistics, tables))).all(axis=None)
