"""One posterior to sample: rows, a covariance structure, a prior and held values, as a pytree."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from bnp_models.dpp.bunching import Bunches, find_bunches
from bnp_models.dpp.covariances import COVARIANCES
from bnp_models.dpp.prior import Prior, resolve_prior
from bnp_models.dpp.scaling import center_and_scale
from bnp_models.dpp.spectrum import log_normalizer
from bnp_models.inference.hyperparameters import is_learned, learned_names
from bnp_models.messages import check_choice

DEFAULT_CAPACITY = 32
# With fewer rows a column than this, the data cannot support a full covariance matrix.
_ROWS_A_COLUMN = 4


class Incomplete(NamedTuple):
    """The rows with missing cells, each with one of the distinct patterns of observed cells."""

    rows: Any
    pattern: Any
    patterns: Any


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Problem:
    """What the moves hold constant.

    Attributes:
        rows: The data less `origin`, with zeros in missing cells. Moments about a nearby origin
            keep their precision.
        variances: The columns' variances.
        bunches: Guides a start's k-means.
        log_normalizer: The DPP's, unless it depends on a learned hyperparameter.
        held: Values that are held fixed, without padding.
        num_held: The number of components if that is held, and otherwise 0.
        capacity: The slots for components that a chain starts with.
    """

    rows: Any
    origin: Any
    variances: Any
    bunches: Bunches
    incomplete: Incomplete | None
    axes: Any
    prior: dict[str, Any]
    log_normalizer: Any
    held: dict[str, Any]
    covariance: str = field(metadata={"static": True})
    num_held: int = field(metadata={"static": True})
    capacity: int = field(metadata={"static": True})

    @property
    def learned(self) -> list[str]:
        return learned_names(self.prior)


def find_incomplete(observed: np.ndarray) -> Incomplete | None:
    rows = np.flatnonzero(~observed.all(axis=1))
    if len(rows) == 0:
        return None
    patterns, pattern = np.unique(observed[rows], axis=0, return_inverse=True)
    return Incomplete(rows.astype(np.int32), pattern.astype(np.int32), patterns)


def _axes(given: Any, centered: np.ndarray) -> np.ndarray:
    dimension = centered.shape[1]
    if given is None:
        return np.linalg.eigh(centered.T @ centered)[1][:, ::-1]
    axes = np.asarray(given, float)
    if axes.shape != (dimension,) * 2 or not np.allclose(
        axes.T @ axes, np.eye(dimension), atol=1e-5
    ):
        raise ValueError(f"`axes` must be an orthogonal {dimension} x {dimension} matrix.")
    return axes


def _fixed_normalizer(prior: dict[str, Any], dimension: int) -> np.ndarray | None:
    values = [prior[name] for name in ("intensity", "theta", "spread")]
    if any(map(is_learned, values)):
        return None
    with jax.ensure_compile_time_eval(), jax.enable_x64(True):
        return np.asarray(log_normalizer(*map(float, values), dimension))


def make_problem(
    values: np.ndarray,
    covariance: str | None,
    prior: Prior | None,
    axes: Any,
    held: dict[str, Any],
    *,
    standardized: bool = False,
    max_components: int | None = None,
) -> Problem:
    """A problem of NumPy arrays, from checked values with NaN for missing cells."""
    num_rows, dimension = values.shape
    observed = ~np.isnan(values)
    if covariance is None:
        is_wide = observed.any() and dimension > 1 and num_rows < _ROWS_A_COLUMN * dimension
        covariance = (
            "shared_axes"
            if axes is not None or (is_wide and "covariances" not in held)
            else "pooled"
        )
        axes = np.eye(dimension) if axes is None else axes
    else:
        check_choice("covariance", covariance, COVARIANCES)
        if axes is not None and covariance != "shared_axes":
            raise ValueError("`axes` applies only to covariance='shared_axes'.")
    origin, scale = (
        (np.zeros(dimension), np.ones(dimension)) if standardized else center_and_scale(values)
    )
    rows = np.where(observed, values - origin, 0.0)
    # Far outliers are no part of the origin and scale, and should not set the axes either.
    is_typical = np.all(np.abs(rows) < 100 * scale, axis=1)
    axes = _axes(axes, rows[is_typical])
    resolved = resolve_prior(prior, covariance, origin, scale**2)
    arrays = {
        name: np.asarray(value, np.int32 if name == "z" else float)
        for name, value in held.items()
        if name != "num_components"
    }
    num_held = int(held.get("num_components", 0))
    return Problem(
        rows,
        origin,
        scale**2,
        find_bunches(rows[is_typical & observed.all(axis=1)] / scale),
        find_incomplete(observed),
        axes,
        jax.tree.map(lambda leaf: np.asarray(leaf, float), resolved),
        _fixed_normalizer(resolved, dimension),
        arrays,
        covariance,
        num_held,
        num_held or max_components or DEFAULT_CAPACITY,
    )
