"""From the user's columns to standardised ones, and back."""

from dataclasses import dataclass

import numpy as np

from bnp_models.dpp.ties import grid_step

# Values further than this many typical deviations from the median do not affect the scale.
_OUTLYING = 10.0
# But the prior on the means must reach a group of this many far values. So the scale widens until
# they lie within `_WANTED` of the center, by a factor of at most `_WIDEST`.
_GROUP, _WANTED, _WIDEST = 3, 4.0, 100.0
# Past this many widened scales, the prior cannot reach a group.
_REACH = 10.0


def _bulk(column: np.ndarray) -> tuple[float, float]:
    """The mean and standard deviation, without NaN and far outliers; else 0 and 1."""
    column = column[~np.isnan(column)]
    middle = np.median(column) if len(column) else 0.0
    deviations = np.abs(column - middle)
    if not deviations.any():
        return middle, 1.0
    typical = np.quantile(deviations[deviations > 0], 0.9, method="lower")
    kept = (column[deviations <= _OUTLYING * typical] - middle) / typical
    return middle + typical * kept.mean(), typical * kept.std()


def _farthest_group(distances: np.ndarray) -> float:
    """The greatest distance that a group of outliers attains, or 0."""
    far = np.sort(distances[distances > _OUTLYING])
    return far[-_GROUP] if len(far) >= _GROUP else 0.0


def _column_scales(values: np.ndarray) -> np.ndarray:
    """Three rows: each column's center, its bulk's standard deviation, and its scale."""
    found = []
    for column in values.T:
        center, deviation = _bulk(column)
        distances = np.abs(column - center) / deviation
        farthest = _farthest_group(distances[distances <= _REACH * _WIDEST])
        found.append((center, deviation, deviation * np.clip(farthest / _WANTED, 1, _WIDEST)))
    return np.array(found).T


def center_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    center, _, scale = _column_scales(values)
    return center, scale


def has_unreachable_group(standardized: np.ndarray) -> bool:
    return _farthest_group(np.abs(standardized)) > _REACH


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
    center, deviation, scale = _column_scales(values)
    kept = (
        np.any(np.abs(values - center) > 0, axis=0) if standardize else np.ones(len(center), bool)
    )
    columns = ((values - center) / deviation).T
    steps = deviation / scale * [grid_step(column) if untie else 0.0 for column in columns]
    if standardize:
        return Scaling(kept, center, scale, steps[kept])
    return Scaling(kept, np.zeros_like(center), np.ones_like(scale), steps * scale)
