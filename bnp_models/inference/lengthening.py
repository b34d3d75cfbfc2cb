"""A run of default length doubles until it converges, if that is in sight.

Its thinning doubles too, so the fit holds as many draws however long the run.
"""

from dataclasses import replace

from bnp_models.inference.settings import Settings
from bnp_models.inference.summary import MIN_ESS, Summary

_MOST_DOUBLINGS = 4
# For one chain, by the sampler's rough cost of an iteration.
_MOST_MICROSECONDS = 40e6


def doubled_runs(settings: Settings, microseconds_an_iteration: float) -> list[Settings]:
    """The longer runs that may follow one with an even number of draws, shortest first."""
    factors = (2**power for power in range(1, _MOST_DOUBLINGS + 1))
    return [
        replace(settings, num_samples=f * settings.num_samples, thinning=f * settings.thinning)
        for f in factors
        if f * settings.num_samples * microseconds_an_iteration <= _MOST_MICROSECONDS
    ]


def is_within_reach(summary: Summary, growth: float) -> bool:
    """Whether a run that has not converged may do so at `growth` times its length."""
    # A short run's ESS is rough, and often too low by half.
    return not summary.converged and 2 * growth * summary.table["ess_bulk"].min() >= MIN_ESS
