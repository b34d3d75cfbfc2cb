"""Each group's trait parameters, which the sampler integrates out, drawn by conjugacy."""

from functools import partial

import jax
import numpy as np
import xarray as xr
from jax import Array
from scipy import sparse

from bnp_models.inference.chains import MAX_STORED_BYTES
from bnp_models.traits.data import TraitData
from bnp_models.traits.families import Family
from bnp_models.traits.prior import FAMILY_FIELDS, family_at


@partial(jax.jit, static_argnames="family")
def _sample(
    key: Array,
    index: int,
    family: type[Family],
    values: dict[str, Array],
    totals: Array,
    sizes: Array,
) -> Array:
    sizes = jax.numpy.broadcast_to(sizes[:, None], totals.shape)
    posterior = family_at(family, values).updated(totals, sizes).theta_prior()
    return jax.numpy.asarray(posterior.sample(jax.random.fold_in(key, index)))


def draw_theta(data: TraitData, posterior: xr.Dataset, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """theta for the observed and the unseen traits, each (chain, draw, group, trait)."""
    num_unseen = posterior["num_unseen"].to_numpy()
    z = posterior["z"].to_numpy() if data.groups is None else data.groups
    z = np.broadcast_to(z, (*num_unseen.shape, len(data.subjects)))
    values = {name: posterior[name].to_numpy() for name in FAMILY_FIELDS if name in posterior}
    counts = data.counts[:, np.flatnonzero(data.seen)]
    (num_subjects, num_seen), num_groups, most_unseen = counts.shape, z.max() + 1, num_unseen.max()
    shape = (*num_unseen.shape, num_groups, num_seen + most_unseen)
    if (needed := 8 * np.prod(shape, dtype=float)) > MAX_STORED_BYTES:
        raise ValueError(f"The draws of theta would take {needed / 1e9:.1f} GB. Lower `num_draws`.")
    theta = np.full(shape, np.nan)
    with jax.enable_x64(True):
        key = jax.random.key(seed)
        for index, draw in enumerate(np.ndindex(num_unseen.shape)):
            entries = np.ones(num_subjects), (z[draw], np.arange(num_subjects))
            members = sparse.csr_array(entries, shape=(num_groups, num_subjects))
            # An unseen trait is one whose total is zero in every group.
            totals = np.pad((members @ counts).toarray(), ((0, 0), (0, most_unseen)))
            at_draw = {name: value[draw] for name, value in values.items()}
            drawn = np.asarray(
                _sample(key, index, data.family, at_draw, totals, members.sum(axis=1))
            )
            present = np.s_[: z[draw].max() + 1, : num_seen + num_unseen[draw]]
            theta[draw][present] = drawn[present]
    return theta[..., :num_seen], theta[..., num_seen:]
