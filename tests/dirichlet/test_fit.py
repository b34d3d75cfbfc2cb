from functools import partial

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats
from scipy.special import digamma

from bnp_models.dirichlet import fit, fitting
from bnp_models.dirichlet.censoring import log_undetected
from tests.dirichlet import oracles

ROWS = np.random.default_rng(0).dirichlet([0.6, 2.0, 5.0], 40)
pytestmark = pytest.mark.xdist_group("dirichlet fits")


def assert_is_the_maximum(estimate, objective):
    gradient, hessian = oracles.derivatives(objective, estimate.alpha)
    assert estimate.converged
    assert np.abs(np.linalg.solve(hessian, gradient)).max() < 1e-6
    errors = estimate.alpha * np.sqrt(np.diag(np.linalg.inv(-hessian)))
    np.testing.assert_allclose(estimate.standard_errors, errors, rtol=1e-4)


def test_published_fits(data_folder):
    lake = fit(pd.read_csv(data_folder / "arctic_lake.csv").drop(columns="depth"))
    # DirichletReg's optimiser stops at about eight digits, and its Hessian is numerical.
    np.testing.assert_allclose(
        lake.alpha, [1.02120021297228, 2.31838024441231, 1.29866555615522], 1e-6
    )
    published = [0.166265620941, 0.172640631247, 0.168247585666]
    np.testing.assert_allclose(lake.standard_errors / lake.alpha, published, 1e-6)
    assert lake.log_likelihood == pytest.approx(39.5292941137006, abs=1e-9)
    for method in ("newton", "mpe", "fixed_point"):
        ducklings = fit(pd.read_csv(data_folder / "ducklings.csv"), method=method)
        np.testing.assert_allclose(ducklings.alpha, [3.21544, 20.3826, 21.6854], rtol=5e-6)
        assert ducklings.log_likelihood == pytest.approx(73.125, abs=5e-4)


def test_published_tables_with_faults(data_folder):
    blood = pd.read_csv(data_folder / "blood_samples.csv").iloc[:, :4]
    with pytest.raises(ValueError, match=r"row 32 \(number 33 of 36\) is 1.147.*normalize=True"):
        fit(blood)
    assert fit(blood, normalize=True).converged
    tills = pd.read_csv(data_folder / "glacial_tills.csv")
    parts = tills.drop(columns="Pcount")
    with pytest.raises(
        ValueError, match=r"'Miscellaneous' is 0.*absent=.*detection_limit=.*totals="
    ):
        fit(parts)
    for options in ({"absent": True}, {"detection_limit": 0.1}, {"totals": tills["Pcount"]}):
        estimate = fit(parts, normalize=True, **options)
        assert estimate.converged
        assert np.all((estimate.alpha > 0.1) & (estimate.alpha < 2))


def test_weights_count_rows():
    weights = np.arange(len(ROWS)) % 3
    weighted, repeated = fit(ROWS, weights), fit(np.repeat(ROWS, weights, axis=0))
    assert_is_the_maximum(weighted, lambda a: weights @ oracles.complete(ROWS, a))
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood)
    for scale in (1e-200, 1e200):
        np.testing.assert_allclose(fit(ROWS, scale * weights).alpha, repeated.alpha, rtol=1e-12)


def test_priors():
    prior = np.array([1.0, 2.0, 3.0])
    typical = digamma(prior) - digamma(6)
    alpha = fit(ROWS[:1], pseudo_count=2, prior_alpha=prior).alpha
    target = (np.log(ROWS[0]) + 2 * typical) / 3
    np.testing.assert_allclose(digamma(alpha) - digamma(alpha.sum()), target)
    assert_is_the_maximum(
        fit(ROWS, prior=dist.Gamma(2, 3)),
        lambda a: oracles.complete(ROWS, a).sum() + np.sum(2 * np.log(a) - 3 * a),
    )


def test_forms_of_input_agree_and_stay_unchanged():
    expected, before = fit(ROWS).alpha, ROWS.copy()
    for rows in (
        100 * ROWS,
        ROWS.tolist(),
        ROWS.astype(np.float32),
        ROWS * np.linspace(0.99, 1.01, 40)[:, None],
    ):
        np.testing.assert_allclose(fit(rows).alpha, expected, rtol=1e-6)
    np.testing.assert_array_equal(ROWS, before)
    assert fit([[0.3, 0.3, 0.3], [0.2, 0.5, 0.4], [0.1, 0.1, 0.8]]).converged


def test_row_counts_share_one_compilation():
    fit(ROWS)
    compiled = fitting._by_solving._cache_size()
    for size in range(5, 15):
        fit(ROWS[:size])
    assert fitting._by_solving._cache_size() == compiled


def test_groups_equal_separate_fits():
    table = pd.DataFrame(ROWS, columns=list("abc")).assign(site=["y", "x"] * 20, w=range(1, 41))
    estimate = fit(table, "w", groups="site")
    for index, (name, rows) in enumerate(table.groupby("site")):
        alone = fit(rows[list("abc")], rows["w"][::-1])
        np.testing.assert_allclose(estimate.table().loc[name], alone.table())
        assert estimate.log_likelihood[index] == pytest.approx(alone.log_likelihood)


