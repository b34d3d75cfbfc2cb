"""The priors that point estimates take, from the user's options."""

from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd

from bnp_models.dirichlet.ascent import Penalty
from bnp_models.dirichlet.data import Reading, by_part
from bnp_models.dirichlet.family import expected_log
from bnp_models.inference.hyperparameters import check_hyperparameter, describe, is_learned


def weak_prior(reading: Reading) -> dist.Gamma:
    """Keeps a component that lacks a part from ruling out every row that has it."""
    # An absent part says nothing of its alpha, which then goes to the mode: that must be small.
    return dist.Gamma(1e-8 if reading.absent else 0.1, 1e-6, validate_args=False)


def make_penalty(parts: pd.Index, pseudo_count: float, prior_alpha: Any, prior: Any) -> Penalty:
    """`dirichlet.fit` describes the options."""
    sums: Any = np.zeros(len(parts) + 1)
    shape: Any = np.zeros(len(parts))
    rate = shape
    if is_learned(pseudo_count) or np.ndim(pseudo_count):
        raise ValueError(f"`pseudo_count` must be one number, got {pseudo_count!r}.")
    if pseudo_count != 0:
        check_hyperparameter("pseudo_count", pseudo_count, may_equal_low=True)
        alpha = by_part("prior_alpha", 1.0 if prior_alpha is None else prior_alpha, parts)
        with jax.enable_x64(True):
            sums = pseudo_count * np.append(expected_log(alpha), 1.0)
    elif prior_alpha is not None:
        raise ValueError("`prior_alpha` has no effect without a positive `pseudo_count=`.")
    if prior is not None:
        if not isinstance(prior, dist.Gamma):
            raise ValueError(f"`prior` must be a NumPyro Gamma, for each alpha; got {prior!r}.")
        shape, rate = (by_part("prior", x, parts) for x in (prior.concentration, prior.rate))
    return Penalty(sums, shape, rate)


def is_flat(penalty: Penalty) -> bool:
    return not (penalty.sums[-1] or penalty.shape[0])


def describe_penalty(penalty: Penalty) -> dict[str, str]:
    described = {"pseudo_count": f"{penalty.sums[-1]:g}"} if penalty.sums[-1] else {}
    if penalty.shape[0]:
        described["alpha"] = f"Gamma({describe(penalty.shape)}, {describe(penalty.rate)})"
    return described
