"""From the user's columns to standardised ones, and back."""

from dataclasses import dataclass

import numpy as np

from bnp_models.dpp.ties import grid_step

# Values further than this many typical deviations from the median do not affect the scale.
_OUTLYING = 10.0


def center_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, without NaN and far outliers; else 0 and 1."""
    center, scale = np.zeros(values.shape[1]), np.ones(values.shape[1])
    for j, column in enumerate(values.T):
        column = column[~np.isnan(column)]
        if len(column):
            middle = np.median(column)
            deviations = np.abs(column - middle)
            center[j] = middle
            if deviations.any():
                typical = np.quantile(deviations[deviations > 0], 0.9, method="lower")
                kept = (column[deviations <= _OUTLYING * typical] - middle) / typical
                center[j], scale[j] = middle + typical * kept.mean(), typical * kept.std()
    return center, scale


@dataclass(frozen=True)
class Scaling:
    """x = center + scale * standardised, in the `kept` columns. The others are constant.

    `steps` holds each kept column's rounding step in standardised units, or 0.
    """

    kept: np.ndarray
    center: np.ndarray
    scale: np.ndarray
    steps: np.ndarray

    def standardize(self, values: np.ndarray) -> np.ndarray:
        return (values[..., self.kept] - self.center[self.kept]) / self.scale[self.kept]

    def standardize_covariances(self, covariances: np.ndarray) -> np.ndarray:
        scale = self.scale[self.kept]
        return covariances[..., self.kept, :][..., self.kept] / np.outer(scale, scale)

    def restore(self, values: np.ndarray) -> np.ndarray:
        return self.center + values @ self._embedding()

    def restore_covariances(self, covariances: np.ndarray) -> np.ndarray:
        return self._embedding().T @ covariances @ self._embedding()

    def _embedding(self) -> np.ndarray:
        return np.diag(self.scale)[self.kept]

    def log_jacobian(self, values: np.ndarray) -> np.ndarray:
        """What each row's standardised log density gains in the user's units."""
        return -(~np.isnan(values[:, self.kept]) @ np.log(self.scale[self.kept]))


def scaling_for(values: np.ndarray, *, standardize: bool, untie: bool) -> Scaling:
    center, scale = center_and_scale(values)
    kept = (
        np.any(np.abs(values - center) > 0, axis=0) if standardize else np.ones(len(center), bool)
    )
    steps = np.array(
        [grid_step(column) if untie else 0.0 for column in ((values - center) / scale).T]
    )
    if standardize:
        return Scaling(kept, center, scale, steps[kept])
    return Scaling(kept, np.zeros_like(center), np.ones_like(scale), steps * scale)
