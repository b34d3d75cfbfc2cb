"""A hyperparameter is a number, which is held fixed, or a distribution, which is its prior."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.distributions import Distribution

from bnp_models.pytrees import is_traced

Hyperparameter = float | Distribution


def is_learned(value: Any) -> bool:
    return isinstance(value, Distribution)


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
    elif not (low < value < high or (may_equal_low and value == low)):
        raise ValueError(f"`{name}` must lie in {domain}, got {value}.")


def describe(value: Any) -> str:
    """A hyperparameter in words, such as `Gamma(concentration=2, rate=0.2)`."""
    if not is_learned(value):
        return f"{float(value):g}"
    arguments = (
        f"{name}={float(argument):.4g}"
        for name, argument in value.get_args().items()
        if argument is not None and np.size(argument) == 1
    )
    return f"{type(value).__name__}({', '.join(arguments)})"
