import jax
import numpy as np
import pytest

from bnp_models.logarithms import log, log1p

pytestmark = pytest.mark.usefixtures("float64")
BOTH = pytest.mark.parametrize(("ours", "theirs"), [(log, np.log), (log1p, np.log1p)])


@BOTH
def test_accuracy_and_gradient(ours, theirs):
    rng = np.random.default_rng(0)
    x = np.concatenate([np.exp(rng.uniform(-700, 700, 10_000)), rng.uniform(0.4, 2.5, 10_000)])
    np.testing.assert_allclose(ours(x), theirs(x), rtol=4 * np.finfo(float).eps)
    slopes = jax.grad(lambda x: ours(x).sum())(x)
    np.testing.assert_allclose(slopes, 1 / (x + (theirs is np.log1p)))


@BOTH
def test_edges(ours, theirs):
    x = np.array([-np.inf, -2, -1, -0.3, 0, 1, np.inf, np.nan])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(ours(x), theirs(x))
