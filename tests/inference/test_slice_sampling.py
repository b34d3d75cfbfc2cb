import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bnp_models.inference.slice_sampling import adapt_axes, initial_axes, slice_update
from tests.monte_carlo import assert_mean


@pytest.mark.usefixtures("float64")
def test_a_narrow_distant_ridge_needs_no_tuning():
    center, factor = np.array([12.0, -5.0]), np.array([[3.0, 0.0], [2.0, 0.01]])

    def log_density(x):
        return -0.5 * jnp.sum((np.linalg.inv(factor) @ (x - center)) ** 2), ()

    def step(carry, i):
        x, axes = carry
        x, _ = slice_update(jax.random.key(i), x, log_density, axes, 0, 2)
        return (x, jax.lax.cond(i < 1000, lambda: adapt_axes(axes, x, i), lambda: axes)), x

    draws = jax.lax.scan(step, (jnp.zeros(2), initial_axes(2)), jnp.arange(21_000))[1][1000:]
    white = np.linalg.solve(factor, (draws - center).T).T
    assert_mean(white[None], 0)
    assert_mean(white[None] ** 2, 1)
    assert all(np.corrcoef(x[1:], x[:-1])[0, 1] < 0.5 for x in white.T)
