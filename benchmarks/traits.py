"""The trait sampler beside a compiled baseline and R's salso, in one run.

    BNP_MODELS_DATA=DIR python -m benchmarks.traits [mixing] [medium] [large] [labels]

The baseline is ../baselines/compiled_gibbs.py from that folder. The exit status is 1 if a target is
missed.
"""

import importlib.util
import os
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import bnp_models as bnp
from benchmarks import sweeps
from benchmarks.harness import (
    Checks,
    data_path,
    in_new_process,
    in_r,
    run_parts,
    wall_seconds,
    warm_seconds,
)

_SALSO = """x <- as.matrix(read.csv(commandArgs(TRUE), header = FALSE))
run <- function() salso::salso(x, salso::VI())
seconds <- median(replicate(5, system.time(run())[["elapsed"]]))
cat(seconds, run())"""
fit = partial(bnp.traits.fit, progress_bar=False)


def read(name: str) -> np.ndarray:
    return pd.read_csv(data_path(name), index_col="id").select_dtypes("number").to_numpy()


def planted(
    num_subjects: int, num_traits: int, num_groups: int, a: float, b: float
) -> tuple[sparse.csr_array, np.ndarray]:
    """Binary traits with Beta(a, b) probabilities, and each subject's group."""
    rng = np.random.default_rng(0)
    theta, groups = (
        rng.beta(a, b, (num_groups, num_traits)),
        rng.integers(num_groups, size=num_subjects),
    )
    blocks = np.array_split(groups, 1 + num_subjects // 2000)
    rows = [sparse.csr_array(rng.random((len(z), num_traits)) < theta[z]) for z in blocks]
    return sparse.vstack(rows, "csr"), groups


@cache
def baseline() -> ModuleType:
    path = Path(os.environ["BNP_MODELS_DATA"], "../baselines/compiled_gibbs.py")
    spec = importlib.util.spec_from_file_location("baseline", path)
    module = importlib.util.module_from_spec(spec)
    sys.dont_write_bytecode = True
    spec.loader.exec_module(module)
    return module


def _words(figures: dict[str, float]) -> str:
    return "; ".join(f"{name} {value:.4g}" for name, value in figures.items())


def mixing() -> Checks:
    for name in ("infinito", "ciliates"):
        figures = sweeps.compare(read(name), baseline())
        yield f"{name}: {_words(figures)}, target 2", figures["effective draws / baseline"] >= 2


def _baseline_seconds_to(counts: np.ndarray, truth: np.ndarray, seed: int) -> float:
    """Its chain changes the labels in place, so that they can be scored after each length."""
    rows, k = sparse.csr_array(counts), counts.shape[1]
    for length in (2, 3, 4, 6, 8, 12, 16, 32, 64, 128):
        z = np.random.default_rng(seed).permutation(len(counts)) % 10
        run = partial(baseline()._chain, rows.indptr, rows.indices, k, 1.0, 1 / (1.5 * k))
        seconds = sweeps.cpu_seconds(partial(run, z, length, seed))[1]
        if adjusted_rand_score(truth, z) >= 0.95:
            return seconds
    return np.inf


def _seconds_to(counts: sparse.csr_array, truth: np.ndarray, seed: int) -> float:
    for length in (2, 3, 4, 6, 8, 12, 16, 32, 64, 128):
        run = partial(fit, counts, num_chains=1, num_warmup=length - 1, num_samples=1, seed=seed)
        result, seconds = wall_seconds(run)
        if adjusted_rand_score(truth, result.posterior["z"][0, 0]) >= 0.95:
            return seconds
    return np.inf


def medium() -> Checks:
    counts, truth = planted(5000, 300, 10, 0.3, 1.7)
    dense = counts.toarray().astype(int)
    figures = sweeps.compare(dense, baseline())
    yield f"5000 x 300: {_words(figures)}", figures["sweep / baseline"] <= 0.5
    ours = np.median([_seconds_to(counts, truth, seed) for seed in range(7)])
    theirs = np.median([_baseline_seconds_to(dense, truth, seed) for seed in range(7)])
    words = f"{ours * 1e3:.0f} ms, baseline {theirs * 1e3:.0f} ms; {theirs / ours:.2f}x, target 2x"
    yield f"5000 x 300, to an index of 0.95: {words}", theirs >= 2 * ours


def _large() -> tuple[float, float]:
    counts, truth = planted(100_000, 2000, 20, 0.1, 9.9)
    run = partial(fit, counts, num_chains=2, num_warmup=100, num_samples=100)
    labels, seconds = wall_seconds(lambda: run().labels)
    return adjusted_rand_score(truth, labels), seconds


def large() -> Checks:
    (index, seconds), peak = in_new_process(_large)
    words = f"100,000 x 2,000, cold: index {index:.3f} in {seconds:.0f} s and {peak:.2f} GB"
    yield words, index >= 0.95 and seconds <= 60 and peak <= 2


def labels() -> Checks:
    z = fit(read("infinito"), num_chains=1, num_samples=9000, thinning=2).posterior["z"][0].values
    estimate = partial(bnp.partitions.point_estimate, z)
    (seconds,), loss = warm_seconds(estimate), bnp.partitions.expected_loss(estimate(), z)
    words = f"labels from 4,500 draws: {seconds * 1e3:.0f} ms, loss {loss:.5f}"
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        np.savetxt(file.name, z + 1, "%d", ",")
        output = in_r("salso", _SALSO, file.name)
    if output is None:
        yield f"{words}; salso is not installed", False
        return
    theirs, *found = output.split()
    their_loss, ratio = (
        bnp.partitions.expected_loss(np.array(found, int), z),
        float(theirs) / seconds,
    )
    words += f"; salso {float(theirs) * 1e3:.0f} ms, loss {their_loss:.5f}; {ratio:.1f}x, target 2x"
    yield words, ratio >= 2 and loss <= their_loss + 1e-9


if __name__ == "__main__":
    sys.exit(run_parts(mixing, medium, large, labels))
