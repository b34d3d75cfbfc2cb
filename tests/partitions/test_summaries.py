import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnp_models.partitions import coclustering, expected_loss, least_squares_draw, point_estimate
from tests.enumeration import all_partitions

PARTITIONS = all_partitions(7)


def losses_by_pairs(candidates, draws, loss):
    one, other = (z[:, :, None] == z[:, None, :] for z in (candidates, draws))
    one, other = one[:, None], other[None]
    if loss == "binder":
        return (one != other).mean(axis=(1, 2, 3))
    return np.log2(one.sum(3) * other.sum(3) / (one & other).sum(3) ** 2).mean(axis=(1, 2))


def noisy_draws(rng, truth, num_draws, noise):
    shape = num_draws, len(truth)
    return np.where(rng.random(shape) < noise, rng.integers(truth.max() + 2, size=shape), truth)


@pytest.mark.parametrize("loss", ["vi", "binder"])
@given(seed=st.integers(0, 10**6), noise=st.floats(0, 0.6))
def test_the_search_finds_the_best_of_all_partitions(loss, seed, noise):
    rng = np.random.default_rng(seed)
    draws = noisy_draws(rng, rng.integers(3, size=7), 30, noise)
    found = point_estimate(draws, loss)
    best = losses_by_pairs(PARTITIONS, draws, loss).min()
    assert losses_by_pairs(found[None], draws, loss)[0] == pytest.approx(best, abs=1e-12)
    assert expected_loss(found, draws, loss) == pytest.approx(best, abs=1e-12)


def test_many_items_need_no_matrix_of_pairs():
    rng = np.random.default_rng(0)
    truth = np.arange(50_000) % 5
    draws = noisy_draws(rng, truth, 40, 0.1)
    tracemalloc.start()
    found = point_estimate(draws)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, truth)
    assert peak < len(truth) ** 2 / 10


def test_coclustering_counts_pairs_across_chains():
    z = np.random.default_rng(0).integers(4, size=(2, 30, 9))
    exact = (z[..., :, None] == z[..., None, :]).mean(axis=(0, 1))
    np.testing.assert_allclose(coclustering(z), exact)


def test_refusals():
    with pytest.raises(ValueError, match="past the limit of 20,000"):
        coclustering(np.zeros((1, 20_001), int))
    with pytest.raises(ValueError, match="There is no loss 'ari'"):
        point_estimate(np.zeros((2, 3), int), "ari")
    with pytest.raises(ValueError, match="non-negative integers"):
        point_estimate(np.ones((2, 3)))


def test_the_least_squares_draw_is_the_best_of_the_draws_under_binders_loss():
    draws = noisy_draws(np.random.default_rng(0), np.arange(9) % 3, 40, 0.4)
    found = losses_by_pairs(least_squares_draw(draws)[None], draws, "binder")[0]
    assert found == pytest.approx(losses_by_pairs(draws, draws, "binder").min())
