import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy.special import betaln, logsumexp, softmax

import bnp_models as bnp
from bnp_models.dirichlet import compare_mixtures, fit, fit_mixture
from bnp_models.dirichlet.plots.series import Series
from tests.dirichlet import oracles

TABLE = bnp.datasets.sediments()
ROWS = TABLE.to_numpy() / TABLE.to_numpy().sum(axis=1, keepdims=True)
pytestmark = pytest.mark.xdist_group("dirichlet mixtures")


def log_joint(oracle, rows, weights, alpha):
    return np.log(weights) + np.column_stack([oracle(rows, a) for a in alpha])


def test_comparison_finds_two_clusters():
    comparison = compare_mixtures(TABLE, [1, 2, 50])
    mixture, table = comparison.best(), comparison.table()
    assert np.mean(mixture.labels == (np.arange(120) >= 70)) > 0.97
    assert table.loc[1, "log_likelihood"] == pytest.approx(fit(TABLE).log_likelihood)
    assert table.loc[2, "bic"] == pytest.approx(7 * np.log(120) - 2 * mixture.log_likelihood)
    assert table.loc[50].isna().all()


@pytest.mark.parametrize("kind", ["complete", "absent", "counts"])
def test_the_mixture_is_a_fixed_point_of_exact_em(kind):
    rng = np.random.default_rng(0)
    rows, options, weights = ROWS.copy(), {}, rng.integers(1, 4, len(ROWS))
    if kind == "absent":
        rows[::7, 2] = 0
        rows /= rows.sum(axis=1, keepdims=True)
    elif kind == "counts":
        rows = rng.multinomial(80, rows)
    if kind != "complete":
        options = {kind: True, "prior": dist.Gamma(0.5, 0.01)}
    mixture = fit_mixture(rows, 2, weights=weights, **options)
    joint = log_joint(getattr(oracles, kind), rows, mixture.weights, mixture.alpha)
    assert mixture.log_likelihood == pytest.approx(weights @ logsumexp(joint, axis=1))
    np.testing.assert_allclose(mixture.predict_proba(rows), softmax(joint, axis=1), atol=1e-10)
    shares = mixture.probabilities * weights[:, None]
    np.testing.assert_allclose(mixture.weights, shares.sum(axis=0) / weights.sum(), rtol=1e-4)
    for alpha, share in zip(mixture.alpha, shares.T, strict=True):
        np.testing.assert_allclose(alpha, fit(rows, share, **options).alpha, rtol=1e-3)


