"""Tables that float32 cannot resolve."""

import numpy as np

from bnp_models.dpp.problem import Problem
from bnp_models.messages import note

_REMEDY = "call `numpyro.enable_x64()` first, or use `dpp.fit` in float64"
# The largest rounding of a mean, as a share of its column's scale.
_ROUNDING = 0.01
# The least variance of standardised rows, in any direction, that a covariance keeps.
_THINNEST = 1e-4


def check_float32(problem: Problem) -> None:
    scale = np.sqrt(problem.variances)
    varies = problem.rows.any(axis=0)
    is_coarse = np.abs(problem.origin) * np.finfo(np.float32).eps > _ROUNDING * scale
    for column in np.flatnonzero(is_coarse & varies)[:1]:
        raise ValueError(
            f"Column {column} lies too far from 0, for its spread, to be held in float32. "
            f"Centre it, {_REMEDY}."
        )
    rows = (problem.rows / scale)[:, varies]
    has_room = len(rows) > 2 * rows.shape[1] > 0
    if has_room and np.linalg.eigvalsh(rows.T @ rows / len(rows))[0] < _THINNEST:
        note(
            "The columns are all but collinear, and float32's rounding will distort the "
            f"posterior. Leave one out, {_REMEDY}."
        )
