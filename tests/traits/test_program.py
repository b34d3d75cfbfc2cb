import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.infer import Predictive
from numpyro.infer.util import log_density
from scipy import stats

from bnp_models.traits import Prior, model
from tests.monte_carlo import assert_mean
from tests.traits import exact

KEY = jax.random.PRNGKey(0)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("unseen", [True, False])
def test_log_density(unseen):
    z, values = np.array([0, 0, 1, 2, 0, 1]), {"a": 0.4, "b": 2.0, "r": 1.5}
    prior = Prior(rate=6.0, a=dist.Gamma(2.0, 3.0), b=2.0, r=1.5, concentration=0.7, discount=0.3)
    options = {"prior": prior, "unseen": unseen}
    density = log_density(model, (exact.COUNTS,), options, {"z": z, "a": 0.4})[0]
    rate = 6.0 if unseen else None
    expected = exact.log_joint("negative_binomial", exact.COUNTS, z, 0.7, 0.3, rate=rate, **values)
    assert density == pytest.approx(expected + stats.gamma.logpdf(0.4, 2, scale=1 / 3))


def test_simulated_traits_seen_and_unseen_number_poisson_rate():
    prior = Prior(rate=9.0, a=0.3, b=2.0)
    draws = Predictive(model, num_samples=5000)(KEY, prior=prior, num_subjects=4, max_traits=30)
    total = np.asarray(draws["counts"]).any(axis=1).sum(axis=1) + draws["num_unseen"]
    assert_mean(total[None], 9)
    assert_mean((total[None] - 9) ** 2, 9)
    assert_mean(draws["num_clusters"][None], 1 + 1 / 2 + 1 / 3 + 1 / 4)
    assert not draws["overflow"].any()


def test_the_vague_default_priors_simulate_in_float32():
    draws = Predictive(model, num_samples=1000)(
        KEY, prior=Prior(rate=5.0), groups=list("aabbc"), max_traits=25
    )
    assert set(np.unique(draws["counts"])) == {0, 1}
    assert np.all((draws["num_unseen"] >= 0) & (draws["num_unseen"] < 25))
    assert not draws["counts"].any(axis=(1, 2)).all()


def test_a_table_that_ran_out_of_room_is_marked():
    simulate = Predictive(model, num_samples=20)
    with pytest.warns(RuntimeWarning, match="Raise `max_traits`"):
        draws = jax.block_until_ready(
            simulate(KEY, prior=Prior(rate=90.0, a=1.0, b=1.0), num_subjects=4, max_traits=5)
        )
    assert draws["overflow"].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_subjects": 3}, "`num_subjects` and `max_traits`"),
        ({"num_subjects": 3, "max_traits": 9}, r"Give Prior\(rate=...\)"),
        ({"num_subjects": 3, "max_traits": 9, "groups": [0, 1]}, "2 group labels for 3 rows"),
    ],
)
def test_simulation_needs_sizes_and_a_rate(options, message):
    with pytest.raises(ValueError, match=message):
        model(**options)


def test_the_papers_prior_has_its_moments():
    rate = Prior.paper(44).rate
    assert rate.mean == pytest.approx(66)
    assert rate.mean + rate.variance == pytest.approx(660)
