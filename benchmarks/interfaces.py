"""A whole analysis through each interface, cold and warm."""

import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from numpyro.infer import MCMC

import bnp_models as bnp
from benchmarks.harness import wall_seconds


def command_seconds(counts: np.ndarray) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "counts.csv")
        pd.DataFrame(counts).add_prefix("t").to_csv(path, index=False)
        command = [sys.executable, "-m", "bnp_models", "traits", str(path)]
        return wall_seconds(lambda: subprocess.run(command, check=True, capture_output=True))[1]


def time_all(counts: np.ndarray) -> dict[str, float]:
    jax.clear_caches()
    _, cold = wall_seconds(lambda: bnp.traits.fit(counts, progress_bar=False))
    fit, warm = wall_seconds(lambda: bnp.traits.fit(counts, seed=1, progress_bar=False))
    mcmc = MCMC(
        bnp.traits.CollapsedGibbs(bnp.traits.model),
        num_warmup=fit.settings.num_warmup,
        num_samples=fit.settings.num_samples,
        progress_bar=False,
    )

    def run_mcmc() -> None:
        mcmc.run(jax.random.key(0), counts)
        jax.block_until_ready(mcmc.last_state)

    return {
        "fit, cold": cold,
        "fit, warm": warm,
        "labels": wall_seconds(lambda: fit.labels)[1],
        "summary": wall_seconds(fit.summary)[1],
        "MCMC, one chain, cold": wall_seconds(run_mcmc)[1],
        "MCMC, one chain, again": wall_seconds(run_mcmc)[1],
        "command, cold": command_seconds(counts),
    }