def test_a_part_that_a_cluster_never_has_does_not_swamp_it():
    rng = np.random.default_rng(0)
    sandy = np.pad(rng.dirichlet([200, 50, 50], 100), [(0, 0), (0, 1)])
    mixture = fit_mixture(np.vstack([sandy, rng.dirichlet([50, 200, 50, 30], 80)]), 2, absent=True)
    assert mixture.alpha[0, 3] < 1
    assert mixture.predict([[0.66, 0.16, 0.17, 0.01]]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("reading", [{"absent": True}, {"detection_limit": 0.02}], ids=str)
def test_the_default_prior_for_zeros_lets_no_component_close_in_on_a_row(reading):
    rows = np.random.default_rng(0).dirichlet([1, 2, 4, 5], 60)
    rows[rows < 0.02] = 0
    fits = compare_mixtures(rows, [1, 2, 3], normalize=True, **reading).fits.values()
    assert all((60 * each.weights).min() > 2.9 for each in fits if each is not None)


def test_weights_that_sum_to_one_cannot_compare_mixtures():
    with pytest.raises(ValueError, match="counts as 1 rows"):
        compare_mixtures(TABLE, [1, 2], weights=np.full(120, 1 / 120))


def test_plots_rank_the_parts_by_their_share_of_the_whole_mixture():
    alpha, weights = np.array([[6.0, 3, 1], [1, 1, 98]]), np.array([0.9, 0.1])
    assert Series(None, alpha, [], None, weights=weights).largest_parts(1) == 0


def test_predict_matches_columns_by_name():
    mixture = fit_mixture(TABLE, 2)
    np.testing.assert_array_equal(mixture.predict(TABLE.iloc[:, ::-1]), mixture.labels)
    assert mixture.log_density(TABLE[:1]) == pytest.approx(mixture.log_density(ROWS[:1]))
    with pytest.raises(ValueError, match="no column 'clay'"):
        mixture.predict(TABLE[["sand", "silt"]])
    np.testing.assert_array_equal(fit_mixture(TABLE, 2).alpha, mixture.alpha)


def test_collapsed_components_are_never_returned():
    tied = np.repeat(ROWS[[0, -1]], 10, axis=0)
    with pytest.raises(ValueError, match="closed in on a few rows"):
        fit_mixture(tied, 2)
    assert fit_mixture(tied, 2, pseudo_count=0.1).alpha.max() < 1000
    with pytest.warns(RuntimeWarning, match="NOT CONVERGED"):
        fit_mixture(TABLE, 2, max_iterations=2)


def test_the_evidence_matches_quadrature():
    rows, prior = ROWS[:70], dist.Gamma(2, 0.2)
    mixture = fit_mixture(rows, 1, prior=prior)
    axis = np.linspace(-0.7, 0.7, 57)
    alpha = mixture.alpha[0] * np.exp(np.stack(np.meshgrid(axis, axis, axis), -1).reshape(-1, 3))
    log_prior = np.sum(2 * np.log(0.2 * alpha) - 0.2 * alpha, axis=1)
    exact = logsumexp(oracles.summed(rows, alpha) + log_prior) + 3 * np.log(axis[1] - axis[0])
    assert mixture.log_evidence == pytest.approx(exact, abs=1 / len(rows))


def test_twins_beat_the_published_optimum(data_folder):
    counts = pd.read_csv(data_folder / "twins_counts.csv").iloc[:, 2:].to_numpy()
    mixture = fit_mixture(counts, 4, counts=True, prior=dist.Gamma(0.1, 0.1))
    joint = log_joint(oracles.counts, counts, mixture.weights, mixture.alpha)
    objective = logsumexp(joint, axis=1).sum() + 0.1 * np.sum(np.log(mixture.alpha) - mixture.alpha)
    assert mixture.objective == pytest.approx(objective, abs=1e-5)
    assert objective >= -37662.547  # the fit that DirichletMultinomial ships, scored the same way


APART = np.vstack([np.random.default_rng(0).dirichlet(a, 60) for a in ([40, 8, 8], [8, 8, 40])])


def test_the_evidence_counts_both_orders_of_two_components():
    prior = dist.Gamma(2, 0.2)
    apart = sum(fit_mixture(rows, 1, prior=prior).log_evidence for rows in np.split(APART, 2))
    # No row's cluster is in doubt, so the sum over labels has two terms.
    exact = np.log(2) + betaln(61, 61) + apart
    assert fit_mixture(APART, 2, prior=prior).log_evidence == pytest.approx(exact, abs=1 / 60)


def test_many_light_rows_are_not_a_collapsed_component():
    # The second cluster has the weight of two average rows. Both are too tight to share a row.
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.dirichlet(1e4 * np.array(a), 60) for a in ([5, 1, 1], [1, 1, 5])])
    mixture = fit_mixture(rows, 2, weights=np.repeat([59, 1], 60))
    np.testing.assert_array_equal(mixture.labels, np.repeat([0, 1], 60))


@pytest.mark.slow
def test_huge_counts_converge_to_the_mixture_of_their_shares():
    counts = np.random.default_rng(0).multinomial(10**9, ROWS)
    mixture = fit_mixture(counts, 2, counts=True, prior=dist.Gamma(0.1, 0.01))
    assert mixture.converged
    shares = fit_mixture(ROWS, 2, prior=dist.Gamma(0.1, 0.01))
    np.testing.assert_allclose(mixture.alpha, shares.alpha, rtol=0.01)


@pytest.mark.slow
def test_new_rows_keep_the_fitted_detection_limit():
    rows = np.where(ROWS < 0.1, 0, ROWS)
    rows /= rows.sum(axis=1, keepdims=True)
    mixture = fit_mixture(100 * rows, 2, detection_limit=10, restarts=4)
    for new_rows in (rows, 100 * rows):
        assert mixture.log_density(new_rows).sum() == pytest.approx(mixture.log_likelihood)


def test_bad_options():
    with pytest.raises(ValueError, match="learns its groups"):
        fit_mixture(ROWS, 2, groups=np.arange(120) % 2)
    with pytest.raises(ValueError, match="list the numbers"):
        compare_mixtures(ROWS, 3)
