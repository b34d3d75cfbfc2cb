"""NumPyro's Dirichlet and Dirichlet-multinomial, made right at the edges and at every scale."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.scipy.special import gammaln
from jax.typing import ArrayLike
from numpyro.distributions import constraints

from bnp_models.dirichlet import family
from bnp_models.dirichlet.solvers import solve
from bnp_models.numerics import as_float, log_rising

# How far from 1 a point's sum may be. It admits float32 data, and no rounded table.
_SUM_TOLERANCE = 1e-5
_NONNEGATIVE_VECTOR = constraints.independent(constraints.nonnegative, 1)


@jax.jit
def _log_prob_of_logs(alpha: Array, log_x: Array) -> Array:
    log_sum = jax.nn.logsumexp(log_x, axis=-1, keepdims=True)
    on_simplex = jnp.abs(log_sum) <= _SUM_TOLERANCE
    closed = jnp.where(on_simplex, log_x - log_sum, -jnp.log(log_x.shape[-1]))
    outside = jnp.where(jnp.isnan(log_x).any(axis=-1), jnp.nan, -jnp.inf)
    return jnp.where(on_simplex[..., 0], family.log_density(alpha, closed), outside)


@jax.jit
def _log_prob(alpha: Array, x: Array) -> Array:
    log_x = jnp.where(x > 0, jnp.log(jnp.where(x > 0, x, 1.0)), -jnp.inf)
    inside = jnp.where((x < 0).any(axis=-1), -jnp.inf, _log_prob_of_logs(alpha, log_x))
    return jnp.where(jnp.isnan(x).any(axis=-1), jnp.nan, inside)


@jax.jit
def _cross_entropy(alpha: Array, other: Array) -> Array:
    # The other's log density is linear in log x, so take it at the mean and correct by the gap.
    free = alpha > 0
    safe = jnp.where(free, alpha, 1.0)
    log_mean = jnp.where(free, jnp.log(safe / family.total_of(alpha)), -jnp.inf)
    correction = jnp.where(free, (other - 1) * family.jensen_gap(alpha), 0.0).sum(axis=-1)
    same_support = (free == (other > 0)).all(axis=-1)
    value = jnp.where(same_support, correction - family.log_density(other, log_mean), jnp.inf)
    return family.if_valid(alpha, family.if_valid(other, value[..., None]))[..., 0]


def _as_points(law: dist.Distribution, value: Any) -> Array:
    points = as_float(value)
    if points.shape[-1:] != law.event_shape:
        raise ValueError(
            f"A point needs {law.event_shape[0]} parts, but the shape is {points.shape}."
        )
    return points


class Dirichlet(dist.Dirichlet):
    """The Dirichlet distribution, on the closed simplex.

    At a zero coordinate the density is 0, finite or infinite as that alpha is above, at or below 1.
    An alpha of 0 pins its coordinate at 0. Off the simplex the log density is -inf.

    Examples:
        >>> print(f"{Dirichlet([1, 2, 3]).log_prob([0, 0.4, 0.6]):.4f}")
        2.1564
    """

    arg_constraints = {"concentration": _NONNEGATIVE_VECTOR}  # noqa: RUF012

    def __init__(self, concentration: Any, *, validate_args: bool | None = None) -> None:
        super().__init__(as_float(concentration), validate_args=validate_args)

    @classmethod
    def from_mean_log(cls, mean_log_p: ArrayLike, method: str = "newton") -> Self:
        """The Dirichlet with this E log x, differentiably. Its alpha is NaN if none is found."""
        found = solve(mean_log_p, method)
        return cls(jnp.where(found.converged[..., None], found.alpha, jnp.nan), validate_args=False)

    def sample_logs(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        """Draws of log x. With alphas below about 0.01 (0.1 in float32), x itself underflows."""
        free = self.concentration > 0
        alpha = jnp.where(free, self.concentration, 1.0)
        gammas = jax.random.loggamma(key, alpha, self.shape(sample_shape))
        logs = jax.nn.log_softmax(jnp.where(free, gammas, -jnp.inf))
        return family.if_valid(self.concentration, logs)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        """Rows of proportions."""
        return jnp.exp(self.sample_logs(key, sample_shape))

    def log_prob(self, value: Any) -> Array:
        """The log density. At a zero it is -inf, finite or inf as alpha is above, at or below 1."""
        return _log_prob(self.concentration, _as_points(self, value))

    def log_prob_of_logs(self, log_value: Any) -> Array:
        """`log_prob(exp(log_value))`, without the underflow."""
        return _log_prob_of_logs(self.concentration, _as_points(self, log_value))

    def stacked_log_prob(self, value: Any) -> Array:
        """Every point under every member of the batch: rows by components, for a mixture."""
        return self.log_prob(jnp.expand_dims(as_float(value), range(-len(self.shape()), -1)))

    @property
    def mean_log(self) -> Array:
        """E log x, which `solve` inverts."""
        return family.if_valid(self.concentration, family.expected_log(self.concentration))

    def entropy(self) -> Array:
        return self.cross_entropy(self)

    def cross_entropy(self, other: Any) -> Array:
        """-E log other(x). `other` is a Dirichlet, its alphas, or one alpha for a symmetric one."""
        alpha = as_float(other.concentration if isinstance(other, dist.Dirichlet) else other)
        return _cross_entropy(*jnp.broadcast_arrays(self.concentration, alpha))

    def kl_divergence(self, other: Any) -> Array:
        """KL(self || other), with `other` as for `cross_entropy`."""
        return self.cross_entropy(other) - self.entropy()

    def score(self, value: Any) -> Array:
        """The gradient of `log_prob` in alpha, and 0 for a pinned part."""
        scores = jnp.log(_as_points(self, value)) - self.mean_log
        return jnp.where(self.concentration > 0, scores, 0.0)

    def fisher_information(self) -> Array:
        """The covariance of `score`: diag(ψ'(alpha)) - ψ'(Σ alpha), and 0 for a pinned part."""
        free = self.concentration > 0
        matrix = family.fisher_information(self.concentration).matrix()
        return jnp.where(free[..., None] & free[..., None, :], matrix, 0.0)


@dist.kl_divergence.register(Dirichlet, Dirichlet)
@dist.kl_divergence.register(Dirichlet, dist.Dirichlet)
@dist.kl_divergence.register(dist.Dirichlet, Dirichlet)
def _kl_divergence(p: dist.Dirichlet, q: dist.Dirichlet) -> Array:
    return Dirichlet(p.concentration, validate_args=False).kl_divergence(q)


def _log_multisets(a: Array, x: Array) -> Array:
    """log Γ(a + x) / (Γ(a) x!), in terms that grow with the smaller of the two."""
    many = x > a
    rising = log_rising(jnp.where(many, x + 1, a), jnp.where(many, a, x))
    return rising - gammaln(jnp.where(many, a, x + 1)) - jnp.where(many, jnp.log(a + x), 0.0)


@jax.jit
def _log_mass(alpha: Array, counts: Array, total_count: Array) -> Array:
    valid = (counts >= 0) & (counts % 1 == 0) & ((alpha > 0) | (counts == 0))
    x = jnp.where(valid, counts, 0.0)
    parts = _log_multisets(jnp.where(alpha > 0, alpha, 1.0), x)
    whole = _log_multisets(alpha.sum(axis=-1), total_count)
    possible = valid.all(axis=-1) & (counts.sum(axis=-1) == total_count)
    impossible = jnp.where(jnp.isnan(counts).any(axis=-1), jnp.nan, -jnp.inf)
    mass = jnp.where(possible, parts.sum(axis=-1) - whole, impossible)
    return family.if_valid(alpha, mass[..., None])[..., 0]


class DirichletMultinomial(dist.Distribution):
    """Multinomial counts with Dirichlet probabilities. An alpha of 0 pins its count at 0."""

    arg_constraints = {  # noqa: RUF012
        "concentration": _NONNEGATIVE_VECTOR,
        "total_count": constraints.nonnegative_integer,
    }

    def __init__(
        self, concentration: Any, total_count: Any = 1, *, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.total_count = as_float(concentration), jnp.asarray(total_count)
        if not self.concentration.ndim:
            raise ValueError("`concentration` needs an axis of parts.")
        *batch, num_parts = self.concentration.shape
        shape = jnp.broadcast_shapes(tuple(batch), self.total_count.shape)
        super().__init__(shape, (num_parts,), validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def _probabilities(self) -> Dirichlet:
        return Dirichlet(jnp.broadcast_to(self.concentration, self.shape()), validate_args=False)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        """Rows of counts."""
        first, second = jax.random.split(key)
        probabilities = self._probabilities.sample(first, sample_shape)
        totals = jnp.broadcast_to(as_float(self.total_count), probabilities.shape[:-1])
        return jax.random.multinomial(second, totals, probabilities).astype(int)

    def log_prob(self, value: Any) -> Array:
        """The log probability of each row of counts."""
        return _log_mass(self.concentration, _as_points(self, value), as_float(self.total_count))

    @property
    def mean(self) -> Array:
        return self.total_count[..., None] * self._probabilities.mean

    @property
    def variance(self) -> Array:
        n = self.total_count[..., None]
        return n * (n + family.total_of(self.concentration)) * self._probabilities.variance
