"""The trait model's hyperparameters and their defaults."""

from dataclasses import dataclass
from typing import Any, Self

import numpyro.distributions as dist

from bnp_models.inference.hyperparameters import (
    Hyperparameter,
    check_hyperparameter,
    is_learned,
    value_range,
)
from bnp_models.pytrees import is_traced, register_attributes
from bnp_models.traits.families import Family

FAMILY_FIELDS = ("a", "b", "r")
PARTITION_FIELDS = ("concentration", "discount")


@register_attributes
@dataclass(frozen=True, kw_only=True)
class Prior:
    """Each field is a number (held fixed), a NumPyro distribution (learned) or left to its default.

    A field that the chosen model does not have, such as `r` for binary traits, is not used.

    Attributes:
        rate: The expected number of traits, seen and unseen. By default exponential, with a mean
            of 1.5 times the number observed.
        a, b: The parameters of H, the prior on each group's theta. Each family has its defaults.
        r: The negative binomial's shape.
        concentration: The Pitman-Yor γ.
        discount: The Pitman-Yor σ.
    """

    rate: Hyperparameter | None = None
    a: Hyperparameter | None = None
    b: Hyperparameter | None = None
    r: Hyperparameter | None = None
    concentration: Hyperparameter = 1.0
    discount: Hyperparameter = 0.0

    def __post_init__(self) -> None:
        for name in ("rate", *FAMILY_FIELDS):
            if getattr(self, name) is not None:
                check_hyperparameter(name, getattr(self, name))
        check_hyperparameter("discount", self.discount, high=1.0, may_equal_low=True)
        if not is_traced(self.discount):
            check_hyperparameter(
                "concentration",
                self.concentration,
                low=0.0 - value_range(self.discount)[0],
                may_equal_low=is_learned(self.discount),
            )

    @classmethod
    def paper(cls, k: int) -> Self:
        """The prior of Ghilotti et al. for k observed traits: E N = 1.5 k and Var N = 10 E N.

        It pins the number of traits N near 1.5 k as k grows, so it suits only tables where most
        traits have been seen.
        """
        if k < 1:
            raise ValueError(f"The paper's prior needs at least one observed trait, got k = {k}.")
        return cls(rate=dist.Gamma(1.5 * k / 9, 1 / 9))


def resolve_prior(
    prior: Prior | None, family: type[Family], num_seen: Any, *, unseen: bool, learn_groups: bool
) -> dict[str, Hyperparameter]:
    """The hyperparameters that a model has, with defaults filled in.

    `num_seen` is the number of observed traits, or None without data.
    """
    prior = Prior() if prior is None else prior
    if not isinstance(prior, Prior):
        raise ValueError(f"`prior` must be a bnp_models.traits.Prior, got {prior!r}.")
    if not unseen and num_seen is not None and not is_traced(num_seen) and num_seen == 0:
        raise ValueError("Every count in the table is 0, so the naive model has no traits.")
    resolved: dict[str, Hyperparameter] = {}
    if unseen:
        resolved["rate"] = _default_rate(num_seen) if prior.rate is None else prior.rate
    for name, default in family.default_prior().items():
        if name not in FAMILY_FIELDS:
            raise ValueError(f"{family.__name__} has a hyperparameter {name!r}; use a, b and r.")
        resolved[name] = default if getattr(prior, name) is None else getattr(prior, name)
    if learn_groups:
        resolved |= {name: getattr(prior, name) for name in PARTITION_FIELDS}
    return resolved


def _default_rate(num_seen: Any) -> dist.Distribution:
    if num_seen is None or (not is_traced(num_seen) and num_seen == 0):
        cause = "There is no data" if num_seen is None else "Every count in the table is 0"
        raise ValueError(
            f"{cause}, and the default prior on `rate` depends on the number of observed traits. "
            "Give Prior(rate=...)."
        )
    return dist.Gamma(1.0, 1 / (1.5 * num_seen))


def family_at(family: type[Family], values: dict[str, Any]) -> Family:
    """The family with its hyperparameters set to these values."""
    return family(**{name: values[name] for name in FAMILY_FIELDS if name in values})
