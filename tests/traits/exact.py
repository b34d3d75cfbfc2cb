"""The trait model in SciPy, sharing no code with the package. Hyperparameters broadcast."""

import json
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
from scipy.special import betaln, gammaln, softmax

from bnp_models.traits import Prior
from tests.enumeration import all_partitions, log_pitman_yor

REFERENCE_CASES = json.loads(Path(__file__).with_name("traits_exact.json").read_text())

BINARY = np.array(
    [
        [1, 1, 0, 0, 0],
        [1, 0, 0, 0, 0],
        [0, 0, 1, 1, 0],
        [0, 0, 0, 0, 0],
        [1, 1, 1, 0, 0],
        [0, 0, 1, 1, 0],
    ]
)
COUNTS = np.array(
    [
        [3, 1, 0, 0, 0],
        [1, 0, 0, 0, 0],
        [0, 0, 2, 4, 0],
        [0, 0, 0, 0, 0],
        [2, 1, 1, 0, 0],
        [0, 0, 1, 2, 0],
    ]
)


def reference_prior(case):
    return Prior(
        **{
            name: dist.Gamma(*value["gamma"]) if isinstance(value, dict) else value
            for name, value in case["prior"].items()
        }
    )


def log_marginal(family, x, a, b, r=None):
    """Of one trait's counts in one group."""
    m, n = x.sum(), len(x)
    if family == "bernoulli":
        return betaln(a + m, b + n - m) - betaln(a, b)
    if family == "poisson":
        factorials = gammaln(x + 1).sum()
        return a * np.log(b) + gammaln(a + m) - gammaln(a) - (a + m) * np.log(b + n) - factorials
    coefficients = sum(gammaln(count + r) - gammaln(r) - gammaln(count + 1) for count in x)
    return coefficients + betaln(a + m, b + n * r) - betaln(a, b)


def p0(family, z, **theta_prior):
    sizes = np.unique(z, return_counts=True)[1]
    return np.exp(sum(log_marginal(family, np.zeros(n), **theta_prior) for n in sizes))


def log_peppf(family, counts, z, rate=None, **theta_prior):
    """Without a rate, the naive model."""
    counts, z = counts[:, counts.any(axis=0)], np.asarray(z)
    k = counts.shape[1]
    total = sum(
        log_marginal(family, x, **theta_prior) for q in np.unique(z) for x in counts[z == q].T
    )
    if rate is None:
        return total
    return total + k * np.log(rate) - gammaln(k + 1) - rate * (1 - p0(family, z, **theta_prior))


def log_joint(family, counts, z, concentration, discount, **rest):
    return log_peppf(family, counts, z, **rest) + log_pitman_yor(z, concentration, discount)


def posterior(family, counts, **values):
    """Every partition, and its probability."""
    partitions = all_partitions(len(counts))
    return partitions, softmax([log_joint(family, counts, z, **values) for z in partitions])
