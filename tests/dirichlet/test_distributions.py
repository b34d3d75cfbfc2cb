import itertools

import jax
import mpmath
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import stats
from scipy.special import digamma, polygamma

from bnp_models import dirichlet
from bnp_models.dirichlet import Dirichlet, DirichletMultinomial, Statistics
from tests.monte_carlo import assert_frequencies, assert_mean

ALPHA = np.array([0.7, 2.0, 5.0])
ROWS = np.random.default_rng(0).dirichlet(ALPHA, 12)
pytestmark = pytest.mark.xdist_group("dirichlet distributions")


@pytest.mark.parametrize(
    ("alpha", "x", "expected"),
    [
        ([1, 2, 3], [0, 0.4, 0.6], np.log(60 * 0.4 * 0.36)),
        ([2, 2, 3], [0, 0.4, 0.6], -np.inf),
        ([0.5, 2, 3], [0, 0.4, 0.6], np.inf),
        ([0.5, 2, 3], [0, 0, 1], -np.inf),
        ([0, 2, 3], [0, 0.4, 0.6], stats.beta.logpdf(0.4, 2, 3)),
        ([0, 2, 3], [0.1, 0.3, 0.6], -np.inf),
        ([1, 2, 3], [0.2, 0.4, 0.6], -np.inf),
        ([1, 2, 3], [-0.2, 0.4, 0.6], -np.inf),
        ([1, 2, 3], [0, 0, 0], -np.inf),
        ([1, 2, 3], [np.nan, 0.4, 0.6], np.nan),
    ],
)
def test_density_at_the_edges(float64, alpha, x, expected):
    np.testing.assert_allclose(Dirichlet(alpha).log_prob(x), expected, rtol=1e-13)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e3, 1e7])
@pytest.mark.parametrize("x64", [False, True])
def test_density_and_entropy_at_every_scale(scale, x64):
    alpha = (scale * np.array([1.0, 3.0, 4.0])).astype(np.float32).astype(float)
    x = np.array([1 / 8 + 2.0**-14, 3 / 8, 1 / 2 - 2.0**-14])
    with mpmath.workdps(40):
        a = [mpmath.mpf(value) for value in alpha]
        log_beta = sum(map(mpmath.loggamma, a)) - mpmath.loggamma(sum(a))
        density = sum((k - 1) * mpmath.log(v) for k, v in zip(a, x, strict=True)) - log_beta
        entropy = log_beta - sum((k - 1) * (mpmath.digamma(k) - mpmath.digamma(sum(a))) for k in a)
    with jax.enable_x64(x64):
        # The rounding of log x alone moves the density by about eps times the root of the total.
        eps = np.finfo(float if x64 else np.float32).eps
        tolerance = {"rtol": 20 * eps, "atol": 20 * eps * np.sqrt(1 + alpha.sum())}
        np.testing.assert_allclose(Dirichlet(alpha).log_prob(x), float(density), **tolerance)
        np.testing.assert_allclose(Dirichlet(alpha).entropy(), float(entropy), **tolerance)


def test_scores_and_information_are_the_derivatives(float64):
    law, x = Dirichlet(ALPHA), ROWS[0]
    score = np.log(x) - digamma(ALPHA) + digamma(ALPHA.sum())
    np.testing.assert_allclose(law.score(x), score)
    np.testing.assert_allclose(jax.jit(jax.grad(lambda a: Dirichlet(a).log_prob(x)))(ALPHA), score)
    information = np.diag(polygamma(1, ALPHA)) - polygamma(1, ALPHA.sum())
    np.testing.assert_allclose(law.fisher_information(), information, rtol=1e-13)
    pinned = Dirichlet([0, *ALPHA]).fisher_information()
    np.testing.assert_allclose(pinned, np.pad(information, (1, 0)), rtol=1e-13)


def test_cross_entropy_and_divergence(float64):
    law, other = Dirichlet(ALPHA), np.array([3.0, 0.2, 1.0])
    exact = dist.kl_divergence(dist.Dirichlet(ALPHA), dist.Dirichlet(other))
    np.testing.assert_allclose(dist.kl_divergence(law, Dirichlet(other)), exact)
    np.testing.assert_allclose(dist.kl_divergence(dist.Dirichlet(ALPHA), Dirichlet(other)), exact)
    np.testing.assert_allclose(law.cross_entropy(other), exact + stats.dirichlet.entropy(ALPHA))
    assert law.cross_entropy(2.5) == law.cross_entropy(dist.Dirichlet(np.full(3, 2.5)))
    np.testing.assert_allclose(Dirichlet([0, 2, 5]).entropy(), stats.beta.entropy(2, 5))
    assert law.kl_divergence([0, 2, 5]) == Dirichlet([0, 2, 5]).kl_divergence(law) == np.inf


def test_stacked_densities(float64):
    alphas = np.stack([ALPHA, ALPHA[::-1]])
    expected = np.array([stats.dirichlet.logpdf(ROWS.T, alpha) for alpha in alphas]).T
    np.testing.assert_allclose(
        jax.jit(Dirichlet.stacked_log_prob)(Dirichlet(alphas), ROWS), expected
    )


def test_draws_keep_pinned_parts_at_zero(float64):
    law = Dirichlet([0, 0.5, 3])
    draws = law.sample(jax.random.key(0), (20_000,))
    assert (draws[:, 0] == 0).all()
    assert_mean(draws[None], law.mean)
    assert_mean(np.log(draws[None, :, 1:]), law.mean_log[1:])


