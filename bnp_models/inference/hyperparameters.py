"""A hyperparameter is a number, which is held fixed, or a distribution, which is its prior."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array
from numpyro.distributions import Distribution
from numpyro.distributions.transforms import biject_to

from bnp_models.numerics import as_float
from bnp_models.pytrees import is_traced

Hyperparameter = float | Distribution


def is_learned(value: Any) -> bool:
    return isinstance(value, Distribution)


def learned_names(prior: dict[str, Any]) -> list[str]:
    return sorted(name for name, value in prior.items() if is_learned(value))


def initial_value(prior: Distribution, uniform: Array, given: Any = None) -> Array:
    """The given value if a chain can start there, and otherwise a moderate one.

    It is no draw from the prior, which may be too vague to start from.
    """
    transform = biject_to(prior.support)
    moderate = transform(2 * uniform - 1)
    if given is None:
        return moderate
    wanted = as_float(given)
    return jnp.where(jnp.isfinite(transform.inv(wanted)) & prior.support(wanted), wanted, moderate)


def constrain(
    prior: dict[str, Any], coordinates: dict[str, Array]
) -> tuple[dict[str, Array], Array]:
    """Hyperparameters from their unconstrained coordinates, with the log Jacobian."""
    values, log_jacobian = {}, as_float(0)
    for name, coordinate in coordinates.items():
        transform = biject_to(prior[name].support)
        values[name] = transform(coordinate)
        log_jacobian += transform.log_abs_det_jacobian(coordinate, values[name])
    return values, log_jacobian


def log_hyperprior(prior: dict[str, Any], values: dict[str, Array]) -> Array:
    total = as_float(0)
    for name in learned_names(prior):
        inside = prior[name].support(values[name])
        total += jnp.where(inside, prior[name].log_prob(values[name]), -jnp.inf)
    return total


def declare(name: str, value: Any) -> Any:
    """The hyperparameter's site in a NumPyro program."""
    if not is_learned(value):
        return numpyro.deterministic(name, value)
    # Draws from a vague prior can underflow to 0, which is outside its support.
    drawn, floor = numpyro.sample(name, value), 1e3 * jnp.finfo(jnp.result_type(float)).tiny
    return jnp.where(jnp.abs(drawn) < floor, floor, drawn)


def value_range(value: Any) -> tuple[float, float]:
    """The least and the greatest value that a hyperparameter can take."""
    if not is_learned(value):
        return float(value), float(value)
    support = value.support
    return (
        float(getattr(support, "lower_bound", -math.inf)),
        float(getattr(support, "upper_bound", math.inf)),
    )


def check_hyperparameter(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, may_equal_low: bool = False
) -> None:
    """Raise unless the number, or all of the prior's mass, lies between `low` and `high`."""
    if is_traced(value):
        return
    domain = f"{'[' if may_equal_low else '('}{low:g}, {high:g})"
    if is_learned(value):
        if value.shape() != () or value.support.is_discrete:
            raise ValueError(f"The prior on `{name}` must be a continuous scalar distribution.")
        least, greatest = value_range(value)
        if least < low or greatest > high:
            raise ValueError(
                f"The prior on `{name}` must stay within {domain}, "
                f"but {type(value).__name__} ranges from {least:g} to {greatest:g}."
            )
    elif np.ndim(value) != 0 or np.asarray(value).dtype.kind not in "iuf":
        raise ValueError(f"`{name}` must be a number or a NumPyro distribution, got {value!r}.")
    elif not (low < float(value) < high or (may_equal_low and float(value) == low)):
        raise ValueError(f"`{name}` must lie in {domain}, got {value}.")


def _numbers(values: Any) -> str:
    flat = np.ravel(np.asarray(values, float))
    return " ".join(f"{x:.4g}" for x in (flat if np.ptp(flat) else flat[:1]))


def describe(value: Any) -> str:
    """A hyperparameter in words, such as `Gamma(concentration=2, rate=0.2)`."""
    if not is_learned(value):
        return _numbers(value)
    arguments = (
        f"{name}={_numbers(argument)}"
        for name, argument in value.get_args().items()
        if isinstance(argument, int | float | np.ndarray | Array)
    )
    return f"{type(value).__name__}({', '.join(arguments)})"
