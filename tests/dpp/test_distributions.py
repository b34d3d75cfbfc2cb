import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.special import comb

from bnp_models.dpp import GaussianDPP, simulate_clusters
from bnp_models.dpp.covariances import InverseWishart, SharedAxes
from bnp_models.dpp.distributions import Covariances, GaussianRows, Weights
from bnp_models.dpp.randomness import log_gamma_draws
from bnp_models.dpp.spectrum import intensity_for, log_decay, log_det_i_plus_l
from tests.dpp.cases import REFERENCE_CASES, repulsion_of
from tests.monte_carlo import FALSE_ALARM, assert_frequencies, assert_mean

pytestmark = pytest.mark.usefixtures("float64")
KEY = jax.random.PRNGKey(0)


@pytest.mark.parametrize("case", REFERENCE_CASES[:2])
def test_reference_density_and_prior_on_k(case):
    X = np.array(case["X"])
    law = GaussianDPP(*repulsion_of(case), dimension=X.shape[1], max_points=20)
    expected = case["log_det_l_of_first_three_rows"] - np.log(
        6 * np.expm1(case["log_det_i_plus_l"])
    )
    assert float(law.log_prob(law.pack(X, 3))) == pytest.approx(expected, abs=1e-8)
    np.testing.assert_allclose(
        law.num_points_pmf()[1:15], case["prior_num_components_pmf_from_1"], atol=1e-8
    )


@pytest.mark.parametrize(
    ("theta", "intensity"), [(0.002, 20.0), (0.02, 30.0), (1.0, 3.0), (9.0, 1e8)]
)
@pytest.mark.parametrize("dimension", [1, 3])
def test_the_normaliser_from_faint_to_strong_repulsion(theta, intensity, dimension):
    log_b, levels = float(log_decay(theta, 1.0)), np.arange(100_000)
    eigenvalues = intensity * (-np.expm1(log_b)) ** dimension * np.exp(levels * log_b)
    expected = np.sum(comb(levels + dimension - 1, dimension - 1) * np.log1p(eigenvalues))
    assert float(log_det_i_plus_l(intensity, log_b, dimension)) == pytest.approx(expected, rel=1e-9)


def test_an_expected_number_of_components():
    law = GaussianDPP(2.0, 0.0, 1.0, intensity_for(5.5, 2.0, 1.0, 2), dimension=2, max_points=9)
    pmf = np.asarray(law.num_points_pmf())
    assert pmf @ np.arange(len(pmf)) == pytest.approx(5.5)


@pytest.mark.parametrize("theta", [1.5, 0.05])
def test_draws_follow_the_density(theta):
    law = GaussianDPP(theta, 0.7, 1.3, 3.5, dimension=2, max_points=20)
    points, live = map(np.asarray, law.unpack(law.sample(KEY, (3000,))))
    assert_frequencies(np.bincount(live.sum(axis=1), minlength=2048), law.num_points_pmf())

    # Given two points the density is p p (1 - correlation²), so their gap has a closed form.
    pairs = points[live.sum(axis=1) == 2][:, :2]
    free, kept = 4 * 1.3**2, 1 / (1 + 8 * 1.3**2 / theta**2)
    gaps = ((pairs[:, 0] - pairs[:, 1]) ** 2).sum(axis=1)
    assert_mean(gaps[None], free * (1 - kept**2) / (1 - kept))
    assert_mean(pairs.mean(axis=1)[None], 0.7)
    assert_mean((pairs.mean(axis=1)[None] - 0.7) ** 2, 1.3**2 / 2)


def test_running_out_of_room_is_reported():
    with pytest.warns(RuntimeWarning, match="ran out of room"):
        GaussianDPP(1.0, 0.0, 1.0, 100.0, dimension=1, max_points=3).sample(KEY)


@pytest.mark.parametrize("shape", [0.05, 1.0, 400.0])
def test_gamma_draws(shape):
    draws = np.exp(log_gamma_draws(KEY, jnp.full(50_000, shape)))
    assert stats.kstest(draws, stats.gamma(shape).cdf).pvalue > FALSE_ALARM


def test_component_densities_match_scipy():
    scale, live = np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([True, True, False])
    covariances = stats.invwishart(5, scale).rvs(3, random_state=0)
    law = Covariances(InverseWishart(5.0, scale), live, 2)
    expected = sum(stats.invwishart(5, scale).logpdf(c) for c in covariances[:2])
    assert float(law.log_prob(covariances)) == pytest.approx(expected)
    weights = np.array([0.3, 0.7, 0.0])
    assert float(Weights(2.5, live).log_prob(weights)) == pytest.approx(
        stats.beta(2.5, 2.5).logpdf(0.3)
    )
    rows = np.array([[0.3, -1.0], [np.nan, 2.0], [np.nan, np.nan]])
    expected = stats.multivariate_normal([1, 1], covariances[0]).logpdf(rows[0])
    expected += stats.norm(1, np.sqrt(covariances[1, 1, 1])).logpdf(2.0)
    assert float(GaussianRows(np.ones((3, 2)), covariances).log_prob(rows)) == pytest.approx(
        expected
    )


AXES = np.array([[0.6, -0.8], [0.8, 0.6]])


@pytest.mark.parametrize(
    "prior",
    [
        InverseWishart(jnp.array(6.0), np.array([[2.0, 0.5], [0.5, 1.0]])),
        SharedAxes(2.5, 1.2, AXES),
    ],
)
def test_the_marginal_is_the_mean_likelihood_under_draws_of_the_prior(prior):
    rows, count = np.array([[0.3, -0.5], [0.9, 0.2], [-0.4, 0.1]]), 50_000
    draws = np.asarray(prior.draw(KEY, jnp.zeros((count, 2, 2)), jnp.zeros(count)))
    squares = np.einsum("kij,ij->k", np.linalg.inv(draws), rows.T @ rows)
    log_likelihoods = -(squares + 3 * np.linalg.slogdet(2 * np.pi * draws)[1]) / 2
    assert_mean(
        np.exp(log_likelihoods - prior.log_marginal(rows.T @ rows, jnp.array(3.0)))[None], 1
    )


def test_simulated_clusters():
    covariance = np.array([[2.0, 1.0], [1.0, 1.0]])
    X, labels = simulate_clusters([3, 20_000], [[9, 9], [1, -1]], [np.eye(2), covariance])
    residuals = X[labels == 1] - [1, -1]
    assert_mean(residuals[None], 0)
    assert_mean((residuals[:, :, None] * residuals[:, None])[None], covariance)
