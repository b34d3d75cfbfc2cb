"""What ten times the rows cost, for each model's fit and summary. The target is at most 12 times.

python -m benchmarks.growth
"""

import sys
from functools import partial
from typing import Any

import numpy as np

import bnp_models as bnp
from benchmarks.harness import Checks, in_new_process, run_parts, wall_seconds
from benchmarks.traits import planted

SHORT = {"num_chains": 2, "num_warmup": 100, "num_samples": 100, "progress_bar": False}


def _traits(num_rows: int) -> Any:
    return partial(bnp.traits.fit, planted(num_rows, 300, 10, 0.1, 1.9)[0], **SHORT)


def _mixture(num_rows: int) -> Any:
    rows, _ = bnp.dpp.simulate_clusters([num_rows // 5] * 5, 8 * np.eye(5))
    return partial(bnp.dpp.fit, rows, **SHORT)


def _dirichlet_mixture(num_rows: int) -> Any:
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.dirichlet(alpha, num_rows // 3) for alpha in 1 + 9 * np.eye(3)])
    return partial(bnp.dirichlet.fit_mixture, rows, 3)


def _warm_seconds(make: Any, num_rows: int) -> tuple[float, float]:
    fit = make(num_rows)
    fit().summary()
    result, seconds = wall_seconds(fit)
    return seconds, wall_seconds(result.summary)[1]


def growth() -> Checks:
    for make in (_traits, _mixture, _dirichlet_mixture):
        runs = (in_new_process(partial(_warm_seconds, make, n)) for n in (5000, 50_000))
        small, large = (np.array([*seconds, peak]) for seconds, peak in runs)
        steps = zip(("fit, s", "summary, s", "peak, GB"), small, large, strict=True)
        words = "; ".join(f"{step} {x:.3g} to {y:.3g}" for step, x, y in steps)
        yield f"{make.__name__[1:]}, 5,000 to 50,000 rows: {words}", max(large / small) <= 12


if __name__ == "__main__":
    sys.exit(run_parts(growth))
