"""EM's first memberships, around seed rows drawn far apart (Arthur and Vassilvitskii 2007)."""

from typing import NamedTuple

import numpy as np

from bnp_models.dirichlet.data import Compositions, Reading


class Start(NamedTuple):
    """`uniforms` has one random number for each seed row, so partitions change no draw."""

    in_logs: bool
    soft: bool
    uniforms: np.ndarray

    def points(self, data: Compositions) -> np.ndarray:
        # Roots suit sparse rows, and logs suit clusters that differ in their rare parts.
        return data.logs if self.in_logs else np.sqrt(data.proportions)

    def memberships(self, distances: list[np.ndarray]) -> np.ndarray:
        """Components by rows."""
        count, blur = len(distances), 0.9 if self.soft else 0.0
        hard = np.argmin(distances, axis=0) == np.arange(count)[:, None]
        return (1 - blur) * hard + blur / count


def plan_starts(reading: Reading, count: int, restarts: int, seed: int) -> list[Start]:
    views = 1 if reading.allows_zeros else 2
    return [
        Start(i % views == 1, i // views % 2 == 1, np.random.default_rng([seed, i]).random(count))
        for i in range(restarts)
    ]


def distance(points: np.ndarray, seed: np.ndarray) -> np.ndarray:
    return np.square(points - seed).sum(axis=1)


def odds_of(weights: np.ndarray, distances: list[np.ndarray]) -> np.ndarray:
    """Of each row's being the next seed. Rows that all tie with seeds go by their weights."""
    return weights * (np.min(distances, axis=0) + 1e-30) if distances else weights


def pick(odds: np.ndarray, uniform: float) -> tuple[int, float]:
    """The entry that a uniform number falls on, and a uniform number to pick within it."""
    ends = np.append(0.0, np.cumsum(odds))
    ends /= ends[-1]
    index = int(ends.searchsorted(uniform, side="right")) - 1
    within = (uniform - ends[index]) / (ends[index + 1] - ends[index])
    return index, min(within, np.nextafter(1.0, 0.0))
