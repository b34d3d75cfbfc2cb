"""Time the trait sampler beside a compiled baseline, in one run.

    BNP_MODELS_DATA=DIR python -m benchmarks.traits [--baseline compiled_gibbs.py]

The exit status is 1 if a target is missed.
"""

import argparse
import importlib.util
import os
import platform
import sys
from pathlib import Path
from types import ModuleType

import jax
import numpy as np
import pandas as pd

from benchmarks import interfaces, sweeps

# The most that a sweep may cost, in sweeps of the baseline, and a cold command, in seconds.
SWEEP_TARGETS = {"infinito": 5.0, "5000x300": 1.5}
COMMAND_TARGET = 20.0


def planted_groups(num_subjects: int, num_traits: int, num_groups: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    theta = rng.beta(0.3, 1.7, (num_groups, num_traits))
    return rng.binomial(1, theta[rng.integers(num_groups, size=num_subjects)])


def load_baseline(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("baseline", path)
    module = importlib.util.module_from_spec(spec)
    sys.dont_write_bytecode = True
    spec.loader.exec_module(module)
    return module


def main() -> int:
    data = Path(os.environ["BNP_MODELS_DATA"])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, default=data / "../baselines/compiled_gibbs.py")
    baseline = load_baseline(parser.parse_args().baseline)

    def read(name: str) -> np.ndarray:
        table = pd.read_csv(data / f"{name}.csv", index_col="id")
        return table.select_dtypes("number").to_numpy()

    tables = {name: read(name) for name in ("infinito", "ciliates", "danish_plants", "carcinoma")}
    tables["5000x300"] = planted_groups(5000, 300, 10)
    print(
        f"Python {platform.python_version()}, JAX {jax.__version__}, {jax.devices()[0].device_kind}"
    )

    speeds = pd.DataFrame({name: sweeps.compare(x, baseline) for name, x in tables.items()})
    print(f"\nCPU time\n{speeds.round(2).to_string(na_rep='-')}", flush=True)

    tables["portal_all_years"] = read("portal_all_years")
    chosen = ("infinito", "portal_all_years", "5000x300")
    times = pd.DataFrame({name: interfaces.time_all(tables[name]) for name in chosen})
    print(f"\nDefault settings, in seconds of wall time\n{times.round(1).to_string()}\n")

    checks = [
        (f"{name} sweep / baseline", speeds.loc["sweep / baseline", name], most)
        for name, most in SWEEP_TARGETS.items()
    ]
    checks.append(("infinito command, s", times.loc["command, cold", "infinito"], COMMAND_TARGET))
    for name, value, most in checks:
        print(f"{'met' if value <= most else 'MISSED':7}{name}: {value:.2f}, at most {most:g}")
    return int(any(value > most for _, value, most in checks))


if __name__ == "__main__":
    sys.exit(main())