def test_log_draws_refit_at_a_tiny_alpha(float64):
    alpha = np.array([1e-6, 2e-6, 3e-6])
    logs = Dirichlet(alpha).sample_logs(jax.random.key(0), (20_000,))
    estimate = dirichlet.fit(logs, log=True)
    assert np.all(np.abs(estimate.alpha - alpha) < 4.5 * estimate.standard_errors)
    assert np.all(estimate.standard_errors < 0.02 * alpha)
    expected = Dirichlet(estimate.alpha).log_prob_of_logs(logs).sum()
    np.testing.assert_allclose(estimate.log_likelihood, expected)


def test_counts(float64):
    law = DirichletMultinomial(ALPHA, 4)
    tables = np.array([x for x in itertools.product(range(5), repeat=3) if sum(x) == 4])
    pmf = stats.dirichlet_multinomial.pmf(tables, ALPHA, 4)
    np.testing.assert_allclose(np.exp(law.log_prob(tables)), pmf)
    np.testing.assert_allclose(law.mean, pmf @ tables)
    np.testing.assert_allclose(law.variance, pmf @ (tables - law.mean) ** 2)
    draws = np.asarray(law.sample(jax.random.key(0), (20_000,)))
    assert_frequencies((draws[:, None] == tables).all(axis=2).sum(axis=0), pmf)
    assert law.log_prob([1, 1, 1]) == law.log_prob([5, -1, 0]) == -np.inf
    assert DirichletMultinomial([0, 1, 1], 4).log_prob([1, 1, 2]) == -np.inf
    limit = stats.multinomial.logpmf([1, 1, 2], 4, ALPHA / ALPHA.sum())
    np.testing.assert_allclose(DirichletMultinomial(1e12 * ALPHA, 4).log_prob([1, 1, 2]), limit)


def assert_same(first, second):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=1e-13), first, second)


def test_statistics_agree_however_they_are_gathered(float64):
    weights = np.random.default_rng(1).gamma(1, size=len(ROWS))
    whole = Statistics.of(ROWS, weights)
    assert_same(whole, Statistics(weights.sum(), weights @ np.log(ROWS)))
    by_row = jax.lax.scan(lambda s, x: (s.update(*x), None), Statistics.empty(3), (ROWS, weights))
    assert_same(by_row[0], whole)
    halves = Statistics.of(ROWS[:6], weights[:6]), Statistics.of(ROWS[6:], weights[6:])
    assert_same(halves[0].combine(halves[1]), whole)
    assert_same(whole.update([0.0, 0.5, 0.5], 0.0), whole)
    assert_same(Statistics.of(ROWS, 1e-9 * weights).mean_log_p, whole.mean_log_p)
    assert_same(whole.log_likelihood(ALPHA), weights @ stats.dirichlet.logpdf(ROWS.T, ALPHA))


def test_keys_tie_parameters(float64):
    weights = np.random.default_rng(1).random((len(ROWS), 4))
    stacked = Statistics.of(ROWS, weights)
    assert_same(stacked, Statistics.stack([Statistics.of(ROWS, w) for w in weights.T]))
    tied = weights.copy()
    tied[:, [0, 2]] = weights[:, [0, 2]].sum(axis=1, keepdims=True)
    assert_same(stacked.pool(["a", None, "a", None]), Statistics.of(ROWS, tied))
    assert_same(
        jax.jit(Statistics.pool)(stacked, np.array([7, 1, 7, 3])), Statistics.of(ROWS, tied)
    )


def test_with_no_data_the_estimate_is_the_prior(float64):
    target = Statistics.empty(3).with_prior(ALPHA, 0.3).mean_log_p
    np.testing.assert_allclose(Dirichlet.from_mean_log(target).concentration, ALPHA, rtol=1e-13)


@pytest.mark.parametrize("alpha", [[np.nan, 2, 3], [-1, 2, 3], [0, 0, 0]])
def test_invalid_alphas_do_not_pass_for_pinned_ones(alpha):
    law = Dirichlet(alpha, validate_args=False)
    counts = DirichletMultinomial(alpha, 10, validate_args=False)
    assert np.isnan(law.log_prob([0, 0.4, 0.6]))
    assert np.isnan(law.mean_log).all()
    assert np.isnan(law.sample(jax.random.key(0))).all()
    assert np.isnan(Dirichlet([1, 2, 3]).cross_entropy(alpha))
    assert np.isnan(counts.log_prob([0, 4, 6]))


def test_missing_and_misshapen_points():
    assert np.isnan(Dirichlet([1, 2, 3]).log_prob_of_logs([np.nan, -1, -1]))
    counts = DirichletMultinomial([1, 2, 3], 10)
    assert np.isnan(counts.log_prob([np.nan, 4, 6]))
    with pytest.raises(ValueError, match="needs 3 parts"):
        counts.log_prob([10])
    with pytest.raises(ValueError, match="axis of parts"):
        DirichletMultinomial(1.0, 10)


def test_large_counts_keep_their_mass_in_float32():
    counts, alpha = [200_000, 300_000, 500_000], [1, 2, 3]
    exact = stats.dirichlet_multinomial.logpmf(counts, alpha, 10**6)
    assert DirichletMultinomial(alpha, 10**6).log_prob(counts) == pytest.approx(exact, abs=1e-4)