def with_zeros(alpha, limit, num_rows):
    rows = np.random.default_rng(0).dirichlet(alpha, num_rows)
    rows[rows < limit] = 0
    return rows / rows.sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("options", "oracle"),
    [
        ({"absent": True}, oracles.absent),
        ({"detection_limit": 0.02}, partial(oracles.censored, limit=0.02)),
    ],
)
def test_zeros_maximise_their_likelihood(options, oracle):
    rows = with_zeros([0.2, 0.3, 0.5, 2.0], 0.02, 30)
    estimate = fit(rows, **options)
    assert_is_the_maximum(estimate, lambda a: oracle(rows, a).sum())
    assert estimate.log_likelihood == pytest.approx(oracle(rows, estimate.alpha).sum(), abs=1e-8)
    never = fit(np.pad(rows[:, 1:], ((0, 0), (1, 0))), normalize=True, **options)
    assert never.converged
    assert never.alpha[0] == never.standard_errors[0] == 0


def test_censoring_recovers_the_truth():
    alpha = np.array([0.1, 0.3, 1.0, 6.0])
    estimate = fit(100 * with_zeros(alpha, 0.002, 20_000), detection_limit=0.2)
    assert np.all(np.abs(estimate.alpha - alpha) < 4.5 * estimate.standard_errors)


@pytest.mark.parametrize("scale", [0.01, 1.0, 1e2, 1e5])
def test_the_chance_of_going_undetected(float64, scale):
    alpha, limit = scale * np.array([0.011, 0.009, 1.0]), 0.011
    detected = np.array([[0.0, 1, 1], [0, 0, 1]])
    one = stats.betaprime.logcdf(limit, alpha[0], alpha[1:].sum())
    found = log_undetected(alpha, detected, np.full(3, limit))
    assert found[0] == pytest.approx(one, abs=1e-8)
    if scale >= 1:  # below that, the oracle's integrand underflows
        two = np.log(oracles.undetected(alpha, detected[1] == 0, limit))
        assert found[1] == pytest.approx(two, abs=1e-8)


@pytest.mark.parametrize(("total", "size"), [(0.1, 20), (5, 3), (5, 10**6), (1e4, 10**5)])
def test_counts_maximise_their_likelihood(total, size):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(total * np.array([0.1, 0.3, 0.6]), 60)
    rows = rng.multinomial(rng.integers(size, 2 * size, 60), shares)
    estimate = fit(np.vstack([rows, [0, 0, 0]]), counts=True)
    exact = oracles.counts(rows, estimate.alpha).sum()
    assert estimate.log_likelihood == pytest.approx(exact, abs=1e-6)
    # SciPy's own rounding is too coarse here to take differences of.
    score = digamma(estimate.alpha + rows) - digamma(estimate.alpha)
    whole = digamma(estimate.alpha.sum() + rows.sum(axis=1)) - digamma(estimate.alpha.sum())
    np.testing.assert_allclose(score.sum(axis=0), whole.sum(), rtol=1e-10)
    if size < 100:
        assert_is_the_maximum(estimate, lambda a: oracles.counts(rows, a).sum())


def changed(value):
    rows = ROWS.copy()
    rows[2, 1] = value
    return rows


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS[:1], {}, "only one row"),
        (ROWS, {"weights": np.arange(40) == 3}, "only one row"),
        (np.tile(ROWS[0], (9, 1)), {}, "rows are identical"),
        (np.outer([1, 3, 7], ROWS[0]).astype(np.float32), {"normalize": True}, "identical"),
        (np.tile([0, 0.3, 0.7], (5, 1)), {"absent": True}, "identical"),
        (ROWS, {"groups": ["a"] * 39 + ["b"]}, "only one row of group 'b'"),
        (changed(np.nan), {}, "row 2, column 1 is missing"),
        (changed(-0.1), {}, "row 2, column 1 is negative"),
        (changed(np.inf), {}, "row 2, column 1 is infinite"),
        (changed(0.9), {}, "sum of row 2 "),
        (np.vstack([ROWS, 100 * ROWS[:1]]), {}, "sum of row 40 .* is 100, not 1"),
        (ROWS * 500, {}, "counts=True"),
        (ROWS * (np.arange(40) != 4)[:, None], {"absent": True}, "sum of row 4 is 0"),
        (ROWS[:, :1], {}, "two or more parts"),
        (ROWS, {"weights": -np.ones(40)}, "`weights` .* is -1 at row 0"),
        (ROWS, {"weights": np.zeros(40)}, "Every weight is 0"),
        (ROWS, {"weights": np.ones(3)}, "each of the 40 rows"),
        (ROWS, {"counts": True}, "not a whole number.*totals="),
        (ROWS, {"absent": True, "counts": True}, "only one of"),
        (ROWS, {"absent": True, "method": "mpe"}, 'use "newton"'),
        (ROWS, {"detection_limit": 5}, "below half"),
        (ROWS, {"pseudo_count": -1}, "pseudo_count"),
        (ROWS, {"prior_alpha": 2}, "no effect"),
        (ROWS, {"pseudo_count": dist.Gamma(1, 1)}, "must be one number"),
        (ROWS, {"weights": np.full(40, 1e308)}, "overflow"),
        (np.tile([5, 6, 7], (9, 1)), {"counts": True}, "no more than multinomial"),
        (5 * np.eye(3), {"counts": True}, "No row has two parts"),
    ],
)
def test_bad_input(rows, options, message):
    with pytest.raises(ValueError, match=message):
        fit(rows, **options)


def test_a_fit_that_has_not_converged_says_so():
    rows = np.random.default_rng(0).dirichlet([1e5, 0.5, 0.5], 40)
    with pytest.warns(RuntimeWarning, match="NOT CONVERGED"):
        estimate = fit(rows, method="fixed_point")
    assert not estimate.summary().converged
    assert not jax.config.jax_enable_x64
