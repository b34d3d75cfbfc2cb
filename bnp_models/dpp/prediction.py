"""The density of rows under draws of the mixture."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnp_models.dpp.gaussians import factor, features
from bnp_models.dpp.moves.gibbs import Components, log_joint_by_row
from bnp_models.dpp.problem import Incomplete, find_incomplete


def _log_joint(
    rows: Array, row_features: Array, incomplete: Incomplete | None, mixture: Sequence[Array]
) -> Array:
    weights, means, covariances = mixture
    components = Components(jnp.log(weights), means, covariances, factor(covariances))
    return log_joint_by_row(components, rows, row_features, incomplete)


@jax.jit
def _sum_over_draws(rows: Array, incomplete: Incomplete | None, draws: tuple[Array, ...]) -> Array:
    row_features = features(rows)

    def add(total: Array, draw: tuple[Array, ...]) -> tuple[Array, None]:
        *mixture, shares = draw
        logits = _log_joint(rows, row_features, incomplete, mixture)
        logits = jnp.where(shares.any(axis=1)[:, None], logits, -jnp.inf)
        top = logits.max(axis=0)
        return jnp.logaddexp(total, top + jnp.log(shares.T @ jnp.exp(logits - top))), None

    return jax.lax.scan(add, jnp.full((draws[-1].shape[-1], len(rows)), -jnp.inf), draws)[0].T


@jax.jit
def _by_draw(rows: Array, incomplete: Incomplete | None, draws: tuple[Array, ...], z: Any) -> Array:
    row_features = features(rows)

    def under(mixture: tuple[Array, ...]) -> Array:
        logits = _log_joint(rows, row_features, incomplete, mixture)
        if z is None:
            return jax.nn.logsumexp(logits, axis=0)
        return logits[z, jnp.arange(len(z))] - jnp.log(mixture[0])[z]

    return jax.lax.map(under, draws)


def _without_nan(
    rows: np.ndarray, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> tuple[np.ndarray, Incomplete | None, tuple[np.ndarray, ...]]:
    """The rows, their missing cells and the draws, about an origin that keeps their precision."""
    origin, dead = np.nanmedian(means, axis=(0, 1)), np.isnan(means[..., :1])
    means = np.where(dead, 0.0, means - origin)
    covariances = np.where(dead[..., None], np.eye(rows.shape[1]), covariances)
    incomplete = find_incomplete(~np.isnan(rows))
    return np.nan_to_num(rows - origin), incomplete, (weights, means, covariances)


def log_density_by_draw(
    rows: np.ndarray, mixtures: Sequence[np.ndarray], z: np.ndarray | None
) -> np.ndarray:
    """Draws by rows, under weights, means and covariances. Labels are summed out, or given."""
    with jax.enable_x64(True):
        return np.asarray(_by_draw(*_without_nan(rows, *mixtures), z))


def log_predictive_by_cluster(
    rows: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Rows by clusters: the log of the mean over draws of Σ_components weight x density x share."""
    centered, incomplete, mixtures = _without_nan(rows, weights, means, covariances)
    with jax.enable_x64(True):
        total = _sum_over_draws(centered, incomplete, (*mixtures, shares))
    return np.asarray(total) - np.log(len(weights))
