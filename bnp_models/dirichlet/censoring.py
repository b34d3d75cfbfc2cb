"""The probability that several parts of a Dirichlet draw all fall below their detection limits.

Write the draw as independent Gamma(alpha_k) variables, and T for the sum of the detected ones.
A part goes undetected if it is below its limit times T, and given T those events are independent.
That leaves one integral, over log T, for any number of zeros.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import gammaln

_NUM_NODES = 160


def _series(a: Array, log_x: Array) -> Array:
    # Further out, the probability is 1 to within rounding.
    log_x = jnp.minimum(log_x, lax.stop_gradient(jnp.log(a + 9 * jnp.sqrt(a) + 40)))
    x, eps = jnp.exp(log_x), jnp.finfo(log_x.dtype).eps

    def add_term(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        n, term, total = carry
        term = term * x / (a + n)
        return n + 1, term, total + term

    start = jnp.ones((), x.dtype), jnp.ones_like(x), jnp.ones_like(x)
    total = lax.while_loop(lambda c: (c[1] > eps * c[2]).any(), add_term, start)[2]
    return a * log_x - x - gammaln(a + 1) + jnp.log(total)


@jax.custom_jvp
def _log_gamma_cdf(a: Array, log_x: Array) -> Array:
    """Differentiable in `a` alone. JAX's own underflows, and has no second derivative."""
    return _series(a, log_x)


@_log_gamma_cdf.defjvp
def _log_gamma_cdf_jvp(
    primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    a, log_x = primals
    value, slope = jax.jvp(lambda a: _series(a, log_x), (a,), (jnp.ones_like(a),))
    return value, slope * tangents[0]


def _nodes(total: Array, least: Array) -> tuple[Array, Array]:
    """Values of log T and their log weights: dense near the mode, and far into the left tail."""
    center, width = jnp.log1p(total), 2 / jnp.sqrt(1 + total)
    reach = 40 / total + 5 * width + center - jnp.log1p(least)
    t, step = jnp.linspace(-jnp.arcsinh(reach / width), jnp.arcsinh(5.0), _NUM_NODES, retstep=True)
    return center + width * jnp.sinh(t), jnp.log(step * width * jnp.cosh(t))


@jax.jit
def log_undetected(alpha: Array, detected: Array, limits: Array) -> Array:
    """For each row of `detected`, which holds zeros and ones."""
    sizes = detected @ alpha
    log_t, log_weights = _nodes(*lax.stop_gradient((alpha.sum(), sizes.min())))
    below = _log_gamma_cdf(alpha[:, None], jnp.log(limits)[:, None] + log_t)
    log_gamma = log_weights + sizes[:, None] * log_t - jnp.exp(log_t) - gammaln(sizes)[:, None]
    integrals = jax.nn.logsumexp(log_gamma + (1 - detected) @ below, axis=1)
    return jnp.where(detected.all(axis=1), 0.0, integrals)
