"""The repulsive mixture's speed and accuracy, with default settings.

    BNP_MODELS_DATA=DIR python -m benchmarks.dpp [PART ...]

The parts are mixing, clustering, million, command, accuracy and parsimony. The exit status is 1 if
a target is missed.
"""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture
from sklearn.preprocessing import scale

import bnp_models as bnp
from benchmarks.harness import Checks, data_path, in_new_process, in_r, run_parts, wall_seconds
from benchmarks.mixtures import large, suite
from benchmarks.sweeps import CHAINS, REPEATS, cpu_seconds, effective_draws

# The default sampler, which is told to keep only the partitions.
BNPMIX = """
arguments <- commandArgs(TRUE)
x <- read.csv(arguments[1])
set.seed(as.integer(arguments[4]))
mcmc <- list(niter = as.integer(arguments[2]), nburn = as.integer(arguments[3]))
mcmc$print_message <- FALSE
x <- scale(x[names(x) != "label"])
time <- system.time(fit <- PYdensity(x, mcmc, output = list(out_type = "CLUST")))
cat(sum(time[1:2]), apply(fit$clust, 1, function(z) length(unique(z))))
"""
MCLUST = """
x <- read.csv(commandArgs(TRUE)[1])
seconds <- system.time(fit <- Mclust(x[names(x) != "label"], verbose = FALSE))[["elapsed"]]
cat(seconds, fit$classification)
"""
fit = partial(bnp.dpp.fit, progress_bar=False)


def read(name: str) -> tuple[pd.DataFrame, pd.Series | None]:
    table = pd.read_csv(data_path(name))
    return table.drop(columns="label", errors="ignore"), table.get("label")


def _mixing_rates(name: str, seed: int) -> dict[str, float]:
    """Effective draws a CPU second, warm-up included, here and in BNPmix if it is installed."""
    count, warmup = 15_000, 1000
    run = partial(fit, read(name)[0], num_chains=CHAINS, thinning=2, seed=seed)
    run(num_warmup=0, num_samples=2)
    result, seconds = cpu_seconds(partial(run, num_warmup=warmup, num_samples=count - warmup))
    counts = result.posterior["num_clusters"].to_numpy()
    rates = {
        "ms": seconds / CHAINS / count * 1e3,
        "counts": effective_draws(counts) / seconds,
        "likelihoods": effective_draws(result.idata.sample_stats["mixture_lp"].values) / seconds,
        "share": np.bincount(counts.ravel()).max() / counts.size,
    }
    if output := in_r("BNPmix", BNPMIX, data_path(name), count, warmup, seed):
        seconds, *theirs = map(float, output.split())
        rates["peer ms"] = seconds / count * 1e3
        rates["peer counts"] = effective_draws(np.array(theirs)) / seconds
    return rates


def mixing() -> Checks:
    for name in ("faithful", "syn1k"):
        rates = pd.DataFrame([_mixing_rates(name, seed) for seed in range(REPEATS)]).median()
        rate = rates["counts"]
        words = f"{name}: {rates['ms']:.2f} ms an iteration, {rate:.0f} effective counts a second"
        if (share := rates["share"]) > 0.95:
            rate = rates["likelihoods"]
            words += f"; one count has {share:.0%}, so judged on {rate:.0f} log likelihoods"
        if "peer counts" not in rates:
            yield f"{words}; BNPmix is not installed", False
            continue
        theirs = rates["peer counts"]
        words += f"; BNPmix {rates['peer ms']:.2f} ms, {theirs:.0f} counts; {rate / theirs:.1f}x"
        yield f"{words}, target 2x", rate >= 2 * theirs


def _seconds_to_cluster(X: pd.DataFrame, truth: pd.Series, **options: int | None) -> float:
    """Of the shortest whole fit, labels included, that finds the true clusters."""
    for warmup in (25, 50, 100, 200, 400, 800):
        run = partial(fit, X, num_chains=CHAINS, num_warmup=warmup, num_samples=25, **options)
        labels, seconds = wall_seconds(lambda run=run: run().labels)
        if labels.max() + 1 == truth.nunique() and adjusted_rand_score(truth, labels) >= 0.99:
            return seconds
    return np.inf


def _peers(name: str) -> dict[str, tuple[np.ndarray, float]]:
    """Each installed peer's labels, and the time of its whole fit."""
    variational = BayesianGaussianMixture(n_components=15, max_iter=1000, random_state=0)
    found = {"scikit-learn": wall_seconds(partial(variational.fit_predict, scale(read(name)[0])))}
    if output := in_r("mclust", MCLUST, data_path(name)):
        seconds, *labels = output.split()
        found["mclust"] = np.array(labels, int), float(seconds)
    return found


def clustering() -> Checks:
    X, truth = read("syn10k")
    times = {}
    for start in (None, 1, 30):
        _ = fit(X, initial_components=start, num_chains=CHAINS, num_warmup=0, num_samples=25).labels
        run = partial(_seconds_to_cluster, X, truth, initial_components=start)
        times[start] = np.median([run(seed=seed) for seed in range(3)])
    for start in (1, 30):
        yield f"syn10k from {start}: the right clusters in {times[start]:.2f} s", times[start] <= 5
    peers = _peers("syn10k")
    if "mclust" not in peers:
        print("mclust is not installed")
    for peer, (labels, seconds) in peers.items():
        words = (
            f"syn10k: the right clusters in {times[None]:.2f} s, against {peer}'s {seconds:.2f} s "
            f"for an index of {adjusted_rand_score(truth, labels):.3f}"
        )
        yield words, times[None] <= seconds / 2


def _fit_large(num_rows: int) -> tuple[float, float, float]:
    """The adjusted Rand index, and the seconds for the fit, compilation included, and labels."""
    X, truth = large(num_rows)
    result, fitting = wall_seconds(partial(fit, X, num_chains=2, num_warmup=100, num_samples=100))
    labels, labelling = wall_seconds(lambda: result.labels)
    return adjusted_rand_score(truth, labels), fitting, labelling


def million() -> Checks:
    (index, fitting, labelling), peak = in_new_process(partial(_fit_large, 1_000_000))
    words = (
        f"1,000,000 x 10: index {index:.3f}, in {fitting:.0f} s to fit, {labelling:.0f} s "
        f"to label and {peak:.1f} GB"
    )
    yield words, index >= 0.98 and fitting + labelling <= 120 and peak <= 4


def command() -> Checks:
    line = [sys.executable, "-m", "bnp_models", "dpp", data_path("syn10k"), "--ignore", "label"]
    seconds = wall_seconds(partial(subprocess.run, line, check=True, capture_output=True))[1]
    yield f"command, syn10k: {seconds:.1f} s", seconds <= 60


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
    sys.exit(run_parts(mixing, clustering, million, command, accuracy, parsimony))
