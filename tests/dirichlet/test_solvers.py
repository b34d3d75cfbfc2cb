import json
from pathlib import Path

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma, polygamma

from bnp_models.dirichlet import mpe, solve

CASES = json.loads(Path(__file__).with_name("dirichlet_mle.json").read_text())
EPS = np.finfo(float).eps
pytestmark = pytest.mark.xdist_group("dirichlet solvers")


def error(found, case):
    return np.abs(np.asarray(found.alpha) / case["alpha"] - 1).max()


def information(alpha):
    return np.diag(polygamma(1, alpha)) - polygamma(1, np.sum(alpha))


def test_every_method_against_fifty_digit_roots(float64):
    found = {
        method: [solve(case["mean_log_p"], method) for case in CASES]
        for method in ("newton", "mpe", "fixed_point")
    }
    for case, newton, extrapolated, plain in zip(CASES, *found.values(), strict=True):
        assert newton.converged
        assert error(newton, case) <= 10 * EPS * case["condition"], case["name"]
        assert extrapolated.converged
        assert error(extrapolated, case) <= 1e-6, case["name"]
        assert bool(plain.converged) == (error(plain, case) <= 1e-6), case["name"]
        assert plain.newton_steps == 0
    calls = {method: np.median([s.iterations for s in found[method]]) for method in found}
    assert calls["mpe"] < calls["fixed_point"] / 20
    for case, extrapolated in zip(CASES, found["mpe"], strict=True):
        assert extrapolated.newton_steps == 0 or sum(case["alpha"]) > 1e5


def test_float32_converges_only_where_it_can():
    for case in (case for case in CASES if len(case["alpha"]) < 4):
        found = solve(case["mean_log_p"])
        assert found.alpha.dtype == np.float32
        assert error(found, case) <= 2e-3 or not found.converged
        assert found.converged or np.finfo(np.float32).eps * case["condition"] > 1e-3


@given(
    num_parts=st.sampled_from([2, 3, 50, 1000]),
    log_total=st.floats(-2, 7),
    log_spread=st.floats(0, 6),
    seed=st.integers(0, 1000),
)
def test_the_root_is_found_at_any_scale(num_parts, log_total, log_spread, seed):
    shares = 10 ** np.random.default_rng(seed).uniform(0, log_spread, num_parts)
    alpha = 10**log_total * shares / shares.sum()
    with mpmath.workdps(30):
        whole = mpmath.digamma(mpmath.fsum(alpha))
        target = [float(mpmath.digamma(a) - whole) for a in alpha]
    with jax.enable_x64(True):
        for method in ("newton", "mpe"):
            found = solve(target, method)
            assert found.converged
            np.testing.assert_allclose(found.alpha, alpha, rtol=1e-6)


@pytest.mark.parametrize("method", ["newton", "mpe", "fixed_point"])
def test_batches_and_implicit_derivatives(float64, method):
    alpha = np.array([[0.3, 1.0, 2.0], [4.0, 9.0, 0.1]])
    target = digamma(alpha) - digamma(alpha.sum(axis=1, keepdims=True))
    jacobians = jax.jit(jax.vmap(jax.jacrev(lambda m: solve(m, method).alpha)))(target)
    np.testing.assert_allclose(jacobians, np.linalg.inv([*map(information, alpha)]), rtol=1e-5)


def test_second_derivatives_match_differences(float64):
    target, shift = np.array([-2.0, -1.5, -0.9]), 1e-5 * np.eye(3)
    gradients = [
        [np.linalg.inv(information(solve(target + sign * h).alpha))[0] for h in shift]
        for sign in (1, -1)
    ]
    hessian = jax.jit(jax.hessian(lambda m: solve(m).alpha[0]))(target)
    np.testing.assert_allclose(hessian, np.subtract(*gradients) / 2e-5, rtol=1e-6)


@pytest.mark.parametrize("method", ["newton", "mpe", "fixed_point"])
def test_failure_is_reported(float64, method):
    for target in ([-0.1, -0.2, -3.0], np.log([0.5, 0.25, 0.25]), [-np.inf, -1, -1], [np.nan] * 3):
        found = solve(target, method)
        assert not found.converged
    cut_short = solve([-9.0, -3.0, -0.1], method, max_iterations=1)
    assert not cut_short.converged
    assert cut_short.iterations <= 1


def test_a_far_start_reaches_the_root(float64):
    case = next(case for case in CASES if case["name"] == "K3_s100_r1")
    for start in ([1e-4] * 3, [1e6, 1e-3, 1.0]):
        assert error(solve(case["mean_log_p"], start=np.array(start)), case) < 1e-10


def test_bad_arguments():
    with pytest.raises(ValueError, match="no method 'nweton'"):
        solve([-1, -1], "nweton")
    with pytest.raises(ValueError, match="two or more parts"):
        solve([-1])


def test_mpe_is_exact_for_a_linear_map_and_differentiates(float64):
    matrix, offset = np.array([[0.999, 0.0], [0.3, -0.5]]), np.array([1.0, 2.0])
    inverse = np.linalg.inv(np.eye(2) - matrix)

    def root(offset):
        found = mpe(lambda x: {"x": matrix @ x["x"] + offset}, {"x": np.zeros(2)})
        return found.value["x"], found

    jacobians, found = jax.jit(jax.vmap(jax.jacrev(root, has_aux=True)))(offset[None])
    np.testing.assert_allclose(found.value["x"][0], inverse @ offset, rtol=1e-8)
    np.testing.assert_allclose(jacobians[0], inverse, rtol=1e-9, atol=1e-12)
    assert found.converged.all()
    one_cycle = mpe(lambda x: matrix @ x + offset, np.zeros(2), max_iterations=4)
    np.testing.assert_allclose(one_cycle.value, inverse @ offset, rtol=1e-8)


@pytest.mark.parametrize("f", [lambda x: x + 1e-12, lambda x: jnp.exp(x)])
def test_mpe_does_not_mistake_small_steps_or_divergence_for_a_root(float64, f):
    found = mpe(f, 0.0, max_iterations=60)
    assert not found.converged
    assert found.iterations <= 60
