"""The alpha whose E log x is given: the maximum-likelihood estimate from the mean of the logs."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bnp_models.dirichlet.extrapolation import extrapolate
from bnp_models.dirichlet.family import expected_log, fisher_information
from bnp_models.messages import check_choice
from bnp_models.numerics import as_float, digamma, inverse_digamma, rough_inverse_digamma

# Each method's default limit on iterations.
METHODS = {"newton": 100, "mpe": 1000, "fixed_point": 10_000}
_WINDOW = 2
# MPE has stalled after this many cycles that came no nearer.
_MAX_SETBACKS = 3


class Solution(NamedTuple):
    """The result of `solve`, with the input's batch axes.

    Attributes:
        alpha: The estimate. It is NaN if none exists.
        converged: Whether `error` is within the tolerance.
        iterations: Calls of the fixed-point map, plus Newton steps.
        newton_steps: How many of those were Newton's. MPE ends with some if it stalls.
        error: The estimated relative error of the worst part, rounding included.
    """

    alpha: Array
    converged: Array
    iterations: Array
    newton_steps: Array
    error: Array


class _Iterate(NamedTuple):
    """`step` is Newton's, relative to alpha. `noise` is how much of it may be rounding."""

    alpha: Array
    step: Array
    noise: Array

    @property
    def distance(self) -> Array:
        return jnp.abs(self.step).max()


def advance(alpha: Array, step: Array) -> Array:
    """Take a relative step. One downwards is taken in 1 / alpha, and so never crosses zero."""
    return jnp.where(step > 0, alpha * (1 + step), alpha / (1 - step))


def _assess(alpha: Array, mean_log_p: Array) -> _Iterate:
    information = fisher_information(alpha)
    step = information.solve(mean_log_p - expected_log(alpha)) / alpha
    # The inverse information has positive entries, so this bounds the effect of rounding.
    rounding = jnp.finfo(alpha.dtype).eps * (2 + jnp.abs(mean_log_p) + 1 / alpha.sum())
    return _Iterate(alpha, step, (information.solve(rounding) / alpha).max())


def _rough_alpha(mean_log_p: Array) -> Array:
    total = (len(mean_log_p) - 1) / (-2 * jax.nn.logsumexp(mean_log_p))
    alpha = rough_inverse_digamma(mean_log_p + digamma(total).value)
    return jnp.where((total > 0) & (total < jnp.inf) & (alpha > 0).all(), alpha, jnp.nan)


def _fixed_point_map(mean_log_p: Array) -> Callable[[Array], Array]:
    return lambda alpha: inverse_digamma(mean_log_p + digamma(alpha.sum()).value)


def _mpe_cycle(alpha: Array, mean_log_p: Array) -> Array:
    f = _fixed_point_map(mean_log_p)
    # In logs, every extrapolate is positive. One is trusted for a factor of e at most.
    last, limit = extrapolate(lambda x: jnp.log(f(alpha * jnp.exp(x)) / alpha), 0 * alpha, _WINDOW)
    leap = jnp.nan_to_num(limit - last, posinf=0.0, neginf=0.0)
    return alpha * jnp.exp(last + leap / jnp.maximum(1.0, jnp.abs(leap).max()))


def _iterate_map(
    state: _Iterate, mean_log_p: Array, goal: Array, limit: Array, accelerate: bool
) -> tuple[_Iterate, Array, Array]:
    """The last iterate, the number of map calls, and whether extrapolation stalled."""
    cost = _WINDOW + 1 if accelerate else 1

    def improve(carry: tuple[_Iterate, Array, Array]) -> tuple[_Iterate, Array, Array]:
        old, calls, setbacks = carry
        if not accelerate:
            return _assess(_fixed_point_map(mean_log_p)(old.alpha), mean_log_p), calls + 1, setbacks
        new = _assess(_mpe_cycle(old.alpha, mean_log_p), mean_log_p)
        return new, calls + cost, setbacks + (new.distance > 0.99 * old.distance)

    def unfinished(carry: tuple[_Iterate, Array, Array]) -> Array:
        # The map's own steps are tiny at a high concentration, so it is judged by Newton's.
        state, calls, setbacks = carry
        far = state.distance > jnp.maximum(state.noise, goal)
        return far & (calls + cost <= limit) & (setbacks < _MAX_SETBACKS)

    end, calls, setbacks = lax.while_loop(unfinished, improve, (state, jnp.int32(0), jnp.int32(0)))
    return end, calls, setbacks == _MAX_SETBACKS


