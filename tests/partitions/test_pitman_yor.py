import jax
import numpy as np
import pytest

from bnp_models.partitions import PitmanYor
from tests.enumeration import all_partitions, count_partitions, log_pitman_yor
from tests.monte_carlo import assert_frequencies

pytestmark = pytest.mark.usefixtures("float64")
PARAMETERS = [(1.0, 0.0), (0.7, 0.3), (-0.2, 0.6), (0.0, 0.5)]
PARTITIONS = all_partitions(5)


@pytest.mark.parametrize("parameters", PARAMETERS)
def test_log_prob_is_the_seating_probability_under_any_labels(parameters):
    law = PitmanYor(*parameters, num_items=5)
    exact = [log_pitman_yor(z, *parameters) for z in PARTITIONS]
    np.testing.assert_allclose(law.log_prob(PARTITIONS), exact, rtol=1e-12)
    np.testing.assert_allclose(law.log_prob(100 - 7 * PARTITIONS), exact, rtol=1e-12)
    assert np.exp(law.log_prob(PARTITIONS)).sum() == pytest.approx(1)


@pytest.mark.parametrize("parameters", PARAMETERS)
def test_sample_follows_log_prob(parameters):
    law = PitmanYor(*parameters, num_items=5)
    draws = law.sample(jax.random.key(0), (50_000,))
    assert_frequencies(count_partitions(draws, PARTITIONS), np.exp(law.log_prob(PARTITIONS)))


def test_batches_jit_and_gradient():
    law = PitmanYor(np.array([0.5, 2.0]), 0.1, num_items=4)
    draws = jax.jit(lambda law: law.sample(jax.random.key(0), (3,)))(law)
    assert draws.shape == (3, 2, 4)
    assert law.log_prob(draws).shape == (3, 2)
    slope = jax.grad(lambda c: PitmanYor(c, num_items=3).log_prob(np.array([0, 0, 1])))(2.0)
    assert slope == pytest.approx(1 / 2 - 1 / 3 - 1 / 4)


@pytest.mark.parametrize("parameters", [(0.0, 0.0), (1.0, 1.0), (1.0, -0.1), (-0.5, 0.3)])
def test_invalid_parameters(parameters):
    with pytest.raises(ValueError, match="concentration > -discount"):
        PitmanYor(*parameters, num_items=3)
