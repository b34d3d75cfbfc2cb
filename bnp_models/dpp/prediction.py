"""The posterior predictive density of new rows."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnp_models.dpp.gaussians import factor, features
from bnp_models.dpp.moves.gibbs import Components, log_joint_by_row
from bnp_models.dpp.problem import Incomplete, find_incomplete


@jax.jit
def _sum_over_draws(rows: Array, incomplete: Incomplete | None, draws: tuple[Array, ...]) -> Array:
    row_features = features(rows)

    def add(total: Array, draw: tuple[Array, ...]) -> tuple[Array, None]:
        weights, means, covariances, shares = draw
        components = Components(jnp.log(weights), means, covariances, factor(covariances))
        logits = log_joint_by_row(components, rows, row_features, incomplete)
        logits = jnp.where(shares.any(axis=1)[:, None], logits, -jnp.inf)
        top = logits.max(axis=0)
        return jnp.logaddexp(total, top + jnp.log(shares.T @ jnp.exp(logits - top))), None

    return jax.lax.scan(add, jnp.full((draws[-1].shape[-1], len(rows)), -jnp.inf), draws)[0].T


def log_predictive_by_cluster(
    rows: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Rows by clusters: the log of the mean over draws of Σ_components weight x density x share."""
    origin, dead = np.nanmedian(means, axis=(0, 1)), np.isnan(means[..., :1])
    means = np.where(dead, 0.0, means - origin)
    covariances = np.where(dead[..., None], np.eye(rows.shape[1]), covariances)
    with jax.enable_x64(True):
        draws = weights, means, covariances, shares
        total = _sum_over_draws(
            np.nan_to_num(rows - origin), find_incomplete(~np.isnan(rows)), draws
        )
    return np.asarray(total) - np.log(len(weights))
