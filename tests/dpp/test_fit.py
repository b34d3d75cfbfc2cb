"""Results in the user's units, and data as it really comes. Most tests share one compiled shape."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.infer import MCMC
from scipy import stats

import bnp_models as bnp
from bnp_models.dpp import Prior, simulate_clusters
from bnp_models.dpp.ties import grid_step, originals
from bnp_models.inference.arviz_adapter import import_arviz
from tests.monte_carlo import assert_mean

MEANS = np.array([[0.0, 0.0, 5.0], [9.0, 0.0, 5.0], [0.0, 9.0, -4.0]])
ROWS, TRUTH = simulate_clusters([60, 40, 20], MEANS)
TABLE = pd.DataFrame(ROWS, columns=list("xyw"))
shared = pytest.mark.xdist_group("dpp_fit")


def fit(X, **options):
    defaults = {"num_warmup": 400, "num_samples": 400, "num_chains": 2, "progress_bar": False}
    return bnp.dpp.fit(X, **defaults | options)


@shared
def test_results_are_in_the_users_units():
    result = fit(TABLE * 100)
    np.testing.assert_array_equal(result.labels, TRUTH)
    np.testing.assert_array_equal(result.least_squares_draw(), TRUTH)
    clusters = result.clusters(0.999)
    lower, upper = clusters.sel(statistic="lower"), clusters.sel(statistic="upper")
    for name, truth in {
        "means": MEANS * 100,
        "weights": [1 / 2, 1 / 3, 1 / 6],
        "covariances": 1e4 * np.eye(3),
    }.items():
        assert np.all((lower[name].to_numpy() < truth) & (truth < upper[name].to_numpy()))
    posterior = result.idata.posterior
    dead = posterior["component"] >= posterior["num_components"]
    assert (posterior["means"].isnull() == dead).all()
    assert ((posterior["weights"] == 0) == dead).all()
    assert set(result.summary().facts["acceptance"]) == {"birth", "death", "split", "merge", "mean"}


@shared
def test_predictions():
    result = fit(TABLE * [1, 10, 100], num_samples=50)
    new = pd.DataFrame(MEANS * [1, 10, 100], columns=list("xyw"))
    new.loc[1, "y"] = np.nan
    np.testing.assert_array_equal(result.predict(new[list("wxy")]), [0, 1, 2])
    np.testing.assert_allclose(result.predict_proba(new).sum(axis=1), 1)

    def density(rows, columns):
        flat = result.posterior.stack(sample=("chain", "draw", "component")).transpose(
            "sample", ...
        )
        parts = zip(
            *(flat[name].to_numpy() for name in ("weights", "means", "covariances")), strict=True
        )
        return [
            w
            * stats.multivariate_normal(m[columns], c[columns][:, columns]).pdf(rows[..., columns])
            for w, m, c in parts
            if w
        ]

    expected = [sum(density(row, ~np.isnan(row))) / 100 for row in new.to_numpy()]
    np.testing.assert_allclose(np.exp(result.log_density(new)), expected, rtol=1e-8)
    first = int(result.posterior["num_components"][0, 0])
    likelihood = np.log(sum(density(ROWS * [1, 10, 100], [0, 1, 2])[:first])).sum()
    assert float(result.idata.sample_stats["mixture_lp"][0, 0]) == pytest.approx(likelihood)


@shared
@pytest.mark.parametrize("rows", [ROWS, ROWS.round()], ids=["continuous", "rounded"])
def test_units_do_not_change_the_clustering(rows):
    np.testing.assert_array_equal(fit(rows * [1e-6, 1e6, 1] + [0, 0, 1e6]).labels, fit(rows).labels)
    np.testing.assert_array_equal(fit(rows).labels, TRUTH)


def with_outlier(size):
    return np.vstack([ROWS[:-1], [size, -size, 0]]), np.append(TRUTH[:-1], 3)


AWKWARD = {
    "duplicates": (ROWS.repeat(4, axis=0), TRUTH.repeat(4)),
    "coarse": (2 * (ROWS / 2).round(), TRUTH),
    "constant": (np.column_stack([np.full(120, 7.0), ROWS]), TRUTH),
    "collinear": (np.column_stack([ROWS[:, :2], ROWS[:, 0] - 2 * ROWS[:, 1]]), TRUTH),
    "outlier": with_outlier(1e3),
    "far_outlier": with_outlier(1e12),
    "one_gaussian": (simulate_clusters([120], [[0, 0, 0]], np.eye(3) + 2)[0], np.zeros(120)),
}


@shared
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data(name):
    X, truth = AWKWARD[name]
    result = fit(X)
    np.testing.assert_array_equal(result.labels, truth)
    assert np.isfinite(result.idata.sample_stats["lp"]).all()


@shared
def test_predictions_from_a_run_whose_thinning_dropped_its_widest_draws():
    result = fit(TABLE, num_chains=1)
    is_narrow = result.posterior["num_components"].to_numpy()[0] == 3
    assert not is_narrow.all()
    thinned = fit(TABLE, num_chains=1)
    thinned._draws = jax.tree.map(lambda array: array[:, is_narrow], result._draws)
    assert thinned.predict(TABLE.iloc[-1]) == [2]


@shared
def test_arviz_summarises_the_draws():
    draws = fit(TABLE).cluster_draws()[["means"]]
    table = import_arviz().summary(draws, kind="stats")
    np.testing.assert_allclose(table["mean"], MEANS.ravel(), atol=1)


@shared
@pytest.mark.parametrize("distance", [30, 900])
def test_a_small_far_cluster_gets_its_own_mean(distance):
    rows, _ = simulate_clusters([112, 8], [[0, 0, 0], [distance, 0, 0]])
    means = fit(rows).clusters(0.999)["means"].isel(cluster=-1, feature=0)
    assert distance - 4 < means.sel(statistic="lower") < distance
    assert distance < means.sel(statistic="upper") < distance + 4


@shared
def test_a_far_cluster_leaves_near_ones_apart():
    rows, truth = simulate_clusters([40] * 3, [[0, 0, 0], [10, 0, 0], [1000, 1000, 0]])
    np.testing.assert_array_equal(fit(rows).labels, truth)


@shared
@pytest.mark.parametrize("direction", [[1, 0, 0], [0.6, 0.64, 0.48]])
def test_clusters_in_a_row_are_found_by_every_chain(direction):
    rows, truth = simulate_clusters([15] * 8, np.outer(14 * np.arange(8), direction))
    result = fit(rows, num_chains=4)
    assert result.posterior["num_clusters"].min() == 8
    np.testing.assert_array_equal(result.labels, truth)


@pytest.mark.slow
def test_more_clusters_in_a_row_than_the_usual_start_are_found_by_every_chain():
    rows, truth = simulate_clusters([16] * 30, np.outer(14 * np.arange(30), [1, 0]))
    result = fit(rows, num_warmup=1000, num_samples=100, num_chains=4)
    assert result.posterior["num_clusters"].min() == 30
    np.testing.assert_array_equal(result.labels, truth)


@shared
def test_one_variable_to_store_needs_no_list():
    stored = set(fit(TABLE, store="means", num_warmup=1, num_samples=2).posterior)
    assert stored & {"z", "weights", "means", "covariances"} == {"means"}


@shared
@pytest.mark.parametrize(
    ("column", "words"),
    [(TRUTH > 0, "only two values"), (TABLE["w"].mask(TABLE.index < 3, -99999), "too far")],
)
def test_columns_that_the_model_does_not_suit_are_named(column, words):
    with pytest.warns(bnp.InputWarning, match=f"column 'w' has .*{words}"):
        fit(TABLE.assign(w=column), num_warmup=1, num_samples=1)


@pytest.mark.parametrize("strays", [[], [3.5], [2.2, 4.71], ["mean"] * 20])
def test_a_rounding_step_survives_a_few_values_off_its_grid(strays):
    ratings = np.random.default_rng(0).integers(1, 6, 200)
    column = np.append(ratings, [ratings.mean() if x == "mean" else x for x in strays])
    assert grid_step((column - column.mean()) / column.std()) == pytest.approx(1 / column.std())


def test_float32_refuses_a_column_that_it_cannot_resolve():
    mcmc = MCMC(bnp.dpp.ReversibleJump(), num_warmup=1, num_samples=1, progress_bar=False)
    with jax.enable_x64(False), pytest.raises(ValueError, match="Column 1 lies too far from 0"):
        mcmc.run(jax.random.key(0), ROWS + np.array([0, 1.7e9, 0]))


def test_float32_warns_of_collinear_columns():
    with jax.enable_x64(False), pytest.warns(bnp.InputWarning, match="collinear"):
        bnp.dpp.ReversibleJump().problem((AWKWARD["collinear"][0],), {})


def test_rows_that_rounding_made_equal_are_no_copies():
    rounded = np.random.default_rng(0).normal(size=(5000, 2)).round(1)
    np.testing.assert_array_equal(originals(rounded), np.arange(5000))
    np.testing.assert_array_equal(
        originals(np.tile(ROWS.round(2), (2, 1))), np.tile(np.arange(120), 2)
    )


def test_missing_cells():
    X = ROWS.copy()
    X[::7, 2] = X[100] = np.nan
    np.testing.assert_array_equal(fit(X).labels, np.where(np.arange(120) == 100, 0, TRUTH))


@pytest.mark.slow
def test_a_large_table_starts_from_its_clusters():
    X, truth = simulate_clusters([40_000, 15_000, 600], MEANS * 2)
    X[::50, 2] = np.nan
    result = fit(X, num_warmup=0, num_samples=10)
    np.testing.assert_array_equal(result.labels, truth)
    assert np.isfinite(result.idata.sample_stats["lp"]).all()


@pytest.mark.slow
def test_more_columns_than_rows():
    X, truth = simulate_clusters([12, 12], np.outer([0, 4], np.ones(30)))
    result = fit(X, store=["z"])
    np.testing.assert_array_equal(result.labels, truth)
    with pytest.raises(ValueError, match="Fit again with it in `store`"):
        result.predict(X)


def test_held_values_are_held_and_condition_the_rest():
    x, z = np.array([0.0, 1.0, 2.0, 50.0, 51.0]), np.array([1, 1, 1, 0, 0])
    fixed = {"z": z, "means": [50.0, 2.0], "weights": [0.25, 0.75]}
    result = fit(
        x,
        covariance="full",
        prior=Prior(a0=3.0, b0=0.001),
        fixed=fixed,
        untie=False,
        num_samples=4000,
    )
    for name, value in fixed.items():
        assert (result.posterior[name].to_numpy().reshape(8000, -1) == value).all()
    precisions = 1 / result.posterior["covariances"].to_numpy()[..., 0, 0]
    assert_mean(precisions, (3 + np.array([2, 3]) / 2) / (0.001 * x.var() + np.array([1, 5]) / 2))


def test_held_covariances_hold_the_number_of_components():
    result = fit(ROWS, fixed={"covariances": [np.eye(3)] * 3, "weights": [0.05, 0.65, 0.3]})
    assert (result.posterior["z"][..., 0] == 1).mean() > 0.99
    assert (result.posterior["covariances"] == np.eye(3)).all()
    assert (result.posterior["num_components"] == 3).all()
    np.testing.assert_array_equal(result.labels, TRUTH)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (TABLE.replace(ROWS[5, 1], np.inf), {}, "row 5, column 'y' is infinite"),
        (TABLE.assign(kind="a"), {}, "column 'kind' is not a number"),
        (TABLE.assign(y=np.nan), {}, "Every value in column 'y' is missing"),
        (np.ones((5, 2)), {}, "Every row is the same"),
        ([], {}, "empty"),
        (np.eye(201), {}, "past the limit of 200"),
        (TABLE, {"covariance": "diag"}, "no covariance 'diag'"),
        (TABLE, {"axes": np.ones((3, 3))}, "orthogonal"),
        (TABLE, {"store": ["mu"]}, "no variable to store 'mu'"),
        (TABLE, {"fixed": {"K": 2}}, "Cannot hold 'K'"),
        (TABLE, {"fixed": {"weights": [0.5, 0.6]}}, "sum to 1"),
        (TABLE, {"fixed": {"z": TRUTH, "num_components": 2}}, "number the 2 components"),
        (TABLE, {"fixed": {"means": np.eye(2)}}, r"shape \(2, 3\)"),
        (TABLE, {"fixed": {"covariances": [-np.eye(3)]}}, "positive definite"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(ValueError, match=message):
        fit(X, **options)
