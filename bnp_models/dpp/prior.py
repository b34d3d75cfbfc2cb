"""The mixture's hyperparameters and their defaults."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist

from bnp_models.dpp.spectrum import intensity_for
from bnp_models.inference.hyperparameters import Hyperparameter, check_hyperparameter, is_learned


@dataclass(frozen=True, kw_only=True, eq=False)
class Prior:
    """Each field is a number (held fixed), a NumPyro distribution (learned) or left to its default.

    Under `fit` the fields are in standardised units. Defaults follow the data's location and scale.

    Attributes:
        theta: The range of the repulsion between means.
        center, spread: The mean and standard deviation of the means, before repulsion. A fixed
            center may be a vector.
        intensity: The expected number of components, before repulsion.
        expected_components: The prior mean of the number of components, in place of `intensity`. If
            `theta` or `spread` is learned, it holds at their prior means.
        delta: The weights' Dirichlet parameter.
        a0, b0: The shape and rate of each variance's inverse-gamma prior. The pooled covariance
            has no `b0`, and there a larger `a0` makes the components more alike.
    """

    theta: Hyperparameter | None = None
    center: Any = None
    spread: Hyperparameter | None = None
    intensity: Hyperparameter | None = None
    expected_components: float | None = None
    delta: Hyperparameter | None = None
    a0: Hyperparameter | None = None
    b0: Hyperparameter | None = None

    def __post_init__(self) -> None:
        for name in ("theta", "spread", "intensity", "delta", "a0", "b0"):
            if getattr(self, name) is not None:
                check_hyperparameter(name, getattr(self, name))
        if self.center is not None:
            for value in [self.center] if is_learned(self.center) else np.ravel(self.center):
                check_hyperparameter("center", value, low=-math.inf)
        if self.expected_components is not None:
            if self.intensity is not None or is_learned(self.expected_components):
                raise ValueError("Give either `intensity` or a number for `expected_components`.")
            check_hyperparameter(
                "expected_components", self.expected_components, low=1.0, high=500.0
            )


def resolve_prior(
    prior: Prior | None, covariance: str, center: np.ndarray, variances: np.ndarray
) -> dict[str, Any]:
    """The model's hyperparameters, for columns with these centers and variances."""
    prior = Prior() if prior is None else prior
    if not isinstance(prior, Prior):
        raise ValueError(f"`prior` must be a bnp_models.dpp.Prior, got {prior!r}.")
    if not is_learned(prior.center) and np.shape(prior.center) not in ((), center.shape):
        raise ValueError(
            f"`center` must be one number or {len(center)}, one for each column that varies."
        )
    dimension, variance = len(center), float(variances.mean())
    defaults: dict[str, Any] = {
        "theta": 2 * math.sqrt(dimension * variance),
        "center": center if center.any() else 0.0,
        "spread": 1.5 * math.sqrt(variance),
        "delta": 1.0,
        "a0": 2.0 + dimension if covariance == "pooled" else 2.0,
    }
    with jax.ensure_compile_time_eval():
        if covariance != "pooled":
            # Bounded away from zero, where tied values would make the posterior improper.
            defaults["b0"] = dist.LogUniform(1e-3 * variances.min(), 10 * variances.max())
        resolved = {
            name: default if getattr(prior, name) is None else getattr(prior, name)
            for name, default in defaults.items()
        }
        resolved["intensity"] = prior.intensity
        if prior.intensity is None:
            theta, spread = (_typical(name, resolved[name]) for name in ("theta", "spread"))
            resolved["intensity"] = intensity_for(
                prior.expected_components or 2.0, theta, spread, dimension
            )
    return resolved


def _typical(name: str, value: Any) -> float:
    typical = float(value.mean if is_learned(value) else value)
    if not math.isfinite(typical):
        raise ValueError(f"The prior on `{name}` has no mean, so give `intensity` too.")
    return typical