def _iterate_newton(alpha: Array, mean_log_p: Array, limit: Array) -> tuple[_Iterate, Array]:
    """To full precision: the last step taken is one that rounding could explain."""

    def improve(carry: tuple[_Iterate, Array, Array]) -> tuple[_Iterate, Array, Array]:
        old, steps, _ = carry
        new = _assess(advance(old.alpha, old.step), mean_log_p)
        return new, steps + 1, (old.distance > 16 * old.noise) & jnp.isfinite(new.distance)

    # An empty first step assesses the start, so that the assessment is compiled only once.
    start = _Iterate(alpha, 0 * alpha, -jnp.ones_like(alpha[0])), jnp.int32(-1), jnp.array(True)
    return lax.while_loop(lambda carry: carry[2] & (carry[1] < limit), improve, start)[:2]


def _solve_one(
    mean_log_p: Array, start: Array, tolerance: Array, limit: Array, method: str
) -> Solution:
    rough = _rough_alpha(mean_log_p)
    alpha = jnp.where(jnp.isnan(start) | jnp.isnan(rough), rough, start)
    calls = steps = jnp.int32(0)
    if method != "newton":
        state = _assess(alpha, mean_log_p)
        goal = tolerance / 2 - state.noise
        state, calls, stalled = _iterate_map(state, mean_log_p, goal, limit, method == "mpe")
        alpha, limit = state.alpha, jnp.where(stalled, limit - calls, 0)
    if method != "fixed_point":
        state, steps = _iterate_newton(alpha, mean_log_p, limit)
    error = state.distance + state.noise
    return Solution(state.alpha, error <= tolerance, calls + steps, steps, error)


@jax.custom_jvp
def _implicit(alpha: Array, mean_log_p: Array) -> Array:
    """The root `alpha`, as a function of `mean_log_p`."""
    return alpha


@_implicit.defjvp
def _implicit_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    alpha = _implicit(*primals)
    return alpha, fisher_information(alpha).solve(tangents[1])


@partial(jax.jit, static_argnames="method")
def _solve(
    mean_log_p: Array, start: Array, tolerance: Array, max_iterations: Array, method: str
) -> Solution:
    one = partial(_solve_one, tolerance=tolerance, limit=max_iterations, method=method)
    inputs = lax.stop_gradient(jnp.broadcast_arrays(mean_log_p, start))
    found = Solution(*jnp.vectorize(one, signature="(k),(k)->(k),(),(),(),()")(*inputs))
    return found._replace(
        alpha=_implicit(found.alpha, jnp.broadcast_to(mean_log_p, inputs[0].shape))
    )


def check_method(method: str) -> None:
    check_choice("method", method, METHODS)


def solve(
    mean_log_p: ArrayLike,
    method: str = "newton",
    *,
    start: ArrayLike | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
) -> Solution:
    """Solve ψ(alpha) - ψ(Σ alpha) = mean_log_p, which has a root if Σ exp(mean_log_p) < 1.

    It works under `jit` and `vmap`, and derivatives of any order are implicit.

    Args:
        mean_log_p: The mean of the logs of the proportions, with any leading batch axes.
        method: "newton", "mpe" or "fixed_point".
        start: The first iterate. By default a closed-form approximation.
        tolerance: The relative error that counts as converged. By default 1e-6 in float64 and
            1e-3 in float32.
        max_iterations: By default 100 Newton steps, 1,000 map calls for MPE or 10,000 without it.

    Examples:
        >>> solve([-2.2833333, -1.2833333, -0.7833333]).alpha.round(2).tolist()
        [1.0, 2.0, 3.0]
    """
    check_method(method)
    target = as_float(mean_log_p)
    if target.ndim == 0 or target.shape[-1] < 2:
        raise ValueError(
            f"`mean_log_p` needs two or more parts on its last axis, got shape {target.shape}."
        )
    if tolerance is None:
        tolerance = 1e-6 if target.dtype == jnp.float64 else 1e-3
    limit = METHODS[method] if max_iterations is None else max_iterations
    return _solve(target, jnp.nan if start is None else as_float(start), tolerance, limit, method)
