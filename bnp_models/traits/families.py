"""How a subject's count of a trait depends on its group's parameter, theta."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike

from bnp_models.inference.hyperparameters import Hyperparameter
from bnp_models.logarithms import log
from bnp_models.messages import check_choice
from bnp_models.numerics import as_float, log_beta_ratio, log_rising
from bnp_models.pytrees import register_attributes


class Family(ABC):
    """A count distribution P(x; theta) with a conjugate prior H on theta.

    A family is a dataclass of positive hyperparameters, named from `a`, `b` and `r`. The data of
    a group must bear on theta only through `total`, a trait's count summed over the group, and
    `size`, the number of subjects. Methods broadcast, and must work under `jit`.
    """

    max_count: ClassVar[float] = math.inf

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        register_attributes(cls)

    @staticmethod
    @abstractmethod
    def default_prior() -> dict[str, Hyperparameter]:
        """A prior or a fixed value for each of the family's hyperparameters."""

    @abstractmethod
    def theta_prior(self) -> dist.Distribution:
        """H."""

    @abstractmethod
    def likelihood(self, theta: Array) -> dist.Distribution:
        """P(.; theta)."""

    @abstractmethod
    def updated(self, total: Array, size: Array) -> Self:
        """The family whose H is the posterior of theta given a group's data."""

    @abstractmethod
    def log_marginal(self, total: Array, size: Array) -> Array:
        """log ∫ Π P(x; theta) H(d theta) over a group's subjects, less their `log_base` terms."""

    def log_base(self, count: Array) -> Array:
        """The part of log P(count; theta) that is free of theta. It must be 0 at a count of 0."""
        return jnp.zeros_like(count)

    def log_predictive(self, count: Array, total: Array, size: Array) -> Array:
        """What one more subject's count adds to `log_marginal`. Override it only for speed."""
        return self.updated(total, size).log_marginal(count, jnp.ones_like(count))

    def log_miss(self, size: Array) -> Array:
        """log p0(size): the chance that a group of this size misses a trait."""
        return self.log_marginal(jnp.zeros_like(size), size)

    def count_moments(self) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
        """E X, E X Y and E X² for two subjects' counts under H. Only `co_occurrence` needs it."""
        raise ValueError(
            f"This needs the moments of a count. Give {type(self).__name__} a `count_moments` "
            "method, or use `meeting_probability`, which needs none."
        )


@dataclass(frozen=True)
class Bernoulli(Family):
    """Presence or absence, with theta ~ Beta(a, b)."""

    a: ArrayLike
    b: ArrayLike
    max_count = 1

    @staticmethod
    def default_prior() -> dict[str, Hyperparameter]:
        return {"a": dist.Gamma(0.04, 0.2), "b": dist.Gamma(0.1, 0.01)}

    def theta_prior(self) -> dist.Distribution:
        return dist.Beta(self.a, self.b)

    def likelihood(self, theta: Array) -> dist.Distribution:
        return dist.Bernoulli(theta)

    def updated(self, total: Array, size: Array) -> Self:
        return replace(self, a=self.a + total, b=self.b + (size - total))

    def log_marginal(self, total: Array, size: Array) -> Array:
        return log_beta_ratio(self.a, self.b, total, size - total)

    def log_predictive(self, count: Array, total: Array, size: Array) -> Array:
        posterior = self.updated(total, size)
        return log(jnp.where(count > 0, posterior.a, posterior.b) / (size + self.a + self.b))

    def count_moments(self) -> tuple[Array, Array, Array]:
        a, b = as_float(self.a), as_float(self.b)
        mean = a / (a + b)
        return mean, mean * (a + 1) / (a + b + 1), mean


@dataclass(frozen=True)
class Poisson(Family):
    """Counts with mean theta ~ Gamma(a, b)."""

    a: ArrayLike
    b: ArrayLike

    @staticmethod
    def default_prior() -> dict[str, Hyperparameter]:
        # b sets the scale of the counts, so its prior spans many orders of magnitude.
        return {"a": dist.LogNormal(-1.0, 1.5), "b": dist.LogNormal(0.0, 3.0)}

    def theta_prior(self) -> dist.Distribution:
        return dist.Gamma(self.a, self.b)

    def likelihood(self, theta: Array) -> dist.Distribution:
        return dist.Poisson(theta)

    def updated(self, total: Array, size: Array) -> Self:
        return replace(self, a=self.a + total, b=self.b + size)

    def log_marginal(self, total: Array, size: Array) -> Array:
        return (
            log_rising(self.a, total)
            - total * jnp.log(size + self.b)
            - self.a * jnp.log1p(size / self.b)
        )

    def log_base(self, count: Array) -> Array:
        return -log_rising(1.0, count)

    def count_moments(self) -> tuple[Array, Array, Array]:
        a, b = as_float(self.a), as_float(self.b)
        mean, product = a / b, a * (a + 1) / b**2
        return mean, product, mean + product


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """Counts with P(x) = C(x + r - 1, x) theta^x (1 - theta)^r, and theta ~ Beta(a, b)."""

    a: ArrayLike
    b: ArrayLike
    r: ArrayLike

    @staticmethod
    def default_prior() -> dict[str, Hyperparameter]:
        # A count's prior mean is r a / (b - 1), and infinite for b <= 1.
        return {
            "a": dist.LogNormal(-1.0, 1.5),
            "b": dist.LogNormal(1.5, 1.5),
            "r": dist.LogNormal(0.5, 1.5),
        }

    def theta_prior(self) -> dist.Distribution:
        return dist.Beta(self.a, self.b)

    def likelihood(self, theta: Array) -> dist.Distribution:
        return dist.NegativeBinomialProbs(self.r, theta)

    def updated(self, total: Array, size: Array) -> Self:
        return replace(self, a=self.a + total, b=self.b + size * self.r)

    def log_marginal(self, total: Array, size: Array) -> Array:
        return log_beta_ratio(self.a, self.b, total, size * self.r)

    def log_base(self, count: Array) -> Array:
        # C(x + r - 1, x) = 1 / ((x + r) B(x + 1, r)), which stays accurate for huge counts.
        return -jnp.log1p(count / self.r) - log_beta_ratio(1.0, self.r, count, 0.0)

    def count_moments(self) -> tuple[Array, Array, Array]:
        a, b, r = as_float(self.a), as_float(self.b), as_float(self.r)
        mean = jnp.where(b > 1, r * a / (b - 1), jnp.inf)
        product = jnp.where(b > 2, mean * r * (a + 1) / (b - 2), jnp.inf)
        return mean, product, mean + product * (1 + 1 / r)


FAMILIES: dict[str, type[Family]] = {
    "bernoulli": Bernoulli,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
}


def family_named(family: str | type[Family]) -> type[Family]:
    if isinstance(family, type) and issubclass(family, Family):
        return family
    check_choice("family", family, FAMILIES)
    return FAMILIES[family]


def name_of(family: type[Family]) -> str:
    return next((name for name, known in FAMILIES.items() if known is family), family.__name__)
