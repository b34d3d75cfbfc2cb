"""The trait model as a NumPyro program."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

from bnp_models.inference.hyperparameters import declare
from bnp_models.partitions.pitman_yor import PitmanYor
from bnp_models.pytrees import is_traced
from bnp_models.tables.side_columns import number_groups
from bnp_models.traits.data import check_data
from bnp_models.traits.distributions import LatentClass, TraitAllocation
from bnp_models.traits.families import Bernoulli, Family, family_named
from bnp_models.traits.prior import Prior, family_at, resolve_prior

# Tells `CollapsedGibbs` that a trace has this program's structure, whatever wraps it.
MARK = "trait_model"


class _Inputs(NamedTuple):
    """The program's arguments, checked."""

    counts: Any
    groups: Any
    family: type[Family]
    shape: tuple[int, int]
    num_seen: Any


def _numbered(groups: Any, num_subjects: int) -> Any:
    if groups is None or is_traced(groups):
        return groups
    return number_groups(groups, pd.RangeIndex(num_subjects))[0]


def _inputs_with_data(counts: Any, groups: Any, family: Any) -> _Inputs:
    if is_traced(counts):
        if family is None:
            raise ValueError("Under `jit` the counts cannot be seen, so `family` must be given.")
        num_seen = jnp.any(counts > 0, axis=0).sum()
        groups = _numbered(groups, len(counts))
        return _Inputs(counts, groups, family_named(family), counts.shape, num_seen)
    data = check_data(counts, None if is_traced(groups) else groups, family)
    groups = groups if is_traced(groups) else data.groups
    return _Inputs(
        data.counts.toarray(), groups, data.family, data.counts.shape, int(data.seen.sum())
    )


def _inputs_without_data(
    groups: Any, family: Any, num_subjects: int | None, max_traits: int | None
) -> _Inputs:
    if num_subjects is None and np.ndim(groups) == 1:
        num_subjects = len(groups)
    if num_subjects is None or max_traits is None or min(num_subjects, max_traits) < 1:
        raise ValueError("Without counts, give a positive `num_subjects` and `max_traits`.")
    family = Bernoulli if family is None else family_named(family)
    return _Inputs(None, _numbered(groups, num_subjects), family, (num_subjects, max_traits), None)


def model(
    counts: Any = None,
    *,
    groups: Any = None,
    family: str | type[Family] | None = None,
    prior: Prior | None = None,
    num_subjects: int | None = None,
    max_traits: int | None = None,
    unseen: bool = True,
) -> None:
    """Trait allocation, with every theta integrated out.

    The sites are the hyperparameters, `z` if the groups are learned, and `counts`. Without data
    there are also `num_unseen`, and `overflow`, which marks a table that ran out of room.

    Args:
        counts, groups, family, prior, unseen: As for `fit`. Without counts, the default family is
            Bernoulli and the prior must give `rate`.
        num_subjects: The number of rows to simulate, unless `groups` implies it.
        max_traits: The number of columns to simulate. The observed traits come first, and zeros
            pad the rest. For the naive model this is the number of traits.
    """
    if counts is None:
        inputs = _inputs_without_data(groups, family, num_subjects, max_traits)
    else:
        inputs = _inputs_with_data(counts, groups, family)
    num_rows, num_columns = inputs.shape
    resolved = resolve_prior(
        prior, inputs.family, inputs.num_seen, unseen=unseen, learn_groups=groups is None
    )
    values = {name: declare(name, value) for name, value in resolved.items()}

    z = inputs.groups
    if z is None:
        partition = PitmanYor(values["concentration"], values["discount"], num_items=num_rows)
        z = numpyro.sample("z", partition)
        numpyro.deterministic("num_clusters", jnp.count_nonzero(jnp.diff(jnp.sort(z))) + 1)

    law: TraitAllocation | LatentClass
    if unseen:
        law = TraitAllocation(family_at(inputs.family, values), values["rate"], z, num_columns)
    else:
        num_traits = num_columns if counts is None else inputs.num_seen
        law = LatentClass(family_at(inputs.family, values), z, num_traits, num_columns)
    observed = None if counts is None else inputs.counts.astype(int)
    table = numpyro.sample("counts", law, obs=observed, infer={MARK: True})

    if counts is None:
        numpyro.deterministic("overflow", law.is_clipped(jnp.asarray(table)))
        if isinstance(law, TraitAllocation):
            # Shown and unshown traits are independent thinnings of one Poisson process.
            numpyro.sample("num_unseen", dist.Poisson(law.unseen_rate()))
