import jax
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma

from bnp_models.numerics import log_beta_ratio, log_rising

mpmath.mp.dps = 60
positive = st.floats(-12, 7).map(lambda exponent: float(np.float32(10**exponent)))
count = st.sampled_from([0.0, 1.0, 2.0, 7.0, 8.0]) | positive


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(x=positive, n=count)
def test_log_rising_is_accurate_at_every_scale(dtype, x, n):
    exact = float(mpmath.loggamma(mpmath.mpf(x) + n) - mpmath.loggamma(x))
    with jax.enable_x64(dtype is np.float64):
        value = np.asarray(log_rising(x, n))
    assert value.dtype == dtype
    assert abs(value - exact) <= 64 * np.finfo(dtype).eps * (1 + abs(exact))


@given(a=positive, b=positive, m=count, f=count)
def test_log_beta_ratio_is_accurate_at_every_scale(a, b, m, f):
    def log_beta(p, q):
        return mpmath.loggamma(p) + mpmath.loggamma(q) - mpmath.loggamma(p + q)

    x, y = mpmath.mpf(a), mpmath.mpf(b)
    exact = float(log_beta(x + m, y + f) - log_beta(x, y))
    # What is left to cancel follows the smaller of the counts and parameters, not the largest.
    scale = 1 + abs(exact) + min(m, f) + min(a if m <= f else b, max(m, f))
    with jax.enable_x64(True):
        assert abs(float(log_beta_ratio(a, b, m, f)) - exact) <= 1e-13 * scale


def test_a_large_group_keeps_its_miss_probability_in_float32():
    exact = float(mpmath.log(mpmath.beta(0.1, 1e6 + 2) / mpmath.beta(0.1, 2)))
    assert log_beta_ratio(0.1, 2.0, 0.0, 1e6) == pytest.approx(exact, rel=1e-5)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(("a", "b", "m", "f"), [(0.3, 2, 0, 5), (2, 9, 4, 2), (3, 1, 3, 3)])
def test_gradient(a, b, m, f):
    both = digamma(a + b) - digamma(a + b + m + f)
    exact = digamma(a + m) - digamma(a) + both, digamma(b + f) - digamma(b) + both
    gradient = jax.grad(log_beta_ratio, (0, 1))(float(a), float(b), m, f)
    np.testing.assert_allclose(gradient, exact, rtol=1e-11)
