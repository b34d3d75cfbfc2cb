"""The determinantal point process (DPP) on the components' means."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from numpyro.distributions import Distribution, constraints

from bnp_models.dpp.exact_sampling import draw_points
from bnp_models.dpp.gaussians import LOG_2PI
from bnp_models.dpp.linalg import cholesky, log_det, rounding_margin
from bnp_models.dpp.spectrum import count_pmf, log_decay, log_normalizer
from bnp_models.inference.hyperparameters import check_hyperparameter
from bnp_models.numerics import as_float, log_rising
from bnp_models.pytrees import warn_if


class Repulsion(NamedTuple):
    """The kernel L(x, y) = intensity sqrt(p(x) p(y)) exp(-|x - y|² / theta²)."""

    theta: Array
    center: Array
    spread: Array
    intensity: Array

    def log_base(self, points: Array) -> Array:
        """log p."""
        squares = (((points - self.center) / self.spread) ** 2).sum(axis=-1)
        return -squares / 2 - points.shape[-1] * (jnp.log(self.spread) + LOG_2PI / 2)

    def _correlations(self, points: Array, others: Array) -> Array:
        return jnp.exp(-(((points[:, None] - others[None]) / self.theta) ** 2).sum(axis=-1))

    def _factor(self, points: Array, live: Array) -> Array:
        both = live[:, None] & live[None]
        return cholesky(jnp.where(both, self._correlations(points, points), jnp.eye(len(live))))

    def log_det(self, points: Array, live: Array) -> Array:
        """log det L of the live points."""
        diagonal = jnp.where(live, jnp.log(self.intensity) + self.log_base(points), 0.0)
        return diagonal.sum() + log_det(self._factor(points, live))

    def log_room(self, candidates: Array, points: Array, live: Array) -> Array:
        """Each candidate's log Schur complement beside the live points, less log(intensity p)."""
        links = jnp.where(live[:, None], self._correlations(points, candidates), 0.0)
        solved = lax.linalg.triangular_solve(
            self._factor(points, live), links, left_side=True, lower=True
        )
        margin = rounding_margin(solved)
        return jnp.log(margin + jnp.maximum(1 - (solved**2).sum(axis=0), 0))

    def log_prob(self, points: Array, live: Array, normalizer: Array | None = None) -> Array:
        """Of the live points as an ordered list: det L / (K! (det(I + L) - 1)).

        `normalizer` is the `log_normalizer`, if that is known.
        """
        if normalizer is None:
            normalizer = log_normalizer(self.intensity, self.theta, self.spread, points.shape[-1])
        return self.log_det(points, live) - log_rising(1.0, live.sum()) - normalizer


class GaussianDPP(Distribution):
    """A random list of at least one point, in which points repel one another.

    A value has shape (max_points, dimension + 1). Each row is a point followed by 1 or, for
    padding, by 0; `pack` and `unpack` convert. `sample` is exact. It warns if no padding is left,
    since the draw may then have run out of room.

    Args:
        theta: The range of the repulsion.
        center, spread: The mean and standard deviation of the base density, p.
        intensity: The expected number of points in the absence of repulsion.
        dimension: The number of coordinates.
        max_points: The number of rows in a draw.
    """

    support = constraints.real_matrix
    pytree_data_fields = ("repulsion",)

    def __init__(
        self,
        theta: ArrayLike,
        center: ArrayLike,
        spread: ArrayLike,
        intensity: ArrayLike,
        *,
        dimension: int,
        max_points: int,
    ) -> None:
        for name, value in {"theta": theta, "spread": spread, "intensity": intensity}.items():
            check_hyperparameter(name, value)
        self.repulsion = Repulsion(*map(as_float, (theta, center, spread, intensity)))
        super().__init__(event_shape=(max_points, dimension + 1))

    @staticmethod
    def pack(points: ArrayLike, count: ArrayLike | None = None) -> Array:
        """The value whose points are the first `count` rows, by default all."""
        rows = as_float(points)
        return jnp.column_stack(
            [rows, jnp.arange(len(rows)) < (len(rows) if count is None else count)]
        )

    @staticmethod
    def unpack(value: Array) -> tuple[Array, Array]:
        """The rows' points, and which of them are live."""
        return value[..., :-1], value[..., -1] > 0

    def num_points_pmf(self) -> Array:
        """P(K = k) at index k, to within rounding of the total probability."""
        log_b = log_decay(self.repulsion.theta, self.repulsion.spread)
        return count_pmf(self.repulsion.intensity, log_b, self.event_shape[1] - 1)

    @partial(jax.jit, static_argnames="sample_shape")
    def _draw_many(self, key: Array, sample_shape: tuple[int, ...]) -> Array:
        theta, center, spread, intensity = self.repulsion
        shape = self.event_shape[0], self.event_shape[1] - 1
        unit = (0.25 / spread**4 + 2 / (spread * theta) ** 2) ** -0.25

        def draw(key: Array) -> Array:
            points, count = draw_points(key, intensity, log_decay(theta, spread), shape)
            return self.pack(center + unit * points, count)

        keys = jax.random.split(key, math.prod(sample_shape))
        return lax.map(draw, keys).reshape(self.shape(sample_shape))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        draws = self._draw_many(key, sample_shape)
        warn_if(
            draws[..., -1, -1] > 0,
            "A draw of the DPP ran out of room, so it is clipped. "
            "Raise `max_components` (or `max_points`).",
        )
        return draws

    @jax.jit
    def _log_densities(self, value: Array) -> Array:
        points, live = self.unpack(value)
        densities = jnp.vectorize(self.repulsion.log_prob, signature="(k,d),(k)->()")(points, live)
        return jnp.where(live.any(axis=-1), densities, -jnp.inf)

    def log_prob(self, value: ArrayLike, intermediates: Any = None) -> Array:
        rows = as_float(value)
        if rows.ndim < 2 or rows.shape[-1] != self.event_shape[1]:
            raise ValueError(
                f"Expected rows of {self.event_shape[1]} numbers, as from `pack`; got {rows.shape}."
            )
        return self._log_densities(rows)
