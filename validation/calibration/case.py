"""What a case must provide, and how its replicates become ranks."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Any, ClassVar

import jax
import numpy as np
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import Predictive
from scipy import stats
from tqdm import tqdm

from bnp_models.inference.chunks import COMPILER_OPTIONS
from validation.calibration import uniformity

NUM_DRAWS = 39

Values = dict[str, Any]
# Compilation is most of a short run, and these options of `fit` shorten it.
quick_jit = partial(jax.jit, compiler_options=COMPILER_OPTIONS)


class Case(ABC):
    """A program, its sampler, and quantities that do not depend on how clusters are labelled."""

    model_name: ClassVar[str]

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def program(self) -> None:
        """The model without data."""

    @abstractmethod
    def keeps(self, sites: Values) -> bool:
        """Whether to use a simulation. To leave the posterior alone, it may read only the data."""

    @abstractmethod
    def refit(self, sites: Values, num_draws: int, seed: int) -> Values:
        """Thinned draws of one chain, given a simulation's data."""

    @abstractmethod
    def quantities(self, values: Values, sites: Values) -> Values:
        """Scalars for each draw in `values`, given a simulation's data."""


@dataclass(frozen=True)
class Calibration:
    """For each of a case's quantities, the truth's rank in each replicate and the draws' ESS."""

    case: Case
    num_draws: int
    ranks: dict[str, np.ndarray]
    ess: dict[str, float]

    @property
    def num_replicates(self) -> int:
        return len(next(iter(self.ranks.values())))

    @property
    def p_values(self) -> dict[str, float]:
        return {name: uniformity.p_value(x, self.num_draws) for name, x in self.ranks.items()}

    def flagged(self, level: float) -> list[str]:
        return [name for name, p in self.p_values.items() if p <= level]


def level_for(calibrations: list[Calibration], false_alarm: float) -> float:
    """Bonferroni's level, at which right samplers fail anywhere with at most this chance."""
    return false_alarm / sum(len(calibration.ranks) for calibration in calibrations)


def rank(truth: np.ndarray, draws: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How many draws in each row are below its truth, with ties broken at random."""
    if np.isnan(truth).any() or np.isnan(draws).any():
        raise ValueError("A quantity is NaN, so it has no rank.")
    below, tied = (draws < truth[:, None]).sum(axis=1), (draws == truth[:, None]).sum(axis=1)
    return below + rng.integers(tied + 1)


def typical_ess(draws: np.ndarray) -> float:
    """Of one row of draws, from the autocorrelations of all the rows that vary."""
    varying = draws[np.ptp(draws, axis=1) > 0]
    if len(varying) == 0:
        return np.nan
    scores = stats.zscore(stats.rankdata(varying, axis=1), axis=1)
    return min(float(effective_sample_size(scores)) / len(scores), draws.shape[1])


@partial(quick_jit, static_argnames="case")
def _simulate(case: Case, key: jax.Array) -> Values:
    return Predictive(case.program, num_samples=1)(key)


def _simulations(case: Case, key: jax.Array) -> Iterator[Values]:
    for attempt in count():
        with warnings.catch_warnings():
            # Such a simulation has `overflow` set, for `keeps` to see.
            warnings.filterwarnings("ignore", "A simulated table ran out of room")
            drawn = jax.device_get(_simulate(case, jax.random.fold_in(key, attempt)))
            jax.effects_barrier()
        sites = {name: value[0] for name, value in drawn.items()}
        if case.keeps(sites):
            yield sites


def one_chain(fit: Callable[..., Any], num_draws: int, thinning: int, seed: int) -> Values:
    """The draws of one chain of a model's `fit`, which has its data and prior bound."""
    result = fit(
        num_warmup=300,
        num_samples=num_draws * thinning,
        thinning=thinning,
        num_chains=1,
        seed=seed,
        progress_bar=False,
    )
    return {str(name): value.to_numpy()[0] for name, value in result.posterior.items()}


def calibrate(
    case: Case,
    num_replicates: int,
    seed: int = 0,
    *,
    num_draws: int = NUM_DRAWS,
    progress_bar: bool = False,
) -> Calibration:
    """Simulate and refit. A case's replicates do not depend on which other cases are run."""
    rng, replicates = np.random.default_rng([seed, *case.name.encode()]), []
    with jax.enable_x64(True):
        simulations = islice(
            _simulations(case, jax.random.key(rng.integers(2**63))), num_replicates
        )
        for sites in tqdm(simulations, case.name, num_replicates, disable=not progress_bar):
            draws = case.refit(sites, num_draws, int(rng.integers(2**63)))
            truth_first = {n: np.concatenate([sites[n][None], draws[n]]) for n in draws}
            replicates.append(case.quantities(truth_first, sites))
    ranks, ess = {}, {}
    for name in replicates[0]:
        values = np.stack([replicate[name] for replicate in replicates])
        ranks[name], ess[name] = rank(values[:, 0], values[:, 1:], rng), typical_ess(values[:, 1:])
    return Calibration(case, num_draws, ranks, ess)


def first_cluster_size(z: np.ndarray) -> Values:
    return {"first row's cluster size": (z == z[:, :1]).sum(axis=1)}
