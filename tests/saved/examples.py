"""A small result of each kind.

    python -m tests.saved.examples tests/saved/version_N

writes them for a new format version. The files of earlier versions are never rewritten.
"""

import json
import sys
from pathlib import Path

import numpy as np
import numpyro.distributions as dist

import bnp_models as bnp
from tests.dpp.test_fit import TABLE

SHORT = {"num_warmup": 100, "num_chains": 2, "progress_bar": False}
SHARES = bnp.datasets.sediments()

SAMPLERS = {
    "traits": lambda **options: bnp.traits.fit(bnp.datasets.southern_women(), **SHORT | options),
    "dpp": lambda **options: bnp.dpp.fit(TABLE, **SHORT | options),
    "dirichlet_posterior": lambda **options: bnp.dirichlet.fit_bayesian(SHARES, **SHORT | options),
}
ESTIMATES = {
    "dirichlet_estimate": lambda: bnp.dirichlet.fit(
        SHARES, np.arange(120) % 3, groups=["a", "b"] * 60, pseudo_count=0.5
    ),
    "dirichlet_mixture": lambda: bnp.dirichlet.fit_mixture(
        SHARES.round(), 2, counts=True, prior=dist.Gamma(0.1, 0.1), restarts=2
    ),
    "dirichlet_comparison": lambda: bnp.dirichlet.compare_mixtures(SHARES, [1, 2, 50], restarts=2),
}


def make(name):
    return SAMPLERS[name](num_samples=20) if name in SAMPLERS else ESTIMATES[name]()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    summaries = {}
    for name in SAMPLERS | ESTIMATES:
        result = make(name)
        result.save(folder / f"{name}.nc")
        summaries[name] = result.summary().to_dict()["quantities"]
    (folder / "quantities.json").write_text(json.dumps(summaries) + "\n")
