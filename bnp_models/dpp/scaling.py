"""From the user's columns to standardised ones, and back."""

from dataclasses import dataclass

import numpy as np

# Values further than this many typical deviations from the median do not affect the scale.
_OUTLYING = 10.0
# A finer grid than this share of a column's scale is as good as continuous.
_COARSE = 0.05


def center_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, leaving out NaN and far outliers; 0 and 1 if none."""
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


def _grid_step(column: np.ndarray) -> float:
    """The step to which a standardised column was rounded, if it is coarse; otherwise 0."""
    distinct = np.unique(column[np.abs(column) < 100])
    gaps = np.diff(distinct)
    if len(gaps) < 2 or gaps.min() < _COARSE or len(distinct) > 0.75 * len(column):
        return 0.0
    multiples = gaps / gaps.min()
    on_grid = np.allclose(multiples, multiples.round(), atol=1e-3) and np.sum(multiples < 1.5) > 1
    return float(gaps.min()) if on_grid else 0.0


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

    def unround(self, standardized: np.ndarray) -> np.ndarray:
        """Spread rounded values evenly over their intervals, by noise that is the same for any seed.

        Left tied, each rounded value would be a cluster of no width, which no true cluster can beat.
        """
        return standardized + self.steps * (
            np.random.default_rng(0).random(standardized.shape) - 0.5
        )


def scaling_for(values: np.ndarray, *, standardize: bool, unround: bool) -> Scaling:
    center, scale = center_and_scale(values)
    kept = (
        np.any(np.abs(values - center) > 0, axis=0) if standardize else np.ones(len(center), bool)
    )
    steps = np.array(
        [_grid_step(column) if unround else 0.0 for column in ((values - center) / scale).T]
    )
    if standardize:
        return Scaling(kept, center, scale, steps[kept])
    return Scaling(kept, np.zeros_like(center), np.ones_like(scale), steps * scale)
