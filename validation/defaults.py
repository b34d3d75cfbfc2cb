"""Default fits of each table over five seeds.

    BNP_MODELS_DATA=DIR python -m validation.defaults [TABLE ...]

Fits that report convergence must agree with one another to within Monte Carlo error. The exit
status is 1 if any do not.
"""

import os
import sys
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import bnp_models as bnp

SEEDS = range(5)
# The chance that right fits of one table are found to disagree.
FALSE_ALARM = 1e-3
_NOT_VARIABLES = "id sample group locale role phenotype label depth Pcount Disease New"

_COUNTS = "infinito southern_women portal_all_years ciliates danish_plants carcinoma twins_counts"
_MEASUREMENTS = "faithful galaxies iris wine penguins syn1k syn10k heavy_tails"
_SHARES = "ducklings arctic_lake blood_samples glacial_tills"


def _dirichlet(table: pd.DataFrame, **options: Any) -> Any:
    """Rows are divided by their sums, and a zero is an absent part."""
    shares = table.div(table.sum(axis=1), axis=0)
    return bnp.dirichlet.fit_bayesian(shares, absent=not shares.all(axis=None), **options)


FITS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_COUNTS.split(), bnp.traits.fit),
    **dict.fromkeys(_MEASUREMENTS.split(), bnp.dpp.fit),
    **dict.fromkeys(_SHARES.split(), _dirichlet),
}


def _gaps(tables: list[pd.DataFrame]) -> np.ndarray:
    """Between each two fits' means, in Monte Carlo errors, for each quantity that varies."""
    gaps = [
        abs(one["mean"] - other["mean"]) / np.hypot(one["mcse"], other["mcse"])
        for one, other in combinations(tables, 2)
    ]
    return np.concatenate([gap.dropna() for gap in gaps] or [[]])


def check(name: str) -> tuple[str, bool]:
    """A row for docs/validation.md, and whether the converged fits agree."""
    table = pd.read_csv(Path(os.environ["BNP_MODELS_DATA"], f"{name}.csv"))
    table = table.drop(columns=_NOT_VARIABLES.split(), errors="ignore")
    fits = [FITS[name](table, seed=seed, progress_bar=False) for seed in SEEDS]
    summaries = [fit.summary() for fit in fits]
    converged = [summary.table for summary in summaries if summary.converged]
    gaps, lengths = _gaps(converged), [fit.settings.num_samples for fit in fits]
    cells = [
        name,
        str(len(converged)),
        _span(lengths, ",d"),
        f"{gaps.max():.1f}" if len(gaps) else "",
    ]
    if hasattr(fits[0], "labels"):
        counts = [summary.table.loc["num_clusters", "mean"] for summary in summaries]
        index = min(adjusted_rand_score(x.labels, y.labels) for x, y in combinations(fits, 2))
        cells += [_span(counts, ".2f"), f"{index:.2f}"]
    agree = np.all(2 * stats.norm.sf(gaps) * len(gaps) > FALSE_ALARM)
    return f"| {' | '.join(cells + [''] * (6 - len(cells)))} |", bool(agree)


def _span(values: list[Any], form: str) -> str:
    return " to ".join(dict.fromkeys(format(x, form) for x in (min(values), max(values))))


if __name__ == "__main__":
    print("| table | converged | iterations | largest gap | clusters | least index |")
    failed = False
    for name in sys.argv[1:] or FITS:
        row, agree = check(name)
        print(row if agree else f"{row} DISAGREE", flush=True)
        failed |= not agree
    sys.exit(int(failed))
