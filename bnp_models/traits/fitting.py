"""Fit the trait model in one call."""

from typing import Any

import numpy as np

from bnp_models.inference.execution import Execution, FilePath
from bnp_models.inference.lengthening import doubled_runs
from bnp_models.inference.sampling import sample
from bnp_models.inference.settings import Settings
from bnp_models.traits.data import check_data
from bnp_models.traits.families import Family
from bnp_models.traits.prior import Prior, resolve_prior
from bnp_models.traits.result import TraitFit
from bnp_models.traits.sampler import microseconds_an_iteration


def fit(
    counts: Any,
    *,
    groups: Any = None,
    family: str | type[Family] | None = None,
    missing: str | None = None,
    prior: Prior | None = None,
    unseen: bool = True,
    num_warmup: int | None = None,
    num_samples: int | None = None,
    num_chains: int = 4,
    thinning: int | None = None,
    seed: int = 0,
    progress_bar: bool = True,
    checkpoint: FilePath | None = None,
    float32: bool = False,
    device: Any = None,
    chain_method: str | None = None,
    executor: Any = None,
) -> TraitFit:
    """Cluster subjects by their traits, and estimate how many traits nobody has shown.

    Args:
        counts: Subjects by traits, as an array, a DataFrame or a SciPy sparse matrix.
        groups: None to learn the groups. For known groups, a column's name or one label for each
            subject. False for a single group.
        family: "bernoulli", "poisson", "negative_binomial" or a subclass of `Family`. By default
            Bernoulli for a table of zeros and ones, and otherwise negative binomial.
        missing: "absent" reads missing cells as 0, and "drop" leaves out their subjects. By
            default they are refused.
        prior: The hyperparameters, each fixed or learned.
        unseen: False for the naive model, which takes the observed traits to be all there are.
        num_warmup: Iterations to discard in each chain. By default a fifth of the default
            `num_samples`, and at least 500.
        num_samples: Iterations after warm-up in each chain. By default 6,000, falling to 1,000
            for large tables. If `thinning` is left out too, both double until the run converges,
            up to four times.
        num_chains: Chains, from dispersed starts. They share the machine's cores.
        thinning: Keep every `thinning`-th iteration. By default 1.
        seed: The same seed gives the same draws.
        progress_bar: Whether to show progress on standard error.
        checkpoint: A file to save the run to as it goes. If it exists, the run resumes from it.
        float32, device, chain_method, executor: The precision, and where the chains run. See
            docs/fitting.md.

    Examples:
        >>> import bnp_models as bnp
        >>> fit = bnp.traits.fit(bnp.datasets.southern_women(), progress_bar=False)
        >>> fit.summary().converged
        True
        >>> fit.labels.shape
        (18,)
    """
    data = check_data(counts, groups, family, missing)
    resolved = resolve_prior(
        prior, data.family, int(data.seen.sum()), unseen=unseen, learn_groups=groups is None
    )
    cost = microseconds_an_iteration(data)
    default_samples = 1000 * int(np.clip(5000 // cost, 1, 6))
    settings = Settings(
        num_warmup=max(500, default_samples // 5) if num_warmup is None else num_warmup,
        num_samples=default_samples if num_samples is None else num_samples,
        num_chains=num_chains,
        thinning=1 if thinning is None else thinning,
        seed=seed,
        float32=float32,
    )
    execution = Execution(progress_bar, checkpoint, device, chain_method, executor)
    longer = doubled_runs(settings, cost) if num_samples is None and thinning is None else []
    return sample(TraitFit(data, resolved), settings, execution, longer)
