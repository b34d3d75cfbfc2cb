"""A whole analysis with default settings through each interface, cold and warm.

    BNP_MODELS_DATA=DIR python -m benchmarks.interfaces [python] [command]

The exit status is 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial

import jax
import pandas as pd
from numpyro.infer import MCMC, NUTS

import bnp_models as bnp
from benchmarks.harness import Checks, data_path, in_new_process, run_parts, wall_seconds

# Each model's table, and its columns that are not variables.
TABLES = {
    "traits": ("infinito", ["id", "locale", "role"]),
    "dpp": ("penguins", ["label"]),
    "dirichlet": ("ducklings", []),
}
FITS = {"traits": bnp.traits.fit, "dpp": bnp.dpp.fit, "dirichlet": bnp.dirichlet.fit_bayesian}
KERNELS = {"traits": bnp.traits.CollapsedGibbs, "dpp": bnp.dpp.ReversibleJump, "dirichlet": NUTS}


def _time_in_python(model: str) -> dict[str, float]:
    name, ignored = TABLES[model]
    table = pd.read_csv(data_path(name)).drop(columns=ignored)
    fit = partial(FITS[model], table, progress_bar=False)
    cold, (result, warm) = wall_seconds(fit)[1], wall_seconds(partial(fit, seed=1))
    lengths = {n: getattr(result.settings, n) for n in ("num_warmup", "num_samples", "thinning")}
    mcmc = MCMC(KERNELS[model](getattr(bnp, model).model), **lengths, progress_bar=False)
    rows = ((table - table.mean()) / table.std() if model == "dpp" else table).to_numpy()

    def run_mcmc() -> object:
        mcmc.run(jax.random.key(0), rows)
        return mcmc.last_state

    return {
        "fit, cold": cold,
        "fit, warm": warm,
        "summary": wall_seconds(result.summary)[1],
        "idata": wall_seconds(lambda: result.idata and None)[1],
        "one chain of MCMC, cold": wall_seconds(run_mcmc)[1],
        "again": wall_seconds(run_mcmc)[1],
    }


def python() -> Checks:
    for model, (name, _) in TABLES.items():
        times, peak = in_new_process(partial(_time_in_python, model))
        words = "; ".join(f"{step} {seconds:.1f} s" for step, seconds in times.items())
        yield f"{name}: {words}; peak {peak:.2f} GB", True


def command() -> Checks:
    for model, (name, ignored) in TABLES.items():
        arguments = [sys.executable, "-m", "bnp_models", model, data_path(name)]
        arguments += [word for column in ignored for word in ("--ignore", column)]
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
            run = partial(
                subprocess.run, arguments, check=True, capture_output=True, env=environment
            )
            cold, again = (wall_seconds(lambda: run() and None)[1] for _ in range(2))  # noqa: B023
        words = f"{name}, command: cold {cold:.1f} s, target 10; again {again:.1f} s, target 5"
        yield words, cold <= 10 and again <= 5


if __name__ == "__main__":
    sys.exit(run_parts(python, command))
