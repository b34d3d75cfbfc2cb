"""The repulsive mixture's speed and accuracy, with default settings.

    BNP_MODELS_DATA=DIR python -m benchmarks.dpp [speed] [accuracy] [parsimony]

The exit status is 1 if a target is missed.
"""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import bnp_models as bnp
from benchmarks.harness import Checks, data_path, run_parts, wall_seconds
from benchmarks.mixtures import suite
from benchmarks.sweeps import CHAINS, cpu_seconds, effective_draws

MILLISECONDS = {"syn1k": 0.2, "syn10k": 2.0}
fit = partial(bnp.dpp.fit, progress_bar=False)


def read(name: str) -> tuple[pd.DataFrame, pd.Series | None]:
    table = pd.read_csv(data_path(name))
    return table.drop(columns="label", errors="ignore"), table.get("label")


def speed() -> Checks:
    for name in ("galaxies", "faithful", "syn1k", "syn10k"):
        X, _ = read(name)
        count = 15_000 if len(X) < 5000 else 3000
        run = partial(fit, X, num_chains=CHAINS, num_warmup=1000, thinning=5)
        run(num_warmup=0, num_samples=5)
        result, seconds = cpu_seconds(partial(run, num_samples=count - 1000))
        each = seconds / CHAINS / count * 1e3
        rate = effective_draws(result.posterior["num_clusters"].to_numpy()) / seconds
        words = f"{name}: {each:.3f} ms an iteration, {rate:.0f} effective cluster counts a second"
        yield words, each <= MILLISECONDS.get(name, np.inf)

    X, truth = read("syn10k")
    for start in (1, 30):
        run = partial(fit, X, initial_components=start, num_chains=CHAINS)
        run(num_warmup=0, num_samples=1)
        result, seconds = wall_seconds(partial(run, num_warmup=400, num_samples=200))
        index, count = adjusted_rand_score(truth, result.labels), result.labels.max() + 1
        words = f"syn10k from {start}: {count} clusters, index {index:.3f}, in {seconds:.1f} s"
        yield words, count == 8 and index >= 0.99 and seconds <= 5

    for arguments, most in (
        ([data_path("syn10k"), "--ignore", "label"], 60),
        (["--example", "penguins"], 20),
    ):
        command = [sys.executable, "-m", "bnp_models", "dpp", *arguments]
        seconds = wall_seconds(partial(subprocess.run, command, check=True, capture_output=True))[1]
        yield f"command, {'syn10k' if most == 60 else 'penguins'}: {seconds:.1f} s", seconds <= most


def accuracy() -> Checks:
    indices = []
    for name in ("iris", "penguins", "wine", "heavy_tails"):
        X, truth = read(name)
        result = fit(X)
        indices.append(adjusted_rand_score(truth, result.labels))
        converged = result.summary().converged
        print(f"{name}: index {indices[-1]:.2f}, sizes {np.bincount(result.labels)}, {converged=}")
    yield f"mean adjusted Rand index {np.mean(indices):.3f}", np.mean(indices) >= 0.8
    count = fit(read("faithful")[0]).labels.max() + 1
    yield f"faithful: {count} clusters", count in (2, 3)


def parsimony() -> Checks:
    """A tiny theta removes the repulsion, and keeps the prior mean of the number of components."""
    priors = {"default": None, "no repulsion": bnp.dpp.Prior(theta=1e-3)}
    rows = []
    for kind, _, X, truth in suite():
        for name, prior in priors.items():
            result = fit(X, prior=prior, num_warmup=400, num_samples=400, thinning=4, num_chains=2)
            spurious = np.maximum(result.posterior["num_clusters"] - len(set(truth)), 0).mean()
            rows.append((kind, name, adjusted_rand_score(truth, result.labels), float(spurious)))
    table = pd.DataFrame(rows, columns=["kind", "prior", "index", "spurious"])
    print(
        table.pivot_table(["index", "spurious"], "kind", "prior", margins=True).round(2).to_string()
    )
    ours, theirs = table.groupby("prior")["spurious"].mean()[list(priors)]
    yield f"spurious clusters: {ours:.2f}, against {theirs:.2f} without repulsion", ours < theirs


if __name__ == "__main__":
    sys.exit(run_parts(speed, accuracy, parsimony))
