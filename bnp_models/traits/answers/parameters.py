"""Each group's trait parameters, which the sampler integrates out, drawn by conjugacy."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bnp_models.inference.chains import MAX_STORED_BYTES
from bnp_models.inference.fit import coordinate
from bnp_models.inference.predictive import seeded
from bnp_models.inference.settings import check_whole_number
from bnp_models.partitions.draws import spaced
from bnp_models.traits.answers.draws import condition
from bnp_models.traits.answers.sampling import draw_theta

if TYPE_CHECKING:
    from bnp_models.traits.result import TraitFit


def trait_parameters(fit: TraitFit, num_draws: int = 250, *, seed: int = 0) -> xr.Dataset:
    """Draw each group's theta for the observed and for the unseen traits.

    Args:
        num_draws: How many evenly spaced draws of each chain to use.
        seed: The seed for the draws of theta.

    Returns:
        Those draws of the posterior, with `theta` (chain, draw, group, trait) and
        `theta_unseen` (chain, draw, group, unseen_trait). Learned groups are the clusters of
        each draw's own `z`. NaN pads what a draw does not have.
    """
    check_whole_number("num_draws", num_draws, 1)
    chosen = fit.posterior.isel(draw=spaced(np.arange(fit.settings.num_draws), num_draws))
    draws, rng, data = condition(fit, chosen), seeded(seed), fit.data
    num_seen, num_unseen = draws.num_traits - 1, chosen["num_unseen"].to_numpy()
    shape = (*num_unseen.shape, int(draws.z.max()) + 1, num_seen + int(num_unseen.max()))
    if (needed := 8 * np.prod(shape, dtype=float)) > MAX_STORED_BYTES:
        raise ValueError(f"The draws of theta would take {needed / 1e9:.1f} GB. Lower `num_draws`.")
    theta = np.full(shape, np.nan)
    for index, place in enumerate(np.ndindex(num_unseen.shape)):
        draw = draws[index : index + 1]
        live = slice(int(draw.z.max()) + 1)
        traits = np.minimum(np.arange(num_seen + int(num_unseen[place])), num_seen)
        totals, sizes = draw.totals[traits, live, 0], draw.sizes[live, 0]
        drawn = draw_theta(rng, data.family, draw.values, totals, sizes)
        theta[place][live, : len(traits)] = drawn.T
    groups = range(shape[2]) if data.group_names is None else data.group_names
    return chosen.assign(
        theta=(("chain", "draw", "group", "trait"), theta[..., :num_seen]),
        theta_unseen=(("chain", "draw", "group", "unseen_trait"), theta[..., num_seen:]),
    ).assign_coords(group=np.asarray(groups), trait=coordinate(data.traits[data.seen]))
