"""The trait model: each family under its default priors, with known or learned groups."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist

from bnp_models import traits
from bnp_models.traits.families import FAMILIES
from validation.calibration.case import Case, Values, first_cluster_size, one_chain, quick_jit

GROUPS = np.repeat(np.arange(4), [26, 18, 11, 5])
# Every table is padded to this width, so a case compiles once.
MAX_TRAITS = 80
MIN_TRAITS, MAX_FILLED, MAX_COUNT = 12, 0.5, 10_000
# Binary traits say the least about the partition, so their chains wander the most slowly.
THINNING = {"known": 10, "bernoulli": 100, "poisson": 30, "negative_binomial": 30}
PRIOR = traits.Prior(
    rate=dist.Gamma(1.0, 1 / 60),  # the default for 40 observed traits
    concentration=dist.Gamma(3.0, 3.0),
    discount=dist.Beta(1.0, 6.0),
)


@dataclass(frozen=True)
class TraitCase(Case):
    """`refit_prior` differs from the simulation's only to show that calibration can fail."""

    family: str
    learns_groups: bool
    refit_prior: traits.Prior = PRIOR
    model_name = "traits"

    @property
    def name(self) -> str:
        return f"{self.family}-{'learned' if self.learns_groups else 'known'}"

    @property
    def _options(self) -> Values:
        return {"family": self.family, "groups": None if self.learns_groups else GROUPS}

    def program(self) -> None:
        traits.model(**self._options, prior=PRIOR, num_subjects=len(GROUPS), max_traits=MAX_TRAITS)

    def keeps(self, sites: Values) -> bool:
        """The vague defaults mostly give tables that are empty or full, which nobody would fit.

        `overflow` is a function of the table too: its last column is used, or a count is huge.
        """
        counts = sites["counts"][:, sites["counts"].any(axis=0)]
        return bool(
            not sites["overflow"]
            and counts.shape[1] >= MIN_TRAITS
            and np.mean(counts > 0) <= MAX_FILLED
            and counts.max() <= MAX_COUNT
        )

    def refit(self, sites: Values, num_draws: int, seed: int) -> Values:
        thinning = THINNING[self.family] if self.learns_groups else THINNING["known"]
        fit = partial(traits.fit, sites["counts"], **self._options, prior=self.refit_prior)
        return one_chain(fit, num_draws, thinning, seed)

    def quantities(self, values: Values, sites: Values) -> Values:
        names = "rate", "a", "b", "r", "concentration", "discount", "num_unseen", "num_clusters"
        found = {name: values[name] for name in names if name in sites}
        kind = FAMILIES[self.family]
        family = kind(**{name: values[name] for name in kind.default_prior()})
        found["log likelihood"] = _log_likelihoods(
            family, values["rate"], values.get("z"), sites["counts"]
        )
        return found | (first_cluster_size(values["z"]) if self.learns_groups else {})


@quick_jit
def _log_likelihoods(
    family: traits.Family, rate: jax.Array, z: jax.Array | None, counts: jax.Array
) -> jax.Array:
    def one(draw: tuple[Any, ...]) -> jax.Array:
        family, rate, z = draw
        law = traits.TraitAllocation(family, rate, GROUPS if z is None else z, MAX_TRAITS)
        return law.log_prob(counts)

    return jax.lax.map(one, (family, rate, z))


CASES = [TraitCase(family, learns_groups) for learns_groups in (False, True) for family in FAMILIES]
